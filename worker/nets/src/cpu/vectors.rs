//! All that the kernels ask of an instruction set.

#![allow(unsafe_code)]

/// Operations on vectors of 32-bit words. A value of the type is proof that the processor has them.
///
/// The kernels multiply *pairs* of numbers. With bf16 instructions a pair is one word; without them it is
/// two f32, which lie in two *planes*.
///
/// # Safety
///
/// `Vector` is exactly `LANES` words, and any bits are a valid one.
pub unsafe trait Vectors: Copy + Send + Sync + 'static {
    type Vector: Copy;
    const LANES: usize;
    /// Vectors across a product's tile, 2 or 4: six rows of them, one more row and a word fit the registers.
    const TILE_VECTORS: usize;
    /// Words in a pair.
    const PLANES: usize = 2;

    /// Runs `work` with this set's instructions enabled. Only what is inlined into it gets them, so every
    /// function and closure between it and a vector operation is `#[inline(always)]`.
    fn enter<R>(self, work: impl FnOnce() -> R) -> R;

    fn splat(self, word: f32) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a * b + c`.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    /// The greater. A NaN in `b` comes through.
    fn max(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `then` where `a > b`, and `otherwise` elsewhere.
    fn if_greater(
        self,
        a: Self::Vector,
        b: Self::Vector,
        then: Self::Vector,
        otherwise: Self::Vector,
    ) -> Self::Vector;

    /// Pairs of f32 as their planes. Only the first `PLANES` count.
    #[inline(always)]
    fn narrow(self, pairs: [Self::Vector; 2]) -> [Self::Vector; 2] {
        pairs
    }

    /// The inverse of [`narrow`](Self::narrow).
    #[inline(always)]
    fn widen(self, planes: [Self::Vector; 2]) -> [Self::Vector; 2] {
        planes
    }

    /// Adds the products of one plane's words to `sums`.
    #[inline(always)]
    fn dot(self, sums: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        self.mul_add(a, b, sums)
    }

    /// Hints that a cache line will soon be used. Any address is harmless.
    #[inline(always)]
    fn prefetch(self, _address: *const f32) {}

    #[inline(always)]
    fn load(self, words: &[f32], at: usize) -> Self::Vector {
        assert!(Self::holds(words, at));
        // SAFETY: the words were checked, and any `LANES` of them are a vector.
        unsafe { words.as_ptr().add(at).cast::<Self::Vector>().read_unaligned() }
    }

    #[inline(always)]
    fn store(self, words: &mut [f32], at: usize, vector: Self::Vector) {
        assert!(Self::holds(words, at));
        // SAFETY: the words were checked, and a vector is `LANES` of them.
        unsafe { words.as_mut_ptr().add(at).cast::<Self::Vector>().write_unaligned(vector) }
    }

    /// Whether a whole vector starts at `at`, in a form that costs a loop one comparison.
    #[inline(always)]
    fn holds(words: &[f32], at: usize) -> bool {
        at < words.len().saturating_sub(Self::LANES - 1)
    }
}

/// A set whose words can also be pairs of 16-bit integers, or their 32-bit sums, which wrap.
pub trait Integers: Vectors {
    /// Pairs of f32, times `scale`, to the nearest integers. Those must fit.
    fn to_integers(self, pairs: [Self::Vector; 2], scale: Self::Vector) -> Self::Vector;
    /// The sum of each pair's two products.
    fn dot_integers(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn add_integers(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub_integers(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn to_f32(self, sums: Self::Vector) -> Self::Vector;
    /// The sum of a vector's f32.
    fn total(self, vector: Self::Vector) -> f32;
}
