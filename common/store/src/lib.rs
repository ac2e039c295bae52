//! What Tutti stores, and under which keys.
//!
//! Objects are immutable and named by the digest of their bytes, so storing one twice is harmless and
//! reading one checks it. Names such as a dataset's live in the coordinator's journal.

mod dataset;
mod format;
mod objects;
mod shard;

pub use dataset::*;
pub use format::Format;
pub use objects::{Error, Store};
pub use shard::*;
