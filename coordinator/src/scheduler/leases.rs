//! A worker's life, and that of each lease that it holds.

use std::time::Duration;

use tracing::{debug, info, warn};
use tutti_core::{Digest, LeaseId, Task, TaskKey};

use super::placement::AVOIDANCE;
use super::state::{Held, Worker, WorkerInfo};
use super::{Effect, Scheduler, TERM, Time};
use crate::job::JobId;
use crate::ledger::{Checkpoint, End, Event, FailedAttempt, Holder, WorkerId};

/// How long a task may get nowhere while its worker goes on beating.
pub(super) const STALL: Duration = Duration::from_secs(300);
/// What a task may spend between checkpoints before its jobs fail.
const RETRY_BUDGET: u32 = 12;
const FAILURE_COST: u32 = 4;
/// A worker's death is seldom the task's doing, but a task that kills every worker must not go on for ever.
const LOSS_COST: u32 = 1;
/// After this many failures in a row a worker is set aside, for twice as long at each further one.
const STRIKES: u32 = 3;
const FIRST_SET_ASIDE: Duration = Duration::from_secs(30);

/// A lease, as its worker needs it.
#[derive(Clone, Debug, PartialEq)]
pub struct Lease {
    /// Its id.
    pub id: LeaseId,
    /// A job that wants it.
    pub job: JobId,
    /// What to do.
    pub task: Task,
    /// Where to go on from.
    pub checkpoint: Option<Checkpoint>,
}

/// How a lease is going.
#[derive(Clone, Copy, Debug, Default)]
pub struct Beat {
    /// Steps done, those before its checkpoint included.
    pub steps_done: u64,
    /// Once the worker has timed some.
    pub steps_per_second: Option<f64>,
    /// Changes whenever the task gets anywhere.
    pub pulse: u64,
}

/// What a worker is to do with a lease.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// Go on.
    Continue,
    /// Checkpoint, then release it.
    Yield,
    /// It is over.
    Stop,
}

/// What a worker reports. All but a checkpoint end the lease.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// It stored a checkpoint.
    Checkpointed(Checkpoint),
    /// It stored the result.
    Finished(Digest),
    /// It stopped, as it was asked to.
    Released,
    /// It cannot read the lease's checkpoint.
    DamagedCheckpoint,
    /// It failed, with this error and these last log lines.
    Failed(Fault, String, Vec<String>),
}

/// What an attempt's failure is put down to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Nothing in particular: another attempt may work.
    Attempt,
    /// The task: every attempt would end this way.
    Task,
    /// The worker's way to the store.
    Store,
    /// The worker fell silent.
    Lost,
}

impl Scheduler {
    /// A worker asks for work. Says whether [`lease_of`](Self::lease_of) has any for it.
    pub fn on_acquire(&mut self, worker: &WorkerInfo, now: Time) -> bool {
        self.hear(worker, now);
        self.workers.get(&worker.id).is_some_and(|worker| worker.lease.is_some())
    }

    /// The lease that `worker` holds. Asking again gives the same, so a lost answer loses nothing.
    pub fn lease_of(&self, worker: &WorkerId) -> Option<Lease> {
        let held = self.workers.get(worker)?.lease.as_ref()?;
        let task = self.tasks[&held.id.task].planned.task.clone();
        Some(Lease { id: held.id, job: held.job, task, checkpoint: self.ledger.checkpoint(held.id.task) })
    }

    /// A worker renews a lease.
    pub fn on_heartbeat(&mut self, info: &WorkerInfo, lease: LeaseId, beat: Beat, now: Time) -> Verdict {
        self.hear(info, now);
        let verdict = self.verdict(&info.id, lease);
        if verdict != Verdict::Stop {
            let task = self.task(lease.task);
            task.done = task.done.max(beat.steps_done);
            let step_work = task.planned.step_work as f64;
            let worker = self.worker(&info.id);
            let rate = beat.steps_per_second.map(|steps| steps * step_work);
            let rate = rate.filter(|rate| rate.is_normal() && *rate > 0.0);
            if let Some(rate) = rate {
                worker.time(rate);
            }
            let held = worker.lease.as_mut().expect("the verdict was on this lease");
            (held.begun, held.timed) = (true, held.timed || rate.is_some());
            if held.pulse != beat.pulse {
                (held.pulse, held.moved) = (beat.pulse, now);
            }
        }
        verdict
    }

