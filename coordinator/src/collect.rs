//! Deleting objects, safely while jobs run.
//!
//! An object is named by its content, so one that is being deleted can be stored again at any moment. The
//! unsafe order is: someone stores X; we delete X; they name X. So X is marked as doomed in the journal
//! first, and stays marked until it is gone. Whoever would name X first takes a [`Permit`], under which marks
//! neither come nor go, and checks that X is unmarked and there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;
use object_store::path::Path;
use tokio::sync::{RwLock, RwLockReadGuard};
use tonic::Status;
use tutti_core::{Digest, TaskKey};
use tutti_proto::v1;
use tutti_store::{Backend, Dataset, File, OBJECTS, Packed, Store, TrainingSet, key};

use crate::error::store_status;
use crate::job::{Ensemble, JobId, Members, Training, Trees, Work};
use crate::ledger::{End, Event, Job, Ledger};
use crate::plan;
use crate::scheduler::Time;
use crate::shell::Shell;

const REQUESTS_AT_ONCE: usize = 32;
/// The most objects that are deleted on the strength of one write to the journal.
const DELETIONS_IN_A_BATCH: usize = 128;
const SWEEP_INTERVAL: Duration = Duration::from_secs(2);
/// Some stores keep times only to the second.
const CLOCK_GRAIN: Duration = Duration::from_secs(1);

pub(crate) struct Collector {
    shell: Arc<Shell>,
    backend: Backend,
    marks: RwLock<()>,
    /// Two sweeps at once could delete an object after the first had lifted its mark.
    sweeping: tokio::sync::Mutex<()>,
    /// When each attached client came. It may yet name whatever it has stored since.
    attached: Mutex<Vec<std::sync::Weak<Time>>>,
}

/// Leave to make the ledger depend on objects.
pub(crate) struct Permit<'a> {
    collector: &'a Collector,
    _marks: RwLockReadGuard<'a, ()>,
}

impl Permit<'_> {
    /// Whether all of `digests` are stored, and will stay so.
    pub async fn can_name(&self, digests: Vec<Digest>) -> Result<bool, Status> {
        let Collector { shell, backend, .. } = self.collector;
        if shell.peek(|scheduler, _| digests.iter().any(|digest| scheduler.ledger().doomed.contains(digest)))
        {
            return Ok(false);
        }
        let found = stream::iter(digests).map(|digest| async move { backend.has(&key(digest)).await });
        found.buffer_unordered(REQUESTS_AT_ONCE).try_all(async |found| found).await.map_err(store_status)
    }
}

impl Collector {
    pub fn new(shell: Arc<Shell>, backend: Backend) -> Self {
        Self {
            shell,
            backend,
            marks: RwLock::default(),
            sweeping: Default::default(),
            attached: Mutex::default(),
        }
    }

