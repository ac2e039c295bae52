//! From a study's request to its spec.

use std::collections::BTreeSet;

use tonic::Status;
use tutti_core::{Name, Strategy};
use tutti_methods::study::Role;
use tutti_proto::{parse, v1};
use tutti_store::{Dataset, Named, TrainingSet};

use super::{Resolver, check_trials, refusal};
use crate::job::{Arm, Members, Purpose, Retraining, Run, Splits, Study, Version};

/// The most networks that a study may train, so that a slip of the finger cannot swamp the coordinator.
const MAX_NETWORKS: u64 = 100_000;

impl Resolver {
    pub(super) async fn study(&mut self, request: &v1::Study, rtq_trials: u32) -> Result<Study, Status> {
        check_study(request, rtq_trials)?;
        let mut arms = Vec::new();
        for on in &request.ensembles {
            let arm = self.arm(request, find(request, on)?, rtq_trials).await?;
            // Ensembles that are compared are trained in one precision.
            self.asked = Some(arm.run.training().recipe.precision);
            arms.push(arm);
        }
        Ok(Study { name: parse(&request.name)?, arms })
    }

    async fn arm(&mut self, study: &v1::Study, own: &v1::StudySet, rtq_trials: u32) -> Result<Arm, Status> {
        let &v1::Study { members, epochs, batch, seed, .. } = study;
        let (dataset, validation) = (own.train().into(), Some(own.test.clone()));
        let (training, set) =
            self.training(&v1::Training { dataset, validation, members, epochs, batch, seed }).await?;
        let ensemble: Name = parse(&format!("{}-{}", study.name, own.name))?;
        self.succeed(&ensemble, &set).await?;

        let mut datasets = Vec::new();
        for other in &study.datasets {
            let role = match other.unseen {
                true => Role::Unseen,
                false if other.name == own.name => Role::Own,
                false => Role::Other,
            };
            let version = self.version(&other.test)?;
            require_labels(&version, &*self.roster(&version).await?, &set)?;
            let test = self.add(Purpose::Estimate, version, &set, rtq_trials).await?;
            let mut train = None;
            if let Some(name) = other.train.as_ref().filter(|_| role == Role::Other) {
                let version = self.version(name)?;
                require_labels(&version, &*self.roster(&version).await?, &set)?;
                train = Some(self.add(Purpose::Measure, version, &set, 0).await?);
            }
            datasets.push(Splits { name: other.name.clone(), role, test, train });
        }
        let mut retraining = Vec::new();
        for experiment in study.retraining.iter().filter(|experiment| experiment.ensemble == own.name) {
            retraining
                .push(self.retraining(experiment, find(study, &experiment.dataset)?, &set, seed).await?);
        }
        let inputs = std::mem::take(&mut self.inputs);
        Ok(Arm {
            run: Run { ensemble, members: Members::Train(training, members), inputs },
            datasets,
            retraining,
        })
    }

    async fn retraining(
        &mut self,
        request: &v1::Retraining,
        splits: &v1::StudySet,
        set: &TrainingSet,
        seed: u64,
    ) -> Result<Retraining, Status> {
        let (tested, test) = self.dataset(&splits.test).await?;
        let ((version, pool), test) = match &splits.train {
            Some(name) => (self.dataset(name).await?, test),
            None => {
                let (kept, held) = self.hold_out(&tested, &test, seed, "scoring what is retrained").await?;
                ((self.put_dataset(format!("{} (to queue from)", tested.name), &kept).await?, kept), held)
            }
        };
        let labelled = require_labels(&version, &pool, set)?;
        let labels = Vec::from_iter(BTreeSet::from_iter(request.labels.iter().copied().filter(|&n| n > 0)));
        if labels.last().is_none_or(|&most| most as usize > labelled.len()) {
            return Err(Status::invalid_argument(format!(
                "retraining on {} can add 1 to {} labels, not {:?}",
                splits.name,
                labelled.len(),
                request.labels
            )));
        }
        // Any clip of the pool may come to be trained on.
        let widest = tutti_dataset::with_examples(set, &pool, labelled.into_iter());
        let test =
            tutti_dataset::test_set(&test, &widest, usize::MAX).map_err(|error| refusal(&tested, error))?;
        Ok(Retraining {
            dataset: splits.name.clone(),
            pool: self.add(Purpose::Measure, version, set, 0).await?,
            test: (self.put(&test).await?, test.examples.len() as u64),
            labels,
            trials: request.trials,
            strategies: Vec::from_iter(BTreeSet::from_iter(strategies(request))),
            warm: request.warm,
        })
    }
}

