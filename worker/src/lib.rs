//! The lease loop, and each kind of task.
//!
//! A worker process has a *lane* for each member that it computes at once. To the coordinator each lane is a
//! worker of its own, with at most one lease.

mod bench;
mod cache;
mod crowding;
mod device;
mod drive;
mod gauge;
mod held;
mod lane;
mod tasks;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tonic::Status;
use tutti_proto::Connection;
use tutti_store::Store;

pub use crate::bench::Bench;
pub use crate::cache::DiskCache;
pub use crate::device::Device;

/// What a worker process works with.
pub struct Worker {
    /// Its coordinator.
    pub connection: Connection,
    /// The store.
    pub store: Store,
    /// The same store, for shards and members, which are read again and again.
    pub cached: Store,
    /// A folder on this machine's disk, for a source's files, and training sets that are too large for memory.
    pub scratch: PathBuf,
    /// Whether a source's bucket may be opened with this machine's own credentials.
    pub instance_credentials: bool,
    /// Its devices.
    pub devices: Vec<Device>,
    /// Whether it lives inside a command.
    pub embedded: bool,
    /// The most training that a kill may cost.
    pub checkpoint_every: Duration,
}

impl Worker {
    /// Works until `drain` turns true, then checkpoints and hands back its leases. It outlasts any outage,
    /// and fails only if the coordinator refuses it.
    pub async fn run(self, drain: watch::Receiver<bool>) -> Result<(), Status> {
        let (worker, clips) = (Arc::new(self), Arc::default());
        let devices =
            worker.devices.iter().map(|device| drive::drive(&worker, device, &clips, drain.clone()));
        futures::future::try_join_all(devices).await.map(drop)
    }
}
