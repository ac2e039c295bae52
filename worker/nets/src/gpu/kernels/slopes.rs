//! The gradient of a convolution's output, taken back through pooling, batch norm and ReLU as it is read.

use cubecl::prelude::*;

use super::sums::{OFFSET, SCALE, SLOPE, norm_part};
use super::windows;
use super::words::Words;
use crate::gpu::shape::Stored;
use crate::gpu::tiling::Tiling;

/// What a unit's run of that gradient is made from. It is fetched a visit ahead.
#[derive(CubeType)]
pub struct Slopes {
    /// The pooling windows that the run lies in.
    windows: Words,
    /// The gradient of each window's output.
    of_outputs: Words,
}

#[cube]
impl Slopes {
    pub fn new(#[comptime] stored: Stored, #[comptime] tiling: Tiling) -> Slopes {
        Slopes {
            windows: Words::new(comptime!(tiling.run() * stored.pool[0]), tiling),
            of_outputs: Words::new(comptime!(tiling.run() / stored.pool[1]), tiling),
        }
    }

    /// Loads the run's window `slot`, which position `at` lies in.
    pub fn fetch<E: Float, N: Size>(
        &mut self,
        slot: usize,
        activations: &[Vector<E, N>],
        of_output: &[Vector<E, N>],
        at: usize,
        channel: usize,
        columns: usize,
        #[comptime] stored: Stored,
        #[comptime] tiling: Tiling,
    ) {
        let (height, width) = comptime!((stored.pool[0], stored.pool[1]));
        let pooled_columns = columns / width;
        let mut window = at / width;
        if comptime!(height > 1) {
            window = at / columns / height * pooled_columns + at % columns / width;
        }
        windows::fetch::<E, N>(
            &mut self.windows,
            slot,
            activations,
            window,
            pooled_columns,
            channel,
            stored,
            tiling,
        );
        self.of_outputs.set::<E, N>(
            slot,
            of_output[window * comptime!(stored.channels / tiling.vector) + channel],
            tiling,
        );
    }

    /// The gradient at the run's `n`th position, which is position `at` of the batch.
    pub fn get<E: Float, N: Size>(
        &self,
        n: usize,
        at: usize,
        inside: bool,
        norm: &[Vector<f32, N>],
        channel: usize,
        columns: usize,
        #[comptime] stored: Stored,
        #[comptime] tiling: Tiling,
    ) -> Vector<f32, N> {
        let (height, width) = comptime!((stored.pool[0], stored.pool[1]));
        let (slot, zero) = (n / width, Vector::<f32, N>::new(0.0f32));
        let scale = norm_part::<N>(norm, SCALE, channel, stored, tiling);
        let (_best, winner) = windows::winner::<E, N>(&self.windows, slot, scale, stored, tiling);

        // Registers cannot be indexed at run time, so the position's own row is found by choosing.
        let mut place = n % width;
        let mut active = self.windows.widen::<E, N>(slot * height * width + n % width, tiling);
        #[unroll]
        for row in 1..height {
            let is_own = at / columns % height == row;
            place = select(is_own, row * width + n % width, place);
            active = select(
                is_own,
                self.windows.widen::<E, N>((slot * height + row) * width + n % width, tiling),
                active,
            );
        }
        let won = winner.equal(&Vector::new(f32::cast_from(place)));
        let direct = select_many(won, self.of_outputs.widen::<E, N>(slot, tiling), zero) * scale;
        let through_statistics = active * norm_part::<N>(norm, SLOPE, channel, stored, tiling)
            + norm_part::<N>(norm, OFFSET, channel, stored, tiling);
        select(inside, select_many(active.greater_than(&zero), direct + through_statistics, zero), zero)
    }
}
