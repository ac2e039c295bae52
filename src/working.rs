//! Running a worker beside the rest of the process, and stopping it.

use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tonic::Status;
use tutti_worker::Worker;

use crate::error::{Error, Result};
use crate::signals::stop_asked;

/// Inside Kubernetes's default grace period of 30 s, with room for a slow exit.
const DRAIN_LIMIT: Duration = Duration::from_secs(18);

/// A worker at work. Dropping it stops it as a crash would.
pub struct Working {
    drain: watch::Sender<bool>,
    task: JoinHandle<Result<(), Status>>,
}

impl Working {
    pub fn start(worker: Worker) -> Self {
        let (drain, draining) = watch::channel(false);
        Self { drain, task: tokio::spawn(worker.run(draining)) }
    }

    /// Waits for it to end by itself, which only a refusal or a crash makes it do.
    pub async fn failed(&mut self) -> Error {
        match (&mut self.task).await {
            Ok(ended) => ended.map_or_else(Error::from, |()| Error::failure("the worker stopped")),
            Err(crash) => Error::failure(crash),
        }
    }

    /// Has it checkpoint and hand back its leases. A second request to stop cuts that short.
    pub async fn drain(mut self) {
        self.drain.send_replace(true);
        if !self.task.is_finished() {
            tokio::select! {
                _ = timeout(DRAIN_LIMIT, &mut self.task) => {}
                () = stop_asked() => {}
            }
        }
    }
}

impl Drop for Working {
    fn drop(&mut self) {
        self.task.abort();
    }
}
