//! A convolution's input: the layer before's activations, normalised and pooled as they are read.

use cubecl::prelude::*;

use super::sums::{SCALE, SHIFT, norm_part};
use super::windows;
use super::words::{Words, narrow};
use crate::gpu::shape::Shape;
use crate::gpu::tiling::Tiling;

/// A unit's run of input, as it is stored. It is fetched a visit ahead, so that the loads are under way
/// while the cube multiplies.
#[derive(CubeType)]
pub struct Inputs {
    windows: Words,
}

#[cube]
impl Inputs {
    pub fn new(#[comptime] shape: Shape, #[comptime] tiling: Tiling) -> Inputs {
        Inputs { windows: Words::new(comptime!(tiling.run() * shape.before.window()), tiling) }
    }

    /// Loads what row `row` of the kernel sees from the run at `start`.
    pub fn fetch<E: Float, N: Size>(
        &mut self,
        before: &[Vector<E, N>],
        start: usize,
        row: usize,
        channel: usize,
        columns: usize,
        positions: usize,
        #[comptime] shape: Shape,
        #[comptime] tiling: Tiling,
    ) {
        #[unroll]
        for n in 0..comptime!(tiling.run()) {
            let at = windows::under(start + n, row, columns, positions - 1, shape);
            windows::fetch::<E, N>(
                &mut self.windows,
                n,
                before,
                at,
                columns,
                channel,
                comptime!(shape.before),
                tiling,
            );
        }
    }

    /// The input at the run's `n`th position, and the activation that it is made from.
    pub fn get<E: Float, N: Size>(
        &self,
        n: usize,
        inside: bool,
        norm: &[Vector<f32, N>],
        channel: usize,
        #[comptime] shape: Shape,
        #[comptime] tiling: Tiling,
    ) -> (Vector<E, N>, Vector<f32, N>) {
        let stored = comptime!(shape.before);
        let scale = norm_part::<N>(norm, SCALE, channel, stored, tiling);
        let shift = norm_part::<N>(norm, SHIFT, channel, stored, tiling);
        let (active, _place) = windows::winner::<E, N>(&self.windows, n, scale, stored, tiling);
        // The padding comes after batch norm, so it is zero and not the shift.
        let input = select(inside, fma(active, scale, shift), Vector::new(0.0f32));
        (narrow::<E, N>(input, tiling), active)
    }
}
