//! A chunk of a kernel's gradient: inputs times the unfolded gradient, summed over a cube's whole range.

use cubecl::cmma::{MatrixIdent, MatrixLayout};
use cubecl::prelude::*;

use super::fragments::{Operands, Sums};
use super::place;
use crate::gpu::shape::Shape;
use crate::gpu::tiling::{BLOCK, Tiling};

/// `[input][kernel column][filter]`, summed in f32: in its plane's fragments, as `[down][across]`, or else
/// with some inputs to each group.
#[derive(CubeType)]
pub struct Outer<N: Size> {
    fragments: Sums,
    own: Array<Vector<f32, N>>,
}

#[cube]
impl<N: Size> Outer<N> {
    pub fn new(#[comptime] shape: Shape, #[comptime] tiling: Tiling) -> Outer<N> {
        Outer::<N> {
            fragments: Sums::new(comptime!(shape.depth() * BLOCK), tiling),
            own: place::zeros::<N>(comptime!(BLOCK / tiling.groups() * shape.kernel[1])),
        }
    }

    pub fn add<E: Float>(
        &mut self,
        inputs: &[Vector<E, N>],
        slopes: &[Vector<E, N>],
        #[comptime] shape: Shape,
        #[comptime] tiling: Tiling,
    ) {
        let (taps, vector) = comptime!((shape.kernel[1], tiling.vector));
        let (narrow, wide) = comptime!((tiling.stride(1), tiling.stride(taps)));
        if comptime!(tiling.tensor_cores.is_some()) {
            let (side, rows, columns) = comptime!(share(shape, tiling));
            let (down, across) = place::plane(tiling);
            let steps = comptime!(tiling.positions / side);
            // Spelt out, the loads of later steps start early, for which only a single chunk leaves registers.
            for step in 0..if comptime!(shape.backward_chunks() == 1) {
                steps.runtime()
            } else {
                place::rolled(steps)
            } {
                let (mut left, mut right) = (Operands::<E>::new(), Operands::<E>::new());
                #[unroll]
                for column in 0..columns {
                    let at = step * side * wide + (across * columns + column) * comptime!(side / vector);
                    right.load::<N>(slopes, at, wide, MatrixIdent::B, MatrixLayout::RowMajor, tiling);
                }
                #[unroll]
                for row in 0..rows {
                    let at = step * side * narrow + (down * rows + row) * comptime!(side / vector);
                    left.load::<N>(inputs, at, narrow, MatrixIdent::A, MatrixLayout::ColMajor, tiling);
                }
                self.fragments.add::<E>(&left, &right, 0usize, rows, columns, tiling);
            }
        } else {
            let rows = comptime!(BLOCK / tiling.groups());
            for position in 0..comptime!(tiling.positions) {
                #[unroll]
                for tap in 0..taps {
                    let right =
                        Vector::<f32, N>::cast_from(slopes[position * wide + place::channel(tap, tiling)]);
                    #[unroll]
                    for row in 0..rows {
                        let at = position * narrow
                            + place::group(tiling) * comptime!(rows / vector)
                            + comptime!(row / vector);
                        let left = f32::cast_from(inputs[at].extract(comptime!(row % vector)));
                        self.own[row * taps + tap] += Vector::new(left) * right;
                    }
                }
            }
        }
    }

    /// Writes it into a kernel laid out as the parameters are, where its first vector is at `corner`.
    pub fn write(
        &self,
        kernel: &mut [Vector<f32, N>],
        corner: usize,
        #[comptime] shape: Shape,
        #[comptime] tiling: Tiling,
    ) {
        let (taps, vector) = comptime!((shape.kernel[1], tiling.vector));
        let (tap_len, width) = comptime!((shape.kernel_len() / taps / vector, shape.own.channels / vector));
        if comptime!(tiling.tensor_cores.is_some()) {
            let (side, rows, columns) = comptime!(share(shape, tiling));
            let (down, across) = place::plane(tiling);
            #[unroll]
            for n in 0..comptime!(rows * columns) {
                let input = (down * rows + comptime!(n / columns)) * side;
                let column = (across * columns + comptime!(n % columns)) * side;
                let at = corner + column / BLOCK * tap_len + input * width + column % BLOCK / vector;
                self.fragments.store::<N>(n, kernel, at, width, tiling);
            }
        } else {
            let rows = comptime!(BLOCK / tiling.groups());
            #[unroll]
            for n in 0..comptime!(rows * taps) {
                let input = place::group(tiling) * rows + comptime!(n / taps);
                kernel[corner + comptime!(n % taps * tap_len) + input * width + place::lane(tiling)] =
                    self.own[n];
            }
        }
    }
}

/// The side of a fragment, and the rows and columns of them that a plane has of the result.
fn share(shape: Shape, tiling: Tiling) -> (usize, usize, usize) {
    let [side, down, across] = tiling.planes();
    (side, BLOCK / side / down, shape.depth() / side / across)
}
