//! SCNN-18, its training and its kernels: the only crate that knows Burn.
//!
//! Open an [`Engine`], train a member on it with a [`Trainer`], and run members over clips with a
//! [`Predictor`]. All three compute on rayon's current pool. docs/model.md explains the design.

mod adadelta;
mod cpu;
mod engine;
mod error;
mod export;
mod head;
mod layers;
mod parameters;
mod predictor;
#[cfg(test)]
mod tests;
mod trainer;
mod trunk;

pub use engine::{Engine, gpu_advice};
pub use error::Error;
pub use export::to_safetensors;
pub use predictor::{Predicted, Predictor};
pub use trainer::{Examples, Trainer};

/// Part of every task's key: raised whenever a change moves a member's bytes or a probability.
pub const NUMERICS_VERSION: u32 = 1;