    pub async fn permit(&self) -> Permit<'_> {
        Permit { collector: self, _marks: self.marks.read().await }
    }

    /// The room that is left in the store, if it is a folder.
    pub fn free_bytes(&self) -> Option<u64> {
        self.backend.free_bytes()
    }

    /// Spares whatever is stored from now on, for as long as the result is kept.
    pub fn spare_uploads(&self) -> Arc<Time> {
        let since = Arc::new(self.shell.now());
        let mut attached = self.attached.lock().expect("no panic can happen under this lock");
        attached.retain(|client| client.strong_count() > 0);
        attached.push(Arc::downgrade(&since));
        since
    }

    /// Deletes superseded checkpoints as they come.
    pub async fn keep_sweeping(&self) {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            if let Err(status) = self.sweep().await {
                tracing::debug!(error = status.message(), "doomed objects stay for now");
            }
        }
    }

    /// Deletes the doomed objects.
    ///
    /// A coordinator that was suspended may have been replaced by one that has since deleted them, lifted
    /// their marks and named new copies. So each batch is marked again just before it goes, which a replaced
    /// coordinator cannot do.
    pub async fn sweep(&self) -> Result<(), Status> {
        let _alone = self.sweeping.lock().await;
        let doomed = self.shell.peek(|scheduler, _| Vec::from_iter(scheduler.ledger().doomed.clone()));
        for batch in doomed.chunks(DELETIONS_IN_A_BATCH) {
            self.shell.commit(|scheduler, _| scheduler.record(Event::Doomed(batch.to_vec()))).await?;
            let deleted = stream::iter(batch.to_vec())
                .map(|digest| async move { self.backend.delete(&key(digest)).await });
            deleted.buffer_unordered(REQUESTS_AT_ONCE).try_collect::<()>().await.map_err(store_status)?;
            let _marks = self.marks.write().await;
            self.shell.peek(|scheduler, _| scheduler.record(Event::Deleted(batch.to_vec())));
        }
        Ok(())
    }

    /// Deletes every object that nothing names, and that nobody may be about to.
    pub async fn collect(&self) -> Result<v1::Collected, Status> {
        let cutoff = self.cutoff().await.map_err(store_status)?;
        let mut garbage = self.stored_before(cutoff).await.map_err(store_status)?;
        {
            let _marks = self.marks.write().await;
            let roots = self.shell.commit(|scheduler, _| {
                let (roots, jobs, tasks) = Roots::of(scheduler.ledger());
                scheduler.record(Event::Forgotten(jobs, tasks));
                roots
            });
            let live = roots.await?.reach(&Store::new(self.backend.clone())).await.map_err(store_status)?;
            garbage.retain(|digest, _| !live.contains(digest));
            self.shell
                .peek(|scheduler, _| scheduler.record(Event::Doomed(garbage.keys().copied().collect())));
        }
        self.sweep().await?;
        let backend = self.backend.clone();
        let drafts = tokio::task::spawn_blocking(move || backend.delete_drafts(cutoff));
        let mut sizes = drafts.await.map_err(std::io::Error::from)??;
        sizes.extend(garbage.into_values());
        Ok(v1::Collected { objects: sizes.len() as u64, bytes: sizes.iter().sum() })
    }

    /// A moment before any open lease or attached client began.
    async fn cutoff(&self) -> Result<SystemTime, tutti_store::Error> {
        // Objects carry the store's time, which need not be ours.
        let (keys, clock) = (self.backend.keys(), Path::from("clock"));
        self.backend.confirm().await?;
        keys.put(&clock, "".into()).await?;
        let store_now = keys.head(&clock).await?.last_modified;
        let clients = self.attached.lock().expect("no panic can happen under this lock").clone();
        let busy_for = self.shell.peek(|scheduler, now| {
            let starts =
                clients.iter().filter_map(|client| Some(*client.upgrade()?)).chain(scheduler.oldest_lease());
            now.saturating_sub(starts.min().unwrap_or(now))
        });
        Ok((store_now - (busy_for + CLOCK_GRAIN)).into())
    }

    /// The size of each object that was stored before `cutoff`.
    async fn stored_before(&self, cutoff: SystemTime) -> Result<BTreeMap<Digest, u64>, tutti_store::Error> {
        let settled = self.backend.keys().list(Some(&OBJECTS.into())).try_filter_map(async |object| {
            let digest = object.location.filename().and_then(|name| name.parse().ok());
            Ok(digest
                .filter(|_| SystemTime::from(object.last_modified) < cutoff)
                .map(|digest| (digest, object.size)))
        });
        Ok(settled.try_collect().await?)
    }
}

/// The objects that the ledger names.
#[derive(Default)]
struct Roots {
    datasets: BTreeSet<Digest>,
    training_sets: BTreeSet<Digest>,
    /// What the batches of a preparation have given.
    packed: BTreeSet<Digest>,
    /// Objects that name no others, or whose others may go.
    leaves: BTreeSet<Digest>,
}

impl Roots {
    /// The roots, once the jobs and tasks that are also given have been forgotten.
    fn of(ledger: &Ledger) -> (Self, Vec<JobId>, Vec<TaskKey>) {
        let mut roots = Self::default();
        roots.datasets.extend(ledger.datasets.values());
        roots.leaves.extend(ledger.removed.values());
        roots.leaves.extend(ledger.desks.values().map(|desk| desk.list));
        ledger.ensembles.values().for_each(|ensemble| roots.add_ensemble(ensemble));
        ledger.forests.values().for_each(|trees| roots.add_trees(trees));

        let (mut needless_jobs, mut needed) = (Vec::new(), BTreeSet::new());
        for (&id, job) in &ledger.jobs {
            match roots.add_job(ledger, job) {
                Some(tasks) => needed.extend(tasks),
                None => needless_jobs.push(id),
            }
        }
        needed.extend(
            ledger.unfinished.iter().filter(|(_, attempts)| attempts.holder.is_some()).map(|(key, _)| key),
        );
        for key in &needed {
            let checkpoints =
                ledger.unfinished.get(key).into_iter().flat_map(|attempts| &attempts.checkpoints);
            roots
                .leaves
                .extend(checkpoints.map(|checkpoint| &checkpoint.digest).chain(ledger.results.get(key)));
        }
        let known = ledger.results.keys().chain(ledger.unfinished.keys());
        (roots, needless_jobs, known.filter(|key| !needed.contains(key)).copied().collect())
    }

