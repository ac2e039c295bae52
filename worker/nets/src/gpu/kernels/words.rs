//! Stored vectors that wait in registers.

use cubecl::prelude::*;

use super::{place, ptx};
use crate::gpu::tiling::Tiling;

/// They are kept as the 32-bit words that memory holds. Left to itself, a compiler gives each short float a
/// register of its own, which doubles their number, and waits for a load at once in order to split it.
#[derive(CubeType)]
pub struct Words {
    pub words: Array<u32>,
}

#[cube]
impl Words {
    /// So many vectors of zeros.
    pub fn new(#[comptime] vectors: usize, #[comptime] tiling: Tiling) -> Words {
        let mut words = Array::<u32>::new(comptime!(vectors * tiling.words()));
        #[unroll]
        for n in 0..comptime!(vectors * tiling.words()) {
            words[n] = 0u32;
        }
        Words { words }
    }

    pub fn set<E: Float, N: Size>(&mut self, slot: usize, vector: Vector<E, N>, #[comptime] tiling: Tiling) {
        let len = comptime!(tiling.words());
        let size!(W) = len;
        let words = Vector::<u32, W>::reinterpret(vector);
        #[unroll]
        for n in 0..len {
            self.words[slot * len + n] = words.extract(n);
        }
    }

    pub fn get<E: Float, N: Size>(&self, slot: usize, #[comptime] tiling: Tiling) -> Vector<E, N> {
        let len = comptime!(tiling.words());
        let size!(W) = len;
        let mut words = Vector::<u32, W>::new(0u32);
        #[unroll]
        for n in 0..len {
            words.insert(n, self.words[slot * len + n]);
        }
        Vector::<E, N>::reinterpret(words)
    }

    /// A vector's values, in f32.
    pub fn widen<E: Float, N: Size>(&self, slot: usize, #[comptime] tiling: Tiling) -> Vector<f32, N> {
        if comptime!(tiling.is_ptx()) {
            let mut values = Vector::<f32, N>::new(0.0f32);
            #[unroll]
            for n in 0..comptime!(tiling.vector) {
                values.insert(
                    n,
                    ptx::widen(
                        self.words[slot * comptime!(tiling.words()) + comptime!(n / 2)],
                        comptime!(n % 2),
                    ),
                );
            }
            values
        } else {
            Vector::<f32, N>::cast_from(self.get::<E, N>(slot, tiling))
        }
    }
}

/// `value` as it is stored.
#[cube]
pub fn narrow<E: Float, N: Size>(value: Vector<f32, N>, #[comptime] tiling: Tiling) -> Vector<E, N> {
    if comptime!(tiling.is_ptx()) {
        let mut stored = Words::new(1usize, tiling);
        #[unroll]
        for n in 0..comptime!(tiling.words()) {
            stored.words[n] =
                ptx::narrow(value.extract(comptime!(2 * n)), value.extract(comptime!(2 * n + 1)), false);
        }
        stored.get::<E, N>(0usize, tiling)
    } else {
        Vector::<E, N>::cast_from(value)
    }
}

/// `value` as it is stored, and what that is in f32.
#[cube]
pub fn round<E: Float, N: Size>(
    value: Vector<f32, N>,
    #[comptime] tiling: Tiling,
) -> (Vector<E, N>, Vector<f32, N>) {
    let mut stored = Words::new(1usize, tiling);
    stored.set::<E, N>(0usize, narrow::<E, N>(value, tiling), tiling);
    // Some drivers take a conversion there and back for none, and the sums would not be of what is stored.
    if comptime!(tiling.words() < tiling.vector && !tiling.is_ptx()) {
        #[unroll]
        for n in 0..comptime!(tiling.words()) {
            stored.words[n] *= place::one();
        }
    }
    (stored.get::<E, N>(0usize, tiling), stored.widen::<E, N>(0usize, tiling))
}
