//! SCNN-18, its training and its kernels, and VGGish: the only crate that knows Burn.
//!
//! Open an [`Engine`], train a member on it with a [`Trainer`], and run members over clips with a
//! [`Predictor`]. All three compute on rayon's current pool. docs/model.md explains the design.

mod adadelta;
mod cpu;
mod diagnosis;
mod engine;
mod error;
mod export;
mod feed;
#[cfg(feature = "gpu")]
mod gpu;
mod head;
mod layers;
#[cfg(any(test, feature = "gpu"))]
mod oracle;
mod parameters;
mod predictor;
#[cfg(test)]
mod tests;
mod trainer;
mod trunk;
mod vggish;

pub use diagnosis::{Check, KernelTime, Requirement, gpu_advice, gpu_requirements, has_nvidia_driver};
pub use engine::Engine;
pub use error::{Error, panic_message};
pub use export::to_safetensors;
pub use feed::Examples;
pub use predictor::{Predicted, Predictor};
pub use trainer::Trainer;
pub use vggish::Vggish;

/// Part of every task's key: raised whenever a change moves a member's bytes or a probability.
pub const NUMERICS_VERSION: u32 = 4;
