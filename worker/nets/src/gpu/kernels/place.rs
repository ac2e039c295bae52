//! Which part of the work is a unit's own.

use cubecl::prelude::*;

use crate::gpu::tiling::Tiling;

/// Its vector of a block.
#[cube]
pub fn lane(#[comptime] tiling: Tiling) -> usize {
    UNIT_POS as usize % comptime!(tiling.lanes())
}

#[cube]
pub fn group(#[comptime] tiling: Tiling) -> usize {
    UNIT_POS as usize / comptime!(tiling.lanes())
}

/// Its vector of all the channels, when the cube is at this block.
#[cube]
pub fn channel(block: usize, #[comptime] tiling: Tiling) -> usize {
    block * comptime!(tiling.lanes()) + lane(tiling)
}

/// Where its run starts within a tile.
#[cube]
pub fn offset(#[comptime] tiling: Tiling) -> usize {
    group(tiling) * comptime!(tiling.run())
}

/// The first position of its run in a tile.
#[cube]
pub fn start(tile: usize, #[comptime] tiling: Tiling) -> usize {
    tile * comptime!(tiling.positions) + offset(tiling)
}

/// The first tile of its cube's range, and the one after the last.
#[cube]
pub fn tiles(positions: usize, span: u32, #[comptime] tiling: Tiling) -> (usize, usize) {
    let first = (CUBE_POS_Y * span) as usize;
    let all = (positions + comptime!(tiling.positions - 1)) / comptime!(tiling.positions);
    (first, min(first + span as usize, all))
}

/// Its plane's place down a product's result, and across it.
#[cube]
pub fn plane(#[comptime] tiling: Tiling) -> (usize, usize) {
    let plane = UNIT_POS as usize / comptime!(tiling.tensor_cores.map_or(1, |cores| cores.plane));
    let across = comptime!(tiling.planes()[2]);
    (plane / across, plane % across)
}

/// The sum of `value` over the groups, which only the first gets. Every unit of the cube must call it.
#[cube]
pub fn over_groups<N: Size>(
    scratch: &mut [Vector<f32, N>],
    value: Vector<f32, N>,
    #[comptime] tiling: Tiling,
) -> Vector<f32, N> {
    sync_cube();
    scratch[UNIT_POS as usize] = value;
    sync_cube();
    let mut sum = Vector::<f32, N>::new(0.0f32);
    if group(tiling) == 0 {
        for other in 0..comptime!(tiling.groups()) {
            sum += scratch[channel(other, tiling)];
        }
    }
    sum
}

/// Leaves the cube's sum of `value` at `at`, which is the first group's to say.
#[cube]
pub fn leave_sum<N: Size>(
    sums: &mut [Vector<f32, N>],
    at: usize,
    scratch: &mut [Vector<f32, N>],
    value: Vector<f32, N>,
    #[comptime] tiling: Tiling,
) {
    let sum = over_groups::<N>(scratch, value, tiling);
    if group(tiling) == 0 {
        sums[at] = sum;
    }
}

/// Leaves the two sums that batch norm needs of a block, forward or backward, as `[range][2][channel]`.
#[cube]
pub fn leave_norm_sums<N: Size>(
    sums: &mut [Vector<f32, N>],
    scratch: &mut [Vector<f32, N>],
    first: Vector<f32, N>,
    second: Vector<f32, N>,
    channel: usize,
    #[comptime] channels: usize,
    #[comptime] tiling: Tiling,
) {
    let width = comptime!(channels / tiling.vector);
    let at = 2 * CUBE_POS_Y as usize * width + channel;
    leave_sum::<N>(sums, at, scratch, first, tiling);
    leave_sum::<N>(sums, at + width, scratch, second, tiling);
}

/// Vectors of zeros, in registers.
#[cube]
pub fn zeros<N: Size>(#[comptime] len: usize) -> Array<Vector<f32, N>> {
    let mut zeros = Array::<Vector<f32, N>>::new(len);
    #[unroll]
    for n in 0..len {
        zeros[n] = Vector::new(0.0f32);
    }
    zeros
}

/// One, in a form that no compiler can know: a launch is always one cube deep.
#[cube]
pub fn one() -> u32 {
    CUBE_COUNT_Z
}

/// `count`, for a loop over a product's terms that must stay a loop. Unrolled, each of its addresses would take
/// registers for a whole range, and spill.
#[cube]
pub fn rolled(#[comptime] count: usize) -> usize {
    one() as usize * count
}

/// `channel`, for loading coefficients anew at each `tile`. They are in the cache, and kept in registers they
/// would leave too few for the sums.
#[cube]
pub fn anew(channel: usize, tile: usize) -> usize {
    channel + tile * (one() - 1) as usize
}
