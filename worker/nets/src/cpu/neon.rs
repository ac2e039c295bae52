//! Arm's NEON.

#![allow(unsafe_code)]

use std::arch::aarch64::*;

use super::vectors::Vectors;

/// Calls intrinsics, in a method whose `self` proves that the processor has them.
macro_rules! proven {
    ($call:expr) => {
        // SAFETY: `self` comes from `detect`, and these intrinsics read and write no memory.
        unsafe { $call }
    };
}

#[derive(Clone, Copy, Debug)]
pub struct Neon(());

impl Neon {
    pub fn detect() -> Option<Self> {
        cfg!(target_feature = "neon").then_some(Self(()))
    }
}

// SAFETY: `float32x4_t` is 4 words of any bits.
unsafe impl Vectors for Neon {
    type Vector = float32x4_t;
    const LANES: usize = 4;
    const TILE_VECTORS: usize = 4;

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn splat(self, word: f32) -> float32x4_t {
        proven!(vdupq_n_f32(word))
    }

    #[inline(always)]
    fn add(self, a: float32x4_t, b: float32x4_t) -> float32x4_t {
        proven!(vaddq_f32(a, b))
    }

    #[inline(always)]
    fn sub(self, a: float32x4_t, b: float32x4_t) -> float32x4_t {
        proven!(vsubq_f32(a, b))
    }

    #[inline(always)]
    fn mul(self, a: float32x4_t, b: float32x4_t) -> float32x4_t {
        proven!(vmulq_f32(a, b))
    }

    #[inline(always)]
    fn mul_add(self, a: float32x4_t, b: float32x4_t, c: float32x4_t) -> float32x4_t {
        proven!(vfmaq_f32(c, a, b))
    }

    #[inline(always)]
    fn max(self, a: float32x4_t, b: float32x4_t) -> float32x4_t {
        proven!(vmaxq_f32(a, b))
    }

    #[inline(always)]
    fn if_greater(
        self,
        a: float32x4_t,
        b: float32x4_t,
        then: float32x4_t,
        otherwise: float32x4_t,
    ) -> float32x4_t {
        proven!(vbslq_f32(vcgtq_f32(a, b), then, otherwise))
    }
}