    /// The job's tasks, unless it was cancelled, or has finished with members that no ensemble has any more.
    /// Features stay while their dataset has its name, and prepared audio until a dataset is made of it.
    fn add_job(&mut self, ledger: &Ledger, job: &Job) -> Option<Vec<TaskKey>> {
        let mut tasks = Vec::new();
        let outcome = plan::advance(&job.spec, |key| {
            tasks.push(key);
            ledger.results.get(&key).copied()
        });
        match (&job.end, outcome) {
            (Some(End::Cancelled), _) => return None,
            (Some(End::Finished), Ok(_)) if let Work::Extraction(extraction) = &job.spec.work => {
                let of = &extraction.inputs.first()?.dataset.name;
                ledger.datasets.keys().find(|name| name.as_str() == of)?;
                self.leaves.extend(extraction.extractor.weights());
            }
            (Some(End::Finished), Ok(_)) if let Work::Forest(run) = &job.spec.work => {
                ledger.forests.values().find(|trees| trees.forest == run.trees.forest)?;
            }
            (Some(End::Finished), Ok(outcome)) if job.prepared().is_none() => {
                let made =
                    |named: &&Ensemble| outcome.runs.iter().any(|run| run.ensemble.members == named.members);
                ledger.ensembles.values().find(made)?;
            }
            _ => {
                for run in job.spec.runs() {
                    self.datasets.extend(run.inputs.iter().map(|input| input.dataset.digest));
                    self.training_sets.extend(run.inputs.iter().filter_map(|input| Some(input.shifted?.0)));
                    match &run.members {
                        Members::Train(training, _) => self.add_training(training),
                        Members::Of(ensemble) => self.add_ensemble(ensemble),
                    }
                }
                match &job.spec.work {
                    Work::Study(study) => {
                        let experiments = study.arms.iter().flat_map(|arm| &arm.retraining);
                        self.training_sets.extend(experiments.map(|experiment| experiment.test.0));
                    }
                    Work::Extraction(extraction) => {
                        self.datasets.extend(extraction.inputs.iter().map(|input| input.dataset.digest));
                        self.leaves.extend(extraction.extractor.weights());
                    }
                    Work::Forest(run) => {
                        self.datasets.extend(run.inputs.iter().map(|input| input.dataset.digest));
                        self.add_trees(&run.trees);
                    }
                    Work::Prepare(preparation) => {
                        self.leaves.extend(preparation.batches.iter().map(|&(batch, ..)| batch));
                        self.packed.extend(tasks.iter().filter_map(|task| ledger.results.get(task)));
                    }
                    Work::Run(_) | Work::Retrain(_) => {}
                }
            }
        }
        Some(tasks)
    }

    fn add_ensemble(&mut self, ensemble: &Ensemble) {
        self.add_training(&ensemble.training);
        self.leaves.extend(&ensemble.members);
        for set in &ensemble.calibration {
            self.datasets.insert(set.dataset.digest);
            self.leaves.extend(set.shifted.iter().map(|&(_, tally)| tally).chain([set.tally]));
        }
    }

    fn add_trees(&mut self, trees: &Trees) {
        self.leaves.extend([trees.forest, trees.set].into_iter().chain(trees.extractor.weights()));
    }

    fn add_training(&mut self, training: &Training) {
        self.datasets.insert(training.dataset.digest);
        self.datasets
            .extend(training.parent.iter().flat_map(|parent| &parent.datasets).map(|with| with.digest));
        self.training_sets.insert(training.set);
    }

    /// The roots and all that they name. If one cannot be read, nothing may be deleted.
    async fn reach(self, store: &Store) -> Result<BTreeSet<Digest>, tutti_store::Error> {
        let mut live = self.leaves;
        for digest in self.datasets {
            live.insert(digest);
            live.extend(contents(&store.get(digest).await?));
        }
        for digest in self.training_sets {
            live.insert(digest);
            live.extend(store.get::<TrainingSet>(digest).await?.shards);
        }
        for digest in self.packed {
            live.extend(shards(store.get::<Packed>(digest).await?.0.iter().flatten()));
        }
        Ok(live)
    }
}

/// The objects that a dataset names.
pub(crate) fn contents(dataset: &Dataset) -> BTreeSet<Digest> {
    shards(&dataset.files)
        .chain(dataset.parts.iter().map(|&(part, _)| part))
        .chain(dataset.features.iter().copied())
        .collect()
}

fn shards<'a>(files: impl IntoIterator<Item = &'a File>) -> impl Iterator<Item = Digest> {
    files.into_iter().flat_map(|file| &file.recording.pieces).map(|piece| piece.shard)
}
