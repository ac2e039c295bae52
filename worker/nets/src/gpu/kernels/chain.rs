//! Inference through several layers at once, with every activation in registers. It gives the very values that
//! [`forward`](super::forward) would, layer by layer.
//!
//! A fragment's rows are a *strip* of 16 rows of the batch, at one column. So a column's neighbour is other
//! registers of the same unit, and a layer's sums are laid out as the next layer's operands are. A plane walks a
//! *segment* of a strip from right to left, a *step* of two columns at a time, and carries each layer's leftmost
//! input over to the next step.
//!
//! Between chains, values are normalised and pooled, and lie as `[strip][column][fragment][unit]`.

use cubecl::prelude::*;
use tutti_core::FREQUENCIES;

use super::first::{HEIGHT, TERMS};
use super::place;
use super::ptx::{self, Half, Operand, PLANE, Pair, SIDE};
use super::sums::{SCALE, SHIFT};
use crate::gpu::chains::{Chain, STEP, WIDEST};
use crate::gpu::layout::norm_start;
use crate::gpu::packing::{self, Direction};
use crate::gpu::tiling::BLOCK;
use crate::layers::{LAYERS, Layer};

/// Fragments in a block of channels.
const IN_BLOCK: usize = BLOCK / SIDE;
/// Fragments that a column has room for.
const ROOM: usize = WIDEST / SIDE;

/// `input` is the spectrograms, or what the chain before wrote. A segment has `span` steps.
#[cube(launch_unchecked)]
pub fn walk(
    input: &[Operand],
    parameters: &[Pair],
    norms: &[Pair],
    packed: &[Operand],
    output: &mut [Operand],
    rows: u32,
    segments: u32,
    span: u32,
    #[comptime] chain: Chain,
) {
    let (rows, segments, span) = (rows as usize, segments as usize, span as usize);
    let (strip, segment) = (ABSOLUTE_POS / PLANE / segments, ABSOLUTE_POS / PLANE % segments);
    if strip * SIDE >= rows {
        terminate!();
    }
    let steps = comptime!(chain.steps());
    let (first, end) = (segment * span, min((segment + 1) * span, steps));
    // Inside a row, the later layers' carried inputs are right only after a few steps.
    let top = min(end + comptime!(chain.run_up()), steps);

    let mut columns = Array::<Operand>::new(comptime!((STEP + 1) * ROOM));
    let mut carried = Array::<Operand>::new(comptime!(chain.products().len() * ROOM));
    #[unroll]
    for n in 0..comptime!(chain.products().len() * ROOM) {
        carried[n] = Operand::new(0u32);
    }
    if top < steps {
        fetch(&mut carried, input, parameters, norms, strip, top * STEP, rows, ptx::unit(), 1usize, chain);
    }

    for done in 0..top - first {
        let step = top - 1 - done;
        // Held in registers from step to step, the weights would spill. They are in the cache.
        let unit = place::anew(ptx::unit(), step) % PLANE;
        fetch(&mut columns, input, parameters, norms, strip, step * STEP, rows, unit, STEP, chain);

        #[unroll]
        for depth in 0..comptime!(chain.products().len()) {
            let layer = comptime!(&chain.products()[depth]);
            #[unroll]
            for n in 0..comptime!(layer.inputs / SIDE) {
                columns[comptime!(STEP * ROOM + n)] = carried[comptime!(depth * ROOM + n)];
                carried[comptime!(depth * ROOM + n)] = columns[n];
            }
            let fragments = comptime!(layer.filters / SIDE);
            if comptime!(depth + 1 < chain.products().len()) {
                let mut results = Sequence::<Array<Operand>>::new();
                #[unroll]
                for fragment in 0..fragments {
                    let sums = convolve(&columns, parameters, packed, unit, fragment, layer);
                    results.push(activate(&sums, norms, unit, fragment, layer, STEP, false));
                }
                #[unroll]
                for n in 0..comptime!(STEP * fragments) {
                    columns[comptime!(n % STEP * ROOM + n / STEP)] =
                        results.index(comptime!(n / STEP))[comptime!(n % STEP)];
                }
            } else if step < end {
                for turn in 0..place::rolled(fragments) {
                    // Knowing its bound, the compiler makes one address serve all of a fragment's loads.
                    let fragment = turn % fragments;
                    let sums = convolve(&columns, parameters, packed, unit, fragment, layer);
                    let results =
                        activate(&sums, norms, unit, fragment, layer, STEP, comptime!(chain.hands_over()));
                    store(output, &results, strip, step * STEP, rows, fragment, chain);
                }
            }
        }
    }
}

