//! Which objects are still needed, and so must not be collected.

use std::collections::BTreeSet;

use tutti_core::{Digest, TaskKey};
use tutti_store::{Packed, Store, TrainingSet};

use crate::job::{Ensemble, JobId, Members, Training, Trees, Work};
use crate::ledger::{End, Job, Ledger};
use crate::plan;

/// The objects that the ledger names.
#[derive(Default)]
pub(crate) struct Roots {
    datasets: BTreeSet<Digest>,
    training_sets: BTreeSet<Digest>,
    /// What the batches of a preparation have given.
    packed: BTreeSet<Digest>,
    /// Objects that name no others, or whose others may go.
    leaves: BTreeSet<Digest>,
}

impl Roots {
    /// The roots, once the jobs and tasks that are also given have been forgotten.
    pub fn of(ledger: &Ledger) -> (Self, Vec<JobId>, Vec<TaskKey>) {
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
        self.leaves.extend(ensemble.members.iter().chain([&ensemble.referee]));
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
    pub async fn reach(self, store: &Store) -> Result<BTreeSet<Digest>, tutti_store::Error> {
        let mut live = self.leaves;
        for digest in self.datasets {
            live.insert(digest);
            live.extend(contents(store, digest).await?);
        }
        for digest in self.training_sets {
            live.insert(digest);
            live.extend(store.get::<TrainingSet>(digest).await?.shards);
        }
        for digest in self.packed {
            let files = store.get::<Packed>(digest).await?.0.into_iter().flatten();
            live.extend(files.flat_map(|file| file.recording.pieces).map(|piece| piece.shard));
        }
        Ok(live)
    }
}

/// The objects that a version of a dataset names.
pub(crate) async fn contents(store: &Store, version: Digest) -> Result<BTreeSet<Digest>, tutti_store::Error> {
    let (details, dataset) = (store.roster(version).await?.files.details, store.dataset(version).await?);
    let shards = dataset.files.pieces().iter().map(|piece| piece.shard);
    let parts = dataset.parts.iter().map(|&(part, _)| part);
    Ok(shards.chain(parts).chain(dataset.features.iter().copied()).chain([details]).collect())
}
