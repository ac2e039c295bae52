//! Groups of channels, and the three forms that numbers take in memory.
//!
//! - *Plain*: f32, in order.
//! - *Stored*: activations and their gradients, in the job's precision. A group's two vectors are kept as
//!   one vector of pairs, so that `n` values take `n * PLANES / 2` words.
//! - *Paired*: an operand of a product. Its buffer is cut into `PLANES` equal parts, one for each plane.

use std::ops::{Add, Mul, Sub};

use tutti_core::Precision;

use super::vectors::Vectors;

/// An instruction set at work in a precision.
#[derive(Clone, Copy)]
pub struct Arithmetic<S> {
    pub set: S,
    precision: Precision,
}

/// Two vectors of f32, for consecutive channels.
#[derive(Clone, Copy)]
pub struct Group<S: Vectors> {
    pub set: S,
    pub vectors: [S::Vector; 2],
}

impl<S: Vectors> Arithmetic<S> {
    /// Channels in a group.
    pub const GROUP: usize = 2 * S::LANES;

    pub fn new(set: S, precision: Precision) -> Self {
        Self { set, precision }
    }

    #[inline(always)]
    pub fn zero(self) -> Group<S> {
        self.splat(0.0)
    }

    #[inline(always)]
    pub fn splat(self, value: f32) -> Group<S> {
        Group { set: self.set, vectors: [self.set.splat(value); 2] }
    }

    #[inline(always)]
    pub fn read_plain(self, values: &[f32], at: usize) -> Group<S> {
        Group { set: self.set, vectors: [self.set.load(values, at), self.set.load(values, at + S::LANES)] }
    }

    #[inline(always)]
    pub fn write_plain(self, values: &mut [f32], at: usize, group: Group<S>) {
        self.set.store(values, at, group.vectors[0]);
        self.set.store(values, at + S::LANES, group.vectors[1]);
    }

    #[inline(always)]
    pub fn add_plain(self, values: &mut [f32], at: usize, group: Group<S>) {
        self.write_plain(values, at, self.read_plain(values, at) + group);
    }

    /// `at` counts values, and is the start of a group.
    #[inline(always)]
    pub fn read_stored(self, words: &[f32], at: usize) -> Group<S> {
        let at = at / (2 / S::PLANES);
        let planes = [self.set.load(words, at), self.set.load(words, at + (S::PLANES - 1) * S::LANES)];
        Group { set: self.set, vectors: self.set.widen(planes) }
    }

    #[inline(always)]
    pub fn write_stored(self, words: &mut [f32], at: usize, group: Group<S>) {
        self.write_pairs(words, at / (2 / S::PLANES), S::LANES, group.vectors);
    }

    /// Writes a vector of pairs. `at` counts pairs.
    #[inline(always)]
    pub fn write_paired(self, words: &mut [f32], at: usize, pairs: [S::Vector; 2]) {
        self.write_pairs(words, at, words.len() / S::PLANES, pairs);
    }

    /// Pairs two groups, channel by channel.
    #[inline(always)]
    pub fn pair_groups(self, words: &mut [f32], at: usize, [first, second]: [Group<S>; 2]) {
        self.write_paired(words, at, [first.vectors[0], second.vectors[0]]);
        self.write_paired(words, at + S::LANES, [first.vectors[1], second.vectors[1]]);
    }

    #[inline(always)]
    fn write_pairs(self, words: &mut [f32], at: usize, plane: usize, [first, second]: [S::Vector; 2]) {
        let planes = self.set.narrow([self.round(first), self.round(second)]);
        self.set.store(words, at, planes[0]);
        if S::PLANES == 2 {
            self.set.store(words, at + plane, planes[1]);
        }
    }

    /// Emulates bf16 where the set has none: Veltkamp's splitting rounds to the nearest 8 bits.
    #[inline(always)]
    fn round(self, vector: S::Vector) -> S::Vector {
        if S::PLANES == 1 || self.precision == Precision::F32 {
            return vector;
        }
        let scaled = self.set.mul(vector, self.set.splat(65537.0));
        self.set.sub(scaled, self.set.sub(scaled, vector))
    }
}

/// Applies an operation of the set to both vectors of each group.
macro_rules! each {
    ($operation:ident($first:ident $(, $rest:ident)*)) => {{
        let set = $first.set;
        let low = set.$operation($first.vectors[0] $(, $rest.vectors[0])*);
        Group { set, vectors: [low, set.$operation($first.vectors[1] $(, $rest.vectors[1])*)] }
    }};
}

impl<S: Vectors> Group<S> {
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        each!(mul_add(self, factor, term))
    }

    /// A NaN in `other` comes through.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        each!(max(self, other))
    }

    #[inline(always)]
    pub fn if_greater(self, other: Self, then: Self, otherwise: Self) -> Self {
        each!(if_greater(self, other, then, otherwise))
    }
}

macro_rules! operator {
    ($name:ident, $operation:ident) => {
        impl<S: Vectors> $name for Group<S> {
            type Output = Self;

            #[inline(always)]
            fn $operation(self, other: Self) -> Self {
                each!($operation(self, other))
            }
        }
    };
}

operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);
