//! Arrays, which the compiler turns into whatever vectors every processor of the target has.

#![allow(unsafe_code)]

use std::array::from_fn;

use super::vectors::Vectors;

#[derive(Clone, Copy, Debug)]
pub struct Portable;

// SAFETY: `[f32; 4]` is 4 words of any bits.
unsafe impl Vectors for Portable {
    type Vector = [f32; 4];
    const LANES: usize = 4;
    const TILE_VECTORS: usize = 2;

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn splat(self, word: f32) -> [f32; 4] {
        [word; 4]
    }

    #[inline(always)]
    fn add(self, a: [f32; 4], b: [f32; 4]) -> [f32; 4] {
        from_fn(|n| a[n] + b[n])
    }

    #[inline(always)]
    fn sub(self, a: [f32; 4], b: [f32; 4]) -> [f32; 4] {
        from_fn(|n| a[n] - b[n])
    }

    #[inline(always)]
    fn mul(self, a: [f32; 4], b: [f32; 4]) -> [f32; 4] {
        from_fn(|n| a[n] * b[n])
    }

    // `f32::mul_add` would be a library call on the processors that come here.
    #[inline(always)]
    fn mul_add(self, a: [f32; 4], b: [f32; 4], c: [f32; 4]) -> [f32; 4] {
        self.add(self.mul(a, b), c)
    }

    #[inline(always)]
    fn max(self, a: [f32; 4], b: [f32; 4]) -> [f32; 4] {
        self.if_greater(a, b, a, b)
    }

    #[inline(always)]
    fn if_greater(self, a: [f32; 4], b: [f32; 4], then: [f32; 4], otherwise: [f32; 4]) -> [f32; 4] {
        from_fn(|n| if a[n] > b[n] { then[n] } else { otherwise[n] })
    }
}
