//! The loops of one instruction set and precision, behind one type, so that what calls them is compiled once.

use super::group::Arithmetic;
use super::norm::Feedback;
use super::passes::{Activations, Gradient, GradientTerms, by_window};
use super::product::{Output, Product};
use super::terms::Pairing;
use super::vectors::Vectors;
use crate::layers::Layer;

/// Each method panics if a buffer is too short. [`super::group`] defines plain, stored and paired.
pub trait Kernels: Send + Sync {
    /// Words in a pair.
    fn planes(&self) -> usize;

    /// Words in a vector.
    fn lanes(&self) -> usize;

    /// Columns in a panel of a product's second operand.
    fn panel(&self) -> usize;

    fn multiply(&self, product: &Product, output: Output);

    /// Normalises and pools what feeds `rows` rows of a layer, and writes its [terms](super::terms), with
    /// `[kernel row][input]` as channels.
    fn input_terms(&self, source: Activations, layer: &Layer, rows: usize, pairing: Pairing, out: &mut [f32]);

    /// The same [in threes](super::terms), as `[three][term][input / 2]`, for a kernel of one row.
    fn input_threes(&self, source: Activations, layer: &Layer, rows: usize, out: &mut [f32]);

    /// Takes a gradient back through pooling, batch norm and ReLU, and writes its terms.
    fn gradient_terms(
        &self,
        own: Activations,
        gradient: Gradient,
        feedback: &Feedback,
        rows: usize,
        out: GradientTerms,
    );

    /// Adds `rows` pooled rows to the sums that [`Norm::backward`](super::norm::Norm::backward) takes.
    fn sum_for_norm(&self, own: Activations, gradient: Gradient, rows: usize, sums: &mut [f32]);

    /// Adds stored activations to each channel's sum, then to its sum of squares.
    fn sum_moments(&self, words: &[f32], positions: usize, moments: &mut [f64]);

    /// Normalises and pools activations into plain values.
    fn read_outputs(&self, own: Activations, out: &mut [f32]);

    /// Stores plain values.
    fn store(&self, values: &[f32], words: &mut [f32]);

    /// Pairs plain values, a panel at a time: the `n`th panel goes to `start + n * across`.
    fn pair(&self, values: [&[f32]; 2], out: &mut [f32], start: usize, across: usize);

    /// Words that store so many values.
    fn words(&self, values: usize) -> usize {
        values * self.planes() / 2
    }
}

impl<S: Vectors> Kernels for Arithmetic<S> {
    fn planes(&self) -> usize {
        S::PLANES
    }

    fn lanes(&self) -> usize {
        S::LANES
    }

    fn panel(&self) -> usize {
        Self::PANEL
    }

    fn multiply(&self, product: &Product, output: Output) {
        Self::multiply(*self, product, output);
    }

    fn input_terms(
        &self,
        source: Activations,
        layer: &Layer,
        rows: usize,
        pairing: Pairing,
        out: &mut [f32],
    ) {
        let this = *self;
        // As a constant, the pairing leaves no branch in the loop.
        match pairing {
            Pairing::Channels => by_window!(this.input_terms(source, layer, rows, Pairing::Channels, out)),
            Pairing::Spans => by_window!(this.input_terms(source, layer, rows, Pairing::Spans, out)),
        }
    }

    fn input_threes(&self, source: Activations, layer: &Layer, rows: usize, out: &mut [f32]) {
        let this = *self;
        by_window!(this.input_threes(source, layer, rows, out));
    }

    fn gradient_terms(
        &self,
        own: Activations,
        gradient: Gradient,
        feedback: &Feedback,
        rows: usize,
        out: GradientTerms,
    ) {
        let this = *self;
        by_window!(this.gradient_terms(own, gradient, feedback, rows, out));
    }

    fn sum_for_norm(&self, own: Activations, gradient: Gradient, rows: usize, sums: &mut [f32]) {
        let this = *self;
        by_window!(this.sum_for_norm(own, gradient, rows, sums));
    }

    fn sum_moments(&self, words: &[f32], positions: usize, moments: &mut [f64]) {
        let this = *self;
        this.set.enter(
            #[inline(always)]
            move || this.sum_moments(words, positions, moments),
        );
    }

    fn read_outputs(&self, own: Activations, out: &mut [f32]) {
        let this = *self;
        by_window!(this.read_outputs(own, out));
    }

    fn store(&self, values: &[f32], words: &mut [f32]) {
        let this = *self;
        this.set.enter(
            #[inline(always)]
            move || {
                for at in (0..values.len()).step_by(Self::GROUP) {
                    this.write_stored(words, at, this.read_plain(values, at));
                }
            },
        );
    }

    fn pair(&self, [first, second]: [&[f32]; 2], out: &mut [f32], start: usize, across: usize) {
        let this = *self;
        this.set.enter(
            #[inline(always)]
            move || {
                for at in (0..first.len()).step_by(Self::GROUP) {
                    let to = start + at / Self::PANEL * across + at % Self::PANEL;
                    this.pair_groups(out, to, [this.read_plain(first, at), this.read_plain(second, at)]);
                }
            },
        );
    }
}