/// The first product's input at `count` columns from `column` on.
#[cube]
fn fetch(
    columns: &mut Array<Operand>,
    input: &[Operand],
    parameters: &[Pair],
    norms: &[Pair],
    strip: usize,
    column: usize,
    rows: usize,
    unit: usize,
    #[comptime] count: usize,
    #[comptime] chain: Chain,
) {
    let layer = comptime!(&chain.products()[0]);
    let fragments = comptime!(layer.inputs / SIDE);
    if comptime!(chain.first == 0) {
        let spectrograms = input.with_vector_size::<Const<2>>();
        // As `[column][which of the unit's rows][term]`.
        let mut patches = Array::<f32>::new(comptime!(count * 2 * TERMS));
        #[unroll]
        for n in 0..comptime!(count * 2 * HEIGHT) {
            let (patch, down) = comptime!((n / HEIGHT, n % HEIGHT));
            let row = min(strip * SIDE + ptx::row() + comptime!(patch % 2 * 8), rows - 1);
            let at = (row * HEIGHT + down) * comptime!(FREQUENCIES / 2) + column + comptime!(patch / 2);
            let pair = Pair::reinterpret(spectrograms[at]);
            patches[comptime!(patch * TERMS + down)] = pair.extract(0usize);
            patches[comptime!(patch * TERMS + HEIGHT + down)] = pair.extract(1usize);
        }
        #[unroll]
        for fragment in 0..fragments {
            let sums = convolve_first(&patches, parameters, unit, fragment, count);
            let results = activate(&sums, norms, unit, fragment, comptime!(&LAYERS[0]), count, false);
            #[unroll]
            for n in 0..count {
                columns[comptime!(n * ROOM + fragment)] = results[n];
            }
        }
    } else {
        let first = (strip * comptime!(layer.columns) + column) * comptime!(fragments * PLANE) + ptx::unit();
        let own = &input[first..input.len()];
        #[unroll]
        for n in 0..comptime!(count * fragments) {
            columns[comptime!(n / fragments * ROOM + n % fragments)] = own[comptime!(n * PLANE)];
        }
    }
}

/// Layer 1's sums for a fragment of its filters, as `[column][half]`.
#[cube]
fn convolve_first(
    patches: &Array<f32>,
    parameters: &[Pair],
    unit: usize,
    fragment: usize,
    #[comptime] count: usize,
) -> Array<Half> {
    let mut sums = biases(parameters, unit, fragment, comptime!(&LAYERS[0]), count);
    #[unroll]
    for n in 0..comptime!(2 * TERMS) {
        let (half, term) = comptime!((n / TERMS, n % TERMS));
        let weights = own(parameters, comptime!(term * BLOCK), unit, fragment, half);
        #[unroll]
        for column in 0..count {
            let mut inputs = Half::new(patches[comptime!(2 * column * TERMS + term)]);
            inputs.insert(2usize, patches[comptime!((2 * column + 1) * TERMS + term)]);
            inputs.insert(3usize, patches[comptime!((2 * column + 1) * TERMS + term)]);
            sums[2 * column + half] = fma(inputs, weights, sums[2 * column + half]);
        }
    }
    sums
}

/// A later layer's sums for a fragment of its filters, as `[column][half]`.
#[cube]
fn convolve(
    columns: &Array<Operand>,
    parameters: &[Pair],
    packed: &[Operand],
    unit: usize,
    fragment: usize,
    #[comptime] layer: &Layer,
) -> Array<Half> {
    let mut sums = biases(parameters, unit, fragment, layer, STEP);
    let (chunks, steps) = comptime!((layer.inputs / BLOCK, 2 * IN_BLOCK));
    let before = comptime!(packing::start(layer, Direction::Forward) / (SIDE * SIDE));
    let first = ((fragment / IN_BLOCK * comptime!(chunks * IN_BLOCK) + fragment % IN_BLOCK) * steps + before)
        * PLANE
        + unit;
    #[unroll]
    for n in 0..comptime!(chunks * steps) {
        let (chunk, step) = comptime!((n / steps, n % steps));
        let weights = packed[first + comptime!((chunk * IN_BLOCK * steps + step) * PLANE)];
        #[unroll]
        for sum in 0..comptime!(2 * STEP) {
            let left =
                columns[comptime!((sum / 2 + step / IN_BLOCK) * ROOM + chunk * IN_BLOCK + step % IN_BLOCK)];
            sums[sum] = ptx::multiply(left, weights, comptime!(sum % 2), sums[sum]);
        }
    }
    sums
}

