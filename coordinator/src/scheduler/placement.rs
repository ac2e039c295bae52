//! Who runs what.
//!
//! An idle worker takes the longest task of the job that is owed most. Besides, each *round* ends the time
//! slices of those members that must give way: to another job, or to [a member that is
//! behind](super::balance).

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeMap;
use std::time::Duration;

use tutti_core::TaskKey;

use super::Scheduler;
use super::state::{ActiveJob, Worker};
use crate::job::JobId;
use crate::ledger::WorkerId;

/// The time between rounds.
const ROUND: Duration = Duration::from_millis(500);
/// Jobs that take turns on a worker keep it for this long.
pub(super) const TURN: Duration = Duration::from_secs(60);
/// How long a worker and a task wait for each other, when a hand-over drags on.
pub(super) const RESERVATION: Duration = Duration::from_secs(10);
/// How long a task waits for a worker other than the one that it failed on.
pub(super) const AVOIDANCE: Duration = Duration::from_secs(30);

impl Scheduler {
    /// Gives work to idle workers: those that have not been failing first, and of them the fastest.
    pub(super) fn dispatch(&mut self) {
        if !self.any_waiting() {
            return;
        }
        let mut idle: Vec<_> = self.idle.iter().map(|id| &self.workers[id]).collect();
        idle.sort_by(|a, b| {
            a.strikes.cmp(&b.strikes).then(b.speed().total_cmp(&a.speed())).then(a.arrival.cmp(&b.arrival))
        });
        for id in idle.into_iter().map(|worker| worker.info.id.clone()).collect::<Vec<_>>() {
            self.serve(&id);
        }
    }

    /// Gives work to one worker, if it is idle.
    pub(super) fn serve(&mut self, id: &WorkerId) {
        let worker = &self.workers[id];
        if worker.lease.is_none()
            && worker.is_usable(self.now)
            && let Some((key, job)) = self.choose_for(worker)
        {
            self.grant(id, key, job);
        }
    }

    pub(super) fn hold_round(&mut self) {
        self.next_round = self.now + ROUND;
        let stale = self.workers.values().filter(|worker| worker.reserved_at + RESERVATION <= self.now);
        for key in stale.filter_map(|worker| worker.next).collect::<Vec<_>>() {
            self.unreserve(key);
        }
        self.dispatch();
        self.recall_unwanted();
        self.share_out();
        for job in self.runnable().map(|(id, _)| id).collect::<Vec<_>>() {
            self.balance(job);
        }
    }

    /// Has `worker` take `key` as soon as both are free, and asks that they be.
    pub(super) fn reserve(&mut self, worker: WorkerId, key: TaskKey) {
        for busy in [Some(worker.clone()), self.tasks[&key].holder.clone()].into_iter().flatten() {
            self.end_slice(&busy);
        }
        let now = self.now;
        let taker = self.worker(&worker);
        (taker.next, taker.reserved_at) = (Some(key), now);
        self.task(key).reserved = Some(worker);
    }

    pub(super) fn unreserve(&mut self, key: TaskKey) {
        if let Some(worker) = self.task(key).reserved.take() {
            self.worker(&worker).next = None;
        }
    }

    /// The usable workers that have what `job` needs.
    pub(super) fn able(&self, job: JobId) -> impl Iterator<Item = &Worker> {
        let spec = &self.ledger.jobs[&job].spec;
        self.workers.values().filter(move |worker| worker.is_usable(self.now) && worker.can_run(spec))
    }

    /// The work left in a job's current stage.
    pub(super) fn work_left(&self, job: &ActiveJob) -> u64 {
        let running = job.running.iter().map(|key| self.tasks[key].work_left());
        running.chain(job.waiting.iter().map(|rank| rank.left.0)).fold(0, u64::saturating_add)
    }

    pub(super) fn priority(&self, job: JobId) -> i32 {
        self.ledger.jobs[&job].terms.priority
    }

    fn any_waiting(&self) -> bool {
        self.runnable().any(|(_, job)| !job.waiting.is_empty())
    }

    /// Whether the task has just failed on this worker, and there is another to try.
    fn avoids(&self, key: TaskKey, worker: &Worker, job: JobId) -> bool {
        let failed_on = || self.ledger.unfinished.get(&key).and_then(|attempts| attempts.failed_on.as_ref());
        self.now < worker.avoided_until
            && failed_on() == Some(&worker.info.id)
            && self.able(job).any(|other| other.info.id != worker.info.id)
    }

