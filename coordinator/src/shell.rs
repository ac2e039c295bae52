//! Drives the scheduler with tokio's clock, and keeps answers back until the journal holds what led to them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use tokio::sync::{Notify, oneshot, watch};
use tokio::time::{Instant, sleep, timeout};
use tonic::Status;
use tracing::{info, warn};

use crate::Error;
use crate::journal::Journal;
use crate::ledger::{Event, Ledger, WorkerId};
use crate::metrics::Metrics;
use crate::scheduler::{Effect, Scheduler, TICK, Time};

/// How often a coordinator with nothing to write looks whether it has been replaced.
const FENCE_CHECK: Duration = Duration::from_secs(2);
const STORE_RETRY: Duration = Duration::from_secs(1);

/// The scheduler, shared between all calls.
pub(crate) struct Shell {
    inner: Mutex<Inner>,
    origin: (Instant, Time),
    /// Whether there is a journal to write to. Without one, nothing may change.
    writable: bool,
    /// How many events the journal holds of those recorded here.
    stored: watch::Sender<u64>,
    closed: watch::Sender<bool>,
    unwritten: Notify,
    metrics: Metrics,
    /// Notified when any job ends.
    pub job_ended: Notify,
}

struct Inner {
    scheduler: Scheduler,
    unwritten: Vec<Event>,
    recorded: u64,
    /// The call that each worker is waiting in.
    waiting: HashMap<WorkerId, oneshot::Sender<()>>,
}

impl Shell {
    pub fn new(ledger: Ledger, standing: bool, writable: bool) -> Arc<Self> {
        let origin = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        let scheduler = Scheduler::new(ledger, standing, origin.1);
        Arc::new(Self {
            inner: Mutex::new(Inner {
                scheduler,
                unwritten: Vec::new(),
                recorded: 0,
                waiting: HashMap::new(),
            }),
            origin,
            writable,
            stored: watch::Sender::new(if writable { 0 } else { u64::MAX }),
            closed: watch::Sender::new(false),
            unwritten: Notify::new(),
            metrics: Metrics::new(),
            job_ended: Notify::new(),
        })
    }

    pub fn is_writable(&self) -> bool {
        self.writable
    }

    pub fn now(&self) -> Time {
        self.origin.1 + self.origin.0.elapsed()
    }

    /// Calls the scheduler. What comes back may rest on events that are not stored yet.
    pub fn peek<T>(&self, call: impl FnOnce(&mut Scheduler, Time) -> T) -> T {
        self.step(&mut self.lock(), call)
    }

    /// Looks at the scheduler, and returns once all that it had recorded is stored.
    pub async fn read<T>(&self, look: impl FnOnce(&Scheduler) -> T) -> Result<T, Status> {
        let seen = self.peek(|scheduler, _| look(scheduler));
        self.flush().await.map(|()| seen)
    }

    /// Calls the scheduler, and returns once all that it has recorded is stored.
    pub async fn commit<T>(&self, call: impl FnOnce(&mut Scheduler, Time) -> T) -> Result<T, Status> {
        if !self.writable {
            return Err(Status::failed_precondition("this coordinator only reads its store"));
        }
        let answer = self.peek(call);
        self.flush().await.map(|()| answer)
    }

    /// Calls the scheduler for `worker`. Unless that gives news, waits up to `patience` for there to be some.
    pub async fn await_news(
        &self,
        worker: &WorkerId,
        patience: Duration,
        has_news: impl FnOnce(&mut Scheduler, Time) -> bool,
    ) {
        let (wake, woken) = oneshot::channel();
        {
            let mut inner = self.lock();
            if self.step(&mut inner, has_news) {
                return;
            }
            inner.waiting.insert(worker.clone(), wake);
        }
        tokio::select! {
            _ = timeout(patience, woken) => {}
            () = self.closed() => {}
        }
    }

    /// Ends once this coordinator has stopped serving.
    pub async fn closed(&self) {
        self.closed.subscribe().wait_for(|closed| *closed).await.expect("we hold the sender");
    }

