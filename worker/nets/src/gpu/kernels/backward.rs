//! A layer backward: its kernel's and biases' gradients, its input's, and the sums that the batch norm
//! before it needs, from one reading of the activations.

use cubecl::prelude::*;

use super::inputs::Inputs;
use super::outer::Outer;
use super::product::{Product, weights};
use super::slopes::Slopes;
use super::sums::{MEAN, norm_part};
use super::unfold::{Sees, unfold};
use super::words::{Words, narrow, round};
use super::{place, windows};
use crate::gpu::shape::{Duty, Shape, unrolled};
use crate::gpu::tiling::{BLOCK, Tiling};

/// A cube's X coordinate names its block of inputs, and then which of the chunks it visits.
///
/// `kernel_sums` gets a kernel and its biases for each range.
#[cube(launch_unchecked)]
pub fn backward<E: Float, N: Size>(
    before: &[Vector<E, N>],
    norm_before: &[Vector<f32, N>],
    activations: &[Vector<E, N>],
    norm: &[Vector<f32, N>],
    of_output: &[Vector<E, N>],
    packed: &[Vector<E, N>],
    of_input: &mut [Vector<E, N>],
    norm_sums: &mut [Vector<f32, N>],
    kernel_sums: &mut [Vector<f32, N>],
    positions: u32,
    columns: u32,
    span: u32,
    #[comptime] duty: Duty,
    #[comptime] shape: Shape,
    #[comptime] tiling: Tiling,
    #[define(E)] _element: ElemType,
    #[define(N)] _vector: usize,
) {
    let (positions, columns) = (positions as usize, columns as usize);
    let (chunks, visits, blocks) = comptime!((duty.chunks, unrolled(duty.chunks), shape.own.blocks()));
    let block = CUBE_POS_X as usize % comptime!(shape.before.blocks());
    let first_chunk = CUBE_POS_X as usize / comptime!(shape.before.blocks()) * chunks;
    let mut tile = Shared::<[Vector<E, N>]>::new_aligned_slice(
        comptime!(tiling.positions * tiling.stride(shape.kernel[1])),
        32usize,
    );
    let mut input_tile =
        Shared::<[Vector<E, N>]>::new_aligned_slice(comptime!(tiling.positions * tiling.stride(1)), 32usize);
    let mut scratch = Shared::<[Vector<f32, N>]>::new_aligned_slice(comptime!(tiling.scratch_len()), 32usize);

    let (input, middle) = (place::channel(block, tiling), comptime!(shape.kernel[0] / 2).runtime());
    let (first, end) = place::tiles(positions, span, tiling);
    let mut carried = Words::new(visits, tiling);
    let mut of_biases = place::zeros::<N>(visits);
    let mut moments = place::zeros::<N>(2usize);
    let mut of_kernel = Sequence::<Outer<N>>::new();
    #[unroll]
    for _ in 0..comptime!(if duty.of_kernel { visits } else { 0 }) {
        of_kernel.push(Outer::<N>::new(shape, tiling));
    }
    let mut inputs = Inputs::new(shape, tiling);
    let mut slopes = Slopes::new(comptime!(shape.own), tiling);
    inputs.fetch::<E, N>(
        before,
        place::start(first, tiling),
        middle,
        input,
        columns,
        positions,
        shape,
        tiling,
    );
    fetch::<E, N>(&mut slopes, activations, of_output, first, first_chunk, columns, positions, shape, tiling);
    let kept = weights::<E, N>(packed, block, comptime!(duty.of_input && chunks == 1), shape, tiling);

    for at in first..end {
        let start = place::start(at, tiling);
        let mut winners = Words::new(comptime!(tiling.run()), tiling);
        #[unroll]
        for n in 0..comptime!(tiling.run()) {
            let (value, active) = inputs.get::<E, N>(
                n,
                start + n < positions,
                norm_before,
                place::anew(input, at),
                shape,
                tiling,
            );
            winners.set::<E, N>(n, narrow::<E, N>(active, tiling), tiling);
            if comptime!(duty.of_kernel) {
                input_tile[(place::offset(tiling) + n) * comptime!(tiling.stride(1)) + place::lane(tiling)] =
                    value;
            }
        }

        let mut product = Product::<N>::new(tiling);
        for turn in 0..turns(comptime!(chunks / visits), shape) {
            #[unroll]
            for visit in 0..visits {
                let step = turn * visits + visit;
                let chunk = first_chunk + step;
                let (row, filter) = (mirrored_row(chunk, shape), place::channel(chunk % blocks, tiling));
                let mut run = Words::new(comptime!(tiling.run()), tiling);
                #[unroll]
                for n in 0..comptime!(tiling.run()) {
                    let inside = windows::is_inside(start + n, row, columns, positions, shape);
                    let under = windows::under(start + n, row, columns, positions - 1, shape);
                    let slope = slopes.get::<E, N>(
                        n,
                        under,
                        inside,
                        norm,
                        place::anew(filter, at),
                        columns,
                        comptime!(shape.own),
                        tiling,
                    );
                    of_biases[visit] += slope;
                    run.set::<E, N>(n, narrow::<E, N>(slope, tiling), tiling);
                }
                if step > 0 {
                    sync_cube();
                }
                unfold::<E, N>(
                    &mut tile,
                    &run,
                    &mut carried,
                    visit,
                    start,
                    columns,
                    Sees::Previous,
                    shape,
                    tiling,
                );

                let next = (step + 1) % chunks;
                if next > 0 || at + 1 < end {
                    let at = select(next > 0, at, at + 1);
                    fetch::<E, N>(
                        &mut slopes,
                        activations,
                        of_output,
                        at,
                        first_chunk + next,
                        columns,
                        positions,
                        shape,
                        tiling,
                    );
                }
                if next == 0 && at + 1 < end {
                    inputs.fetch::<E, N>(
                        before,
                        place::start(at + 1, tiling),
                        middle,
                        input,
                        columns,
                        positions,
                        shape,
                        tiling,
                    );
                }
                let packed_chunk = block * chunks + step;
                let is_wanted = comptime!(duty.of_input && chunks > 1);
                let loaded = weights::<E, N>(packed, place::anew(packed_chunk, at), is_wanted, shape, tiling);
                sync_cube();
                if comptime!(duty.of_input) {
                    let own = if comptime!(chunks == 1) { &kept } else { &loaded };
                    product.add::<E>(&tile, own, packed, packed_chunk, shape, tiling);
                }
                if comptime!(duty.of_kernel) {
                    of_kernel.index_mut(visit).add::<E>(&input_tile, &tile, shape, tiling);
                }
            }
        }

        if comptime!(duty.of_input) {
            let gradient = product.finish::<E>(&mut scratch, tiling);
            let mean =
                norm_part::<N>(norm_before, MEAN, place::anew(input, at), comptime!(shape.before), tiling);
            #[unroll]
            for n in 0..comptime!(tiling.run()) {
                if start + n < positions {
                    let at = (start + n) * comptime!(shape.before.channels / tiling.vector) + input;
                    of_input[at] = hand_back::<E, N>(
                        gradient[n],
                        winners.get::<E, N>(n, tiling),
                        mean,
                        &mut moments,
                        tiling,
                    );
                }
            }
        } else {
            sync_cube();
        }
    }

    if comptime!(duty.of_input) {
        place::leave_norm_sums::<N>(
            norm_sums,
            &mut scratch,
            moments[0],
            moments[1],
            input,
            comptime!(shape.before.channels),
            tiling,
        );
    }
    if comptime!(duty.of_kernel) {
        let (kernel_len, width) =
            comptime!((shape.kernel_len() / tiling.vector, shape.own.channels / tiling.vector));
        let range = CUBE_POS_Y as usize * comptime!(kernel_len + width);
        #[unroll]
        for visit in 0..visits {
            let chunk = first_chunk + visit;
            let first_input = chunk / blocks * comptime!(shape.before.channels) + block * BLOCK;
            let first_filter = chunk % blocks * comptime!(tiling.lanes());
            of_kernel.index(visit).write(
                kernel_sums,
                range + first_input * width + first_filter,
                shape,
                tiling,
            );
            // The kernel's middle row sees each position once.
            if block == 0 && chunk / blocks == middle {
                let at = range + kernel_len + first_filter + place::lane(tiling);
                place::leave_sum::<N>(kernel_sums, at, &mut scratch, of_biases[visit], tiling);
            }
        }
    }
}

