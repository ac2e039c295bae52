//! What must always be true.

use std::collections::{BTreeMap, BTreeSet};

use tutti_core::{Digest, LeaseId, TaskKey};
use tutti_store::Backend;

use super::World;
use super::host::{Reply, Request};
use super::store::at_once;
use crate::journal::Journal;
use crate::ledger::{Checkpoint, End, Event, Ledger, WorkerId};
use crate::plan;
use crate::scheduler::{Outcome, Scheduler, Verdict};

/// What the store really holds, kept by rules of its own beside the ledger's.
#[derive(Default)]
pub struct Truth {
    pub ledger: Ledger,
    /// The ledger after each record.
    pub history: Vec<Ledger>,
    /// Whom each attempt at each task was granted to.
    granted: BTreeMap<(TaskKey, u32), WorkerId>,
    open: BTreeMap<TaskKey, u32>,
    /// The furthest checkpoint that each attempt had.
    reached: BTreeMap<(TaskKey, u32), u64>,
    results: BTreeMap<TaskKey, Digest>,
}

impl Truth {
    fn take_in(&mut self, event: Event, is_harmed: impl Fn(&WorkerId) -> bool) {
        let mut close =
            |task: &TaskKey| assert!(self.open.remove(task).is_some(), "no lease to end: {event:?}");
        match &event {
            Event::Granted(LeaseId { task, attempt }, holder) => {
                let before = self.granted.insert((*task, *attempt), holder.worker.clone());
                assert_eq!(before, None, "an attempt was granted twice");
                assert_eq!(self.open.insert(*task, *attempt), None, "a task has two holders");
                assert!(!self.results.contains_key(task), "finished work was granted again");
                let holders = self.open.iter().map(|(task, attempt)| &self.granted[&(*task, *attempt)]);
                assert_eq!(holders.filter(|&other| *other == holder.worker).count(), 1, "two leases at once");
            }
            Event::Checkpointed(task, checkpoint) => {
                assert!(self.ledger.checkpoint(*task).is_none_or(|last| last.step < checkpoint.step));
                self.reached.insert((*task, self.open[task]), checkpoint.step);
            }
            Event::Released(task) => close(task),
            Event::Failed(failure, _, spent) => {
                close(&failure.lease.task);
                let is_free = *spent == self.ledger.unfinished[&failure.lease.task].spent;
                let is_earned = failure.error != "Store" && is_harmed(&failure.worker);
                assert!(is_free || is_earned, "an outage or a pre-emption cost a retry: {failure:?}");
            }
            Event::Finished(task, result) => {
                close(task);
                assert_eq!(self.results.insert(*task, *result), None, "the first result was replaced");
            }
            Event::Ended(job, End::Finished) => {
                let outcome =
                    plan::advance(&self.ledger.jobs[job].spec, |key| self.results.get(&key).copied());
                assert!(outcome.is_ok(), "a job finished before its tasks");
            }
            _ => {}
        }
        self.ledger.apply(event);
    }

    /// Nothing that an answer tells its caller may be lost, so all of it must be stored already.
    pub fn check_answer(&self, request: &Request, reply: &Reply) {
        match (request, reply) {
            (Request::Acquire(worker), Reply::Grant(Some(lease))) => {
                assert_eq!(self.granted.get(&(lease.id.task, lease.id.attempt)), Some(&worker.id));
            }
            (
                Request::Heartbeat(_, lease, _) | Request::Report(_, lease, _),
                Reply::Ruling(Verdict::Stop),
            ) => {
                let open = self.open.get(&lease.task) == Some(&lease.attempt);
                assert!(!open, "a worker was stopped before its lease had ended");
            }
            (Request::Report(_, lease, Outcome::Checkpointed(Checkpoint { step, .. })), Reply::Ruling(_)) => {
                let reached = self.reached.get(&(lease.task, lease.attempt));
                assert!(reached >= Some(step), "an acknowledged checkpoint is not stored");
            }
            (Request::Submit(spec, _), Reply::Done) => assert!(self.ledger.jobs.contains_key(&spec.id())),
            _ => {}
        }
    }
}