    /// A worker has something to report, which must first be found in the store. Says whether its lease is
    /// open. It is not stuck while it keeps trying, however long the store is away.
    pub fn on_delivery(&mut self, info: &WorkerInfo, lease: LeaseId, now: Time) -> bool {
        self.hear(info, now);
        let held = self.workers.get_mut(&info.id).and_then(|worker| worker.lease.as_mut());
        held.filter(|held| held.id == lease).map(|held| held.moved = now).is_some()
    }

    /// A worker reports on a lease. Only the current attempt is listened to.
    pub fn on_report(&mut self, info: &WorkerInfo, lease: LeaseId, outcome: Outcome, now: Time) -> Verdict {
        self.hear(info, now);
        let (worker, key) = (&info.id, lease.task);
        if self.verdict(worker, lease) == Verdict::Stop {
            debug!(%worker, task = %key, attempt = lease.attempt, "ignored a report on a lease that is over");
            return Verdict::Stop;
        }
        match outcome {
            Outcome::Checkpointed(checkpoint) => {
                if self.ledger.checkpoint(key).is_none_or(|last| last.step < checkpoint.step) {
                    self.record(Event::Checkpointed(key, checkpoint));
                    self.worker(worker).strikes = 0;
                    let task = self.task(key);
                    task.done = task.done.max(checkpoint.step);
                }
                return self.verdict(worker, lease);
            }
            Outcome::Finished(result) => {
                self.finish(worker, key, result);
                return Verdict::Stop;
            }
            Outcome::Released => self.release(worker, Event::Released(key)),
            Outcome::DamagedCheckpoint => {
                warn!(%worker, task = %key, "a checkpoint is damaged; going back to the one before");
                self.record(Event::CheckpointDropped(key));
                self.release(worker, Event::Released(key));
            }
            Outcome::Failed(fault, error, log) => self.fail(worker, lease, fault, error, log),
        }
        self.dispatch();
        Verdict::Stop
    }

    /// A worker hands back what it holds and goes, at no cost to the task.
    pub fn on_leave(&mut self, id: &WorkerId, now: Time) {
        self.now = now;
        self.departed.insert(id.clone(), now);
        let Some(worker) = self.workers.get(id) else { return };
        if !worker.info.embedded {
            info!(worker = %id, "worker left");
        }
        if let Some(held) = &worker.lease {
            self.release(id, Event::Released(held.id.task));
        }
        self.strike_off(id);
        self.dispatch();
    }

    /// What `worker` is to do with `lease` now.
    pub fn verdict(&self, worker: &WorkerId, lease: LeaseId) -> Verdict {
        match self.workers.get(worker).and_then(|worker| worker.lease.as_ref()) {
            Some(held) if held.id == lease && held.yielding => Verdict::Yield,
            Some(held) if held.id == lease => Verdict::Continue,
            _ => Verdict::Stop,
        }
    }

    fn hear(&mut self, info: &WorkerInfo, now: Time) {
        self.now = now;
        match self.workers.get_mut(&info.id) {
            Some(worker) if worker.info == *info => worker.seen = now,
            None if self.departed.contains_key(&info.id) => {}
            _ => {
                if !info.embedded {
                    info!(worker = %info.id, device = info.device, "worker joined");
                }
                self.enrol(info);
                self.serve(&info.id);
            }
        }
    }

    pub(super) fn enrol(&mut self, info: &WorkerInfo) {
        let (arrival, seen) = (self.arrival(), self.now);
        if let Some(worker) = self.workers.get_mut(&info.id) {
            (worker.info, worker.seen) = (info.clone(), seen);
            return;
        }
        let worker = Worker {
            info: info.clone(),
            arrival,
            seen,
            rate: None,
            timings: 0,
            lease: None,
            next: None,
            reserved_at: Time::ZERO,
            strikes: 0,
            aside_until: Time::ZERO,
            avoided_until: Time::ZERO,
            shadowed: info.embedded && self.embedded_at(&info.place).next().is_some(),
        };
        self.workers.insert(info.id.clone(), worker);
        self.idle.insert(info.id.clone());
    }

