//! A chunk of a kernel's gradient: inputs times the unfolded gradient, summed over a cube's whole range.

use cubecl::cmma::{self, Matrix, MatrixIdent, MatrixLayout};
use cubecl::prelude::*;

use super::place;
use super::product::{accumulators, fragment};
use crate::gpu::shape::Shape;
use crate::gpu::tiling::{BLOCK, Tiling};

/// `[input][kernel column][filter]`, summed in f32: in its plane's fragments, as `[down][across]`, or else
/// with some inputs to each group.
#[derive(CubeType)]
pub struct Outer<N: Size> {
    fragments: Sequence<Matrix<f32>>,
    own: Array<Vector<f32, N>>,
}

#[cube]
impl<N: Size> Outer<N> {
    pub fn new(#[comptime] shape: Shape, #[comptime] tiling: Tiling) -> Outer<N> {
        Outer::<N> {
            fragments: accumulators(comptime!(shape.depth()), BLOCK, tiling),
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
            for step in 0..place::rolled(comptime!(tiling.positions / side)) {
                let mut right = Sequence::<Matrix<E>>::new();
                #[unroll]
                for column in 0..columns {
                    let at = step * side * wide + (across * columns + column) * comptime!(side / vector);
                    right.push(fragment::<E, N>(
                        &slopes[at..slopes.len()],
                        comptime!(wide * vector),
                        MatrixIdent::B,
                        MatrixLayout::RowMajor,
                        side,
                    ));
                }
                #[unroll]
                for row in 0..rows {
                    let at = step * side * narrow + (down * rows + row) * comptime!(side / vector);
                    let left = fragment::<E, N>(
                        &inputs[at..inputs.len()],
                        comptime!(narrow * vector),
                        MatrixIdent::A,
                        MatrixLayout::ColMajor,
                        side,
                    );
                    #[unroll]
                    for column in 0..columns {
                        let sum = self.fragments.index(comptime!(row * columns + column));
                        cmma::execute(&left, right.index(column), sum, sum);
                    }
                }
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
                let end = kernel.len();
                cmma::store(
                    &mut kernel[at..end],
                    self.fragments.index(n),
                    comptime!(shape.own.channels as u32),
                    MatrixLayout::RowMajor,
                );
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
