//! What is timed through gRPC and TLS, against a coordinator's own process.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::local::LocalFileSystem;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tutti_coordinator::job::{Ensemble, Input, JobSpec, Members, Purpose, Run, Work};
use tutti_coordinator::journal::Journal;
use tutti_coordinator::ledger::{Event, Ledger, WorkerId};
use tutti_coordinator::scheduler::{Effect, Outcome, Scheduler, Time, WorkerInfo};
use tutti_core::{Digest, Precision};
use tutti_proto::{Connection, v1};
use tutti_store::{Backend, Shard, Store};

use crate::Result;
use crate::makespan::training_job;
use crate::process::{Process, Site};
use crate::stand_in::StandIn;

const TASKS: usize = 100_000;
const WORKERS: usize = 1000;
/// How long a stand-in's task takes. It caps the rate at 10,000 a second.
const TASK: Duration = Duration::from_millis(100);
const MEMBERS: u32 = 21;

fn numbered(number: usize) -> Digest {
    Digest::of(&number.to_le_bytes())
}

/// A job of [`TASKS`] inference tasks.
fn large_job() -> JobSpec {
    let job = training_job(MEMBERS);
    let run = job.runs()[0].clone();
    let (training, members) = (run.training().clone(), (0..MEMBERS as usize).map(numbered).collect());
    let parts = (0..TASKS).map(|part| (numbered(part), 500)).collect();
    let inputs = vec![Input::new(Purpose::Measure, training.dataset.clone(), parts)];
    let members = Members::Of(Ensemble { referee: training.set, training, members, calibration: Vec::new() });
    JobSpec { work: Work::Run(Run { members, inputs, ..run }), ..job }
}

/// Writes a journal as a coordinator would, without waiting for the disk.
struct Past {
    scheduler: Scheduler,
    journal: Journal,
}

impl Past {
    async fn new(site: &Site) -> Result<Self> {
        let (journal, ledger) =
            Journal::replay(&Backend::new(LocalFileSystem::new_with_prefix(site.store())?), 0).await?;
        Ok(Self { scheduler: Scheduler::new(ledger, true, Time::ZERO), journal })
    }

    /// Leaves a job that is cancelled, for [`resume`] to start.
    async fn with_cancelled(site: &Site, spec: JobSpec) -> Result<v1::JobRef> {
        let mut past = Self::new(site).await?;
        let job = past.scheduler.on_submit(spec, 0, Time::ZERO);
        past.scheduler.on_cancel(job, Time::ZERO);
        past.write().await?;
        Ok(v1::JobRef { id: job.to_string() })
    }

    async fn write(&mut self) -> Result<()> {
        let recorded = |effect| if let Effect::Record(event) = effect { Some(event) } else { None };
        let events: Vec<Event> = self.scheduler.poll_effects().into_iter().filter_map(recorded).collect();
        Ok(self.journal.append(&events).await?)
    }
}

async fn resume(coordinator: &Process, job: &v1::JobRef) -> Result<()> {
    Ok(Connection::new(&coordinator.join)?.coordinator().resume(job.clone()).await.map(drop)?)
}

async fn replayed(site: &Site) -> Result<Ledger> {
    Ok(Journal::replay(&site.backend()?, 0).await?.1)
}

/// From the death of a worker, just after a beat, until an idle one has its member.
pub async fn dead_worker() -> Result<Value> {
    let site = Site::new()?;
    let job = Past::with_cancelled(&site, training_job(1)).await?;
    let coordinator = site.start()?;
    resume(&coordinator, &job).await?;
    let (doomed, heir) = (StandIn::new(&coordinator.join, 0)?, StandIn::new(&coordinator.join, 1)?);
    let first = doomed.acquire().await?;
    let _cut_off = timeout(Duration::from_millis(20), doomed.beat(&first)).await;
    drop(doomed);
    let died = Instant::now();
    let second = heir.acquire().await?;
    assert_eq!((second.task, second.attempt), (first.task, 2));
    Ok(json!({ "seconds": died.elapsed().as_secs_f64() }))
}

/// From the start of the process until a worker has a new lease, which takes a replay, a claim and a record.
///
/// The journal is as slow to replay as it gets: each finished task has a record to itself.
pub async fn restart() -> Result<Value> {
    let site = Site::new()?;
    let mut past = Past::new(&site).await?;
    past.scheduler.on_submit(large_job(), 0, Time::ZERO);
    past.write().await?;
    let mut restarts = vec![time_restart(&site, 0).await?];

    let mut past = Past::new(&site).await?;
    let (id, place, device) = (WorkerId("host/cuda:0/00000000".into()), String::new(), String::new());
    let worker =
        WorkerInfo { id, place, device, embedded: false, numerics: 1, precisions: vec![Precision::F32] };
    past.scheduler.on_acquire(&worker, Time::ZERO);
    for finished in 1..=TASKS - 10 {
        let lease = past.scheduler.lease_of(&worker.id).ok_or("the tasks ran out")?;
        past.scheduler.on_report(&worker, lease.id, Outcome::Finished(numbered(finished)), Time::ZERO);
        past.write().await?;
        if past.journal.wants_snapshot(past.scheduler.ledger()) {
            past.journal.snapshot(past.scheduler.ledger().clone()).await?;
        }
    }
    restarts.push(time_restart(&site, 1).await?);
    Ok(restarts.into())
}

