//! Decides which worker runs which task.

mod balance;
mod jobs;
mod leases;
mod placement;
#[cfg(test)]
mod simulation;
mod state;
#[cfg(test)]
mod tests;
mod view;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tutti_core::TaskKey;

pub use self::leases::{Beat, Fault, Lease, Outcome, Verdict};
pub use self::state::WorkerInfo;
use self::state::{ActiveJob, Held, OpenTask, Worker};
use crate::job::JobId;
use crate::ledger::{Event, Ledger, WorkerId};

/// A moment, as the time since 1970. It must never go back.
pub type Time = Duration;

/// How often [`Scheduler::on_tick`] is due.
pub const TICK: Duration = Duration::from_millis(250);
/// How long a worker may be silent before it is taken for dead.
pub const TERM: Duration = Duration::from_secs(6);

/// What the scheduler needs done.
#[derive(Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "most effects are records, and none is kept for long")]
pub enum Effect {
    /// Append this to the journal.
    Record(Event),
    /// This worker has a lease to collect, or a new verdict to hear.
    Wake(WorkerId),
}

/// Decides which worker runs which task. It has no socket, clock or store.
///
/// Call the `on_*` methods as things happen and [`on_tick`](Self::on_tick) every [`TICK`], then carry out
/// what [`poll_effects`](Self::poll_effects) gives. Its ledger runs ahead of the journal, so pass an answer
/// on only once every event recorded before it has been stored. Only a heartbeat's verdict to go on or
/// to yield need not wait.
#[derive(Debug)]
pub struct Scheduler {
    ledger: Ledger,
    /// Whether this coordinator outlives its clients.
    standing: bool,
    /// The jobs that have not ended.
    jobs: BTreeMap<JobId, ActiveJob>,
    /// The tasks that those jobs wait for, and any others that are still leased.
    tasks: BTreeMap<TaskKey, OpenTask>,
    workers: BTreeMap<WorkerId, Worker>,
    /// The workers without a lease.
    idle: BTreeSet<WorkerId>,
    /// When each worker left, for a term. A call that it gave up just before may still be on its way.
    departed: BTreeMap<WorkerId, Time>,
    /// How many clients watch each job.
    watchers: BTreeMap<JobId, u32>,
    /// Numbers tasks and workers as they come, to break ties.
    arrivals: u64,
    /// The time of the latest call.
    now: Time,
    last_tick: Time,
    next_round: Time,
    effects: Vec<Effect>,
}

impl Scheduler {
    /// Goes on from `ledger`. Each open lease gets a full term for its worker to call again.
    pub fn new(ledger: Ledger, standing: bool, now: Time) -> Self {
        let mut scheduler = Self {
            ledger,
            standing,
            jobs: BTreeMap::new(),
            tasks: BTreeMap::new(),
            workers: BTreeMap::new(),
            idle: BTreeSet::new(),
            departed: BTreeMap::new(),
            watchers: BTreeMap::new(),
            arrivals: 0,
            now,
            last_tick: now,
            next_round: now,
            effects: Vec::new(),
        };
        let open = scheduler.ledger.jobs.iter().filter(|(_, job)| job.end.is_none());
        for id in open.map(|(&id, _)| id).collect::<Vec<_>>() {
            scheduler.activate(id);
        }
        scheduler.adopt_leases();
        scheduler
    }

    /// The durable state, with all that has been recorded applied to it.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Applies an event and has it journalled. Those of jobs and leases are for the scheduler alone to
    /// record.
    pub fn record(&mut self, event: Event) {
        self.ledger.apply(event.clone());
        self.effects.push(Effect::Record(event));
    }

    /// What has to be done since the last call, in order.
    pub fn poll_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    /// Lets time pass: ends the leases of silent and stuck workers, and ends time slices.
    pub fn on_tick(&mut self, now: Time) {
        let elapsed = now.saturating_sub(self.last_tick);
        (self.now, self.last_tick) = (now, now);
        if elapsed > TERM / 3 {
            // We were stopped, or the store was away. That silence was not the workers' doing.
            self.workers.values_mut().for_each(|worker| worker.excuse(elapsed - TICK, now));
        } else {
            for job in self.jobs.values_mut() {
                job.service += elapsed.as_secs_f64() * job.running.len() as f64;
            }
        }
        self.expire();
        if now >= self.next_round {
            self.hold_round();
        }
        self.dispatch();
    }

    fn arrival(&mut self) -> u64 {
        self.arrivals += 1;
        self.arrivals
    }

    fn adopt_leases(&mut self) {
        let held = self.ledger.unfinished.iter();
        let held =
            held.filter_map(|(&task, attempts)| Some((task, attempts.latest, attempts.holder.clone()?)));
        for (task, attempt, holder) in held.collect::<Vec<_>>() {
            match self.tasks.get(&task).and_then(|open| open.jobs.first()) {
                Some(&job) if !holder.embedded => {
                    self.enrol(&WorkerInfo::unheard(holder.worker.clone()));
                    let lease = Held::new(tutti_core::LeaseId { task, attempt }, job, self.now);
                    self.hold(&holder.worker, lease);
                    // Watchers need time to call again too.
                    self.next_round = self.now + TERM;
                }
                _ => self.record(Event::Released(task)),
            }
        }
    }
}
