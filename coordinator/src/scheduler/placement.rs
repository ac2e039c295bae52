//! Who runs what.
//!
//! An idle worker takes the longest task of the job that is owed most. Besides, at the end of each time
//! slice a *round* shares the workers out afresh: the fastest gets the member with most left to do. So all
//! members end together, and 21 of them on 9 devices take 21/9 of a training, not 3.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeSet;
use std::time::Duration;

use tutti_core::TaskKey;

use super::Scheduler;
use super::state::{ActiveJob, OpenTask, Worker};
use crate::job::JobId;
use crate::ledger::WorkerId;

pub(super) const LONGEST_SLICE: Duration = Duration::from_secs(60);
const SHORTEST_SLICE: Duration = Duration::from_secs(2);
/// A slice is this share of the time that training still needs: long while handing over is the greater
/// cost, and short toward the end, when an uneven finish is.
const SLICE_SHARE: f64 = 0.25;
/// A member is not moved for a device that is less than this much faster.
const WORTH_MOVING: f64 = 1.1;

impl Scheduler {
    /// Gives work to idle workers, the fastest first.
    pub(super) fn dispatch(&mut self) {
        if self.idle.is_empty() || !self.any_waiting() {
            return;
        }
        let idle = self.fastest_first(self.idle.iter().map(|id| &self.workers[id]));
        for id in idle.into_iter().map(|worker| worker.info.id.clone()).collect::<Vec<_>>() {
            match self.choose_for(&self.workers[&id]) {
                Some((key, job)) => self.grant(&id, key, job),
                None if self.any_waiting() => {}
                None => break,
            }
        }
    }

    /// Brings the next round forward, because the last one no longer fits.
    pub(super) fn hasten_round(&mut self) {
        self.next_round = self.next_round.min(self.last_round + SHORTEST_SLICE);
    }

    /// Holds a round.
    pub(super) fn share_out(&mut self) {
        for key in self.workers.values().filter_map(|worker| worker.next).collect::<Vec<_>>() {
            self.unreserve(key);
        }
        let slice = self.slice();
        (self.last_round, self.next_round) = (self.now, self.now + slice);
        if !self.workers.values().any(|worker| self.held_by(worker).is_some_and(OpenTask::can_yield)) {
            return;
        }
        let movable =
            self.workers.values().filter(|worker| self.held_by(worker).is_none_or(OpenTask::can_yield));
        let workers = self.fastest_first(movable);
        let deserving = self.deserving(&workers, slice);
        for (worker, key) in self.pair(workers, deserving) {
            let held = self.workers[&worker].lease.as_ref();
            if held.is_some_and(|held| held.id.task == key && !held.yielding) {
                continue;
            }
            for busy in [Some(worker.clone()), self.tasks[&key].holder.clone()].into_iter().flatten() {
                self.end_slice(&busy);
            }
            self.worker(&worker).next = Some(key);
            self.task(key).reserved = Some(worker);
        }
    }

    pub(super) fn unreserve(&mut self, key: TaskKey) {
        if let Some(worker) = self.task(key).reserved.take() {
            self.worker(&worker).next = None;
        }
    }

    /// The usable workers that have what `job` needs.
    pub(super) fn able(&self, job: JobId) -> impl Iterator<Item = &Worker> {
        self.workers.values().filter(move |worker| worker.is_usable(self.now) && self.can_run(worker, job))
    }

    fn can_run(&self, worker: &Worker, job: JobId) -> bool {
        let spec = &self.ledger.jobs[&job].spec;
        worker.info.numerics == spec.numerics && worker.info.precisions.contains(&spec.precision)
    }

    /// Whether the task last failed on this worker, and there is another to try.
    fn avoids(&self, key: TaskKey, worker: &Worker, job: JobId) -> bool {
        let failed_on = self.ledger.unfinished.get(&key).and_then(|attempts| attempts.failed_on.as_ref());
        failed_on == Some(&worker.info.id) && self.able(job).any(|other| other.info.id != worker.info.id)
    }

    fn any_waiting(&self) -> bool {
        self.runnable().any(|(_, job)| !job.waiting.is_empty())
    }

    fn held_by(&self, worker: &Worker) -> Option<&OpenTask> {
        worker.lease.as_ref().map(|held| &self.tasks[&held.id.task])
    }