async fn time_restart(site: &Site, worker: usize) -> Result<Value> {
    let began = Instant::now();
    let coordinator = site.start()?;
    StandIn::new(&coordinator.join, worker)?.acquire().await?;
    let (seconds, megabytes) = (began.elapsed().as_secs_f64(), coordinator.peak_megabytes());
    let finished = replayed(site).await?.results.len();
    Ok(json!({ "tasks": TASKS, "finished": finished, "seconds": seconds, "peak_megabytes": megabytes }))
}

/// Stand-ins that have connected, and stay enrolled by asking again.
async fn connected(coordinator: &Process, count: usize) -> Result<Vec<StandIn>> {
    let connect = async |number| -> Result<StandIn> {
        sleep(Duration::from_millis(2) * number as u32).await;
        let stand_in = StandIn::new(&coordinator.join, number)?;
        stand_in.ask().await?;
        Ok(stand_in)
    };
    stream::iter(0..count).map(connect).buffer_unordered(count).try_collect().await
}

/// A whole large job. The coordinator is killed at its end, and the journal must hold every completion.
pub async fn throughput() -> Result<Value> {
    let site = Site::new()?;
    let job = Past::with_cancelled(&site, large_job()).await?;
    // Storing results is the workers' load, so they all name one object. It is looked for at each report.
    let result = Store::new(site.backend()?).put(&Shard::default()).await?;
    let coordinator = site.start()?;
    let (completed, mut workers) = (Arc::new(AtomicUsize::new(0)), JoinSet::<Result<()>>::new());
    for stand_in in connected(&coordinator, WORKERS).await? {
        let completed = completed.clone();
        workers.spawn(async move {
            loop {
                let work = async {
                    sleep(TASK).await;
                    Ok(result)
                };
                stand_in.complete(&stand_in.acquire().await?, work).await?;
                completed.fetch_add(1, Ordering::Relaxed);
            }
        });
    }
    let began = Instant::now();
    resume(&coordinator, &job).await?;
    while completed.load(Ordering::Relaxed) < TASKS {
        if let Ok(Some(stopped)) = timeout(Duration::from_millis(10), workers.join_next()).await {
            stopped??;
        }
    }
    let (seconds, megabytes) = (began.elapsed().as_secs_f64(), coordinator.peak_megabytes());
    let status = Connection::new(&coordinator.join)?.coordinator().get_status(job).await?.into_inner();
    drop(coordinator);
    assert_eq!((replayed(&site).await?.results.len(), status.workers.len()), (TASKS, WORKERS));
    Ok(json!({
        "workers": WORKERS,
        "completions": TASKS,
        "per_second": TASKS as f64 / seconds,
        "failed_attempts": status.failures.len(),
        "peak_megabytes": megabytes,
    }))
}

/// Equal members that each sleep, then store `bytes`: from the start of the job until its watcher sees it
/// end.
pub async fn trials(members: u32, workers: usize, length: Duration, bytes: usize) -> Result<Value> {
    let site = Site::new()?;
    let job = Past::with_cancelled(&site, training_job(members)).await?;
    let (coordinator, store) = (site.start()?, Store::new(site.backend()?));
    let mut client = Connection::new(&coordinator.join)?.coordinator();
    let mut running = JoinSet::<Result<()>>::new();
    let leases = Arc::new(AtomicUsize::new(0));
    for stand_in in connected(&coordinator, workers).await? {
        let (store, leases) = (store.clone(), leases.clone());
        running.spawn(async move {
            loop {
                let lease = stand_in.acquire().await?;
                let work = async {
                    // The lease after the members' is the referee's, which is no trial.
                    if leases.fetch_add(1, Ordering::Relaxed) < members as usize {
                        sleep(length).await;
                    }
                    let mut samples = vec![1; bytes / size_of::<i16>()];
                    samples
                        .iter_mut()
                        .zip(lease.task.bytes())
                        .for_each(|(sample, byte)| *sample = byte.into());
                    Ok(store.put(&Shard { samples }).await?)
                };
                stand_in.complete(&lease, work).await?;
            }
        });
    }
    let began = Instant::now();
    client.resume(job.clone()).await?;
    let last =
        client.watch(job).await?.into_inner().try_fold(None, async |_, job| Ok(Some(job.state()))).await?;
    assert_eq!(last, Some(v1::JobState::Finished));
    Ok(json!({ "seconds": began.elapsed().as_secs_f64() }))
}