/// The gradient of a batch norm's output, rounded for storing. It adds what is stored, and that times the
/// centred activation, to `moments`.
#[cube]
pub fn hand_back<E: Float, N: Size>(
    gradient: Vector<f32, N>,
    active: Vector<E, N>,
    mean: Vector<f32, N>,
    moments: &mut Array<Vector<f32, N>>,
    #[comptime] tiling: Tiling,
) -> Vector<E, N> {
    let (stored, gradient) = round::<E, N>(gradient, tiling);
    moments[0] += gradient;
    moments[1] += gradient * (Vector::<f32, N>::cast_from(active) - mean);
    stored
}

/// `count`, for the loop over chunks. It takes fewest registers rolled, except where the input's windows have
/// several rows.
#[cube]
fn turns(#[comptime] count: usize, #[comptime] shape: Shape) -> usize {
    if comptime!(count > 1 && shape.before.pool[0] == 1) { place::rolled(count) } else { count.runtime() }
}

/// Seen from the input, the kernel is upside down.
#[cube]
fn mirrored_row(chunk: usize, #[comptime] shape: Shape) -> usize {
    comptime!(shape.kernel[0] - 1) - chunk / comptime!(shape.own.blocks())
}

/// Loads what a chunk needs at a tile.
#[cube]
fn fetch<E: Float, N: Size>(
    slopes: &mut Slopes,
    activations: &[Vector<E, N>],
    of_output: &[Vector<E, N>],
    tile: usize,
    chunk: usize,
    columns: usize,
    positions: usize,
    #[comptime] shape: Shape,
    #[comptime] tiling: Tiling,
) {
    let (row, filter) =
        (mirrored_row(chunk, shape), place::channel(chunk % comptime!(shape.own.blocks()), tiling));
    #[unroll]
    for slot in 0..comptime!(tiling.run() / shape.own.pool[1]) {
        let at = place::start(tile, tiling) + slot * comptime!(shape.own.pool[1]);
        let under = windows::under(at, row, columns, positions - 1, shape);
        slopes.fetch::<E, N>(
            slot,
            activations,
            of_output,
            under,
            filter,
            columns,
            comptime!(shape.own),
            tiling,
        );
    }
}
