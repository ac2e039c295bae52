//! Layer 1. Its sums have six terms, too few for tensor cores, and its input needs no gradient.

use cubecl::prelude::*;
use tutti_core::FREQUENCIES;

use super::forward::activate;
use super::place;
use super::slopes::Slopes;
use crate::gpu::shape::Stored;
use crate::gpu::tiling::{BLOCK, Tiling};
use crate::layers::LAYERS;

pub const HEIGHT: usize = LAYERS[0].kernel[0];
const WIDTH: usize = LAYERS[0].kernel[1];
pub const TERMS: usize = HEIGHT * WIDTH;
const COLUMNS: usize = LAYERS[0].columns;

const _: () = assert!(LAYERS[0].filters == BLOCK);

/// `parameters` are the kernel, then the biases. A row is whole tiles, so none is cut short.
#[cube(launch_unchecked)]
pub fn first_forward<E: Float, N: Size>(
    spectrograms: &[f32],
    parameters: &[Vector<f32, N>],
    activations: &mut [Vector<E, N>],
    norm_sums: &mut [Vector<f32, N>],
    positions: u32,
    span: u32,
    #[comptime] tiling: Tiling,
    #[define(E)] _element: ElemType,
    #[define(N)] _vector: usize,
) {
    let mut scratch = Shared::<[Vector<f32, N>]>::new_slice(comptime!(tiling.units));
    let mut moments = place::zeros::<N>(2usize);
    let (first, end) = place::tiles(positions as usize, span, tiling);
    for tile in first..end {
        let start = place::start(tile, tiling);
        let patches = patches(spectrograms, start, tiling);
        #[unroll]
        for n in 0..comptime!(tiling.run()) {
            let mut sum = parameters[place::channel(TERMS, tiling)];
            #[unroll]
            for term in 0..TERMS {
                sum = fma(
                    Vector::new(patches[n * TERMS + term]),
                    parameters[place::channel(term, tiling)],
                    sum,
                );
            }
            activations[place::channel(start + n, tiling)] = activate::<E, N>(sum, &mut moments, tiling);
        }
    }
    place::leave_norm_sums::<N>(
        norm_sums,
        &mut scratch,
        moments[0],
        moments[1],
        place::lane(tiling),
        BLOCK,
        tiling,
    );
}

/// `kernel_sums` gets a kernel and its biases for each range.
#[cube(launch_unchecked)]
pub fn first_backward<E: Float, N: Size>(
    spectrograms: &[f32],
    activations: &[Vector<E, N>],
    norm: &[Vector<f32, N>],
    of_output: &[Vector<E, N>],
    kernel_sums: &mut [Vector<f32, N>],
    positions: u32,
    span: u32,
    #[comptime] tiling: Tiling,
    #[define(E)] _element: ElemType,
    #[define(N)] _vector: usize,
) {
    let stored = comptime!(Stored::of(&LAYERS[0]));
    let mut scratch = Shared::<[Vector<f32, N>]>::new_slice(comptime!(tiling.units));
    let mut sums = place::zeros::<N>(comptime!(TERMS + 1));
    let (first, end) = place::tiles(positions as usize, span, tiling);
    let lane = place::lane(tiling);
    for tile in first..end {
        let start = place::start(tile, tiling);
        let patches = patches(spectrograms, start, tiling);
        let mut slopes = Slopes::new(stored, tiling);
        #[unroll]
        for n in 0..comptime!(tiling.run()) {
            slopes.fetch::<E, N>(n, activations, of_output, start + n, lane, COLUMNS, stored, tiling);
        }
        #[unroll]
        for n in 0..comptime!(tiling.run()) {
            let slope = slopes.get::<E, N>(n, start + n, true, norm, lane, COLUMNS, stored, tiling);
            sums[TERMS] += slope;
            #[unroll]
            for term in 0..TERMS {
                sums[term] += Vector::new(patches[n * TERMS + term]) * slope;
            }
        }
    }
    #[unroll]
    for term in 0..comptime!(TERMS + 1) {
        let at = place::channel(CUBE_POS_Y as usize * comptime!(TERMS + 1) + term, tiling);
        place::leave_sum::<N>(kernel_sums, at, &mut scratch, sums[term], tiling);
    }
}

/// What the kernel lies over at each position of the run, as `[position][column][row]`.
#[cube]
fn patches(spectrograms: &[f32], start: usize, #[comptime] tiling: Tiling) -> Array<f32> {
    let mut patches = Array::<f32>::new(comptime!(tiling.run() * TERMS));
    let corner = start / COLUMNS * comptime!(HEIGHT * FREQUENCIES) + start % COLUMNS * WIDTH;
    #[unroll]
    for n in 0..comptime!(tiling.run() * TERMS) {
        patches[n] = spectrograms[corner + comptime!(n % HEIGHT * FREQUENCIES + n / HEIGHT)];
    }
    patches
}
