//! A tile times chunks of packed weights: a convolution, or its input's gradient.

use cubecl::cmma::{MatrixIdent, MatrixLayout};
use cubecl::prelude::*;

use super::fragments::{Operands, Sums};
use super::words::Words;
use super::{place, ptx};
use crate::gpu::shape::Shape;
use crate::gpu::tiling::{BLOCK, Tiling};

/// A plane's fragments of chunk `chunk` of `packed`, as `[step of the sum][across]`, if they are `wanted` and
/// it has tensor cores.
#[cube]
pub fn weights<E: Float, N: Size>(
    packed: &[Vector<E, N>],
    chunk: usize,
    #[comptime] wanted: bool,
    #[comptime] shape: Shape,
    #[comptime] tiling: Tiling,
) -> Operands<E> {
    let mut fragments = Operands::<E>::new();
    if comptime!(wanted && tiling.tensor_cores.is_some()) {
        let (side, _rows, columns) = comptime!(share(tiling));
        let (steps, (_down, across)) = (comptime!(shape.depth() / side), place::plane(tiling));
        let first = (chunk * comptime!(BLOCK / side) + across * columns) * steps;
        #[unroll]
        for n in 0..comptime!(steps * columns) {
            fragments.load_weights::<N>(packed, first + comptime!(n % columns * steps + n / columns), tiling);
        }
    }
    fragments
}

/// A result of one block for each position of a tile, summed in f32: in its plane's fragments, as
/// `[down][across]`, or else in the run of each unit.
#[derive(CubeType)]
pub struct Product<N: Size> {
    fragments: Sums,
    run: Array<Vector<f32, N>>,
}

#[cube]
impl<N: Size> Product<N> {
    pub fn new(#[comptime] tiling: Tiling) -> Product<N> {
        Product::<N> {
            fragments: Sums::new(comptime!(BLOCK * tiling.positions), tiling),
            run: place::zeros::<N>(comptime!(tiling.run())),
        }
    }

    /// Starts the sums from block `block` of `biases`.
    pub fn biased(biases: &[Vector<f32, N>], block: usize, #[comptime] tiling: Tiling) -> Product<N> {
        let mut product = Product::<N>::new(tiling);
        if comptime!(tiling.is_ptx()) {
            let (side, rows, columns) = comptime!(share(tiling));
            let (_down, across) = place::plane(tiling);
            let first = (block * BLOCK + across * comptime!(columns * side)) / 2 + ptx::pair();
            #[unroll]
            for n in 0..comptime!(2 * rows * columns) {
                let pair = biases.with_vector_size::<Const<2>>()[first + comptime!(n % (2 * columns) * 4)];
                product.fragments.halves[n] = ptx::in_both_rows(pair);
            }
        } else {
            #[unroll]
            for n in 0..comptime!(tiling.run()) {
                product.run[n] = biases[place::channel(block, tiling)];
            }
        }
        product
    }

    /// Adds `tile` times chunk `chunk` of `packed`, of which tensor cores take the `weights`.
    pub fn add<E: Float>(
        &mut self,
        tile: &[Vector<E, N>],
        weights: &Operands<E>,
        packed: &[Vector<E, N>],
        chunk: usize,
        #[comptime] shape: Shape,
        #[comptime] tiling: Tiling,
    ) {
        let (stride, vector) = comptime!((tiling.stride(shape.kernel[1]), tiling.vector));
        if comptime!(tiling.tensor_cores.is_some()) {
            let (side, rows, columns) = comptime!(share(tiling));
            let (down, _across) = place::plane(tiling);
            #[unroll]
            for step in 0..comptime!(shape.depth() / side) {
                let mut left = Operands::<E>::new();
                #[unroll]
                for row in 0..rows {
                    let at = (down * rows + row) * side * stride + comptime!(step * side / vector);
                    left.load::<N>(tile, at, stride, MatrixIdent::A, MatrixLayout::RowMajor, tiling);
                }
                self.fragments.add::<E>(&left, weights, comptime!(step * columns), rows, columns, tiling);
            }
        } else {
            for step in 0..place::rolled(comptime!(shape.depth() / vector)) {
                #[unroll]
                for term in 0..vector {
                    let right = packed
                        [place::channel(chunk * comptime!(shape.depth()) + step * vector + term, tiling)];
                    #[unroll]
                    for n in 0..comptime!(tiling.run()) {
                        let left = tile[(place::offset(tiling) + n) * stride + step].extract(term);
                        self.run[n] += Vector::new(f32::cast_from(left)) * Vector::<f32, N>::cast_from(right);
                    }
                }
            }
        }
    }

    /// The unit's own run of the result, which may already be rounded for storing. Every unit of the cube must
    /// call it, and the tile is free after.
    pub fn finish<E: Float>(
        self,
        scratch: &mut [Vector<f32, N>],
        #[comptime] tiling: Tiling,
    ) -> Array<Vector<f32, N>> {
        let (mut run, stride) = (self.run, comptime!(tiling.stride(1)));
        if comptime!(tiling.tensor_cores.is_some()) {
            let (side, rows, columns) = comptime!(share(tiling));
            let (down, across) = place::plane(tiling);
            #[unroll]
            for n in 0..comptime!(rows * columns) {
                let row = (down * rows + comptime!(n / columns)) * side;
                let column = (across * columns + comptime!(n % columns)) * comptime!(side / tiling.vector);
                if comptime!(tiling.is_ptx()) {
                    self.fragments.store_rounded::<N>(n, scratch, row * stride + column, stride, tiling);
                } else {
                    self.fragments.store::<N>(n, scratch, row * stride + column, stride, tiling);
                }
            }
            sync_cube();
            #[unroll]
            for n in 0..comptime!(tiling.run()) {
                let at = (place::offset(tiling) + n) * stride + place::lane(tiling);
                if comptime!(tiling.is_ptx()) {
                    let size!(W) = comptime!(tiling.words());
                    let mut rounded = Words::new(1usize, tiling);
                    rounded.set::<E, N>(
                        0usize,
                        Vector::reinterpret(scratch.with_vector_size::<W>()[at]),
                        tiling,
                    );
                    run[n] = rounded.widen::<E, N>(0usize, tiling);
                } else {
                    run[n] += scratch[at];
                }
            }
        } else {
            sync_cube();
        }
        run
    }
}

/// The side of a fragment, and the rows and columns of them that a plane has of the result.
fn share(tiling: Tiling) -> (usize, usize, usize) {
    let [side, down, across] = tiling.planes();
    (side, tiling.positions / side / down, BLOCK / side / across)
}
