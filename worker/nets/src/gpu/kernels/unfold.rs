//! A tile in shared memory, with a block for each column of the kernel: each position's own values, then
//! its neighbour's. A convolution is then a plain matrix product.
//!
//! A range is whole rows and its cube walks towards the positions that need the neighbour, so the one value
//! that crosses from tile to tile waits in a register, `carried`.

use cubecl::prelude::*;

use super::place;
use super::words::Words;
use crate::gpu::shape::Shape;
use crate::gpu::tiling::Tiling;

/// Which neighbour a position sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sees {
    /// Forward. The cube takes its tiles last to first.
    Next,
    /// Backward. The cube takes its tiles first to last.
    Previous,
}

/// Writes the unit's run, which begins at position `start`. `columns` is a power of two.
#[cube]
pub fn unfold<E: Float, N: Size>(
    tile: &mut [Vector<E, N>],
    run: &Words,
    carried: &mut Words,
    slot: usize,
    start: usize,
    columns: usize,
    #[comptime] sees: Sees,
    #[comptime] shape: Shape,
    #[comptime] tiling: Tiling,
) {
    let (len, stride, words) = comptime!((tiling.positions, tiling.stride(shape.kernel[1]), tiling.words()));
    let (step, edge_of_run, edge_of_tile) = comptime!(match sees {
        Sees::Next => (len - 1, 0, 0),
        Sees::Previous => (1, tiling.run() - 1, len - 1),
    });
    #[unroll]
    for n in 0..comptime!(tiling.run()) {
        let own = place::offset(tiling) + n;
        tile[own * stride + place::lane(tiling)] = run.get::<E, N>(n, tiling);
        if comptime!(shape.kernel[1] == 2) {
            // Where a row ends, the neighbour is padding.
            let is_seen = (start + n + comptime!(usize::from(sees == Sees::Previous))) & (columns - 1) != 0;
            let mut seen = Words::new(1usize, tiling);
            #[unroll]
            for word in 0..words {
                let mut value = select(is_seen, run.words[n * words + word], 0u32);
                if comptime!(shape.long_rows && n == edge_of_run) {
                    let earlier = carried.words[slot * words + word];
                    carried.words[slot * words + word] = value;
                    value = select(own == edge_of_tile, earlier, value);
                }
                seen.words[word] = value;
            }
            tile[(own + step) % len * stride + place::channel(1usize, tiling)] =
                seen.get::<E, N>(0usize, tiling);
        }
    }
}