#[cube]
fn biases(
    parameters: &[Pair],
    unit: usize,
    fragment: usize,
    #[comptime] layer: &Layer,
    #[comptime] count: usize,
) -> Array<Half> {
    let mut sums = Array::<Half>::new(comptime!(2 * count));
    #[unroll]
    for half in 0..2usize {
        let biases = own(parameters, comptime!(layer.parts_in_trunk()[1].start), unit, fragment, half);
        #[unroll]
        for column in 0..count {
            sums[2 * column + half] = biases;
        }
    }
    sums
}

/// ReLU and, unless it is to be `plain`, batch norm.
#[cube]
fn activate(
    sums: &Array<Half>,
    norms: &[Pair],
    unit: usize,
    fragment: usize,
    #[comptime] layer: &Layer,
    #[comptime] count: usize,
    #[comptime] plain: bool,
) -> Array<Operand> {
    let mut results = Array::<Operand>::new(count);
    #[unroll]
    for column in 0..count {
        results[column] = Operand::new(0u32);
    }
    #[unroll]
    for half in 0..2usize {
        let scale = own(norms, comptime!(norm_start(layer) + SCALE * layer.filters), unit, fragment, half);
        let shift = own(norms, comptime!(norm_start(layer) + SHIFT * layer.filters), unit, fragment, half);
        #[unroll]
        for n in 0..comptime!(2 * count) {
            let (column, row) = comptime!((n / 2, n % 2));
            let (sum, low, high) =
                (sums[comptime!(2 * column + half)], comptime!(2 * row), comptime!(2 * row + 1));
            let mut word = ptx::narrow(sum.extract(low), sum.extract(high), true);
            if comptime!(!plain) {
                word = ptx::narrow(
                    fma(ptx::widen(word, 0usize), scale.extract(low), shift.extract(low)),
                    fma(ptx::widen(word, 1usize), scale.extract(high), shift.extract(high)),
                    false,
                );
            }
            let mut words = results[column];
            words.insert(comptime!(2 * half + row), word);
            results[column] = words;
        }
    }
    results
}

/// Writes a fragment of the last layer's results, from `column` on.
#[cube]
fn store(
    output: &mut [Operand],
    results: &Array<Operand>,
    strip: usize,
    column: usize,
    rows: usize,
    fragment: usize,
    #[comptime] chain: Chain,
) {
    let layer = comptime!(chain.last());
    if comptime!(chain.hands_over()) {
        let words = output.with_vector_size_mut::<Const<1>>();
        #[unroll]
        for n in 0..comptime!(4 * STEP) {
            let row = strip * SIDE + ptx::row() + comptime!(n % 2 * 8);
            if row < rows {
                let position = row * comptime!(layer.columns) + column + comptime!(n / 4);
                let pair = ptx::pair() + fragment * comptime!(SIDE / 2) + comptime!(n / 2 % 2 * 4);
                let word = results[comptime!(n / 4)].extract(comptime!(n % 4));
                words[position * comptime!(layer.filters / 2) + pair] = Vector::new(word);
            }
        }
    } else {
        let (window, fragments) = comptime!((layer.pool[1], layer.filters / SIDE));
        let first =
            (strip * comptime!(layer.columns) + column) / window * comptime!(fragments * PLANE) + ptx::unit();
        #[unroll]
        for n in 0..comptime!(STEP / window) {
            let mut words = results[comptime!(n * window)];
            if comptime!(window == 2) {
                let other = results[comptime!(n * window + 1)];
                #[unroll]
                for word in 0..4usize {
                    words.insert(word, ptx::greater(words.extract(word), other.extract(word)));
                }
            }
            output[first + (comptime!(n * fragments) + fragment) * PLANE] = words;
        }
    }
}

/// The unit's two of the values for each filter that begin at `start`.
#[cube]
fn own(
    values: &[Pair],
    #[comptime] start: usize,
    unit: usize,
    fragment: usize,
    #[comptime] half: usize,
) -> Half {
    ptx::in_both_rows(values[fragment * comptime!(SIDE / 2) + unit % 4 + comptime!(start / 2 + half * 4)])
}
