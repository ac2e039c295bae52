//! AVX-512, with and without bf16, and AVX2.

#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;

use super::vectors::{Integers, Vectors};

/// Calls intrinsics, in a method whose `self` proves that the processor has them.
macro_rules! proven {
    ($call:expr) => {
        // SAFETY: `self` comes from `detect`, and these intrinsics read and write no memory.
        unsafe { $call }
    };
}

/// AVX-512, and with `BF16` its bf16 instructions too.
#[derive(Clone, Copy, Debug)]
pub struct Avx512<const BF16: bool>(());

impl<const BF16: bool> Avx512<BF16> {
    pub fn detect() -> Option<Self> {
        let base = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw");
        (base && (!BF16 || is_x86_feature_detected!("avx512bf16"))).then_some(Self(()))
    }

    pub fn without_bf16(self) -> Avx512<false> {
        Avx512(())
    }
}

/// Takes the `n`th half-word of each half of a vector into its `n`th word.
const INTERLEAVE: [u16; 32] = {
    let (mut order, mut n) = ([0; 32], 0);
    while n < 32 {
        order[n] = (n / 2 + n % 2 * 16) as u16;
        n += 1;
    }
    order
};

// SAFETY: `__m512` is 16 words of any bits.
unsafe impl<const BF16: bool> Vectors for Avx512<BF16> {
    type Vector = __m512;
    const LANES: usize = 16;
    const TILE_VECTORS: usize = 4;
    const PLANES: usize = if BF16 { 1 } else { 2 };

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512bw")]
        fn without_bf16<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[target_feature(enable = "avx512f,avx512bw,avx512bf16")]
        fn with_bf16<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `detect` found these features.
        unsafe { if BF16 { with_bf16(work) } else { without_bf16(work) } }
    }

    #[inline(always)]
    fn add(self, a: __m512, b: __m512) -> __m512 {
        proven!(_mm512_add_ps(a, b))
    }

    #[inline(always)]
    fn sub(self, a: __m512, b: __m512) -> __m512 {
        proven!(_mm512_sub_ps(a, b))
    }

    #[inline(always)]
    fn mul(self, a: __m512, b: __m512) -> __m512 {
        proven!(_mm512_mul_ps(a, b))
    }

    #[inline(always)]
    fn mul_add(self, a: __m512, b: __m512, c: __m512) -> __m512 {
        proven!(_mm512_fmadd_ps(a, b, c))
    }

    #[inline(always)]
    fn max(self, a: __m512, b: __m512) -> __m512 {
        proven!(_mm512_max_ps(a, b))
    }

    #[inline(always)]
    fn splat(self, word: f32) -> __m512 {
        proven!(_mm512_set1_ps(word))
    }

    #[inline(always)]
    fn prefetch(self, address: *const f32) {
        proven!(_mm_prefetch::<_MM_HINT_T1>(address.cast()))
    }

    #[inline(always)]
    fn if_greater(self, a: __m512, b: __m512, then: __m512, otherwise: __m512) -> __m512 {
        proven!(_mm512_mask_blend_ps(_mm512_cmp_ps_mask::<_CMP_GT_OQ>(a, b), otherwise, then))
    }

    #[inline(always)]
    fn narrow(self, [low, high]: [__m512; 2]) -> [__m512; 2] {
        if !BF16 {
            return [low, high];
        }
        // SAFETY: `detect` found bf16, and all four types are 512 bits of any value.
        unsafe {
            let halves = transmute::<__m512bh, __m512i>(_mm512_cvtne2ps_pbh(high, low));
            [_mm512_castsi512_ps(_mm512_permutexvar_epi16(
                transmute::<[u16; 32], __m512i>(INTERLEAVE),
                halves,
            )); 2]
        }
    }

    #[inline(always)]
    fn widen(self, planes: [__m512; 2]) -> [__m512; 2] {
        if !BF16 {
            return planes;
        }
        proven!({
            let words = _mm512_castps_si512(planes[0]);
            let high = _mm512_and_si512(words, _mm512_set1_epi32(!0xFFFF));
            [_mm512_castsi512_ps(_mm512_slli_epi32::<16>(words)), _mm512_castsi512_ps(high)]
        })
    }

    #[inline(always)]
    fn dot(self, sums: __m512, a: __m512, b: __m512) -> __m512 {
        if !BF16 {
            return self.mul_add(a, b, sums);
        }
        // SAFETY: `detect` found bf16, and both types are 512 bits of any value.
        unsafe { _mm512_dpbf16_ps(sums, transmute::<__m512, __m512bh>(a), transmute::<__m512, __m512bh>(b)) }
    }
}

