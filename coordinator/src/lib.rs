//! Plans, the scheduler, the journal and the gRPC service.
//!
//! Programs need only [`Replayed`] and [`Coordinator`]. The public modules are the pure core and its
//! journal, for simulations and benchmarks to drive.

mod collect;
mod desks;
mod error;
mod identity;
pub mod job;
pub mod journal;
pub mod ledger;
mod lesson;
mod metrics;
mod plan;
mod resolve;
mod roots;
pub mod scheduler;
mod server;
mod service;
mod shell;

pub use error::Error;
pub use identity::Identity;
pub use resolve::check_study;
pub use server::{Coordinator, Options, Replayed, Role};