    /// The metrics, as Prometheus scrapes them.
    pub fn metrics(&self) -> String {
        let status = self.peek(|scheduler, _| scheduler.status());
        let recorded = self.lock().recorded;
        self.metrics.encode(&status, recorded.saturating_sub(*self.stored.borrow()))
    }

    pub fn close(&self) {
        self.closed.send_replace(true);
    }

    /// Keeps time. While the store is away it waits too, so that no lease ends for that reason.
    pub async fn tick(&self) -> Result<(), Status> {
        loop {
            sleep(TICK).await;
            self.commit(Scheduler::on_tick).await?;
            self.lock().waiting.retain(|_, call| !call.is_closed());
        }
    }

    /// Writes events as they are recorded, until this coordinator resigns or is replaced. What arrives
    /// during one write goes into the next.
    pub async fn write(&self, mut journal: Journal) -> Result<(), Error> {
        loop {
            let (events, recorded, snapshot) = {
                let mut inner = self.lock();
                let ledger = inner.scheduler.ledger();
                let snapshot =
                    (!inner.unwritten.is_empty() && journal.wants_snapshot(ledger)).then(|| ledger.clone());
                (std::mem::take(&mut inner.unwritten), inner.recorded, snapshot)
            };
            if events.is_empty() {
                let idle = timeout(FENCE_CHECK, self.unwritten.notified()).await.is_err();
                if idle && matches!(journal.is_overtaken().await, Ok(true)) {
                    return Err(Error::Replaced);
                }
                continue;
            }
            let began = Instant::now();
            append(&mut journal, &events).await?;
            self.metrics.time_journal(began.elapsed());
            self.stored.send_replace(recorded);
            let snapshot = snapshot.map(|ledger| journal.snapshot(ledger)).map(|writing| {
                tokio::spawn(async {
                    writing.await.inspect_err(|error| warn!(%error, "no snapshot was taken"))
                })
            });
            if events.contains(&Event::Resigned) {
                futures::future::join_all(snapshot).await;
                return Ok(());
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(|_| {
            // Its state may be half changed, and the journal has all that was acknowledged.
            self.close();
            panic!("the scheduler has panicked");
        })
    }

    fn step<T>(&self, inner: &mut Inner, call: impl FnOnce(&mut Scheduler, Time) -> T) -> T {
        let answer = call(&mut inner.scheduler, self.now());
        for effect in inner.scheduler.poll_effects() {
            match effect {
                Effect::Record(event) => {
                    if matches!(event, Event::Ended(..)) {
                        self.job_ended.notify_waiters();
                    }
                    self.metrics.count(&event);
                    inner.unwritten.push(event);
                    inner.recorded += 1;
                    self.unwritten.notify_one();
                }
                // Dropping the sender ends the wait.
                Effect::Wake(worker) => drop(inner.waiting.remove(&worker)),
            }
        }
        answer
    }

    /// Returns once all that has been recorded is stored.
    pub async fn flush(&self) -> Result<(), Status> {
        let (recorded, mut stored) = (self.lock().recorded, self.stored.subscribe());
        tokio::select! {
            biased;
            () = self.closed() => Err(Status::unavailable("the coordinator has stopped")),
            _ = stored.wait_for(|&stored| stored >= recorded) => Ok(()),
        }
    }
}

/// Appends, for as long as it takes the store to come back.
async fn append(journal: &mut Journal, events: &[Event]) -> Result<(), Error> {
    let mut failures = 0_u32;
    loop {
        match journal.append(events).await {
            Err(Error::Store(error)) => {
                failures += 1;
                if failures.is_power_of_two() {
                    warn!(%error, "cannot write the journal; work waits until it can");
                }
                sleep(STORE_RETRY).await;
            }
            done => {
                if failures > 0 && done.is_ok() {
                    info!("the journal can be written again");
                }
                return done;
            }
        }
    }
}
