//! The calls of clients.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::time::timeout;
use tonic::{Request, Response, Status};
use tutti_core::{Digest, Name};
use tutti_proto::v1::coordinator_server::Coordinator;
use tutti_proto::{parse, v1};

use super::{Answer, Replies, Service, results};
use crate::error::store_status;
use crate::job::JobId;
use crate::ledger::{Event, Ledger};
use crate::resolve::{Resolver, named};
use crate::roots::contents;
use crate::scheduler::{Scheduler, TICK, Time};
use crate::shell::Shell;

/// A write to the journal that takes this long is told to those who ask why nothing happens.
const SLOW_JOURNAL: Duration = Duration::from_secs(2);

#[tonic::async_trait]
impl Coordinator for Service {
    type AttachStream = Replies<v1::Greeting>;
    type WatchStream = Replies<v1::Job>;
    type LearnStream = Replies<v1::Learnt>;

    async fn attach(&self, _: Request<v1::Empty>) -> Answer<Self::AttachStream> {
        let (shell, spared) = (self.shell.clone(), self.collector.spare_uploads());
        let end = async move {
            shell.closed().await;
            drop(spared);
        };
        let greeting = v1::Greeting { free_bytes: self.collector.free_bytes(), ..self.greeting.clone() };
        Ok(Response::new(stream::iter([Ok(greeting)]).chain(stream::pending()).take_until(end).boxed()))
    }

    async fn get_catalog(&self, _: Request<v1::Empty>) -> Answer<v1::Catalog> {
        let versions = |names: &BTreeMap<Name, Digest>| {
            names
                .iter()
                .map(|(name, digest)| v1::Version { name: name.to_string(), digest: digest.to_string() })
                .collect()
        };
        self.desks.fold().await?;
        let catalog = self.shell.read(|scheduler| {
            let ledger = scheduler.ledger();
            let networks = ledger.ensembles.iter().map(|(name, ensemble)| results::ensemble(name, ensemble));
            let forests = ledger.forests.iter().map(|(name, trees)| results::forest(name, trees));
            let ensembles = networks.chain(forests).collect();
            v1::Catalog {
                datasets: versions(&ledger.datasets),
                ensembles,
                removed: versions(&ledger.removed),
            }
        });
        catalog.await.map(Response::new)
    }

    async fn name_dataset(&self, request: Request<v1::DatasetNaming>) -> Answer<v1::Empty> {
        let request = request.into_inner();
        let name: Name = parse(&request.name)?;
        let [new, old] =
            [request.digest, request.replaces].map(|text| text.as_deref().map(parse::<Digest>).transpose());
        let (new, old) = (new?, old?);
        let permit = self.collector.permit().await;
        let event = match (new, old) {
            (Some(digest), _) => {
                let keep = async |objects| match permit.can_name(objects).await? {
                    true => Ok(()),
                    false => {
                        Err(Status::aborted(format!("audio of {name} was collected before it had a name")))
                    }
                };
                // Each must be safe before it is read.
                keep(vec![digest]).await?;
                keep(vec![self.store.roster(digest).await.map_err(store_status)?.files.details]).await?;
                keep(contents(&self.store, digest).await.map_err(store_status)?.into_iter().collect())
                    .await?;
                Event::DatasetNamed(name.clone(), digest)
            }
            (None, Some(digest)) => {
                // If it cannot be read, it may have labels; and one must be able to remove a damaged dataset.
                let last = self.store.roster(digest).await;
                Event::DatasetRemoved(name.clone(), last.map_or(true, |dataset| dataset.has_own_labels()))
            }
            (None, None) => return Err(Status::invalid_argument("digest or replaces must be given")),
        };
        let renamed =
            self.shell.commit(|scheduler, _| match scheduler.ledger().datasets.get(&name).copied() {
                current if current == new => Ok(()),
                current if current == old => {
                    scheduler.record(event);
                    scheduler.forget_preparations(&name);
                    Ok(())
                }
                _ => Err(tutti_proto::changed_meanwhile(name.as_str())),
            });
        renamed.await?.map(done)
    }

