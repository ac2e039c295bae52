//! A coordinator's process: the real scheduler and journal, joined as the shell joins them.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use tutti_core::{Digest, LeaseId};
use tutti_store::Backend;

use super::store::{Faulty, at_once};
use crate::Error;
use crate::job::{JobId, JobSpec};
use crate::journal::Journal;
use crate::ledger::{Checkpoint, Claim, Event, Ledger};
use crate::scheduler::{Beat, Effect, Lease, Outcome, Scheduler, Time, Verdict, WorkerInfo};

/// The stored checkpoints and results, each with whether it is intact.
pub type Objects = BTreeMap<Digest, bool>;

#[derive(Clone, Debug)]
pub enum Request {
    Acquire(WorkerInfo),
    Heartbeat(WorkerInfo, LeaseId, Beat),
    Report(WorkerInfo, LeaseId, Outcome),
    Leave(WorkerInfo),
    Submit(Box<JobSpec>, i32),
    Cancel(JobId),
    Resume(JobId),
}

#[derive(Clone, Debug)]
pub enum Reply {
    Grant(Option<Box<Lease>>),
    Ruling(Verdict),
    Done,
    /// The object must be stored again.
    NotFound,
    /// The connection broke.
    Broken,
}

#[derive(Clone, Debug)]
pub struct Call {
    /// Unique to each try.
    pub id: u64,
    /// The index of the coordinator that it is made to.
    pub host: usize,
    pub request: Request,
}

/// A record that is being appended.
struct Batch {
    events: Vec<Event>,
    /// The scheduler's ledger when they were taken.
    ledger: Ledger,
    recorded: u64,
}

pub struct Host {
    pub scheduler: Scheduler,
    journal: Journal,
    unwritten: Vec<Event>,
    writing: Option<Batch>,
    recorded: u64,
    stored: u64,
    /// Answers, each with the number of events that must be stored first.
    pub withheld: Vec<(u64, Call, Reply)>,
    /// The number of events that must be stored before the next tick.
    tick_after: u64,
    /// The number of records that it knows the journal to hold, and what they come to.
    pub acknowledged: (usize, Ledger),
    pub watched: BTreeSet<JobId>,
    pub paused_until: Time,
}

impl Host {
    /// The first half of a start. `None` if the store does not answer.
    pub fn replay(store: &Faulty, writer: u64) -> Option<(Journal, Ledger)> {
        match at_once(Journal::replay(&Backend::new(store.clone()), writer)) {
            Err(Error::Store(tutti_store::Error::Unavailable(_))) => None,
            replayed => Some(replayed.unwrap()),
        }
    }

    /// The second half, by when the journal has this many `records`.
    pub fn claim(
        store: &Faulty,
        (mut journal, mut ledger): (Journal, Ledger),
        records: usize,
        standing: bool,
        now: Time,
    ) -> Option<Self> {
        let (host, local_address, address, fingerprint) = Default::default();
        let claim = [Event::Claimed(Claim { host, local_address, address, fingerprint })];
        store.state().appending = claim.to_vec();
        match standing {
            true => at_once(journal.overtake(&claim, &mut ledger)).ok()?,
            false => at_once(journal.append(&claim)).ok()?,
        }
        ledger.apply(claim[0].clone());
        let mut host = Self {
            scheduler: Scheduler::new(ledger.clone(), standing, now),
            journal,
            unwritten: Vec::new(),
            writing: None,
            recorded: 0,
            stored: 0,
            withheld: Vec::new(),
            tick_after: 0,
            acknowledged: (records + 1, ledger),
            watched: BTreeSet::new(),
            paused_until: now,
        };
        host.step(|_| ());
        Some(host)
    }

    /// Calls the scheduler. A worker that has news must be woken, or it would hear it a beat late.
    pub fn step<T>(&mut self, call: impl FnOnce(&mut Scheduler) -> T) -> T {
        let news = |scheduler: &Scheduler| {
            let leases = scheduler.workers.values().filter_map(|worker| worker.lease.as_ref());
            leases.map(|held| (held.id, held.yielding)).collect::<Vec<_>>()
        };
        let before = news(&self.scheduler);
        let (answer, mut woken) = (call(&mut self.scheduler), Vec::new());
        for effect in self.scheduler.poll_effects() {
            match effect {
                Effect::Record(event) => {
                    self.unwritten.push(event);
                    self.recorded += 1;
                }
                Effect::Wake(worker) => woken.push(worker),
            }
        }
        for (lease, _) in news(&self.scheduler).into_iter().filter(|news| !before.contains(news)) {
            assert!(woken.contains(self.scheduler.tasks[&lease.task].holder.as_ref().unwrap()), "not woken");
        }
        answer
    }

