//! A tile times chunks of packed weights: a convolution, or its input's gradient.

use cubecl::cmma::{self, Matrix, MatrixIdent, MatrixLayout};
use cubecl::prelude::*;

use super::place;
use crate::gpu::shape::Shape;
use crate::gpu::tiling::{BLOCK, Tiling};

/// The weights that a plane keeps in registers for its whole range, a step of the sum at a time. That is all
/// of its share if it has tensor cores and `chunk` is the layer's only one, and otherwise nothing.
#[cube]
pub fn keep<E: Float, N: Size>(
    packed: &[Vector<E, N>],
    chunk: usize,
    #[comptime] is_only: bool,
    #[comptime] shape: Shape,
    #[comptime] tiling: Tiling,
) -> Sequence<Sequence<Matrix<E>>> {
    let mut kept = Sequence::<Sequence<Matrix<E>>>::new();
    if comptime!(is_only && tiling.tensor_cores.is_some()) {
        #[unroll]
        for step in 0..comptime!(shape.depth() / tiling.planes()[0]) {
            kept.push(weights::<E, N>(packed, chunk, step, shape, tiling));
        }
    }
    kept
}

/// A plane's fragments of a chunk of weights, for one step of the sum.
#[cube]
fn weights<E: Float, N: Size>(
    packed: &[Vector<E, N>],
    chunk: usize,
    step: usize,
    #[comptime] shape: Shape,
    #[comptime] tiling: Tiling,
) -> Sequence<Matrix<E>> {
    let (side, _rows, columns) = comptime!(share(tiling));
    let (steps, len) = comptime!((shape.depth() / side, side * side / tiling.vector));
    let (_down, across) = place::plane(tiling);
    let mut fragments = Sequence::<Matrix<E>>::new();
    #[unroll]
    for column in 0..columns {
        let at = ((chunk * comptime!(BLOCK / side) + across * columns + column) * steps + step) * len;
        fragments.push(fragment::<E, N>(
            &packed[at..at + len],
            side,
            MatrixIdent::B,
            MatrixLayout::ColMajor,
            side,
        ));
    }
    fragments
}

/// Loads an operand whose rows or columns are `stride` values apart.
#[cube]
pub fn fragment<E: Float, N: Size>(
    values: &[Vector<E, N>],
    #[comptime] stride: usize,
    #[comptime] ident: MatrixIdent,
    #[comptime] layout: MatrixLayout,
    #[comptime] side: usize,
) -> Matrix<E> {
    let mut fragment = Matrix::<E>::from_value(ident, side, side, side, layout, E::new(0.0f32));
    cmma::load(&mut fragment, values, comptime!(stride as u32));
    fragment
}

/// So many accumulators, or none without tensor cores.
#[cube]
pub fn accumulators(
    #[comptime] columns: usize,
    #[comptime] rows: usize,
    #[comptime] tiling: Tiling,
) -> Sequence<Matrix<f32>> {
    let mut fragments = Sequence::<Matrix<f32>>::new();
    if comptime!(tiling.tensor_cores.is_some()) {
        let (side, planes) = comptime!((tiling.planes()[0], tiling.planes()[1] * tiling.planes()[2]));
        #[unroll]
        for _ in 0..comptime!(rows * columns / (side * side * planes)) {
            fragments.push(Matrix::<f32>::from_value(
                MatrixIdent::Accumulator,
                side,
                side,
                side,
                MatrixLayout::Undefined,
                0.0f32,
            ));
        }
    }
    fragments
}

/// A result of one block for each position of a tile, summed in f32: in its plane's fragments, as
/// `[down][across]`, or else in the run of each unit.
#[derive(CubeType)]
pub struct Product<N: Size> {
    fragments: Sequence<Matrix<f32>>,
    run: Array<Vector<f32, N>>,
}

#[cube]
impl<N: Size> Product<N> {
    pub fn new(#[comptime] tiling: Tiling) -> Product<N> {
        Product::<N> {
            fragments: accumulators(BLOCK, comptime!(tiling.positions), tiling),
            run: place::zeros::<N>(comptime!(tiling.run())),
        }
    }

    /// Adds `tile` times chunk `chunk` of `packed`, or what was `kept` of it.
    pub fn add<E: Float>(
        &mut self,
        tile: &[Vector<E, N>],
        kept: &Sequence<Sequence<Matrix<E>>>,
        packed: &[Vector<E, N>],
        chunk: usize,
        #[comptime] shape: Shape,
        #[comptime] tiling: Tiling,
    ) {
        let (stride, vector) = comptime!((tiling.stride(shape.kernel[1]), tiling.vector));
        let steps_kept = kept.len();
        if comptime!(steps_kept > 0) {
            #[unroll]
            for step in 0..steps_kept {
                self.step::<E>(tile, kept.index(step), step, stride, tiling);
            }
        } else if comptime!(tiling.tensor_cores.is_some()) {
            for step in 0..place::rolled(comptime!(shape.depth() / tiling.planes()[0])) {
                self.step::<E>(
                    tile,
                    &weights::<E, N>(packed, chunk, step, shape, tiling),
                    step,
                    stride,
                    tiling,
                );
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

    fn step<E: Float>(
        &self,
        tile: &[Vector<E, N>],
        weights: &Sequence<Matrix<E>>,
        step: usize,
        #[comptime] stride: usize,
        #[comptime] tiling: Tiling,
    ) {
        let (side, rows, columns) = comptime!(share(tiling));
        let (down, _across) = place::plane(tiling);
        #[unroll]
        for row in 0..rows {
            let at = (down * rows + row) * side * stride + step * comptime!(side / tiling.vector);
            let left = fragment::<E, N>(
                &tile[at..tile.len()],
                comptime!(stride * tiling.vector),
                MatrixIdent::A,
                MatrixLayout::RowMajor,
                side,
            );
            #[unroll]
            for column in 0..columns {
                let sum = self.fragments.index(comptime!(row * columns + column));
                cmma::execute(&left, weights.index(column), sum, sum);
            }
        }
    }

    /// The unit's own run of the result. Every unit of the cube must call it, and the tile is free after.
    pub fn finish(self, scratch: &mut [Vector<f32, N>], #[comptime] tiling: Tiling) -> Array<Vector<f32, N>> {
        let mut run = self.run;
        if comptime!(tiling.tensor_cores.is_some()) {
            let (stride, vector) = comptime!((tiling.stride(1), tiling.vector));
            let (side, rows, columns) = comptime!(share(tiling));
            let (down, across) = place::plane(tiling);
            #[unroll]
            for n in 0..comptime!(rows * columns) {
                let row = (down * rows + comptime!(n / columns)) * side;
                let at =
                    row * stride + (across * columns + comptime!(n % columns)) * comptime!(side / vector);
                let end = scratch.len();
                cmma::store(
                    &mut scratch[at..end],
                    self.fragments.index(n),
                    comptime!((stride * vector) as u32),
                    MatrixLayout::RowMajor,
                );
            }
            sync_cube();
            #[unroll]
            for n in 0..comptime!(tiling.run()) {
                run[n] = scratch[(place::offset(tiling) + n) * stride + place::lane(tiling)];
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
