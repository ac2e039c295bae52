//! The loops around the products: batch norm, pooling and their gradients, over a strip that is in the cache.
//!
//! Only ReLU's outputs are stored. Each pass that needs them normalised and pooled does that as it reads.

use super::group::{Arithmetic, Group};
use super::norm::{Feedback, Norm};
use super::terms::{Pairing, Terms, spans};
use super::vectors::Vectors;
use crate::layers::Layer;

/// A rough mean takes one position in so many: an odd number, so that it visits every column.
const PIVOT_STEP: usize = 11;

/// Rows of a layer's stored ReLU outputs, as `[row][column][filter]`, and the norm that follows them.
#[derive(Clone, Copy)]
pub struct Activations<'a> {
    pub layer: &'a Layer,
    pub words: &'a [f32],
    pub norm: &'a Norm,
}

/// The stored gradient of a layer's pooled output, as `[row][column][filter]`.
#[derive(Clone, Copy)]
pub struct Gradient<'a> {
    pub words: &'a [f32],
    /// Values from one column to the next.
    pub stride: usize,
}

/// Where the terms of a strip's gradients go, and their sums.
pub struct GradientTerms<'a> {
    /// For the kernel's gradient, with `filters` channels.
    pub by_span: &'a mut [f32],
    /// For the input's gradient, with `[kernel row][filter]` as channels. Empty for the first layer.
    pub by_channel: &'a mut [f32],
    pub of_bias: &'a mut [f32],
}

/// Runs a pass that is compiled for each size of pooling window.
macro_rules! by_window {
    ($self:ident.$pass:ident($activations:ident $(, $argument:expr)*)) => {
        match $activations.layer.pool {
            [1, 1] => by_window!(1, $self.$pass($activations $(, $argument)*)),
            [1, 2] => by_window!(2, $self.$pass($activations $(, $argument)*)),
            [3, 2] => by_window!(6, $self.$pass($activations $(, $argument)*)),
            other => unreachable!("no layer pools {other:?}"),
        }
    };
    ($size:literal, $self:ident.$pass:ident($($argument:expr),*)) => {
        $self.set.enter(
            #[inline(always)]
            move || $self.$pass::<$size>($($argument),*),
        )
    };
}
pub(super) use by_window;

/// One group of channels along one row of pooling windows, each of `N` activations in reading order.
struct Windows<'a, S: Vectors, const N: usize> {
    arithmetic: Arithmetic<S>,
    words: &'a [f32],
    start: usize,
    filters: usize,
    row_len: usize,
    scale: Group<S>,
    shift: Group<S>,
}

impl<'a, S: Vectors, const N: usize> Windows<'a, S, N> {
    const COLUMNS: usize = if N == 1 { 1 } else { 2 };
    const ROWS: usize = N / Self::COLUMNS;

    #[inline(always)]
    fn new(arithmetic: Arithmetic<S>, activations: Activations<'a>, row: usize, channel: usize) -> Self {
        let Activations { layer, words, norm } = activations;
        Self {
            arithmetic,
            words,
            start: row * Self::ROWS * layer.row_len() + channel,
            filters: layer.filters,
            row_len: layer.row_len(),
            scale: arithmetic.read_plain(&norm.scale, channel),
            shift: arithmetic.read_plain(&norm.shift, channel),
        }
    }

    #[inline(always)]
    fn activation(&self, window: usize, n: usize) -> Group<S> {
        let (row, column) = (n / Self::COLUMNS, window * Self::COLUMNS + n % Self::COLUMNS);
        self.arithmetic.read_stored(self.words, self.start + row * self.row_len + column * self.filters)
    }

    #[inline(always)]
    fn normalised(&self, window: usize, n: usize) -> Group<S> {
        self.activation(window, n).mul_add(self.scale, self.shift)
    }

    #[inline(always)]
    fn pooled(&self, window: usize) -> Group<S> {
        let mut best = self.normalised(window, 0);
        for n in 1..N {
            best = best.max(self.normalised(window, n));
        }
        best
    }

    /// Gives `value` to the activation that pooling took, the first of equals, and zero to the others.
    #[inline(always)]
    fn route(&self, window: usize, value: Group<S>) -> [Group<S>; N] {
        let (zero, mut best, mut routed) = (self.arithmetic.zero(), self.normalised(window, 0), [value; N]);
        for n in 1..N {
            let rival = self.normalised(window, n);
            for earlier in &mut routed[..n] {
                *earlier = rival.if_greater(best, zero, *earlier);
            }
            routed[n] = rival.if_greater(best, value, zero);
            best = best.max(rival);
        }
        routed
    }
}

