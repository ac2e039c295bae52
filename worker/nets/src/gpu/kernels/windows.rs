//! Pooling windows of stored activations, and the zero rows above and below a clip.

use cubecl::prelude::*;

use super::words::Words;
use crate::gpu::shape::{Shape, Stored};
use crate::gpu::tiling::Tiling;

/// Loads window `at`, of which a row has `columns`, into place `slot` of `windows`.
#[cube]
pub fn fetch<E: Float, N: Size>(
    windows: &mut Words,
    slot: usize,
    activations: &[Vector<E, N>],
    at: usize,
    columns: usize,
    channel: usize,
    #[comptime] stored: Stored,
    #[comptime] tiling: Tiling,
) {
    let (height, width) = comptime!((stored.pool[0], stored.pool[1]));
    let mut corner = at * width;
    if comptime!(height > 1) {
        corner += at / columns * columns * comptime!((height - 1) * width);
    }
    #[unroll]
    for row in 0..height {
        #[unroll]
        for column in 0..width {
            let position = corner + row * columns * width + column;
            let active = activations[position * comptime!(stored.channels / tiling.vector) + channel];
            windows.set::<E, N>((slot * height + row) * width + column, active, tiling);
        }
    }
}

/// The activation that pooling picks after batch norm, and its place in the window. The first wins a tie,
/// and under a negative `scale` the least wins.
#[cube]
pub fn winner<E: Float, N: Size>(
    windows: &Words,
    slot: usize,
    scale: Vector<f32, N>,
    #[comptime] stored: Stored,
    #[comptime] tiling: Tiling,
) -> (Vector<f32, N>, Vector<f32, N>) {
    let len = comptime!(stored.window());
    let mut best = windows.widen::<E, N>(slot * len, tiling);
    let mut place = Vector::<f32, N>::new(0.0f32);
    #[unroll]
    for other in 1..len {
        let value = windows.widen::<E, N>(slot * len + other, tiling);
        // Without the shift no compiler can contract this, so every kernel picks the same one.
        let wins = (value * scale).greater_than(&(best * scale));
        best = select_many(wins, value, best);
        place = select_many(wins, Vector::new(f32::cast_from(other)), place);
    }
    (best, place)
}

/// The position that row `row` of a kernel lies over, when its middle is at `at`. Out of the batch, it is
/// `last`: a load from there is safe, and [`is_inside`] says to ignore it.
#[cube]
pub fn under(at: usize, row: usize, columns: usize, last: usize, #[comptime] shape: Shape) -> usize {
    let mut under = at;
    if comptime!(shape.kernel[0] > 1) {
        let reach = columns * comptime!(shape.kernel[0] / 2);
        under = max(at + row * columns, reach) - reach;
    }
    min(under, last)
}

/// Whether `at` is in the batch, and row `row` of a kernel there lies within its clip.
#[cube]
pub fn is_inside(at: usize, row: usize, columns: usize, positions: usize, #[comptime] shape: Shape) -> bool {
    let mut inside = at < positions;
    if comptime!(shape.kernel[0] > 1) {
        let (reach, rows) = comptime!((shape.kernel[0] / 2, shape.rows));
        let padded_row = at / columns % rows + row;
        inside = inside && padded_row >= reach && padded_row < comptime!(rows + reach);
    }
    inside
}