/// Refuses a study that is wrong whatever its data are. A client can ask this before it reads any.
pub fn check_study(study: &v1::Study, rtq_trials: u32) -> Result<(), Status> {
    let refuse = |why: String| Err(Status::invalid_argument(why));
    let mut seen = BTreeSet::new();
    let datasets = study.datasets.iter().map(|set| format!("the dataset {}", set.name));
    let ensembles = study.ensembles.iter().map(|on| format!("the ensemble on {on}"));
    let retraining =
        study.retraining.iter().map(|it| format!("retraining {} on {}", it.ensemble, it.dataset));
    if let Some(twice) = datasets.chain(ensembles).chain(retraining).find(|entry| !seen.insert(entry.clone()))
    {
        return refuse(format!("the study has {twice} twice"));
    }
    if study.ensembles.is_empty() {
        return refuse("the study has no ensemble".into());
    }
    for on in &study.ensembles {
        let own = find(study, on)?;
        if own.train.is_none() || own.unseen {
            return refuse(format!("to train on {on}, it needs a training split and must not be unseen"));
        }
    }
    let of_an_ensemble = u64::from(study.members) + study.datasets.len() as u64 * u64::from(rtq_trials);
    let mut networks = of_an_ensemble.saturating_mul(study.ensembles.len() as u64);
    for experiment @ v1::Retraining { ensemble, dataset, labels, trials, .. } in &study.retraining {
        find(study, dataset)?;
        check_trials(*trials, 1)?;
        if !study.ensembles.contains(ensemble) {
            return refuse(format!(
                "the study has no ensemble on {ensemble:?} to retrain; it has {:?}",
                study.ensembles
            ));
        }
        networks = networks
            .saturating_add((strategies(experiment).count() * labels.len()) as u64 * u64::from(*trials));
    }
    if networks > MAX_NETWORKS {
        return refuse(format!("the study would train {networks} networks, and the most is {MAX_NETWORKS}"));
    }
    Ok(())
}

fn strategies(experiment: &v1::Retraining) -> impl Iterator<Item = Strategy> {
    experiment.strategies().map(Strategy::from).chain([Strategy::Random])
}

fn find<'a>(study: &'a v1::Study, name: &str) -> Result<&'a v1::StudySet, Status> {
    study.datasets.iter().find(|set| set.name == name).ok_or_else(|| {
        let names = Vec::from_iter(study.datasets.iter().map(|set| &set.name));
        Status::not_found(format!("the study has no dataset {name:?}; it has {names:?}"))
    })
}

/// The clips that have their source's label and were not trained on, each with its class. There must be some.
fn require_labels(
    version: &Version,
    dataset: &Dataset<impl Named>,
    set: &TrainingSet,
) -> Result<Vec<(usize, u16)>, Status> {
    let truth = tutti_dataset::truth(dataset, set).map_err(|error| refusal(version, error))?;
    let clips = truth.into_iter().zip(tutti_dataset::trained_on(dataset, set)).enumerate();
    let labelled: Vec<_> = clips
        .filter_map(|(clip, (class, trained_on))| Some((clip, class.filter(|_| !trained_on)?)))
        .collect();
    match labelled.is_empty() {
        true => Err(Status::invalid_argument(format!(
            "a study measures true accuracies, and {} has no labelled clip that was not trained on",
            version.name
        ))),
        false => Ok(labelled),
    }
}
