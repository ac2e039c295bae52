//! Into the trunk and out of it: packing the weights, and the last batch norm, which no layer follows.

use cubecl::prelude::*;

use super::backward::hand_back;
use super::place;
use super::sums::{MEAN, SCALE, SHIFT, norm_part};
use crate::gpu::shape::Stored;
use crate::gpu::tiling::Tiling;
use crate::layers::LAST;

/// A unit to each packed weight: `sources` says which parameter it is.
#[cube(launch_unchecked)]
pub fn pack<E: Float>(
    parameters: &[f32],
    sources: &[u32],
    packed: &mut [E],
    #[define(E)] _element: ElemType,
) {
    packed[ABSOLUTE_POS] = E::cast_from(parameters[sources[ABSOLUTE_POS] as usize]);
}

/// A cube gives the block of features that its X coordinate names.
#[cube(launch_unchecked)]
pub fn features<E: Float, N: Size>(
    activations: &[Vector<E, N>],
    norm: &[Vector<f32, N>],
    features: &mut [Vector<f32, N>],
    positions: u32,
    span: u32,
    #[comptime] tiling: Tiling,
    #[define(E)] _element: ElemType,
    #[define(N)] _vector: usize,
) {
    let channel = place::channel(CUBE_POS_X as usize, tiling);
    let scale = norm_part::<N>(norm, SCALE, channel, comptime!(Stored::of(LAST)), tiling);
    let shift = norm_part::<N>(norm, SHIFT, channel, comptime!(Stored::of(LAST)), tiling);
    let (first, end) = place::tiles(positions as usize, span, tiling);
    for tile in first..end {
        let start = place::start(tile, tiling);
        for position in start..min(start + comptime!(tiling.run()), positions as usize) {
            let at = position * comptime!(LAST.filters / tiling.vector) + channel;
            features[at] = Vector::<f32, N>::cast_from(activations[at]) * scale + shift;
        }
    }
}

/// Stores the features' gradient as a later layer would have, with its sums.
#[cube(launch_unchecked)]
pub fn features_backward<E: Float, N: Size>(
    activations: &[Vector<E, N>],
    norm: &[Vector<f32, N>],
    of_features: &[Vector<f32, N>],
    of_output: &mut [Vector<E, N>],
    norm_sums: &mut [Vector<f32, N>],
    positions: u32,
    span: u32,
    #[comptime] tiling: Tiling,
    #[define(E)] _element: ElemType,
    #[define(N)] _vector: usize,
) {
    let mut scratch = Shared::<[Vector<f32, N>]>::new_slice(comptime!(tiling.units));
    let mut moments = place::zeros::<N>(2usize);
    let channel = place::channel(CUBE_POS_X as usize, tiling);
    let mean = norm_part::<N>(norm, MEAN, channel, comptime!(Stored::of(LAST)), tiling);
    let (first, end) = place::tiles(positions as usize, span, tiling);
    for tile in first..end {
        let start = place::start(tile, tiling);
        for position in start..min(start + comptime!(tiling.run()), positions as usize) {
            let at = position * comptime!(LAST.filters / tiling.vector) + channel;
            of_output[at] = hand_back::<E, N>(of_features[at], activations[at], mean, &mut moments, tiling);
        }
    }
    place::leave_norm_sums::<N>(
        norm_sums,
        &mut scratch,
        moments[0],
        moments[1],
        channel,
        comptime!(LAST.filters),
        tiling,
    );
}
