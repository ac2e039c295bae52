//! The trunk's fused GPU kernels, in CubeCL. docs/gpu.md explains the design.
//!
//! From the bottom: [`kernels`] run on the device, compiled for a [`tiling`] and a layer's [`shape`];
//! [`plan`] lists the [`launch`]es of a pass over the buffers of [`layout`], in inference by [`chains`];
//! [`memory`] runs them; [`fused`] does so on Burn's tensors.
//! [`paths`] decides whether they are to be trusted, and [`card`] is the device that members share.

mod card;
mod chains;
#[cfg(feature = "cuda")]
pub mod cuda;
mod fused;
mod kernels;
mod launch;
mod layout;
mod memory;
mod packing;
mod paths;
mod plan;
mod profile;
mod shape;
#[cfg(all(test, feature = "vulkan"))]
mod tests;
mod tiling;

pub use self::card::Card;
pub use self::fused::{Inference, Training};
