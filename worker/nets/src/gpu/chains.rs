//! Which layers run together in inference, on the [kernel](super::kernels::chain) that keeps them in registers.

use super::tiling::BLOCK;
use crate::layers::{LAYERS, Layer};

/// The most channels that a chain's layers have. Wider ones would not fit a unit's registers.
pub const WIDEST: usize = 128;
/// Columns that a plane takes at once, and so uses each load of weights for: a pooling window.
pub const STEP: usize = 2;

/// Consecutive layers, of which only the last may pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Chain {
    /// Places in [`LAYERS`].
    pub first: usize,
    pub end: usize,
}

impl Chain {
    /// In order, from the first layer to the last that is narrow enough.
    pub fn all() -> Vec<Self> {
        let mut chains: Vec<Self> = Vec::new();
        for layer in LAYERS.iter().take_while(|layer| layer.filters <= WIDEST) {
            match chains.last_mut() {
                // A wider input leaves no registers for another layer's beside it.
                Some(chain) if chain.last().pool == [1, 1] && layer.inputs == BLOCK => chain.end += 1,
                _ => chains.push(Self { first: layer.index, end: layer.index + 1 }),
            }
        }
        chains
    }

    /// Its layers that multiply on tensor cores, which is all but layer 1.
    pub fn products(self) -> &'static [Layer] {
        &LAYERS[self.first.max(1)..self.end]
    }

    pub fn last(self) -> &'static Layer {
        &LAYERS[self.end - 1]
    }

    /// Whether the next layer is in no chain, and so takes activations as training stores them.
    pub fn hands_over(self) -> bool {
        LAYERS[self.end].filters > WIDEST
    }

    /// Steps in a row.
    pub fn steps(self) -> usize {
        self.last().columns / STEP
    }

    /// Steps to the right of a segment that its results depend on, beyond one column of input.
    pub fn run_up(self) -> usize {
        (self.products().len() - 1).div_ceil(STEP)
    }
}
