//! The two-tap Winograd form, which gives two outputs for three products in place of four.
//!
//! Each of a layer's three products has the shape `first = a0 b0 + a1 b1`, `second = a0 b0 + a2 b2`, over
//! two columns at a time. With inputs `x`, the kernel's columns `w` and output gradients `g`:
//!
//! | first, second         | a0, a1, a2                    | b0, b1, b2            |
//! |-----------------------|-------------------------------|-----------------------|
//! | outputs 0, 1          | `x1`, `x0 - x1`, `x2 - x1`    | `w0 + w1`, `w0`, `w1` |
//! | input gradients 0, 1  | `g0`, `g[-1] - g0`, `g1 - g0` | `w0 + w1`, `w1`, `w0` |
//! | kernel gradients 0, 1 | `x1`, `x0 - x1`, `x2 - x1`    | `g0 + g1`, `g0`, `g1` |
//!
//! The sums and differences are taken in f32 and rounded once. A layer one column wide has zeros for the
//! second, and drops the second output.
//!
//! In inference the wide layers go *in threes*: three outputs for four products in place of six.
//!
//! | term | 0               | 1               | 2         | 3         |
//! |------|-----------------|-----------------|-----------|-----------|
//! | a    | `x2 - x1`       | `x1 + x2`       | `x0 - x2` | `x3 - x1` |
//! | b    | `(w0 - w1) / 2` | `(w0 + w1) / 2` | `w0`      | `w1`      |
//!
//! With `m` for the products, the outputs are `m0 + m1 + m2`, `m1 - m0` and `m0 + m1 + m3`. Independent inputs
//! lose no more to rounding this way than two at a time.

use super::group::{Arithmetic, Group};
use super::vectors::Vectors;
use crate::layers::Layer;

/// Which terms make a pair: those that the product sums over.
#[derive(Clone, Copy, PartialEq)]
pub enum Pairing {
    /// A group's two vectors, as `[span][term][channel / 2]`.
    Channels,
    /// Consecutive spans, as `[term][span / 2][channel]`, with zeros after an odd one.
    Spans,
}

impl Pairing {
    /// Pairs that hold the terms of so many spans and channels.
    pub fn pairs(self, spans: usize, channels: usize) -> usize {
        match self {
            Self::Channels => 3 * spans * channels / 2,
            Self::Spans => 3 * spans.div_ceil(2) * channels,
        }
    }
}

/// A row's *spans*: its columns, two at a time.
pub fn spans(layer: &Layer) -> usize {
    layer.columns.div_ceil(2)
}

/// Whether a layer saves products by going in threes. A row's last three may overlap the one before.
pub fn gains_in_threes(layer: &Layer) -> bool {
    layer.kernel == [1, 2] && 4 * layer.columns.div_ceil(3) < 3 * spans(layer)
}

/// Writes the terms of one group of channels, span after span.
pub struct Terms<'a, S: Vectors> {
    arithmetic: Arithmetic<S>,
    pairing: Pairing,
    out: &'a mut [f32],
    at: usize,
    channels: usize,
    /// Pairs from one term to the next.
    term: usize,
    /// Spans written.
    count: usize,
    held: [Group<S>; 3],
}

impl<'a, S: Vectors> Terms<'a, S> {
    /// `out` is exactly [`Pairing::pairs`] long, and the group starts at `first` of `channels`.
    #[inline(always)]
    pub fn new(
        arithmetic: Arithmetic<S>,
        pairing: Pairing,
        out: &'a mut [f32],
        first: usize,
        channels: usize,
    ) -> Self {
        let (at, term) = match pairing {
            Pairing::Channels => (first / 2, channels / 2),
            Pairing::Spans => (first, out.len() / S::PLANES / 3),
        };
        Self { arithmetic, pairing, out, at, channels, term, count: 0, held: [arithmetic.zero(); 3] }
    }

    #[inline(always)]
    #[expect(
        clippy::needless_range_loop,
        reason = "constant bounds unroll, which keeps the terms in registers"
    )]
    pub fn write(&mut self, terms: [Group<S>; 3]) {
        match self.pairing {
            Pairing::Channels => {
                for n in 0..3 {
                    self.arithmetic.write_paired(self.out, self.at + n * self.term, terms[n].vectors);
                }
                self.at += 3 * self.term;
            }
            Pairing::Spans if self.count.is_multiple_of(2) => self.held = terms,
            Pairing::Spans => {
                for n in 0..3 {
                    self.arithmetic.pair_groups(self.out, self.at + n * self.term, [self.held[n], terms[n]]);
                }
                self.at += self.channels;
            }
        }
        self.count += 1;
    }

    #[inline(always)]
    pub fn finish(mut self) {
        if self.pairing == Pairing::Spans && !self.count.is_multiple_of(2) {
            self.write([self.arithmetic.zero(); 3]);
        }
    }
}
