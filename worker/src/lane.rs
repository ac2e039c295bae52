//! The lease loop: acquire, work while beating, report.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};
use tonic::{Code, Response, Status};
use tracing::{Instrument, debug, info, info_span, warn};
use tutti_core::{Digest, Precision, Task, telemetry, traces};
use tutti_nets::{Engine, NUMERICS_VERSION};
use tutti_proto::v1::leases_client::LeasesClient;
use tutti_proto::v1::outcome::Kind;
use tutti_proto::{Transport, explain, is_transient, parse, required, v1};
use tutti_store::Format;

use crate::gauge::Gauge;
use crate::tasks::{self, Failure, Kept, SharedClips};
use crate::{Device, Worker};

/// Short, so that a restarted coordinator hears from every lease well within its term.
const RETRY: Duration = Duration::from_millis(500);
/// How long finished work is held for a store that is away, before the lease goes to another worker.
const STORE_PATIENCE: Duration = Duration::from_secs(60);
const STORE_RETRY: Duration = Duration::from_secs(2);
/// How long a draining lane has to save its work. What is left of a drain's time is for handing back the lease.
const SAVE_LIMIT: Duration = Duration::from_secs(15);
const ERROR_CHARS: usize = 2000;

/// One of a device's workers.
pub(crate) struct Lane {
    pub worker: Arc<Worker>,
    pub engine: Engine,
    pub clips: Arc<SharedClips>,
    /// The gauge of the lease that it holds.
    gauge: watch::Sender<Arc<Gauge>>,
    /// Whether its last lease was for inference, and it has not been idle since.
    inferring: watch::Sender<bool>,
    /// Told when the device itself fails an attempt.
    device_failed: Arc<Notify>,
    info: v1::Worker,
}

/// A lease that a lane holds.
pub(crate) struct Held<'a> {
    pub lane: &'a Lane,
    pub id: tutti_core::LeaseId,
    pub checkpoint: Option<Digest>,
    pub gauge: Arc<Gauge>,
    /// Notified whenever the coordinator answers a heartbeat.
    answered: Notify,
}

impl Lane {
    /// Lane `number` of a device, from 1.
    pub fn new(
        worker: Arc<Worker>,
        device: Device,
        clips: Arc<SharedClips>,
        device_failed: Arc<Notify>,
        number: usize,
    ) -> Self {
        let Device { engine, name, .. } = device;
        let suffix = if number == 1 { String::new() } else { format!(".{number}") };
        let place = format!("{}/{name}{suffix}", tutti_proto::host_name());
        let fastest = engine.fastest_precision();
        let others = [Precision::F32, Precision::Bf16].into_iter().filter(|&other| other != fastest);
        let precisions = [fastest].into_iter().chain(others);
        let info = v1::Worker {
            id: format!("{place}/{:08x}", RandomState::new().hash_one(&place) as u32),
            place,
            device: engine.to_string(),
            embedded: worker.embedded,
            numerics: NUMERICS_VERSION,
            precisions: precisions.map(v1::Precision::field).collect(),
        };
        Self {
            worker,
            engine,
            clips,
            gauge: watch::Sender::default(),
            inferring: watch::Sender::default(),
            device_failed,
            info,
        }
    }

    /// Clips a second, if it is training and has been timed.
    pub fn training_rate(&self) -> Option<f64> {
        let reading = self.gauge.borrow().read();
        Some(reading.steps_per_second()? * reading.batch? as f64).filter(|_| !reading.yielding)
    }

    pub fn inferring(&self) -> watch::Receiver<bool> {
        self.inferring.subscribe()
    }

    pub async fn run(&self, mut drain: watch::Receiver<bool>) -> Result<(), Status> {
        let mut kept = Kept::default();
        loop {
            let grant = tokio::select! {
                biased;
                () = drained(&mut drain) => break,
                grant = self.call(|mut leases| async move { leases.acquire(self.info.clone()).await }) => grant?,
            };
            match grant.lease {
                Some(lease) => self.work(lease, &mut kept, &mut drain).await?,
                // Nothing is waiting, so the device's memory is better free.
                None => {
                    self.inferring.send_replace(false);
                    kept.free();
                }
            }
        }
        // If the coordinator does not hear this, it finds out within a term.
        let _unheard = self.worker.connection.leases().leave(self.info.clone()).await;
        Ok(())
    }

    async fn work(
        &self,
        lease: v1::Lease,
        kept: &mut Kept,
        drain: &mut watch::Receiver<bool>,
    ) -> Result<(), Status> {
        let task = Task::try_from(required(lease.task, "task")?)?;
        let step = lease.checkpoint.as_ref().map_or(0, |saved| saved.step);
        let held = Held {
            lane: self,
            id: required(lease.id, "id")?.try_into()?,
            checkpoint: lease.checkpoint.map(|saved| parse(&saved.digest)).transpose()?,
            gauge: Arc::default(),
            answered: Notify::new(),
        };
        self.gauge.send_replace(held.gauge.clone());
        self.inferring
            .send_replace(matches!(task, Task::Infer { .. } | Task::Shift { .. } | Task::Extract { .. }));
        let span = info_span!(
            "lease",
            job = %lease.job,
            task = %held.id.task,
            member = task.member(),
            attempt = held.id.attempt,
            worker = %self.info.id,
        );
        let working = async {
            match task.member().is_some() && !self.info.embedded {
                true => info!(step, "began to {task}"),
                false => debug!("began to {task}"),
            }
            let ending = async {
                match tasks::run(&held, &task, kept).await {
                    Ok(()) => Ok(()),
                    Err(failure) => held.give_up(failure).await,
                }
            };
            let draining = async {
                drained(drain).await;
                held.gauge.ask_to_yield();
                // A task that is still loading has nothing to save, and may take minutes more.
                if held.gauge.read().warm {
                    sleep(SAVE_LIMIT).await;
                    warn!("could not save in time; the task goes on from its last checkpoint");
                }
            };
            let ended = tokio::select! {
                biased;
                ended = ending => ended,
                ended = held.beat() => ended,
                () = draining => Ok(()),
            };
            // Stops any computing that was left behind.
            held.gauge.ask_to_yield();
            ended
        };
        working.instrument(traces::in_job(span, &lease.job)).await
    }

    /// Makes a call, for as long as it takes the coordinator to come back.
    async fn call<T, F>(&self, call: impl Fn(LeasesClient<Transport>) -> F) -> Result<T, Status>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let (connection, mut failures) = (&self.worker.connection, 0_u32);
        loop {
            match call(connection.leases()).await {
                Err(status) if is_transient(&status) => {
                    if let Some(refusal) = connection.refusal() {
                        return Err(refusal);
                    }
                    failures += 1;
                    if failures.is_power_of_two() && failures > 1 && !self.info.embedded {
                        warn!(
                            error = explain(&status),
                            "waiting for the coordinator at {}",
                            connection.address()
                        );
                    }
                    sleep(RETRY).await;
                }
                answer => return answer.map(Response::into_inner),
            }
        }
    }
}

/// Ends when `drain` turns true, or its sender goes.
pub(crate) async fn drained(drain: &mut watch::Receiver<bool>) {
    let _either_way = drain.wait_for(|drain| *drain).await;
}

impl Held<'_> {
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

    async fn give_up(&self, failure: Failure) -> Result<(), Status> {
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
    async fn beat(&self) -> Result<(), Status> {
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