/// The row under the `tap`th row of a kernel that is centred on `row`, unless that is padding.
#[inline(always)]
fn neighbour(layer: &Layer, row: usize, tap: usize) -> Option<usize> {
    let reach = layer.reach();
    (reach..layer.rows + reach).contains(&(row % layer.rows + tap)).then(|| row + tap - reach)
}

impl<S: Vectors> Arithmetic<S> {
    #[inline(always)]
    pub fn input_terms<const N: usize>(
        self,
        source: Activations,
        layer: &Layer,
        rows: usize,
        pairing: Pairing,
        out: &mut [f32],
    ) {
        let zero = self.zero();
        for first in (0..layer.depth()).step_by(Self::GROUP) {
            let (tap, channel) = (first / layer.inputs, first % layer.inputs);
            let mut terms = Terms::new(self, pairing, out, first, layer.depth());
            for row in 0..rows {
                let from = neighbour(layer, row, tap);
                let mut windows = Windows::<S, N>::new(self, source, from.unwrap_or(row), channel);
                if from.is_none() {
                    (windows.scale, windows.shift) = (zero, zero);
                }
                let mut x0 = windows.pooled(0);
                for span in 1..spans(layer) {
                    let (x1, x2) = (windows.pooled(2 * span - 1), windows.pooled(2 * span));
                    terms.write([x1, x0 - x1, x2 - x1]);
                    x0 = x2;
                }
                // The padding follows batch norm, so it is a true zero.
                let x1 = if layer.columns > 1 { windows.pooled(layer.columns - 1) } else { zero };
                terms.write([x1, x0 - x1, zero - x1]);
            }
            terms.finish();
        }
    }

    #[inline(always)]
    pub fn input_threes<const N: usize>(
        self,
        source: Activations,
        layer: &Layer,
        rows: usize,
        out: &mut [f32],
    ) {
        let (last, pairs) = (layer.columns - 3, 2 * layer.inputs);
        for (row, start) in (0..rows).zip((0..).step_by(layer.columns.div_ceil(3) * pairs)) {
            for channel in (0..layer.inputs).step_by(Self::GROUP) {
                let windows = Windows::<S, N>::new(self, source, row, channel);
                let (mut x0, mut at, mut column) = (windows.pooled(0), start + channel / 2, 0);
                while column < last {
                    let x3 = windows.pooled(column + 3);
                    self.write_three(
                        out,
                        at,
                        layer,
                        [x0, windows.pooled(column + 1), windows.pooled(column + 2), x3],
                    );
                    (x0, at, column) = (x3, at + pairs, column + 3);
                }
                // The last three ends with the row, and so with the padding.
                let x =
                    [windows.pooled(last), windows.pooled(last + 1), windows.pooled(last + 2), self.zero()];
                self.write_three(out, at, layer, x);
            }
        }
    }

    /// Writes the terms of four consecutive inputs.
    #[inline(always)]
    fn write_three(self, out: &mut [f32], at: usize, layer: &Layer, [x0, x1, x2, x3]: [Group<S>; 4]) {
        let term = layer.inputs / 2;
        self.write_paired(out, at, (x2 - x1).vectors);
        self.write_paired(out, at + term, (x1 + x2).vectors);
        self.write_paired(out, at + 2 * term, (x0 - x2).vectors);
        self.write_paired(out, at + 3 * term, (x3 - x1).vectors);
    }

