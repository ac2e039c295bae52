//! A job's life: from its spec, stage by stage, to its end.

use std::collections::BTreeSet;
use std::collections::btree_map::Entry;

use tracing::{error, info, warn};
use tutti_core::{Name, TaskKey};

use super::placement::TURN;
use super::state::{ActiveJob, OpenTask};
use super::{Scheduler, Time};
use crate::job::{Ensemble, JobId, JobSpec, Members, Run};
use crate::ledger::{End, Event, Job, Terms};
use crate::plan::{self, Stage};

impl Scheduler {
    /// Starts the job that `spec` describes, or goes on with it if it is known.
    pub fn on_submit(&mut self, spec: JobSpec, priority: i32, now: Time) -> JobId {
        self.now = now;
        let id = spec.id();
        let terms = self.terms(priority);
        let known = self.ledger.jobs.contains_key(&id);
        self.record(if known { Event::Resumed(id, terms) } else { Event::Submitted(id, spec, terms) });
        self.activate(id);
        id
    }

    /// Goes on with a job that has not finished.
    pub fn on_resume(&mut self, id: JobId, now: Time) {
        self.now = now;
        if let Some(job) = self.ledger.jobs.get(&id).filter(|job| job.end != Some(End::Finished)) {
            self.record(Event::Resumed(id, self.terms(job.terms.priority)));
            self.activate(id);
        }
    }

    /// Stops a job that has not finished, or gives up prepared audio. Its members in training are checkpointed.
    pub fn on_cancel(&mut self, id: JobId, now: Time) {
        self.now = now;
        let keeps_data =
            |job: &Job| matches!(job.end, None | Some(End::Failed(_))) || job.prepared().is_some();
        if self.ledger.jobs.get(&id).is_some_and(keeps_data) {
            self.end(id, End::Cancelled);
        }
    }

    /// The dataset `name` has a new version, or none, so the audio that was prepared for it need not be kept apart.
    pub fn forget_preparations(&mut self, name: &Name) {
        let prepared = self.ledger.jobs.iter().filter(|(_, job)| job.prepared() == Some(name));
        let ids = Vec::from_iter(prepared.map(|(&id, _)| id));
        if !ids.is_empty() {
            self.record(Event::Forgotten(ids, Vec::new()));
        }
    }

    /// A client has begun to watch a job.
    pub fn on_watch(&mut self, id: JobId, now: Time) {
        self.now = now;
        let was_runnable = self.is_runnable(id);
        *self.watchers.entry(id).or_default() += 1;
        if !was_runnable {
            self.admit(id);
        }
    }

    /// A client has stopped watching a job.
    pub fn on_unwatch(&mut self, id: JobId, now: Time) {
        self.now = now;
        if let Entry::Occupied(mut watchers) = self.watchers.entry(id) {
            *watchers.get_mut() -= 1;
            if *watchers.get() == 0 {
                watchers.remove();
            }
        }
        self.recall_unwanted();
    }

    /// Nobody's laptop should take up a job that they interrupted last week.
    pub(super) fn is_runnable(&self, id: JobId) -> bool {
        self.jobs.contains_key(&id)
            && (self.watchers.contains_key(&id)
                || self.standing && self.ledger.jobs[&id].terms.outlives_client)
    }

    pub(super) fn runnable(&self) -> impl Iterator<Item = (JobId, &ActiveJob)> {
        self.jobs.iter().map(|(&id, job)| (id, job)).filter(|&(id, _)| self.is_runnable(id))
    }

    fn terms(&self, priority: i32) -> Terms {
        Terms { priority, outlives_client: self.standing, submitted: self.now.as_secs() }
    }

    pub(super) fn activate(&mut self, id: JobId) {
        if let Entry::Vacant(job) = self.jobs.entry(id) {
            job.insert(ActiveJob::default());
            self.advance(id);
            self.admit(id);
        }
    }

    /// Gives a job that can now run one turn's start on its rivals, which is all that a short one needs.
    fn admit(&mut self, id: JobId) {
        let rivals = self.runnable().filter(|&(rival, _)| rival != id).map(|(_, job)| job.service);
        let service = rivals.reduce(f64::min).unwrap_or_default() - TURN.as_secs_f64();
        if let Some(job) = self.jobs.get_mut(&id) {
            job.service = service;
            self.dispatch();
        }
    }

    /// Asks the plan what follows a stage whose tasks have all finished.
    pub(super) fn advance(&mut self, id: JobId) {
        match plan::advance(&self.ledger.jobs[&id].spec, |key| self.ledger.results.get(&key).copied()) {
            Err(stage) => self.open(id, stage),
            Ok(outcome) => {
                let runs = Vec::from_iter(self.ledger.jobs[&id].spec.runs().into_iter().cloned());
                runs.iter().zip(outcome.runs).for_each(|(run, made)| self.name_ensemble(run, made.ensemble));
                self.end(id, End::Finished);
            }
        }
    }

