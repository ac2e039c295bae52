//! What the scheduler knows besides the ledger. A restart rebuilds all of it.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use tutti_core::{LeaseId, Precision, Task, TaskKey};

use super::Time;
use crate::job::{JobId, JobSpec};
use crate::ledger::WorkerId;
use crate::plan::Planned;

/// A worker's rate is smoothed over about this many beats.
const TIMINGS_KEPT: u32 = 10;

/// A job that has not ended, at its current stage.
#[derive(Debug, Default)]
pub(super) struct ActiveJob {
    pub stage: &'static str,
    /// The stage's tasks that nobody holds, the longest first.
    pub waiting: BTreeSet<Rank>,
    /// Those that are leased.
    pub running: BTreeSet<TaskKey>,
    /// The number of tasks in the stage, finished ones too.
    pub tasks: usize,
    /// The work in them.
    pub work: u64,
    pub later_work: u64,
    /// The seconds of workers' time that it has had, counted from where its rivals stood when it came.
    pub service: f64,
}

/// A task's place in a queue: the most work left first, then the first planned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    pub left: Reverse<u64>,
    pub arrival: u64,
    pub key: TaskKey,
}

/// A task without a result. Jobs that need the same task share it.
#[derive(Debug)]
pub(super) struct OpenTask {
    pub planned: Planned,
    pub arrival: u64,
    pub jobs: BTreeSet<JobId>,
    /// Steps done: by its holder's last word, or else at its checkpoint. Fixed while it waits.
    pub done: u64,
    pub holder: Option<WorkerId>,
    /// The worker that a round meant it for.
    pub reserved: Option<WorkerId>,
}

impl OpenTask {
    pub fn work_left(&self) -> u64 {
        self.planned.steps.saturating_sub(self.done).saturating_mul(self.planned.step_work)
    }

    pub fn rank(&self) -> Rank {
        Rank { left: Reverse(self.work_left()), arrival: self.arrival, key: self.planned.key }
    }

    /// Only training can stop half way. Other tasks are short, and run to their end.
    pub fn can_yield(&self) -> bool {
        matches!(self.planned.task, Task::Train { .. })
    }
}

/// What a worker says of itself, with every call.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkerInfo {
    /// Its id.
    pub id: WorkerId,
    /// Its host and device.
    pub place: String,
    /// The device, in words.
    pub device: String,
    /// Whether it lives inside a command.
    pub embedded: bool,
    /// The version of its kernels.
    pub numerics: u32,
    /// What it can compute in, the fastest first.
    pub precisions: Vec<Precision>,
}

impl WorkerInfo {
    /// A worker known only from the journal, which can be given nothing until it calls.
    pub(super) fn unheard(id: WorkerId) -> Self {
        Self {
            id,
            place: String::new(),
            device: String::new(),
            embedded: false,
            numerics: 0,
            precisions: Vec::new(),
        }
    }
}

#[derive(Debug)]
pub(super) struct Worker {
    pub info: WorkerInfo,
    pub arrival: u64,
    pub seen: Time,
    /// Work a second.
    pub rate: Option<f64>,
    /// How many beats that is the mean of.
    pub timings: u32,
    pub lease: Option<Held>,
    /// The task that a round reserved for it.
    pub next: Option<TaskKey>,
    pub reserved_at: Time,
    /// Failures since it last got anywhere.
    pub strikes: u32,
    pub aside_until: Time,
    /// Until when the tasks that failed on it would rather wait for another.
    pub avoided_until: Time,
    /// Whether an earlier embedded worker has the same device.
    pub shadowed: bool,
}

impl Worker {
    pub fn is_usable(&self, now: Time) -> bool {
        !self.shadowed && self.aside_until <= now && !self.info.precisions.is_empty()
    }

    /// For ordering. One that has not been measured counts as the fastest, so that it soon is.
    pub fn speed(&self) -> f64 {
        self.rate.unwrap_or(f64::INFINITY)
    }

    /// Takes in a beat's rate. A worker times each lease afresh, so its first figures rest on few steps.
    pub fn time(&mut self, rate: f64) {
        self.timings = TIMINGS_KEPT.min(self.timings + 1);
        let mean = self.rate.unwrap_or(rate);
        self.rate = Some(mean + (rate - mean) / f64::from(self.timings));
    }

    pub fn can_run(&self, spec: &JobSpec) -> bool {
        self.info.numerics == spec.numerics
            && spec.precision.is_none_or(|asked| self.info.precisions.contains(&asked))
    }

    /// The task that it will have once any hand-over is complete.
    pub fn bound_for(&self) -> Option<TaskKey> {
        self.next.or(self.lease.as_ref().filter(|held| !held.yielding).map(|held| held.id.task))
    }

    /// Takes a `pause` off its clocks. Starting them afresh would let frequent pauses hide a dead worker.
    pub fn excuse(&mut self, pause: Duration, now: Time) {
        self.seen = now.min(self.seen + pause);
        if let Some(lease) = &mut self.lease {
            lease.moved = now.min(lease.moved + pause);
        }
    }
}

/// An open lease.
#[derive(Debug)]
pub(super) struct Held {
    pub id: LeaseId,
    /// The job whose turn it was.
    pub job: JobId,
    pub granted: Time,
    pub pulse: u64,
    /// When the pulse last changed.
    pub moved: Time,
    /// Whether this coordinator has had a beat for it.
    pub begun: bool,
    /// Whether any beat has given a rate.
    pub timed: bool,
    /// Whether its slice is over.
    pub yielding: bool,
}

impl Held {
    pub fn new(id: LeaseId, job: JobId, now: Time) -> Self {
        Self { id, job, granted: now, pulse: 0, moved: now, begun: false, timed: false, yielding: false }
    }
}
