//! Randomness as a function of where it is used.

/// Random values named by a path, such as `Draws::new(seed).at(member).of("dropout").at(step)`.
///
/// What a path yields never depends on what was drawn elsewhere, so a resumed member draws what it would
/// have drawn undisturbed. The generator is SplitMix64, written out so that no upgrade can move a result.
#[derive(Clone, Debug)]
pub struct Draws(u64);

const GOLDEN_GAMMA: u64 = 0x9E37_79B9_7F4A_7C15;

impl Draws {
    /// The root of all paths under `seed`.
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// The draws of the `index`th thing here.
    pub fn at(&self, index: u64) -> Self {
        Self(Self(self.clone().bits() ^ index).bits())
    }

    /// The draws for one purpose or named thing here.
    // Unrolled over a constant name inside a loop, it can keep the optimiser from ever finishing.
    #[inline(never)]
    pub fn of(&self, name: impl AsRef<[u8]>) -> Self {
        let name = name.as_ref();
        name.iter().fold(self.at(name.len() as u64), |draws, &byte| draws.at(byte.into()))
    }

    /// The next 64 bits.
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(GOLDEN_GAMMA);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        z ^ (z >> 31)
    }

    /// The next value, uniform in `[low, high)`.
    pub fn between(&mut self, low: f32, high: f32) -> f32 {
        low + (high - low) * ((self.bits() >> 40) as f32 / (1 << 24) as f32)
    }

    /// The next index, uniform in `0..count`.
    pub fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.bits()) * count as u128) >> 64) as usize
    }

    /// Puts `items` in a uniformly random order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn bits_are_splitmix64() {
        let mut draws = Draws::new(1234567);
        assert_eq!([draws.bits(), draws.bits()], [6457827717110365317, 3203168211198807973]);
    }

    #[test]
    fn swapping_seed_and_member_gives_other_draws() {
        let paths = (0..32).flat_map(|seed| (0..32).map(move |member| Draws::new(seed).at(member).bits()));
        assert_eq!(paths.collect::<BTreeSet<_>>().len(), 32 * 32);
    }

    #[test]
    fn shuffle_reaches_every_order() {
        let shuffled = |n| {
            let mut items = [0, 1, 2, 3];
            Draws::new(0).at(n).shuffle(&mut items);
            items
        };
        assert_eq!((0..500).map(shuffled).collect::<BTreeSet<_>>().len(), 24);
    }
}