    fn fastest_first<'a>(&self, workers: impl Iterator<Item = &'a Worker>) -> Vec<&'a Worker> {
        let mut usable: Vec<_> = workers.filter(|worker| worker.is_usable(self.now)).collect();
        usable.sort_by(|a, b| b.speed().total_cmp(&a.speed()).then(a.arrival.cmp(&b.arrival)));
        usable
    }

    /// Orders jobs, each with its number of workers, by who is owed the next: priority, then an equal share
    /// of the workers, then of their time.
    fn by_claim(&self, a: (JobId, usize), b: (JobId, usize)) -> Ordering {
        let standing = |(id, workers)| (Reverse(self.ledger.jobs[&id].terms.priority), workers);
        standing(a).cmp(&standing(b)).then(self.jobs[&a.0].service.total_cmp(&self.jobs[&b.0].service))
    }

    fn choose_for(&self, worker: &Worker) -> Option<(TaskKey, JobId)> {
        if let Some(task) = worker.next.map(|key| &self.tasks[&key])
            && let Some(&job) = task.jobs.iter().find(|&&job| self.is_runnable(job))
        {
            // Its holder has been told to yield, so the wait is short.
            return task.holder.is_none().then_some((task.planned.key, job));
        }
        let mut jobs: Vec<_> = self.runnable().filter(|&(id, _)| self.can_run(worker, id)).collect();
        jobs.sort_by(|(a, of_a), (b, of_b)| {
            self.by_claim((*a, of_a.running.len()), (*b, of_b.running.len()))
        });
        jobs.into_iter().find_map(|(id, job)| {
            let free = |key: &TaskKey| self.tasks[key].reserved.is_none() && !self.avoids(*key, worker, id);
            job.waiting.iter().map(|rank| rank.key).find(free).map(|key| (key, id))
        })
    }

    fn slice(&self) -> Duration {
        let work: f64 = self.runnable().map(|(_, job)| self.work_left(job) as f64).sum();
        let rate: f64 = self.workers.values().filter_map(|worker| worker.rate).sum();
        let measured = self.workers.values().all(|worker| worker.rate.is_some() || worker.lease.is_none());
        match Duration::try_from_secs_f64(SLICE_SHARE * work / rate) {
            Ok(slice) if measured => slice.clamp(SHORTEST_SLICE, LONGEST_SLICE),
            _ => SHORTEST_SLICE,
        }
    }

    /// The work left in a job's current stage.
    pub(super) fn work_left(&self, job: &ActiveJob) -> u64 {
        let running = job.running.iter().map(|key| self.tasks[key].work_left());
        running.chain(job.waiting.iter().map(|rank| rank.left.0)).fold(0, u64::saturating_add)
    }

    /// One task for each of `workers`, or as many as there are, shared fairly between the jobs.
    fn deserving(&self, workers: &[&Worker], slice: Duration) -> Vec<(TaskKey, JobId)> {
        // A running member keeps its place until another is clearly behind it. A lone worker gains nothing by
        // taking turns, and finishes one member after another.
        let urgency = |key: &TaskKey| {
            let task = &self.tasks[key];
            let lead = match task.holder.as_ref().map(|holder| self.workers[holder].rate) {
                None => 0.0,
                Some(Some(rate)) if workers.len() > 1 => rate * slice.as_secs_f64() / 2.0,
                Some(_) => f64::INFINITY,
            };
            task.work_left() as f64 + lead
        };
        let offers = self.runnable().filter(|&(id, _)| self.able(id).next().is_some()).map(|(id, job)| {
            let mut tasks: Vec<_> =
                job.running.iter().copied().filter(|key| self.tasks[key].can_yield()).collect();
            let settled = job.running.len() - tasks.len();
            tasks.extend(job.waiting.iter().take(workers.len()).map(|rank| rank.key));
            tasks.sort_by(|a, b| urgency(b).total_cmp(&urgency(a)));
            (id, settled, tasks.into_iter())
        });
        let mut offers: Vec<_> = offers.collect();
        let (mut chosen, mut seen) = (Vec::new(), BTreeSet::new());
        while chosen.len() < workers.len()
            && let Some((id, share, tasks)) = (offers.iter_mut().filter(|(_, _, tasks)| tasks.len() > 0))
                .min_by(|a, b| self.by_claim((a.0, a.1), (b.0, b.1)))
        {
            *share += 1;
            chosen.extend(tasks.next().filter(|&key| seen.insert(key)).map(|key| (key, *id)));
        }
        chosen
    }

    /// Gives the longest task the fastest worker, and so on, moving no task without gain.
    fn pair(&self, mut free: Vec<&Worker>, mut tasks: Vec<(TaskKey, JobId)>) -> Vec<(WorkerId, TaskKey)> {
        tasks.sort_by_key(|(key, job)| {
            (Reverse(self.ledger.jobs[job].terms.priority), self.tasks[key].rank())
        });
        let mut unplaced: BTreeSet<TaskKey> = tasks.iter().map(|&(key, _)| key).collect();
        let mut pairs = Vec::new();
        for (key, job) in tasks {
            unplaced.remove(&key);
            let mut willing = (free.iter().enumerate())
                .filter(|(_, worker)| self.can_run(worker, job) && !self.avoids(key, worker, job))
                .peekable();
            let best = willing.peek().map_or(0.0, |(_, worker)| worker.speed());
            let upheaval = |(_, worker): &(usize, &&Worker)| match &worker.lease {
                Some(held) if held.id.task == key => 0,
                None => 1,
                Some(held) if !unplaced.contains(&held.id.task) => 2,
                Some(_) => 3,
            };
            let alike = willing.take_while(|(_, worker)| worker.speed() * WORTH_MOVING >= best);
            if let Some((index, _)) = alike.min_by_key(upheaval) {
                pairs.push((free.remove(index).info.id.clone(), key));
            }
        }
        pairs
    }
}
