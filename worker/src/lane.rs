//! The lease loop: acquire, work while beating, report.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::sleep;
use tonic::{Response, Status};
use tracing::{Instrument, debug, info, info_span, warn};
use tutti_core::{Precision, Task, traces};
use tutti_nets::{Engine, NUMERICS_VERSION};
use tutti_proto::v1::leases_client::LeasesClient;
use tutti_proto::{Transport, explain, is_transient, parse, required, v1};

use crate::gauge::Gauge;
use crate::held::Held;
use crate::tasks::{self, Kept, SharedClips};
use crate::{Device, Worker};

/// Short, so that a restarted coordinator hears from every lease well within its term.
const RETRY: Duration = Duration::from_millis(500);
/// How long a draining lane has to save its work. What is left of a drain's time is for handing back the lease.
const SAVE_LIMIT: Duration = Duration::from_secs(15);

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
    pub device_failed: Arc<Notify>,
    pub info: v1::Worker,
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
        let held = Held::new(
            self,
            required(lease.id, "id")?.try_into()?,
            lease.checkpoint.map(|saved| parse(&saved.digest)).transpose()?,
        );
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
    pub async fn call<T, F>(&self, call: impl Fn(LeasesClient<Transport>) -> F) -> Result<T, Status>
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
