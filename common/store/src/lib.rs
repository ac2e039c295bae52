//! What Tutti stores, and under which keys.
//!
//! Objects are immutable and named by the digest of their bytes, so storing one twice is harmless and
//! reading one checks it. Names such as a dataset's live in the coordinator's journal.

mod answer;
mod audit;
mod backend;
mod batch;
mod dataset;
mod error;
mod files;
mod format;
mod learning;
#[cfg(feature = "cloud")]
mod location;
mod member;
mod objects;
mod options;
mod overlay;
mod results;
mod roster;
mod shard;

pub use answer::{Answer, NO, Question, Reply, YES};
pub use audit::*;
pub use backend::Backend;
pub use batch::*;
pub use dataset::*;
pub use error::{Damage, Error};
pub use files::*;
pub use format::{Format, seal, unseal};
pub use learning::*;
#[cfg(feature = "cloud")]
pub use location::{Location, LocationError};
pub use member::*;
pub use objects::{OBJECTS, Objects, Store, key};
pub use options::*;
pub use results::*;
pub use roster::*;
pub use shard::*;
