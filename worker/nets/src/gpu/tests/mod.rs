//! The GPU kernels with no GPU: run on a Vulkan driver, and compiled for NVIDIA's cards.

mod cards;
mod vulkan;