    fn claim(&self, job: JobId, workers: usize) -> Claim {
        Claim { priority: Reverse(self.priority(job)), workers, service: self.jobs[&job].service }
    }

    /// The longest of `job`'s waiting tasks that `worker` may take.
    fn offer(&self, job: JobId, worker: &Worker) -> Option<TaskKey> {
        if !worker.can_run(&self.ledger.jobs[&job].spec) {
            return None;
        }
        let mut waiting = self.jobs[&job].waiting.iter().map(|rank| rank.key);
        waiting.find(|key| self.tasks[key].reserved.is_none() && !self.avoids(*key, worker, job))
    }

    fn choose_for(&self, worker: &Worker) -> Option<(TaskKey, JobId)> {
        if let Some(task) = worker.next.map(|key| &self.tasks[&key])
            && let Some(&job) = task.jobs.iter().find(|&&job| self.is_runnable(job))
        {
            // Its holder has been told to yield, so the wait is short.
            return task.holder.is_none().then_some((task.planned.key, job));
        }
        let offers = self
            .runnable()
            .filter_map(|(id, job)| Some((self.claim(id, job.running.len()), self.offer(id, worker)?, id)));
        offers.min_by(|a, b| a.0.order(&b.0)).map(|(_, key, job)| (key, job))
    }

    /// Takes workers from the jobs that have more than their share, for those that have less.
    fn share_out(&mut self) {
        if self.runnable().nth(1).is_none() || !self.any_waiting() {
            return;
        }
        let mut shares: BTreeMap<JobId, usize> = self.runnable().map(|(id, _)| (id, 0)).collect();
        // The workers that could yield, by the jobs that they work for, the fastest last.
        let mut movable: BTreeMap<Vec<JobId>, Vec<WorkerId>> = BTreeMap::new();
        let mut workers: Vec<_> = self.workers.values().collect();
        workers.sort_by(|a, b| a.speed().total_cmp(&b.speed()));
        for worker in workers {
            let Some(task) = worker.bound_for().map(|key| &self.tasks[&key]) else { continue };
            let jobs: Vec<_> = task.jobs.iter().copied().filter(|job| shares.contains_key(job)).collect();
            jobs.iter().for_each(|&job| *shares.entry(job).or_default() += 1);
            if task.can_yield() && worker.next.is_none() && worker.is_usable(self.now) {
                movable.entry(jobs).or_default().push(worker.info.id.clone());
            }
        }

        let mut wanting: Vec<JobId> = shares.keys().copied().collect();
        let claim = |this: &Self, shares: &BTreeMap<JobId, usize>, job| this.claim(job, shares[&job]);
        while let Some(&job) =
            wanting.iter().min_by(|&&a, &&b| claim(self, &shares, a).order(&claim(self, &shares, b)))
        {
            // Half a turn each way, or two jobs would swap at every round.
            let mut owed = claim(self, &shares, job);
            owed.service += TURN.as_secs_f64() / 2.0;
            let others = movable.iter().filter(|(jobs, workers)| !workers.is_empty() && !jobs.contains(&job));
            let givers = others.filter_map(|(jobs, workers)| {
                let rests = jobs.iter().map(|&giver| self.claim(giver, shares[&giver] - 1));
                let rest = rests.min_by(Claim::order).filter(|rest| owed.order(rest).is_lt())?;
                let mut fastest_first = workers.iter().enumerate().rev();
                let offer =
                    fastest_first.find_map(|(at, id)| Some((at, self.offer(job, &self.workers[id])?)));
                Some((rest, jobs, offer?))
            });
            let Some((_, jobs, (at, key))) = givers.max_by(|a, b| a.0.order(&b.0)) else {
                wanting.retain(|&other| other != job);
                continue;
            };
            let jobs = jobs.clone();
            jobs.iter().for_each(|&giver| *shares.entry(giver).or_default() -= 1);
            for taker in &self.tasks[&key].jobs {
                shares.entry(*taker).and_modify(|share| *share += 1);
            }
            self.reserve(movable.entry(jobs).or_default().remove(at), key);
        }
    }
}

/// What decides which job is owed the next worker.
struct Claim {
    priority: Reverse<i32>,
    workers: usize,
    service: f64,
}

impl Claim {
    /// The most owed first: by priority, then an equal share of the workers, then of their time.
    fn order(&self, other: &Self) -> Ordering {
        let share = |claim: &Self| (claim.priority, claim.workers);
        share(self).cmp(&share(other)).then(self.service.total_cmp(&other.service))
    }
}