    #[inline(always)]
    pub fn gradient_terms<const N: usize>(
        self,
        own: Activations,
        gradient: Gradient,
        feedback: &Feedback,
        rows: usize,
        out: GradientTerms,
    ) {
        let (layer, zero, to_input) = (own.layer, self.zero(), !out.by_channel.is_empty());
        let (window_rows, window_columns) = (Windows::<S, N>::ROWS, Windows::<S, N>::COLUMNS);
        let (depth, windows_in_row) =
            ((2 * layer.reach() + 1) * layer.filters, layer.columns / window_columns);
        for first in (0..depth).step_by(Self::GROUP) {
            let (tap, channel) = (first / layer.filters, first % layer.filters);
            let mut by_span = Terms::new(self, Pairing::Spans, out.by_span, channel, layer.filters);
            let mut by_channel = Terms::new(self, Pairing::Channels, out.by_channel, first, depth);
            let slope = self.read_plain(&feedback.slope, channel);
            let offset = self.read_plain(&feedback.offset, channel);
            let (to_kernel, mut sum) = (tap == layer.reach(), zero);
            for row in 0..rows {
                let Some(from) = neighbour(layer, row, tap) else {
                    for _ in 0..spans(layer) {
                        by_channel.write([zero; 3]);
                    }
                    continue;
                };
                let (pooled_row, first_in_window) = (from / window_rows, from % window_rows * window_columns);
                let windows = Windows::<S, N>::new(self, own, pooled_row, channel);
                let mut before = zero;
                for span in 0..spans(layer) {
                    let mut g = [zero; 2];
                    for (column, g) in g.iter_mut().enumerate() {
                        if N == 1 && column == layer.columns {
                            break;
                        }
                        let (window, n) =
                            if N == 1 { (2 * span + column, 0) } else { (span, first_in_window + column) };
                        let at = (pooled_row * windows_in_row + window) * gradient.stride + channel;
                        let routed = windows.route(window, self.read_stored(gradient.words, at))[n];
                        let activation = windows.activation(window, n);
                        let total = routed.mul_add(windows.scale, activation.mul_add(slope, offset));
                        *g = activation.if_greater(zero, total, zero);
                    }
                    if to_kernel {
                        by_span.write([g[0] + g[1], g[0], g[1]]);
                        sum = sum + (g[0] + g[1]);
                    }
                    if to_input {
                        by_channel.write([g[0], before - g[0], g[1] - g[0]]);
                    }
                    before = g[1];
                }
            }
            by_span.finish();
            self.add_plain(out.of_bias, channel, sum);
        }
    }

    #[inline(always)]
    pub fn sum_for_norm<const N: usize>(
        self,
        own: Activations,
        gradient: Gradient,
        rows: usize,
        sums: &mut [f32],
    ) {
        let (filters, columns) = (own.layer.filters, own.layer.columns / Windows::<S, N>::COLUMNS);
        for channel in (0..filters).step_by(Self::GROUP) {
            let mean = self.read_plain(&own.norm.mean, channel);
            let (mut of_gamma, mut of_beta) = (self.zero(), self.zero());
            for row in 0..rows {
                let windows = Windows::<S, N>::new(self, own, row, channel);
                for window in 0..columns {
                    let pooled = self
                        .read_stored(gradient.words, (row * columns + window) * gradient.stride + channel);
                    let routed = windows.route(window, pooled);
                    let mut product = routed[0] * (windows.activation(window, 0) - mean);
                    for (n, routed) in routed.iter().enumerate().skip(1) {
                        product = routed.mul_add(windows.activation(window, n) - mean, product);
                    }
                    (of_gamma, of_beta) = (of_gamma + product, of_beta + pooled);
                }
            }
            self.add_plain(sums, channel, of_gamma);
            self.add_plain(sums, filters + channel, of_beta);
        }
    }

    #[inline(always)]
    pub fn read_outputs<const N: usize>(self, own: Activations, out: &mut [f32]) {
        let (filters, columns) = (own.layer.filters, own.layer.columns / Windows::<S, N>::COLUMNS);
        for (position, out) in out.chunks_exact_mut(filters).enumerate() {
            for channel in (0..filters).step_by(Self::GROUP) {
                let windows = Windows::<S, N>::new(self, own, position / columns, channel);
                self.write_plain(out, channel, windows.pooled(position % columns));
            }
        }
    }

    #[inline(always)]
    pub fn sum_moments(self, words: &[f32], positions: usize, moments: &mut [f64]) {
        let filters = moments.len() / 2;
        for channel in (0..filters).step_by(Self::GROUP) {
            // Summed about a rough mean, values lose no digits to a mean that dwarfs their spread.
            let mut pivot = self.zero();
            for position in (0..positions).step_by(PIVOT_STEP) {
                pivot = pivot + self.read_stored(words, position * filters + channel);
            }
            pivot = pivot * self.splat(1.0 / positions.div_ceil(PIVOT_STEP) as f32);
            let (mut sum, mut squares) = (self.zero(), self.zero());
            for position in 0..positions {
                let distance = self.read_stored(words, position * filters + channel) - pivot;
                (sum, squares) = (sum + distance, distance.mul_add(distance, squares));
            }
            let mut lanes = [[0.0; 32]; 3];
            self.write_plain(&mut lanes[0], 0, pivot);
            self.write_plain(&mut lanes[1], 0, sum);
            self.write_plain(&mut lanes[2], 0, squares);
            for lane in 0..Self::GROUP {
                let [pivot, sum, squares] = [0, 1, 2].map(|n| f64::from(lanes[n][lane]));
                moments[channel + lane] += sum + positions as f64 * pivot;
                moments[filters + channel + lane] += squares + (2.0 * sum + positions as f64 * pivot) * pivot;
            }
        }
    }
}