    async fn remove_ensemble(&self, request: Request<v1::EnsembleRef>) -> Answer<v1::Empty> {
        let name: Name = parse(&request.get_ref().name)?;
        let removed = self.shell.commit(|scheduler, _| {
            let Ledger { ensembles, forests, .. } = scheduler.ledger();
            if !ensembles.contains_key(&name) && !forests.contains_key(&name) {
                let known = ensembles.keys().chain(forests.keys()).map(Name::as_str);
                return Err(tutti_proto::unknown("ensemble", name.as_str(), known));
            }
            scheduler.record(Event::EnsembleRemoved(name));
            Ok(())
        });
        removed.await?.map(done)
    }

    async fn uncalibrate(&self, request: Request<v1::Uncalibration>) -> Answer<v1::Empty> {
        let v1::Uncalibration { ensemble, datasets } = request.into_inner();
        let name: Name = parse(&ensemble)?;
        let changed = self.shell.commit(|scheduler, _| {
            if scheduler.ledger().forests.contains_key(&name) {
                return Err(tutti_proto::is_a_forest(name.as_str()));
            }
            let mut ensemble = named(&scheduler.ledger().ensembles, "ensemble", &name)?.clone();
            let added = ensemble.calibration.split_off(1);
            let names = || added.iter().map(|set| set.dataset.name.as_str());
            if let Some(other) = datasets.iter().find(|dataset| !names().any(|name| name == *dataset)) {
                let added = names().collect::<Vec<_>>();
                return Err(Status::not_found(format!(
                    "{other:?} is not among the sets added to {name}: {added:?}"
                )));
            }
            ensemble
                .calibration
                .extend(added.into_iter().filter(|set| !datasets.contains(&set.dataset.name)));
            scheduler.record(Event::EnsembleNamed(name, ensemble));
            Ok(())
        });
        changed.await?.map(done)
    }

    async fn submit(&self, request: Request<v1::JobRequest>) -> Answer<v1::Submitted> {
        let mut request = request.into_inner();
        self.desks.fold().await?;
        let permit = self.collector.permit().await;
        let resolver = self
            .shell
            .read(|scheduler| {
                // People may be labelling, which is no reason to refuse a job.
                for (name, version) in &mut request.versions {
                    *version = self.desks.latest(&parse(name)?, parse(version)?).to_string();
                }
                Ok::<_, Status>(Resolver::new(scheduler, self.store.clone(), self.numerics, &request))
            })
            .await??;
        let (spec, resolved) = resolver.resolve(&request).await?;
        permit.check("training set", resolved.stored).await?;
        let id = self.shell.commit(|scheduler, now| scheduler.on_submit(spec, request.priority, now)).await?;
        Ok(Response::new(v1::Submitted { id: id.to_string(), notes: resolved.notes }))
    }

    async fn watch(&self, request: Request<v1::JobRef>) -> Answer<Self::WatchStream> {
        let watcher = Watcher::new(self.shell.clone(), parse(&request.get_ref().id)?);
        let updates = stream::try_unfold((watcher, None), |(watcher, last)| async move {
            let job = watcher.after(last).await?;
            Ok(job.map(|job| (job.state(), job)).map(|(state, job)| (job, (watcher, Some(state)))))
        });
        Ok(Response::new(updates.boxed()))
    }

    async fn get_result(&self, request: Request<v1::JobRef>) -> Answer<v1::JobResult> {
        results::of_job(self, parse(&request.get_ref().id)?).await.map(Response::new)
    }

    async fn cancel(&self, request: Request<v1::JobRef>) -> Answer<v1::Empty> {
        self.change_job(request.get_ref(), Scheduler::on_cancel).await
    }

    async fn resume(&self, request: Request<v1::JobRef>) -> Answer<v1::Empty> {
        self.change_job(request.get_ref(), Scheduler::on_resume).await
    }

