//! One layer over one strip: as many whole rows as fit the second-level cache.

use std::cell::RefCell;
use std::ops::Range;

use tutti_core::FREQUENCIES;

use super::buffer::Buffer;
use super::kernels::Kernels;
use super::norm::{Feedback, Norm};
use super::passes::{Activations, Gradient, GradientTerms};
use super::product::{Ahead, Form, Operand, Output, Product};
use super::terms::{Pairing, spans};
use super::weights::Weights;
use crate::layers::Layer;

/// Activations in a strip: one row of the widest layers.
const STRIP_VALUES: usize = 32 * 1024;

thread_local! {
    /// A strip's operands.
    static PAIRS: RefCell<[Buffer; 2]> = RefCell::default();
}

/// Rows in a strip. The first layer reads its frames in place, which takes one row at a time; a layer
/// that reads neighbouring rows takes whole clips.
pub fn strip_rows(layer: &Layer) -> usize {
    match (layer.previous(), layer.reach()) {
        (None, _) => 1,
        (_, 0) => STRIP_VALUES / layer.row_len(),
        _ => 2 * layer.rows,
    }
}

/// What a layer reads.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Spectrograms(&'a [f32]),
    Layer(Activations<'a>),
}

impl<'a> Source<'a> {
    /// The part that feeds these rows of `layer`.
    pub fn rows(self, kernels: &dyn Kernels, layer: &Layer, rows: Range<usize>) -> Self {
        let cut = |words: &'a [f32], row_len: usize| &words[rows.start * row_len..rows.end * row_len];
        match self {
            Self::Spectrograms(values) => Self::Spectrograms(cut(values, layer.kernel[0] * FREQUENCIES)),
            Self::Layer(source) => {
                let row_len = kernels.words(source.layer.pool[0] * source.layer.row_len());
                Self::Layer(Activations { words: cut(source.words, row_len), ..source })
            }
        }
    }

    fn words(self) -> &'a [f32] {
        match self {
            Self::Spectrograms(words) | Self::Layer(Activations { words, .. }) => words,
        }
    }
}

/// A layer, ready for strips.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub kernels: &'a dyn Kernels,
    pub layer: &'a Layer,
    pub weights: &'a Weights,
}

