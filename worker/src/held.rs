//! What a lane tells the coordinator about its lease: heartbeats, checkpoints, and how it ended.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use tonic::{Code, Status};
use tracing::warn;
use tutti_core::{Digest, LeaseId, telemetry};
use tutti_proto::v1::leases_client::LeasesClient;
use tutti_proto::v1::outcome::Kind;
use tutti_proto::{Transport, v1};
use tutti_store::Format;

use crate::gauge::Gauge;
use crate::lane::Lane;
use crate::tasks::Failure;

/// How long finished work is held for a store that is away, before the lease goes to another worker.
const STORE_PATIENCE: Duration = Duration::from_secs(60);
const STORE_RETRY: Duration = Duration::from_secs(2);
const ERROR_CHARS: usize = 2000;

/// A lease that a lane holds.
pub(crate) struct Held<'a> {
    pub lane: &'a Lane,
    pub id: LeaseId,
    pub checkpoint: Option<Digest>,
    pub gauge: Arc<Gauge>,
    /// Notified whenever the coordinator answers a heartbeat.
    answered: Notify,
}

impl<'a> Held<'a> {
    pub fn new(lane: &'a Lane, id: LeaseId, checkpoint: Option<Digest>) -> Self {
        Self { lane, id, checkpoint, gauge: Arc::default(), answered: Notify::new() }
    }

    /// Ends the lease with the task's result.
    pub async fn finish(&self, result: &impl Format) -> Result<(), Failure> {
        self.deliver(result, Kind::Finished).await.map(drop)
    }

    /// Hands the lease back, with the task unfinished.
    pub async fn release(&self) -> Result<(), Failure> {
        Ok(self.report(Kind::Released(v1::Empty {})).await?)
    }

    /// For a task that has no result if it was asked to yield.
    pub async fn finish_or_release(&self, result: Option<impl Format>) -> Result<(), Failure> {
        match result {
            Some(result) => self.finish(&result).await,
            None => self.release().await,
        }
    }

    /// Stores `value` and reports it as `kind`, again if it was collected in between.
    pub async fn deliver<T: Format>(
        &self,
        value: &T,
        kind: impl Fn(String) -> Kind,
    ) -> Result<Digest, Failure> {
        let (deadline, mut failures) = (Instant::now() + STORE_PATIENCE, 0_u32);
        loop {
            let digest = match self.lane.worker.store.put(value).await {
                Err(error) if Instant::now() < deadline => {
                    failures += 1;
                    if failures.is_power_of_two() {
                        warn!(%error, "cannot store a {}; trying again", T::KIND);
                    }
                    sleep(STORE_RETRY).await;
                    // While the coordinator is away, no other worker could be given the lease.
                    self.answered.notified().await;
                    continue;
                }
                stored => stored?,
            };
            match self.report(kind(digest.to_string())).await {
                Err(status) if status.code() == Code::NotFound && Instant::now() < deadline => {
                    sleep(STORE_RETRY).await
                }
                reported => return Ok(reported.map(|()| digest)?),
            }
        }
    }

    pub async fn report(&self, kind: Kind) -> Result<(), Status> {
        let outcome = v1::Outcome {
            worker: Some(self.lane.info.clone()),
            lease: Some(self.id.into()),
            kind: Some(kind),
        };
        let outcome = &outcome;
        self.lane.call(|mut leases| async move { leases.report(outcome.clone()).await }).await.map(drop)
    }

    pub async fn give_up(&self, failure: Failure) -> Result<(), Status> {
        let error: String = failure.to_string().chars().take(ERROR_CHARS).collect();
        if !self.lane.info.embedded {
            warn!(error, "the attempt failed");
        }
        if matches!(failure, Failure::Network(_) | Failure::Crashed(_))
            && failure.fault() == v1::Fault::Attempt
        {
            self.lane.device_failed.notify_one();
        }
        self.report(Kind::Failed(v1::Failure {
            fault: failure.fault().into(),
            error,
            log: telemetry::tail(),
        }))
        .await
    }

    /// Renews the lease until it is over. Computing happens on other threads, so load does not delay this.
    pub async fn beat(&self) -> Result<(), Status> {
        let mut yielding = false;
        loop {
            let beat = move |mut leases: LeasesClient<Transport>| async move {
                let reading = self.gauge.read();
                let beat = v1::Beat {
                    worker: Some(self.lane.info.clone()),
                    lease: Some(self.id.into()),
                    steps_done: reading.steps_done,
                    steps_per_second: reading.steps_per_second(),
                    pulse: reading.pulse,
                    yielding,
                    losses: reading.losses,
                };
                leases.heartbeat(beat).await
            };
            let verdict = self.lane.call(beat).await?.verdict();
            self.answered.notify_waiters();
            match verdict {
                v1::Verdict::Continue => {}
                v1::Verdict::Yield => {
                    yielding = true;
                    self.gauge.ask_to_yield();
                }
                v1::Verdict::Stop => return Ok(()),
            }
        }
    }
}