    async fn get_status(&self, request: Request<v1::JobRef>) -> Answer<v1::Status> {
        let id = Some(request.get_ref().id.as_str()).filter(|id| !id.is_empty()).map(parse).transpose()?;
        // Not `read`: operators need this most when the store is away.
        let store_is_away = timeout(SLOW_JOURNAL, self.shell.read(|_| ())).await.is_err();
        let mut status = self.shell.peek(|scheduler, _| match id {
            Some(id) => scheduler.job_status(id).ok_or_else(|| no_such_job(id)),
            None => Ok(scheduler.status()),
        })?;
        if store_is_away {
            status.jobs.iter_mut().for_each(blame_the_store);
        }
        Ok(Response::new(status))
    }

    async fn collect(&self, _: Request<v1::Empty>) -> Answer<v1::Collected> {
        // In a task of its own, so that a client that goes away cannot stop a sweep half way.
        let collector = self.collector.clone();
        let collected = tokio::spawn(async move { collector.collect().await }).await;
        self.shell.peek(|scheduler, _| self.curves.keep_unfinished(scheduler.ledger()));
        collected.map_err(|panic| Status::failed_precondition(panic.to_string()))?.map(Response::new)
    }

    async fn learn(&self, request: Request<v1::Lesson>) -> Answer<Self::LearnStream> {
        self.teach(request.into_inner()).await.map(Response::new)
    }
}

impl Service {
    async fn change_job(
        &self,
        job: &v1::JobRef,
        change: fn(&mut Scheduler, JobId, Time),
    ) -> Answer<v1::Empty> {
        let id = parse(&job.id)?;
        let changed = self.shell.commit(|scheduler, now| {
            change(scheduler, id, now);
            scheduler.ledger().jobs.contains_key(&id)
        });
        changed.await?.then_some(()).ok_or_else(|| no_such_job(id)).map(done)
    }
}

fn done((): ()) -> Response<v1::Empty> {
    Response::new(v1::Empty {})
}

fn blame_the_store(job: &mut v1::Job) {
    if let Some(progress) = &mut job.progress {
        progress.waiting = Some("the store cannot be written; the coordinator's log says why".into());
    }
}

pub(super) fn no_such_job(id: JobId) -> Status {
    Status::not_found(format!("there is no job {id}; `tutti status` lists them"))
}

/// Counts as watching a job until it is dropped.
struct Watcher {
    shell: Arc<Shell>,
    job: JobId,
}

impl Watcher {
    fn new(shell: Arc<Shell>, job: JobId) -> Self {
        shell.peek(|scheduler, now| scheduler.on_watch(job, now));
        Self { shell, job }
    }

    /// The update that follows one in state `last`, if any does.
    async fn after(&self, last: Option<v1::JobState>) -> Result<Option<v1::Job>, Status> {
        let ended = self.shell.job_ended.notified();
        let is_open = |scheduler: &mut Scheduler, _| {
            scheduler.ledger().jobs.get(&self.job).is_some_and(|job| job.end.is_none())
        };
        match last {
            Some(v1::JobState::Running) if self.shell.peek(is_open) => drop(timeout(TICK, ended).await),
            Some(v1::JobState::Running) | None => {}
            Some(_) => return Ok(None),
        }
        loop {
            let job = self.shell.peek(|scheduler, _| scheduler.job_view(self.job));
            let mut job = job.ok_or_else(|| no_such_job(self.job))?;
            match timeout(SLOW_JOURNAL, self.shell.read(|_| ())).await {
                Ok(stored) => return stored.map(|()| Some(job)),
                // A job's end is told only once it is stored.
                Err(_) if job.state() != v1::JobState::Running => {}
                Err(_) => {
                    blame_the_store(&mut job);
                    return Ok(Some(job));
                }
            }
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.shell.peek(|scheduler, now| scheduler.on_unwatch(self.job, now));
    }
}