/// AVX2 with fused multiply-add.
#[derive(Clone, Copy, Debug)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Self(()))
    }

    /// That takes two integer multipliers, and Haswell and Zen 2 have one. No flag says so, but VAES came later
    /// than the second.
    pub fn is_faster_in_integers(self) -> bool {
        is_x86_feature_detected!("vaes")
    }
}

// SAFETY: `__m256` is 8 words of any bits.
unsafe impl Vectors for Avx2 {
    type Vector = __m256;
    const LANES: usize = 8;
    const TILE_VECTORS: usize = 2;

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma")]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `detect` found these features.
        unsafe { enabled(work) }
    }

    #[inline(always)]
    fn add(self, a: __m256, b: __m256) -> __m256 {
        proven!(_mm256_add_ps(a, b))
    }

    #[inline(always)]
    fn sub(self, a: __m256, b: __m256) -> __m256 {
        proven!(_mm256_sub_ps(a, b))
    }

    #[inline(always)]
    fn mul(self, a: __m256, b: __m256) -> __m256 {
        proven!(_mm256_mul_ps(a, b))
    }

    #[inline(always)]
    fn mul_add(self, a: __m256, b: __m256, c: __m256) -> __m256 {
        proven!(_mm256_fmadd_ps(a, b, c))
    }

    #[inline(always)]
    fn max(self, a: __m256, b: __m256) -> __m256 {
        proven!(_mm256_max_ps(a, b))
    }

    #[inline(always)]
    fn splat(self, word: f32) -> __m256 {
        proven!(_mm256_set1_ps(word))
    }

    #[inline(always)]
    fn prefetch(self, address: *const f32) {
        proven!(_mm_prefetch::<_MM_HINT_T1>(address.cast()))
    }

    #[inline(always)]
    fn if_greater(self, a: __m256, b: __m256, then: __m256, otherwise: __m256) -> __m256 {
        proven!(_mm256_blendv_ps(otherwise, then, _mm256_cmp_ps::<_CMP_GT_OQ>(a, b)))
    }
}

/// Applies an intrinsic to the bits of vectors of f32.
macro_rules! on_bits {
    ($intrinsic:expr, $($vector:expr),*) => {
        proven!(_mm256_castsi256_ps($intrinsic($(_mm256_castps_si256($vector)),*)))
    };
}

impl Integers for Avx2 {
    #[inline(always)]
    fn to_integers(self, [low, high]: [__m256; 2], scale: __m256) -> __m256 {
        // Floats of this size are 1 apart, so the last bits of a sum with it are the other term, rounded.
        let whole = self.splat((3 << 22) as f32);
        let high = on_bits!(_mm256_slli_epi32::<16>, self.mul_add(high, scale, whole));
        let low = self.mul_add(low, scale, whole);
        on_bits!(_mm256_blend_epi16::<0b1010_1010>, low, high)
    }

    #[inline(always)]
    fn dot_integers(self, a: __m256, b: __m256) -> __m256 {
        on_bits!(_mm256_madd_epi16, a, b)
    }

    #[inline(always)]
    fn add_integers(self, a: __m256, b: __m256) -> __m256 {
        on_bits!(_mm256_add_epi32, a, b)
    }

    #[inline(always)]
    fn sub_integers(self, a: __m256, b: __m256) -> __m256 {
        on_bits!(_mm256_sub_epi32, a, b)
    }

    #[inline(always)]
    fn to_f32(self, sums: __m256) -> __m256 {
        proven!(_mm256_cvtepi32_ps(_mm256_castps_si256(sums)))
    }

    #[inline(always)]
    fn total(self, vector: __m256) -> f32 {
        proven!({
            let four = _mm_add_ps(_mm256_castps256_ps128(vector), _mm256_extractf128_ps::<1>(vector));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        })
    }
}
