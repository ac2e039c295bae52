//! The scheduler's state, as clients are shown it.

use tutti_core::Precision;
use tutti_proto::v1;

use super::state::{ActiveJob, Worker};
use super::{Scheduler, Time};
use crate::job::{JobId, Work};
use crate::ledger::End;
use crate::plan::TRAINING_WORK;

const TASKS_SHOWN: usize = 200;

impl Scheduler {
    /// A job and its progress.
    pub fn job_view(&self, id: JobId) -> Option<v1::Job> {
        let job = self.ledger.jobs.get(&id)?;
        let (state, error) = match &job.end {
            None if self.is_runnable(id) => (v1::JobState::Running, None),
            None => (v1::JobState::Interrupted, None),
            Some(End::Finished) => (v1::JobState::Finished, None),
            Some(End::Failed(error)) => (v1::JobState::Failed, Some(error.clone())),
            Some(End::Cancelled) => (v1::JobState::Cancelled, None),
        };
        Some(v1::Job {
            id: id.to_string(),
            title: job.spec.title(),
            state: state.into(),
            priority: job.terms.priority,
            submitted: job.terms.submitted,
            error,
            progress: self.jobs.get(&id).map(|active| self.progress(id, active)),
        })
    }

    /// Every worker and every job, oldest first.
    pub fn status(&self) -> v1::Status {
        let mut jobs: Vec<_> = self.ledger.jobs.keys().filter_map(|&id| self.job_view(id)).collect();
        jobs.sort_by_key(|job| job.submitted);
        v1::Status { jobs, workers: self.worker_views(), ..v1::Status::default() }
    }

    /// Every worker, and one job with its unfinished tasks and its failed attempts.
    pub fn job_status(&self, id: JobId) -> Option<v1::Status> {
        let jobs = vec![self.job_view(id)?];
        let active = self.jobs.get(&id).into_iter();
        let keys = active.flat_map(|job| job.running.iter().chain(job.waiting.iter().map(|rank| &rank.key)));
        let tasks = keys.take(TASKS_SHOWN).map(|key| {
            let task = &self.tasks[key];
            v1::TaskStatus {
                key: key.to_string(),
                title: task.planned.task.to_string(),
                steps_done: task.done,
                steps: task.planned.steps,
                state: match (&task.holder, &task.reserved) {
                    (Some(worker), _) => format!("running on {worker}"),
                    (None, Some(worker)) => format!("next on {worker}"),
                    (None, None) => self.why_waiting(id),
                },
            }
        });
        let failures = self.ledger.jobs[&id].failures.iter().map(|failure| v1::FailedAttempt {
            title: failure.title.clone(),
            attempt: failure.lease.attempt,
            worker: failure.worker.to_string(),
            error: failure.error.clone(),
            log: failure.log.clone(),
        });
        Some(v1::Status {
            jobs,
            workers: self.worker_views(),
            tasks: tasks.collect(),
            failures: failures.collect(),
        })
    }

    /// The faster precision that every worker present is fast in, if any is present.
    pub fn fastest_precision(&self) -> Option<Precision> {
        self.workers.values().filter_map(|worker| worker.info.precisions.first().copied()).min()
    }

    /// Anything that was stored since then may yet be reported.
    pub fn storing_since(&self) -> Option<Time> {
        let granted = self.workers.values().filter_map(|worker| Some(worker.lease.as_ref()?.granted));
        // Such a lease stores shards long before it reports them, and may be older than this coordinator.
        let jobs = self.jobs.keys().map(|id| &self.ledger.jobs[id]);
        let preparing = jobs.filter(|job| matches!(job.spec.work, Work::Prepare(_)));
        granted.chain(preparing.map(|job| Time::from_secs(job.terms.submitted))).min()
    }

    fn progress(&self, id: JobId, job: &ActiveJob) -> v1::Progress {
        let (left, unfinished) = (self.work_left(job), job.running.len() + job.waiting.len());
        let mut rates: Vec<f64> = self.able(id).filter_map(|worker| worker.rate).collect();
        rates.sort_by(|a, b| b.total_cmp(a));
        let sharing = self.runnable().filter(|&(rival, _)| self.priority(rival) >= self.priority(id)).count();
        let fair_share = rates.iter().sum::<f64>() / sharing as f64;
        let rate = fair_share.min(rates.iter().take(unfinished).sum());
        let seconds_left = left as f64 / rate + job.later_work as f64 / fair_share;
        v1::Progress {
            stage: job.stage.into(),
            share: 1.0 - left as f64 / job.work.max(1) as f64,
            tasks_done: (job.tasks - unfinished) as u32,
            tasks: job.tasks as u32,
            seconds_left: (self.is_runnable(id) && seconds_left.is_finite()).then_some(seconds_left),
            workers: self.able(id).count() as u32,
            waiting: job.running.is_empty().then(|| self.why_waiting(id)),
        }
    }

    fn why_waiting(&self, id: JobId) -> String {
        let spec = &self.ledger.jobs[&id].spec;
        let infos = || self.workers.values().map(|worker| &worker.info);
        if !self.is_runnable(id) {
            format!("no command is running it: repeat its command, or `tutti job resume {id}`")
        } else if self.workers.is_empty() {
            "no worker has joined".into()
        } else if !infos().any(|worker| worker.numerics == spec.numerics) {
            format!("no worker has version {} of the kernels, which it began with", spec.numerics)
        } else if let Some(asked) = spec.precision
            && !infos().any(|worker| worker.precisions.contains(&asked))
        {
            format!("no worker can compute in {asked}")
        } else if self.able(id).next().is_none() {
            "every worker that could run it is set aside after failures".into()
        } else if self.able(id).any(|worker| worker.lease.is_none() && worker.next.is_none()) {
            "waiting for a worker other than the one that it failed on".into()
        } else {
            "waiting for its turn: every worker is busy".into()
        }
    }

    fn worker_views(&self) -> Vec<v1::WorkerStatus> {
        let view = |worker: &Worker| v1::WorkerStatus {
            id: worker.info.id.to_string(),
            device: worker.info.device.clone(),
            state: match &worker.lease {
                Some(held) => format!("{} for job {}", self.tasks[&held.id.task].planned.task, held.job),
                None if worker.shadowed => "idle: another command's worker has this device".into(),
                None if worker.aside_until > self.now => {
                    let seconds = (worker.aside_until - self.now).as_secs();
                    format!("set aside for {seconds} s more, after {} failures in a row", worker.strikes)
                }
                None => "idle".into(),
            },
            clips_per_second: worker.rate.map(|rate| rate / TRAINING_WORK as f64),
        };
        self.workers.values().map(view).collect()
    }
}