impl World {
    /// Checks every invariant, after coordinator `index` has done something.
    pub(super) fn check(&mut self, index: Option<usize>) {
        let landed = std::mem::take(&mut self.store.state().landed);
        let (truth, has_grown) = (&mut self.truth, !landed.is_empty());
        let is_harmed = |id: &WorkerId| self.actors.iter().any(|actor| actor.info.id == *id && actor.harmed);
        for record in landed {
            for event in record {
                self.tally.count_event(&event);
                truth.take_in(event, is_harmed);
            }
            truth.history.push(truth.ledger.clone());
        }
        if has_grown {
            let (_, replayed) = at_once(Journal::replay(&Backend::new(self.store.inner.clone()), 0)).unwrap();
            assert_eq!(replayed, truth.ledger, "the journal does not replay to what was stored");
            assert_eq!(replayed.results, truth.results);
            let checkpoints = replayed.unfinished.values().flat_map(|attempts| &attempts.checkpoints);
            let mut named = checkpoints.map(|saved| &saved.digest).chain(replayed.results.values());
            assert!(!named.any(|digest| replayed.doomed.contains(digest)), "a named object is doomed");
        }
        if let Some(host) = index.and_then(|index| self.hosts[index].as_ref()) {
            let (records, ledger) = &host.acknowledged;
            assert_eq!(truth.history.get(records - 1), Some(ledger), "what was acknowledged is not stored");
            check_indexes(&host.scheduler);
        }
        self.tally.checks += 1;
    }
}

/// The jobs, the tasks, the workers and the ledger all tell one story.
fn check_indexes(scheduler: &Scheduler) {
    let Scheduler { ledger, jobs, tasks, workers, idle, .. } = scheduler;
    assert!(ledger.jobs.iter().filter(|(_, job)| job.end.is_none()).map(|(id, _)| id).eq(jobs.keys()));
    for (id, job) in jobs {
        let wanted = || tasks.iter().filter(|(_, task)| task.jobs.contains(id));
        assert!(wanted().filter(|(_, task)| task.holder.is_some()).map(|(key, _)| key).eq(&job.running));
        let waiting = wanted().filter(|(_, task)| task.holder.is_none()).map(|(_, task)| task.rank());
        assert_eq!(waiting.collect::<BTreeSet<_>>(), job.waiting);
        assert!((1..=job.tasks).contains(&wanted().count()), "a stage is over, and its job has not gone on");
    }
    for (key, task) in tasks {
        assert!(!ledger.results.contains_key(key) && task.jobs.iter().all(|job| jobs.contains_key(job)));
        match &task.holder {
            Some(holder) => assert_eq!(workers[holder].lease.as_ref().map(|held| held.id.task), Some(*key)),
            None => {
                assert!(!task.jobs.is_empty(), "a task that nobody wants is kept");
                assert_eq!(task.done, ledger.checkpoint(*key).map_or(0, |saved| saved.step));
            }
        }
        assert!(task.reserved.iter().all(|worker| workers[worker].next == Some(*key)));
    }
    assert!(workers.iter().filter(|(_, worker)| worker.lease.is_none()).map(|(id, _)| id).eq(idle));
    for (id, worker) in workers {
        assert!(worker.next.iter().all(|key| tasks[key].reserved.as_ref() == Some(id)));
        if let Some(held) = &worker.lease {
            let attempts = &ledger.unfinished[&held.id.task];
            let holder = attempts.holder.as_ref().map(|holder| &holder.worker);
            assert_eq!((holder, attempts.latest), (Some(id), held.id.attempt));
            assert_eq!(tasks[&held.id.task].holder.as_ref(), Some(id));
            assert!(!worker.shadowed, "two embedded workers share a device");
            assert!(!held.yielding || tasks[&held.id.task].can_yield());
        }
    }
    let held = ledger.unfinished.values().filter(|attempts| attempts.holder.is_some());
    assert_eq!(held.count(), workers.len() - idle.len());
}
