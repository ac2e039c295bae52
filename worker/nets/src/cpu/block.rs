//! One layer over one strip: as many whole rows as fit the second-level cache.

use std::cell::RefCell;
use std::ops::Range;

use tutti_core::FREQUENCIES;

use super::buffer::Buffer;
use super::kernels::Kernels;
use super::norm::{Feedback, Norm};
use super::passes::{Activations, Gradient};
use super::product::{Ahead, Operand, Output, Product};
use crate::layers::Layer;

/// Activations in a strip, at most.
const STRIP_VALUES: usize = 32 * 1024;

thread_local! {
    /// A strip's paired inputs and paired gradients.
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

/// A layer's weights, laid out for the products.
#[derive(Default)]
pub struct Weights {
    /// The kernel's two columns, paired, as `[panel][kernel row][input][filter in the panel]`.
    forward: Buffer,
    /// The kernel turned half round, paired, as `[panel][kernel row][filter][input in the panel]`.
    backward: Buffer,
    bias: Vec<f32>,
}

impl Weights {
    pub fn pack_forward(&mut self, kernels: &dyn Kernels, layer: &Layer, trunk: &[f32]) {
        let [kernel, bias, ..] = layer.split(trunk);
        let (depth, panel) = (layer.depth(), kernels.panel());
        let out = self.forward.first(depth * layer.filters * kernels.planes());
        let zeros = vec![0.0; layer.filters];
        for step in 0..depth {
            let column = |n| kernel.chunks_exact(layer.filters).nth(n * depth + step).unwrap_or(&zeros);
            kernels.pair([column(0), column(1)], out, step * panel, depth * panel);
        }
        bias.clone_into(&mut self.bias);
    }

    /// Not for the first layer, whose input needs no gradient.
    pub fn pack_backward(&mut self, kernels: &dyn Kernels, layer: &Layer, trunk: &[f32]) {
        let ([kernel, ..], [columns, rows, inputs, filters]) = (layer.split(trunk), layer.kernel_shape());
        let (depth, panel) = (rows * filters, kernels.panel());
        let out = self.backward.first(depth * inputs * kernels.planes());
        let mut gathered = [vec![0.0; inputs], vec![0.0; inputs]];
        for step in 0..depth {
            let (row, filter) = (rows - 1 - step / filters, step % filters);
            for (column, gathered) in gathered.iter_mut().enumerate().take(columns) {
                let weights = kernel[(column * rows + row) * inputs * filters..].chunks_exact(filters);
                gathered.iter_mut().zip(weights).for_each(|(to, weights)| *to = weights[filter]);
            }
            kernels.pair([&gathered[1], &gathered[0]], out, step * panel, depth * panel);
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
        PAIRS.with_borrow_mut(|[inputs, _]| {
            let a = match source {
                Source::Spectrograms(frames) => {
                    let words = pair_frames(kernels, frames, &[[0, 1]], inputs);
                    Operand { words, start: 0, across: layer.kernel[1], step: FREQUENCIES }
                }
                Source::Layer(source) => {
                    let words = self.pair_inputs(source, rows, inputs);
                    Operand { words, start: 0, across: layer.depth(), step: 1 }
                }
            };
            let product = Product {
                a,
                b: self.panels(&weights.forward, layer.depth()),
                rows: rows * layer.columns,
                columns: layer.filters,
                depth: layer.depth(),
                ahead: if ahead { [source.words(), out].map(Ahead::after) } else { [Ahead::NOTHING; 2] },
            };
            kernels.multiply(
                &product,
                Output::Activations { words: out, stride: layer.filters, bias: &weights.bias },
            );
        });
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
        let (positions, depth) = (rows * layer.columns, (2 * layer.reach() + 1) * layer.filters);
        PAIRS.with_borrow_mut(|[inputs, gradients]| {
            let gradients = gradients.first(positions * depth * kernels.planes());
            let activations = Activations { layer, words: own, norm };
            kernels.pair_gradients(activations, gradient, feedback, rows, gradients, of_bias);

            // The kernel's gradient sums over positions, a pair of them at each step.
            let stride = layer.kernel[1];
            let a = match source {
                Source::Spectrograms(frames) => {
                    let words = pair_frames(kernels, frames, &[[0, 2], [1, 3]], inputs);
                    Operand { words, start: 0, across: FREQUENCIES, step: 2 * stride }
                }
                Source::Layer(source) => {
                    let words = self.pair_inputs(source, rows, inputs);
                    Operand { words, start: 0, across: 1, step: stride * layer.depth() }
                }
            };
            let start = (stride - 1) * depth + layer.reach() * layer.filters;
            let product = Product {
                a,
                b: Operand { words: gradients, start, across: kernels.panel(), step: stride * depth },
                rows: layer.kernel[1] * layer.depth(),
                columns: layer.filters,
                depth: positions / stride,
                ahead: [Ahead::after(source.words()), Ahead::NOTHING],
            };
            kernels.multiply(&product, Output::Sums { values: of_kernel, stride: layer.filters });

            let Source::Layer(source) = source else { return };
            let product = Product {
                a: Operand { words: gradients, start: 0, across: depth, step: 1 },
                b: self.panels(&weights.backward, depth),
                rows: positions,
                columns: layer.inputs,
                depth,
                ahead: [own, gradient.words].map(Ahead::after),
            };
            kernels.multiply(&product, Output::Stored { words: own, stride: layer.filters });
            kernels.sum_for_norm(source, Gradient { words: own, stride: layer.filters }, rows, for_norm);
        });
    }

    fn pair_inputs<'a>(&self, source: Activations, rows: usize, buffer: &'a mut Buffer) -> &'a [f32] {
        let words = buffer.first(rows * self.layer.columns * self.layer.depth() * self.kernels.planes());
        self.kernels.pair_inputs(source, self.layer, rows, words);
        words
    }

    fn panels<'a>(&self, words: &'a [f32], depth: usize) -> Operand<'a> {
        Operand { words, start: 0, across: depth * self.kernels.panel(), step: self.kernels.panel() }
    }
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
    let mut padded = [0.0; FREQUENCIES + 3];
    for (row, frame) in frames.chunks_exact(FREQUENCIES).enumerate() {
        padded[..FREQUENCIES].copy_from_slice(frame);
        for (n, offsets) in offsets.iter().enumerate() {
            let values = offsets.map(|offset| &padded[offset..][..FREQUENCIES]);
            kernels.pair(values, words, n * frames.len() + row * FREQUENCIES, kernels.panel());
        }
    }
    words
}