    /// Forgets a worker that holds no lease.
    fn strike_off(&mut self, id: &WorkerId) {
        if let Some(key) = self.workers[id].next {
            self.unreserve(key);
        }
        self.idle.remove(id);
        if let Some(gone) = self.workers.remove(id).filter(|gone| gone.info.embedded)
            && let Some(heir) = self.embedded_at(&gone.info.place).min_by_key(|worker| worker.arrival)
        {
            heir.shadowed = false;
        }
    }

    fn embedded_at(&mut self, place: &str) -> impl Iterator<Item = &mut Worker> {
        self.workers.values_mut().filter(move |worker| worker.info.embedded && worker.info.place == place)
    }

    pub(super) fn expire(&mut self) {
        let now = self.now;
        self.departed.retain(|_, left| now.saturating_sub(*left) <= TERM);
        let overdue = self.workers.values().filter_map(|worker| {
            let silent = now.saturating_sub(worker.seen) > TERM;
            let stuck = worker.lease.as_ref().is_some_and(|held| now.saturating_sub(held.moved) > STALL);
            (silent || stuck)
                .then(|| (worker.info.id.clone(), worker.lease.as_ref().map(|held| held.id), silent))
        });
        for (worker, lease, silent) in overdue.collect::<Vec<_>>() {
            let (fault, error) = match silent {
                true => (Fault::Lost, format!("the worker was silent for {} s", TERM.as_secs())),
                false => (Fault::Attempt, format!("the worker made no progress for {} s", STALL.as_secs())),
            };
            if let Some(lease) = lease {
                self.fail(&worker, lease, fault, error, Vec::new());
            }
            if silent {
                warn!(%worker, "worker lost");
                self.strike_off(&worker);
            }
        }
    }

    pub(super) fn grant(&mut self, worker: &WorkerId, key: TaskKey, job: JobId) {
        let attempt = self.ledger.unfinished.get(&key).map_or(0, |attempts| attempts.latest) + 1;
        let id = LeaseId { task: key, attempt };
        debug!(%job, task = %key, attempt, %worker, "granted: {}", self.tasks[&key].planned.task);
        let embedded = self.workers[worker].info.embedded;
        self.record(Event::Granted(id, Holder { worker: worker.clone(), embedded }));
        self.hold(worker, Held::new(id, job, self.now));
        self.effects.push(Effect::Wake(worker.clone()));
    }

    pub(super) fn hold(&mut self, worker: &WorkerId, held: Held) {
        let key = held.id.task;
        for reserved in [Some(key), self.workers[worker].next].into_iter().flatten() {
            self.unreserve(reserved);
        }
        self.worker(worker).lease = Some(held);
        self.idle.remove(worker);
        self.task(key).holder = Some(worker.clone());
        let task = &self.tasks[&key];
        for id in &task.jobs {
            self.jobs.entry(*id).and_modify(|job| {
                job.waiting.remove(&task.rank());
                job.running.insert(key);
            });
        }
    }

    /// Tells a worker to checkpoint and release its lease.
    pub(super) fn end_slice(&mut self, worker: &WorkerId) {
        if let Some(held) = self.worker(worker).lease.as_mut().filter(|held| !held.yielding) {
            held.yielding = true;
            self.effects.push(Effect::Wake(worker.clone()));
        }
    }

    /// Records how `worker`'s lease ended, and gives the task that it was for.
    fn unhold(&mut self, worker: &WorkerId, event: Event) -> TaskKey {
        self.record(event);
        self.idle.insert(worker.clone());
        self.worker(worker).lease.take().expect("the caller found this lease").id.task
    }

