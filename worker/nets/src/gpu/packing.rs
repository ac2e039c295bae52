//! The order in which the products read weights.

use super::kernels::ptx::PLANE;
use super::shape::Shape;
use super::tiling::{BLOCK, Tiling};
use crate::layers::{LAYERS, Layer};

/// Which product some packed weights are for. All of the first come before any of the second.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Forward,
    Backward,
}

/// Where a layer's weights start among the packed ones.
pub fn start(layer: &Layer, direction: Direction) -> usize {
    let before = LAYERS[1..layer.index].iter().map(Layer::kernel_len).sum();
    if direction == Direction::Forward { before } else { len() + before }
}

/// How many weights are packed for one direction.
pub fn len() -> usize {
    LAYERS[1..].iter().map(Layer::kernel_len).sum()
}

/// For each packed weight, its place among the trunk's parameters.
pub fn sources(tiling: Tiling) -> Vec<u32> {
    let mut sources = Vec::with_capacity(2 * len());
    for direction in [Direction::Forward, Direction::Backward] {
        for (layer, shape) in LAYERS.iter().filter_map(|layer| Some((layer, Shape::of(layer, tiling)?))) {
            let (results, terms) = match direction {
                Direction::Forward => (shape.own, shape.before),
                Direction::Backward => (shape.before, shape.own),
            };
            let order = chunk_order(shape.depth(), tiling);
            let chunks = shape.kernel[0] * terms.blocks();
            for (block, chunk) in (0..results.blocks() * chunks).map(|n| (n / chunks, n % chunks)) {
                sources.extend(order.iter().map(|&(term, result)| {
                    let (column, row) = (term / BLOCK, chunk / terms.blocks());
                    let (term, result) =
                        (chunk % terms.blocks() * BLOCK + term % BLOCK, block * BLOCK + result);
                    let (input, filter) =
                        if direction == Direction::Forward { (term, result) } else { (result, term) };
                    let at =
                        ((column * shape.kernel[0] + row) * layer.inputs + input) * layer.filters + filter;
                    (layer.parameters().start + at) as u32
                }));
            }
        }
    }
    sources
}

/// A chunk's weights, each as its term of the sum and its channel of the result. Tensor cores take whole
/// fragments, each in one piece: with its terms side by side for `cmma`, and otherwise with each unit's share
/// side by side. Units take a term's channels side by side.
fn chunk_order(depth: usize, tiling: Tiling) -> Vec<(usize, usize)> {
    let place = |n: usize| match tiling.tensor_cores {
        None => (n / BLOCK, n % BLOCK),
        Some(cores) => {
            let side = cores.fragment;
            let (fragment, steps) = (n / (side * side), depth / side);
            let (unit, word) = (n / 8 % PLANE, n / 2 % 4);
            let (term, result) = if cores.ptx {
                (word % 2 * 8 + unit % 4 * 2 + n % 2, word / 2 * 8 + unit / 4)
            } else {
                (n % side, n / side % side)
            };
            (fragment % steps * side + term, fragment / steps * side + result)
        }
    };
    (0..depth * BLOCK).map(place).collect()
}