    fn open(&mut self, id: JobId, stage: Stage) {
        let service = self.jobs[&id].service;
        let mut job =
            ActiveJob { stage: stage.name, later_work: stage.later_work, service, ..ActiveJob::default() };
        for planned in stage.tasks {
            let key = planned.key;
            job.tasks += 1;
            job.work = job.work.saturating_add(planned.steps.saturating_mul(planned.step_work));
            if self.ledger.results.contains_key(&key) {
                continue;
            }
            let (arrival, done) = (self.arrival(), self.ledger.checkpoint(key).map_or(0, |saved| saved.step));
            let new =
                OpenTask { planned, arrival, jobs: BTreeSet::new(), done, holder: None, reserved: None };
            let task = self.tasks.entry(key).or_insert(new);
            task.jobs.insert(id);
            match task.holder {
                Some(_) => job.running.insert(key),
                None => job.waiting.insert(task.rank()),
            };
        }
        self.jobs.insert(id, job);
    }

    fn name_ensemble(&mut self, run: &Run, made: Ensemble) {
        let current = self.ledger.ensembles.get(&run.ensemble);
        let named = match (&run.members, current) {
            (Members::Train(..), _) => made,
            // Another job may have calibrated it meanwhile, so add only what this one added.
            (Members::Of(before), Some(current)) if current.members == before.members => {
                let mut merged = current.clone();
                merged
                    .calibrate(made.calibration.into_iter().filter(|set| !before.calibration.contains(set)));
                merged
            }
            // The name has been removed, or given to other members.
            (Members::Of(_), _) => return,
        };
        if current != Some(&named) {
            let (name, displaced) = (run.ensemble.clone(), current.cloned());
            // A forest may have taken the name while these members were trained.
            if let Some(forest) = self.ledger.forests.get(&name).cloned() {
                let spare = self.spare_name(&name);
                self.record(Event::ForestNamed(spare, forest));
            }
            self.record(Event::EnsembleNamed(name.clone(), named));
            displaced.into_iter().for_each(|displaced| self.keep(&name, displaced));
        }
    }

    /// An ensemble may have taken days, so one that loses its name gets another, unless its members live on.
    fn keep(&mut self, name: &Name, displaced: Ensemble) {
        if self.ledger.ensembles.values().all(|other| !other.members.starts_with(&displaced.members)) {
            let spare = self.spare_name(name);
            self.record(Event::EnsembleNamed(spare, displaced));
        }
    }

    /// A free name for the ensemble that loses `name`.
    fn spare_name(&self, name: &Name) -> Name {
        let mut spare = (1..).filter_map(|number| format!("{name:.48}.{number}").parse::<Name>().ok());
        let spare = spare
            .find(|spare| {
                !self.ledger.ensembles.contains_key(spare) && !self.ledger.forests.contains_key(spare)
            })
            .expect("there is always another number");
        warn!("the ensemble that was {name} is kept as {spare}");
        spare
    }

    pub(super) fn end(&mut self, id: JobId, end: End) {
        match &end {
            End::Finished => info!(job = %id, "job finished"),
            End::Failed(error) => error!(job = %id, error, "job failed"),
            End::Cancelled => info!(job = %id, "job cancelled"),
        }
        self.record(Event::Ended(id, end));
        let job = self.jobs.remove(&id).unwrap_or_default();
        for key in job.waiting.iter().map(|rank| rank.key).chain(job.running) {
            self.task(key).jobs.remove(&id);
            self.close_if_unwanted(key);
        }
        self.recall_unwanted();
    }

    pub(super) fn close_if_unwanted(&mut self, key: TaskKey) {
        if self.tasks[&key].jobs.is_empty() && self.tasks[&key].holder.is_none() {
            self.unreserve(key);
            self.tasks.remove(&key);
        }
    }

    /// Ends the slices of members that no runnable job wants.
    pub(super) fn recall_unwanted(&mut self) {
        let held = self.workers.values().filter_map(|worker| worker.lease.as_ref());
        let unwanted = held
            .map(|lease| &self.tasks[&lease.id.task])
            .filter(|task| task.can_yield() && !task.jobs.iter().any(|&job| self.is_runnable(job)));
        for worker in unwanted.filter_map(|task| task.holder.clone()).collect::<Vec<_>>() {
            self.end_slice(&worker);
        }
    }

    pub(super) fn task(&mut self, key: TaskKey) -> &mut OpenTask {
        self.tasks.get_mut(&key).expect("every task that a job or a lease names is open")
    }
}