    /// Ends a lease without a result. The task waits again, from its checkpoint.
    fn release(&mut self, worker: &WorkerId, event: Event) {
        let key = self.unhold(worker, event);
        let done = self.ledger.checkpoint(key).map_or(0, |saved| saved.step);
        let task = self.task(key);
        (task.holder, task.done) = (None, done);
        let task = &self.tasks[&key];
        for id in &task.jobs {
            self.jobs.entry(*id).and_modify(|job| {
                job.running.remove(&key);
                job.waiting.insert(task.rank());
            });
        }
        self.close_if_unwanted(key);
    }

    fn finish(&mut self, worker: &WorkerId, key: TaskKey, result: Digest) {
        self.unhold(worker, Event::Finished(key, result));
        self.worker(worker).strikes = 0;
        self.unreserve(key);
        let task = self.tasks.remove(&key).expect("a leased task is open");
        for &id in &task.jobs {
            self.jobs.entry(id).and_modify(|job| {
                job.running.remove(&key);
            });
        }
        let mut has_new_tasks = false;
        for &id in &task.jobs {
            let job = &self.jobs[&id];
            let left = job.running.len() + job.waiting.len();
            if let Some(member) = task.planned.task.member() {
                info!(job = %id, member, %worker, "trained {} of {} members", job.tasks - left, job.tasks);
            }
            if left == 0 {
                self.advance(id);
                has_new_tasks = true;
            }
        }
        // The other idle workers have been offered all that waited before.
        if has_new_tasks { self.dispatch() } else { self.serve(worker) }
    }

    fn fail(&mut self, id: &WorkerId, lease: LeaseId, fault: Fault, error: String, log: Vec<String>) {
        let task = &self.tasks[&lease.task];
        let (title, jobs) = (task.planned.task.to_string(), Vec::from_iter(task.jobs.iter().copied()));
        warn!(task = %lease.task, attempt = lease.attempt, worker = %id, error, "failed: {title}");
        let strikes = u32::from(matches!(fault, Fault::Attempt | Fault::Store));
        let spent = self.ledger.unfinished[&lease.task].spent + self.cost(&self.workers[id], fault, &jobs);
        let exhausted = spent >= RETRY_BUDGET;
        let why = match fault {
            Fault::Task => format!("could not {title}: {error}"),
            _ => format!("could not {title}, after repeated attempts: {error}"),
        };
        let failure = FailedAttempt { title, lease, worker: id.clone(), error, log };
        // A job that is resumed has the whole budget again.
        self.release(id, Event::Failed(failure, jobs.clone(), if exhausted { 0 } else { spent }));
        for job in jobs.into_iter().filter(|_| exhausted) {
            self.end(job, End::Failed(why.clone()));
        }

        let now = self.now;
        let worker = self.worker(id);
        worker.strikes += strikes;
        worker.avoided_until = now + AVOIDANCE;
        if strikes > 0 && worker.strikes >= STRIKES {
            let pause = FIRST_SET_ASIDE * (1 << (worker.strikes - STRIKES).min(7));
            worker.aside_until = now + pause;
            warn!(worker = %id, "set aside for {} s after {} failures in a row", pause.as_secs(), worker.strikes);
            if let Some(key) = worker.next {
                self.unreserve(key);
            }
        }
    }

    /// What a failure on `worker` takes from the retry budget of a task that `jobs` want.
    fn cost(&self, worker: &Worker, fault: Fault, jobs: &[JobId]) -> u32 {
        // One broken machine has many workers, which fail at once. They must not fail a job that others can
        // do.
        let in_doubt = worker.strikes > 0 || worker.rate.is_none();
        let is_better = |other: &Worker| other.strikes == 0 && other.info.id != worker.info.id;
        match fault {
            Fault::Task => RETRY_BUDGET,
            Fault::Attempt if in_doubt && jobs.iter().any(|&job| self.able(job).any(is_better)) => 0,
            Fault::Attempt => FAILURE_COST,
            Fault::Lost if worker.lease.as_ref().is_some_and(|held| held.begun) => LOSS_COST,
            // It was gone before it had the task, or went while there was no coordinator to tell.
            Fault::Lost | Fault::Store => 0,
        }
    }

    pub(super) fn worker(&mut self, id: &WorkerId) -> &mut Worker {
        self.workers.get_mut(id).expect("every worker that is named is enrolled")
    }
}
