//! The calls of the pages that show ensembles and learning curves.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use tonic::{Request, Response, Status};
use tutti_core::{Task, TaskKey};
use tutti_proto::v1::views_server::Views;
use tutti_proto::{parse, v1};
use tutti_store::Member;

use super::clients::no_such_job;
use super::{Answer, Service, results};
use crate::error::store_status;
use crate::job::{Ensemble, JobSpec, Members, Purpose, Work};
use crate::ledger::{End, Ledger};
use crate::plan;

/// The losses of networks, by the tasks that train them. They are not journalled.
#[derive(Default)]
pub(crate) struct Curves(Mutex<HashMap<TaskKey, Curve>>);

#[derive(Clone, Default)]
struct Curve {
    losses: Vec<f32>,
    /// Whether they were read from the finished member.
    whole: bool,
}

impl Curves {
    /// Takes in what a heartbeat says.
    pub fn hear(&self, task: TaskKey, losses: Vec<f32>) {
        if !losses.is_empty() {
            self.lock().insert(task, Curve { losses, whole: false });
        }
    }

    /// Drops those of tasks that have finished, whose members have them, or that have been forgotten.
    pub fn keep_unfinished(&self, ledger: &Ledger) {
        self.lock().retain(|task, _| ledger.unfinished.contains_key(task));
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<TaskKey, Curve>> {
        self.0.lock().expect("no panic can happen under this lock")
    }
}

#[tonic::async_trait]
impl Views for Service {
    async fn get_pages(&self, _: Request<v1::Empty>) -> Answer<v1::Pages> {
        let absent = || Status::failed_precondition("only a standing coordinator serves pages itself");
        self.pages.clone().map(Response::new).ok_or_else(absent)
    }

    async fn get_overview(&self, _: Request<v1::Empty>) -> Answer<v1::Overview> {
        let ensembles = self.shell.read(|scheduler| {
            let ledger = scheduler.ledger();
            let mut finished: Vec<_> =
                ledger.jobs.iter().filter(|(_, job)| job.end == Some(End::Finished)).collect();
            finished.sort_by_key(|(_, job)| std::cmp::Reverse(job.terms.submitted));
            let reported = |(name, ensemble)| {
                let jobs = finished.iter().filter(|(_, job)| reports_on(&job.spec, ensemble));
                let jobs = jobs.filter_map(|&(&id, _)| scheduler.job_view(id)).collect();
                v1::Reported { ensemble: Some(results::ensemble(name, ensemble)), jobs }
            };
            let forest = |(name, trees)| v1::Reported {
                ensemble: Some(results::forest(name, trees)),
                jobs: Vec::new(),
            };
            ledger.ensembles.iter().map(reported).chain(ledger.forests.iter().map(forest)).collect()
        });
        Ok(Response::new(v1::Overview { ensembles: ensembles.await?, desks: self.desks.list() }))
    }

    async fn get_curves(&self, request: Request<v1::JobRef>) -> Answer<v1::Curves> {
        let id = parse(&request.get_ref().id)?;
        let spec = self.shell.peek(|scheduler, _| Some(scheduler.ledger().jobs.get(&id)?.spec.clone()));
        // With no results, a plan gives its first stage.
        let first = plan::advance(&spec.ok_or_else(|| no_such_job(id))?, |_| None).err();
        let tasks = first.into_iter().flat_map(|stage| stage.tasks);
        let mut curves = Vec::new();
        for key in tasks.filter(|planned| matches!(planned.task, Task::Train { .. })).map(|it| it.key) {
            let mut curve = self.curves.lock().get(&key).cloned().unwrap_or_default();
            let member = self.shell.peek(|scheduler, _| scheduler.ledger().results.get(&key).copied());
            if let Some(member) = member.filter(|_| !curve.whole) {
                let Member { losses, .. } = self.store.get(member).await.map_err(store_status)?;
                curve = Curve { losses, whole: true };
                self.curves.lock().insert(key, curve.clone());
            }
            curves.push(v1::Curve { losses: curve.losses });
        }
        Ok(Response::new(v1::Curves { curves }))
    }
}

/// Whether a job's result is a report on `ensemble`.
fn reports_on(spec: &JobSpec, ensemble: &Ensemble) -> bool {
    let Some(run) = spec.runs().pop().filter(|_| !matches!(spec.work, Work::Study(_))) else { return false };
    let has_its_members = match &run.members {
        Members::Train(_, count) => *count as usize == ensemble.members.len(),
        Members::Of(used) => used.members == ensemble.members,
    };
    let (used, own) = (run.training(), &ensemble.training);
    has_its_members
        && (used.set, used.recipe, &used.parent) == (own.set, own.recipe, &own.parent)
        && run.inputs.iter().any(|input| input.purpose != Purpose::Predict)
}

#[cfg(test)]
mod tests {
    use tutti_core::Digest;

    use super::*;
    use crate::ledger::Event;

    #[test]
    fn only_the_curves_of_unfinished_tasks_are_kept() {
        let [paused, finished, forgotten] = [1, 2, 3].map(|byte| TaskKey(Digest([byte; 32])));
        let (curves, mut ledger) = (Curves::default(), Ledger::default());
        for task in [paused, finished, forgotten] {
            curves.hear(task, vec![0.7]);
            ledger.apply(Event::Released(task));
        }
        ledger.apply(Event::Finished(finished, finished.0));
        ledger.apply(Event::Forgotten(Vec::new(), vec![forgotten]));
        curves.keep_unfinished(&ledger);
        assert_eq!(Vec::from_iter(curves.lock().keys()), [&paused]);
    }
}
