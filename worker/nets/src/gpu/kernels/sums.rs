//! Adding up the ranges' sums, and batch norm's coefficients, which come of them. A cube does one block.

use cubecl::prelude::*;

use super::place;
use crate::gpu::shape::Stored;
use crate::gpu::tiling::Tiling;
use crate::layers::EPSILON;

// A layer's *norm* has these parts, each with a value for every channel.
/// Batch norm gives `activation * SCALE + SHIFT`.
pub const SCALE: usize = 0;
pub const SHIFT: usize = 1;
pub const MEAN: usize = 2;
/// One over the standard deviation.
const SHARPNESS: usize = 3;
/// An activation's gradient by way of the batch's statistics is `activation * SLOPE + OFFSET`.
pub const SLOPE: usize = 4;
pub const OFFSET: usize = 5;
pub const NORM_PARTS: usize = 6;

const SUMS: Tiling = Tiling::SUMS;
type Four = Const<{ SUMS.vector }>;
type Floats = Vector<f32, Four>;

#[cube]
pub fn norm_part<N: Size>(
    norm: &[Vector<f32, N>],
    #[comptime] part: usize,
    channel: usize,
    #[comptime] stored: Stored,
    #[comptime] tiling: Tiling,
) -> Vector<f32, N> {
    norm[comptime!(part * stored.channels / tiling.vector) + channel]
}

/// A batch's statistics and norm. `affine` is the gammas, then the betas, and `width` their vectors each.
#[cube(launch_unchecked)]
pub fn batch_norm(
    norm_sums: &[Floats],
    affine: &[Floats],
    norm: &mut [Floats],
    statistics: &mut [Floats],
    ranges: u32,
    width: u32,
    positions: u32,
) {
    let mut scratch = Shared::<[Floats]>::new_slice(comptime!(SUMS.units));
    let (width, channel) = (width as usize, place::channel(CUBE_POS_X as usize, SUMS));
    let count = Floats::new(f32::cast_from(positions));
    let mean = over_ranges(norm_sums, channel, 2 * width, ranges, &mut scratch) / count;
    let spread =
        over_ranges(norm_sums, width + channel, 2 * width, ranges, &mut scratch) / count - mean * mean;
    if place::group(SUMS) == 0 {
        let variance = select_many(spread.less_than(&Floats::new(0.0f32)), Floats::new(0.0f32), spread);
        statistics[channel] = mean;
        statistics[width + channel] = variance;
        write_norm(norm, affine, mean, variance, channel, width);
    }
}

/// The norm under a member's stored statistics.
#[cube(launch_unchecked)]
pub fn stored_norm(statistics: &[Floats], affine: &[Floats], norm: &mut [Floats], width: u32) {
    let (width, channel) = (width as usize, place::channel(CUBE_POS_X as usize, SUMS));
    if place::group(SUMS) == 0 {
        write_norm(norm, affine, statistics[channel], statistics[width + channel], channel, width);
    }
}

/// Finishes what a layer's backward pass left. `gradients` begins with the gammas and betas of the layer
/// before, which has `width` vectors of each and `positions` positions, and goes on with the layer's own
/// kernel and biases, which are `kernel_width` vectors. Either width may be zero.
#[cube(launch_unchecked)]
pub fn gather(
    norm_sums: &[Floats],
    kernel_sums: &[Floats],
    norm: &mut [Floats],
    gradients: &mut [Floats],
    norm_ranges: u32,
    width: u32,
    positions: u32,
    kernel_ranges: u32,
    kernel_width: u32,
) {
    let mut scratch = Shared::<[Floats]>::new_slice(comptime!(SUMS.units));
    let (width, channel) = (width as usize, place::channel(CUBE_POS_X as usize, SUMS));
    if CUBE_POS_X as usize * comptime!(SUMS.lanes()) < width {
        let of_beta = over_ranges(norm_sums, channel, 2 * width, norm_ranges, &mut scratch);
        let centred = over_ranges(norm_sums, width + channel, 2 * width, norm_ranges, &mut scratch);
        if place::group(SUMS) == 0 {
            let sharpness = norm[SHARPNESS * width + channel];
            let of_gamma = centred * sharpness;
            gradients[channel] = of_gamma;
            gradients[width + channel] = of_beta;
            let share = norm[SCALE * width + channel] / Floats::new(-f32::cast_from(positions));
            let slope = share * of_gamma * sharpness;
            norm[SLOPE * width + channel] = slope;
            norm[OFFSET * width + channel] = share * of_beta - slope * norm[MEAN * width + channel];
        }
    } else {
        let sum =
            over_ranges(kernel_sums, channel - width, kernel_width as usize, kernel_ranges, &mut scratch);
        if place::group(SUMS) == 0 {
            gradients[width + channel] = sum;
        }
    }
}

/// The sum of vector `at` of every range, which only the first group gets.
#[cube]
fn over_ranges(sums: &[Floats], at: usize, stride: usize, ranges: u32, scratch: &mut [Floats]) -> Floats {
    let mut sum = Floats::new(0.0f32);
    for range in range_stepped(place::group(SUMS), ranges as usize, comptime!(SUMS.groups())) {
        sum += sums[range * stride + at];
    }
    place::over_groups::<Four>(scratch, sum, SUMS)
}

#[cube]
fn write_norm(
    norm: &mut [Floats],
    affine: &[Floats],
    mean: Floats,
    variance: Floats,
    channel: usize,
    width: usize,
) {
    let sharpness = Floats::new(1.0f32) / (variance + Floats::new(comptime!(EPSILON as f32))).sqrt();
    let scale = affine[channel] * sharpness;
    norm[SCALE * width + channel] = scale;
    norm[SHIFT * width + channel] = affine[width + channel] - mean * scale;
    norm[MEAN * width + channel] = mean;
    norm[SHARPNESS * width + channel] = sharpness;
}
