//! A layer forward: the batch norm and pooling before it, the convolution, ReLU, and its own statistics.

use cubecl::prelude::*;

use super::inputs::Inputs;
use super::product::{Product, weights};
use super::unfold::{Sees, unfold};
use super::words::{Words, round};
use super::{place, windows};
use crate::gpu::shape::{Shape, unrolled};
use crate::gpu::tiling::Tiling;

/// A cube gives the block of filters that its X coordinate names.
#[cube(launch_unchecked)]
pub fn forward<E: Float, N: Size>(
    before: &[Vector<E, N>],
    norm_before: &[Vector<f32, N>],
    packed: &[Vector<E, N>],
    biases: &[Vector<f32, N>],
    activations: &mut [Vector<E, N>],
    norm_sums: &mut [Vector<f32, N>],
    positions: u32,
    columns: u32,
    span: u32,
    #[comptime] shape: Shape,
    #[comptime] tiling: Tiling,
    #[define(E)] _element: ElemType,
    #[define(N)] _vector: usize,
) {
    let (positions, columns, block) = (positions as usize, columns as usize, CUBE_POS_X as usize);
    let (chunks, blocks) = comptime!((shape.forward_chunks(), shape.before.blocks()));
    let visits = comptime!(unrolled(chunks));
    let mut tile = Shared::<[Vector<E, N>]>::new_aligned_slice(
        comptime!(tiling.positions * tiling.stride(shape.kernel[1])),
        32usize,
    );
    let mut scratch = Shared::<[Vector<f32, N>]>::new_aligned_slice(comptime!(tiling.scratch_len()), 32usize);

    let filter = place::channel(block, tiling);
    let (first, end) = place::tiles(positions, span, tiling);
    let mut carried = Words::new(visits, tiling);
    let mut moments = place::zeros::<N>(2usize);
    let mut inputs = Inputs::new(shape, tiling);
    inputs.fetch::<E, N>(
        before,
        place::start(end - 1, tiling),
        0usize,
        place::lane(tiling),
        columns,
        positions,
        shape,
        tiling,
    );
    let kept = weights::<E, N>(packed, block, comptime!(chunks == 1), shape, tiling);

    for done in 0..end - first {
        let at = end - 1 - done;
        let start = place::start(at, tiling);
        let mut product = Product::<N>::biased(biases, place::anew(block, at), tiling);
        for turn in 0..comptime!(chunks / visits) {
            #[unroll]
            for visit in 0..visits {
                let chunk = turn * visits + visit;
                let mut run = Words::new(comptime!(tiling.run()), tiling);
                #[unroll]
                for n in 0..comptime!(tiling.run()) {
                    let inside = windows::is_inside(start + n, chunk / blocks, columns, positions, shape);
                    let (input, _active) = inputs.get::<E, N>(
                        n,
                        inside,
                        norm_before,
                        place::anew(place::channel(chunk % blocks, tiling), at),
                        shape,
                        tiling,
                    );
                    run.set::<E, N>(n, input, tiling);
                }
                if chunk > 0 {
                    sync_cube();
                }
                unfold::<E, N>(
                    &mut tile,
                    &run,
                    &mut carried,
                    visit,
                    start,
                    columns,
                    Sees::Next,
                    shape,
                    tiling,
                );

                let next = (chunk + 1) % chunks;
                if next > 0 || at > first {
                    let start = place::start(select(next > 0, at, at - 1), tiling);
                    inputs.fetch::<E, N>(
                        before,
                        start,
                        next / blocks,
                        place::channel(next % blocks, tiling),
                        columns,
                        positions,
                        shape,
                        tiling,
                    );
                }
                let loaded = weights::<E, N>(
                    packed,
                    block * chunks + place::anew(chunk, at),
                    comptime!(chunks > 1),
                    shape,
                    tiling,
                );
                sync_cube();
                let own = if comptime!(chunks == 1) { &kept } else { &loaded };
                product.add::<E>(&tile, own, packed, block * chunks + chunk, shape, tiling);
            }
        }
        let convolved = product.finish::<E>(&mut scratch, tiling);
        #[unroll]
        for n in 0..comptime!(tiling.run()) {
            if start + n < positions {
                let at = (start + n) * comptime!(shape.own.channels / tiling.vector) + filter;
                activations[at] = activate::<E, N>(convolved[n], &mut moments, tiling);
            }
        }
    }
    place::leave_norm_sums::<N>(
        norm_sums,
        &mut scratch,
        moments[0],
        moments[1],
        filter,
        comptime!(shape.own.channels),
        tiling,
    );
}

/// ReLU, rounded for storing. It adds what is stored, and its square, to `moments`.
#[cube]
pub fn activate<E: Float, N: Size>(
    convolved: Vector<f32, N>,
    moments: &mut Array<Vector<f32, N>>,
    #[comptime] tiling: Tiling,
) -> Vector<E, N> {
    let zero = Vector::<f32, N>::new(0.0f32);
    // Unlike `max`, this keeps a NaN.
    let (stored, active) = round::<E, N>(select_many(convolved.less_than(&zero), zero, convolved), tiling);
    moments[0] += active;
    moments[1] += active * active;
    stored
}
