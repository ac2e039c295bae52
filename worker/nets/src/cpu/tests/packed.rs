//! The layouts of AVX-512 with bf16, in software: a pair in one word, and tiles four vectors wide.

#![allow(unsafe_code)]

use std::array::from_fn;

use burn::tensor::bf16;

use crate::cpu::portable::Portable;
use crate::cpu::vectors::Vectors;

type Words = <Portable as Vectors>::Vector;

#[derive(Clone, Copy)]
pub struct Packed;

// SAFETY: its vectors are the portable ones.
unsafe impl Vectors for Packed {
    type Vector = Words;
    const LANES: usize = Portable::LANES;
    const TILE_VECTORS: usize = 4;
    const PLANES: usize = 1;

    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    fn splat(self, word: f32) -> Words {
        Portable.splat(word)
    }

    fn add(self, a: Words, b: Words) -> Words {
        Portable.add(a, b)
    }

    fn sub(self, a: Words, b: Words) -> Words {
        Portable.sub(a, b)
    }

    fn mul(self, a: Words, b: Words) -> Words {
        Portable.mul(a, b)
    }

    fn mul_add(self, a: Words, b: Words, c: Words) -> Words {
        Portable.mul_add(a, b, c)
    }

    fn max(self, a: Words, b: Words) -> Words {
        Portable.max(a, b)
    }

    fn if_greater(self, a: Words, b: Words, then: Words, otherwise: Words) -> Words {
        Portable.if_greater(a, b, then, otherwise)
    }

    fn narrow(self, [low, high]: [Words; 2]) -> [Words; 2] {
        let half = |value| u32::from(bf16::from_f32(value).to_bits());
        [from_fn(|n| f32::from_bits(half(high[n]) << 16 | half(low[n]))); 2]
    }

    fn widen(self, [words, _]: [Words; 2]) -> [Words; 2] {
        [16, 0].map(|shift| words.map(|word| f32::from_bits(word.to_bits() << shift & !0xFFFF)))
    }

    fn dot(self, sums: Words, a: Words, b: Words) -> Words {
        let ([a0, a1], [b0, b1]) = (self.widen([a; 2]), self.widen([b; 2]));
        self.mul_add(a0, b0, self.mul_add(a1, b1, sums))
    }
}