impl Block<'_> {
    /// Words that store a row of its activations.
    pub fn row_words(&self) -> usize {
        self.kernels.words(self.layer.row_len())
    }

    /// Computes a strip's activations. `ahead` says whether the next strip follows it in main memory.
    pub fn forward(&self, source: Source, out: &mut [f32], ahead: bool) {
        let (Self { kernels, layer, weights }, rows) = (*self, out.len() / self.row_words());
        let ahead = if ahead { [source.words(), out].map(Ahead::after) } else { [Ahead::NOTHING; 2] };
        PAIRS.with_borrow_mut(|[inputs, _]| {
            let (shape, operand) = ([layer.depth(), layer.filters], weights.forward.operand());
            // The terms are lent to the product last, since rounding changes them.
            let twos = self.convolution(&[], rows, shape, operand, ahead);
            let (terms, product) = match source {
                Source::Spectrograms(frames) => {
                    return self.forward_paired(pair_row(kernels, frames, inputs), out, ahead);
                }
                Source::Layer(source) if weights.in_threes => {
                    let (threes, pairs) = (rows * layer.columns.div_ceil(3), 4 * layer.inputs / 2);
                    let terms = inputs.first(threes * pairs * kernels.planes());
                    kernels.input_threes(source, layer, rows, terms);
                    let (a, form) =
                        (Operand { across: pairs, ..twos.a }, Form::Threes { run: layer.columns });
                    (terms, Product { a, rows: threes, form, stride: layer.filters, ..twos })
                }
                Source::Layer(source) => {
                    let terms = self.room(inputs, Pairing::Channels, rows, layer.depth());
                    kernels.input_terms(source, layer, rows, Pairing::Channels, terms);
                    (terms, twos)
                }
            };
            match &weights.rounded {
                Some((unit, integers)) => integers.activate(terms, &product, *unit, &weights.bias, out),
                None => kernels
                    .multiply(&product.of(terms), Output::Activations { words: out, bias: &weights.bias }),
            }
        });
    }

    /// Computes a row of the first layer from what [`pair_row`] gave.
    pub fn forward_paired(&self, words: &[f32], out: &mut [f32], ahead: [Ahead; 2]) {
        let product = Product {
            a: Operand { words, start: 0, across: 2, step: FREQUENCIES },
            b: self.weights.forward.operand(),
            rows: self.layer.columns,
            columns: self.layer.filters,
            depth: self.layer.depth(),
            form: Form::Direct,
            stride: self.layer.filters,
            ahead,
        };
        self.kernels.multiply(&product, Output::Activations { words: out, bias: &self.weights.bias });
    }

    /// Takes a strip back. Its activations in `own` give way to the gradient of its input.
    ///
    /// Adds to `sums`: the gradients of the kernel and the bias, then the previous layer's sums for its norm.
    pub fn backward(
        &self,
        source: Source,
        own: &mut [f32],
        (norm, feedback): (&Norm, &Feedback),
        gradient: Gradient,
        sums: &mut [f32],
    ) {
        let (Self { kernels, layer, weights }, rows) = (*self, own.len() / self.row_words());
        let (of_kernel, sums) = sums.split_at_mut(layer.kernel_len());
        let (of_bias, for_norm) = sums.split_at_mut(layer.filters);
        let depth = layer.previous().map_or(0, |_| layer.kernel[0] * layer.filters);
        let [next_own, next_gradient] = [own, gradient.words].map(Ahead::after);
        PAIRS.with_borrow_mut(|[shared, by_span]| {
            let by_span = self.room(by_span, Pairing::Spans, rows, layer.filters);
            let by_channel = self.room(shared, Pairing::Channels, rows, depth);
            let terms = GradientTerms { by_span, by_channel, of_bias };
            kernels.gradient_terms(Activations { layer, words: own, norm }, gradient, feedback, rows, terms);
            let ahead = match source {
                Source::Spectrograms(_) => [next_own, next_gradient],
                Source::Layer(source) => {
                    let (weights, ahead) =
                        (weights.backward.operand(), [next_own, Ahead::after(source.words)]);
                    let product = self.convolution(by_channel, rows, [depth, layer.inputs], weights, ahead);
                    kernels.multiply(&product, Output::Stored(own));
                    let of_input = Gradient { words: own, stride: layer.filters };
                    kernels.sum_for_norm(source, of_input, rows, for_norm);
                    [next_gradient, Ahead::NOTHING]
                }
            };
            self.add_kernel_gradient(source, rows, by_span, shared, ahead, of_kernel);
        });
    }

    /// Multiplies a strip's inputs by the terms of its gradients, summing over its spans.
    fn add_kernel_gradient(
        &self,
        source: Source,
        rows: usize,
        gradients: &[f32],
        inputs: &mut Buffer,
        ahead: [Ahead; 2],
        of_kernel: &mut [f32],
    ) {
        let Self { kernels, layer, .. } = *self;
        let (columns, depth) = (layer.filters, (rows * spans(layer)).div_ceil(2));
        let b = Operand { words: gradients, start: 0, across: kernels.panel(), step: columns };
        let mut multiply = |a, b, rows, form, ahead| {
            let product = Product { a, b, rows, columns, depth, form, stride: columns, ahead };
            kernels.multiply(&product, Output::Sums(of_kernel));
        };
        match source {
            Source::Spectrograms(frames) => {
                // Terms 1 and 2 are the gradients at even and at odd columns, and a span is four frequencies.
                let words = pair_frames(kernels, frames, &[[0, 4], [1, 5]], inputs);
                for (odd, ahead) in ahead.into_iter().enumerate() {
                    let a = Operand { words, start: 2 * odd, across: FREQUENCIES, step: 8 };
                    let b = Operand { start: (1 + odd) * depth * columns, ..b };
                    multiply(a, b, 2 * layer.depth(), Form::Direct, [ahead, Ahead::NOTHING]);
                }
            }
            Source::Layer(source) => {
                let words = self.room(inputs, Pairing::Spans, rows, layer.depth());
                kernels.input_terms(source, layer, rows, Pairing::Spans, words);
                let a = Operand { words, start: 0, across: 1, step: layer.depth() };
                multiply(a, b, layer.depth(), self.winograd(layer.depth() * columns), ahead);
            }
        }
    }

    /// The product of terms that are paired by channel, whose outputs are spaced as the layer's activations.
    fn convolution<'a>(
        &self,
        terms: &'a [f32],
        rows: usize,
        [channels, columns]: [usize; 2],
        weights: Operand<'a>,
        ahead: [Ahead; 2],
    ) -> Product<'a> {
        Product {
            a: Operand { words: terms, start: 0, across: Pairing::Channels.pairs(1, channels), step: 1 },
            b: weights,
            rows: rows * spans(self.layer),
            columns,
            depth: channels / 2,
            form: self.winograd(self.layer.filters),
            stride: self.layer.kernel[1] * self.layer.filters,
            ahead,
        }
    }

    fn winograd(&self, second: usize) -> Form {
        Form::Winograd { second: (self.layer.kernel[1] == 2).then_some(second) }
    }

    fn room<'a>(
        &self,
        buffer: &'a mut Buffer,
        pairing: Pairing,
        rows: usize,
        channels: usize,
    ) -> &'a mut [f32] {
        buffer.first(pairing.pairs(rows * spans(self.layer), channels) * self.kernels.planes())
    }
}

/// Pairs the frames under one row of the first layer.
pub fn pair_row<'a>(kernels: &dyn Kernels, frames: &[f32], buffer: &'a mut Buffer) -> &'a [f32] {
    pair_frames(kernels, frames, &[[0, 1]], buffer)
}

/// Pairs each frequency's values at two offsets from it, as `[offsets][frame][frequency]`.
fn pair_frames<'a>(
    kernels: &dyn Kernels,
    frames: &[f32],
    offsets: &[[usize; 2]],
    buffer: &'a mut Buffer,
) -> &'a [f32] {
    let words = buffer.first(offsets.len() * frames.len() * kernels.planes());
    // No product reads the pairs that run past a frame's end.
    let mut padded = [0.0; FREQUENCIES + 5];
    for (row, frame) in frames.chunks_exact(FREQUENCIES).enumerate() {
        padded[..FREQUENCIES].copy_from_slice(frame);
        for (n, offsets) in offsets.iter().enumerate() {
            let values = offsets.map(|offset| &padded[offset..][..FREQUENCIES]);
            kernels.pair(values, words, n * frames.len() + row * FREQUENCIES, kernels.panel());
        }
    }
    words
}
