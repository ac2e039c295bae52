//! The code that runs on the device.
//!
//! Activations are `[position][channel]`, where positions count through clips, rows and columns. A launch
//! gives each cube a *range* of `span` tiles, made of whole rows, by its Y coordinate. Cubes never add into
//! the same place: each leaves its own sums, which [`sums`] adds up in a fixed order.

// `#[cube]` takes neither iterators nor bundles of buffers, and writes public items of its own.
#![allow(clippy::needless_range_loop, clippy::too_many_arguments, missing_docs)]

pub mod backward;
pub mod chain;
pub mod ends;
pub mod first;
pub mod forward;
mod fragments;
mod inputs;
mod outer;
mod place;
mod product;
pub mod ptx;
mod slopes;
pub mod sums;
mod unfold;
mod windows;
mod words;