    pub fn serve(&mut self, call: Call, objects: &Objects, store_away: bool, now: Time) {
        let reply = self.step(|scheduler| match call.request.clone() {
            Request::Acquire(worker) => {
                scheduler.on_acquire(&worker, now);
                Reply::Grant(scheduler.lease_of(&worker.id).map(Box::new))
            }
            Request::Heartbeat(worker, lease, beat) => {
                Reply::Ruling(scheduler.on_heartbeat(&worker, lease, beat, now))
            }
            Request::Report(worker, lease, outcome) => {
                if let Outcome::Checkpointed(Checkpoint { digest, .. }) | Outcome::Finished(digest) = outcome
                    && scheduler.on_delivery(&worker, lease, now)
                {
                    if store_away {
                        return Reply::Broken;
                    } else if scheduler.ledger.doomed.contains(&digest) || !objects.contains_key(&digest) {
                        return Reply::NotFound;
                    }
                }
                Reply::Ruling(scheduler.on_report(&worker, lease, outcome, now))
            }
            Request::Leave(worker) => {
                scheduler.on_leave(&worker.id, now);
                Reply::Done
            }
            Request::Submit(spec, priority) => {
                scheduler.on_submit(*spec, priority, now);
                Reply::Done
            }
            Request::Cancel(job) => {
                scheduler.on_cancel(job, now);
                Reply::Done
            }
            Request::Resume(job) => {
                scheduler.on_resume(job, now);
                Reply::Done
            }
        });
        let needs = match (&call.request, &reply) {
            (Request::Heartbeat(..), Reply::Ruling(Verdict::Continue | Verdict::Yield)) => 0,
            (_, Reply::Broken | Reply::NotFound) => 0,
            _ => self.recorded,
        };
        self.withheld.push((needs, call, reply));
    }

    /// The answers that may now be given.
    pub fn answers(&mut self) -> Vec<(Call, Reply)> {
        let ready = self.withheld.extract_if(.., |(needs, ..)| *needs <= self.stored);
        ready.map(|(_, call, reply)| (call, reply)).collect()
    }

    pub fn tick(&mut self, now: Time) {
        if self.stored >= self.tick_after {
            self.step(|scheduler| scheduler.on_tick(now));
            self.tick_after = self.recorded;
        }
    }

    pub fn watch(&mut self, job: JobId, watching: bool, now: Time) {
        if watching && self.watched.insert(job) {
            self.step(|scheduler| scheduler.on_watch(job, now));
        } else if !watching && self.watched.remove(&job) {
            self.step(|scheduler| scheduler.on_unwatch(job, now));
        }
    }

    /// Tries once to write what has been recorded. Says whether it is still the coordinator, for all it
    /// knows.
    pub fn write(&mut self, store: &Faulty, snapshot: bool, check_fence: bool) -> bool {
        if self.writing.is_none() && self.unwritten.is_empty() {
            return !(check_fence && matches!(at_once(self.journal.is_overtaken()), Ok(true)));
        }
        let batch = self.writing.take().unwrap_or_else(|| Batch {
            events: mem::take(&mut self.unwritten),
            ledger: self.scheduler.ledger.clone(),
            recorded: self.recorded,
        });
        store.state().appending = batch.events.clone();
        match at_once(self.journal.append(&batch.events)) {
            Err(Error::Replaced) => return false,
            Err(_) => self.writing = Some(batch),
            Ok(()) => {
                if snapshot {
                    let _may_fail = at_once(self.journal.snapshot(batch.ledger.clone()));
                }
                (self.stored, self.acknowledged) = (batch.recorded, (self.acknowledged.0 + 1, batch.ledger));
            }
        }
        true
    }

    pub fn sweep(&mut self, objects: &mut Objects) {
        let doomed = Vec::from_iter(self.scheduler.ledger.doomed.clone());
        if self.stored == self.recorded && !doomed.is_empty() {
            objects.retain(|digest, _| !doomed.contains(digest));
            self.step(|scheduler| scheduler.record(Event::Deleted(doomed)));
        }
    }
}
