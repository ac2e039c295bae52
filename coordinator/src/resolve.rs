//! From a request, which names things, to a spec, which pins them. Bad input is refused here, before any work.

use std::collections::BTreeMap;

use tonic::{Code, Status};
use tutti_core::{Digest, Name, Precision, Recipe};
use tutti_proto::{parse, v1};
use tutti_store::{Dataset, Store, TrainingSet};

use crate::error::store_status;
use crate::job::{Ensemble, Input, JobSpec, MAX_MEMBERS, Members, Purpose, Training, Version};
use crate::scheduler::Scheduler;

/// Resolves one request against the names as they stood at one moment.
pub(crate) struct Resolver {
    store: Store,
    numerics: u32,
    datasets: BTreeMap<Name, Digest>,
    ensembles: BTreeMap<Name, Ensemble>,
    /// What each known job trains, the latest first.
    trainings: Vec<Training>,
    fastest: Option<Precision>,
    inputs: Vec<Input>,
    resolved: Resolved,
}

/// What resolving gives besides the spec.
#[derive(Default)]
pub(crate) struct Resolved {
    /// What was decided on the user's behalf.
    pub notes: Vec<String>,
    /// The objects that were stored for the job.
    pub stored: Vec<Digest>,
}

impl Resolver {
    pub fn new(scheduler: &Scheduler, store: Store, numerics: u32) -> Self {
        let ledger = scheduler.ledger();
        let mut jobs: Vec<_> = ledger.jobs.values().collect();
        jobs.sort_by_key(|job| std::cmp::Reverse(job.terms.submitted));
        Self {
            store,
            numerics,
            datasets: ledger.datasets.clone(),
            ensembles: ledger.ensembles.clone(),
            trainings: jobs.into_iter().map(|job| job.spec.training().clone()).collect(),
            fastest: scheduler.fastest_precision(),
            inputs: Vec::new(),
            resolved: Resolved::default(),
        }
    }

    pub async fn resolve(mut self, request: &v1::JobRequest) -> Result<(JobSpec, Resolved), Status> {
        let name: Name = parse(&request.ensemble)?;
        for (dataset, version) in &request.versions {
            if *named(&self.datasets, "dataset", &parse(dataset)?)? != parse(version)? {
                return Err(Status::aborted(format!(
                    "another command changed the dataset {dataset} meanwhile"
                )));
            }
        }
        let asked = request.precision().fixed();
        let fastest = self.fastest.or(request.fallback_precision().fixed()).unwrap_or(Precision::Bf16);
        let (members, set, precision) = match &request.training {
            Some(request) => {
                let (training, set) = self.training(request, asked, fastest).await?;
                self.succeed(&name, &set).await?;
                let precision = training.recipe.precision;
                (Members::Train(training, request.members), set, precision)
            }
            None => {
                let ensemble = named(&self.ensembles, "ensemble", &name)?.clone();
                let set = self.store.get(ensemble.training.set).await.map_err(store_status)?;
                let precision = asked.unwrap_or(fastest.min(ensemble.training.recipe.precision));
                (Members::Of(ensemble), set, precision)
            }
        };
        let uses = [
            (Purpose::Calibrate, &request.calibrate),
            (Purpose::Estimate, &request.estimate),
            (Purpose::Predict, &request.predict),
        ];
        for (purpose, names) in uses {
            for name in names {
                let (version, dataset) = self.dataset(name).await?;
                self.add(purpose, version, dataset, &set)?;
            }
        }
        let spec =
            JobSpec { ensemble: name, members, inputs: self.inputs, precision, numerics: self.numerics };
        Ok((spec, self.resolved))
    }

    /// What to train on and how. The validation set becomes the first input.
    async fn training(
        &mut self,
        request: &v1::Training,
        asked: Option<Precision>,
        fastest: Precision,
    ) -> Result<(Training, TrainingSet), Status> {
        let &v1::Training { members, epochs, batch, seed, .. } = request;
        if !(1..=MAX_MEMBERS).contains(&members) {
            return Err(Status::invalid_argument(format!(
                "an ensemble has 1 to {MAX_MEMBERS} members, not {members}"
            )));
        }
        let precision = v1::Precision::field(asked.unwrap_or(fastest));
        let mut recipe = Recipe::try_from(v1::Recipe { epochs, batch, seed, precision })?;

        let (version, whole) = self.dataset(&request.dataset).await?;
        let refused = |error| refusal(&version, error);
        let mut set = tutti_dataset::training_set(&whole).map_err(refused)?;
        let (validation, held) = match &request.validation {
            Some(name) => self.dataset(name).await?,
            None => {
                let (kept, held) =
                    tutti_dataset::hold_out(&self.store, &whole, seed).await.map_err(refused)?;
                set = tutti_dataset::training_set(&kept).map_err(refused)?;
                let name = format!("{} (held out)", version.name);
                let note =
                    format!("{} clips of {} are held out for validation", held.clips.len(), version.name);
                self.resolved.notes.push(note);
                self.resolved.stored.extend(held.parts.iter().map(|&(part, _)| part));
                (Version { name, digest: self.put(&held).await? }, held)
            }
        };
        self.add(Purpose::Calibrate, validation, held, &set)?;

        let digest = self.put(&set).await?;
        // The devices present may have changed, and the same command must still find the same members.
        let same = |old: &&Training| {
            old.set == digest && recipe == Recipe { precision: recipe.precision, ..old.recipe }
        };
        if let Some(old) = self.trainings.iter().find(same).filter(|_| asked.is_none()) {
            recipe = old.recipe;
        }
        Ok((Training { dataset: version, set: digest, clips: set.examples.len() as u64, recipe }, set))
    }

    /// A new ensemble under an old name is calibrated on the sets that were added to the old one, as they
    /// are now.
    async fn succeed(&mut self, name: &Name, set: &TrainingSet) -> Result<(), Status> {
        let Some(old) = self.ensembles.remove(name) else { return Ok(()) };
        for name in old.calibration.into_iter().skip(1).map(|added| added.dataset.name) {
            if name == self.inputs[0].dataset.name {
                continue;
            }
            let found = self.dataset(&name).await;
            match found.and_then(|(version, dataset)| self.add(Purpose::Calibrate, version, dataset, set)) {
                Err(why) if matches!(why.code(), Code::NotFound | Code::InvalidArgument) => {
                    self.resolved.notes.push(format!("left out of the calibration: {}", why.message()));
                }
                added => added?,
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        purpose: Purpose,
        version: Version,
        dataset: Dataset,
        set: &TrainingSet,
    ) -> Result<(), Status> {
        let refused = |error| refusal(&version, error);
        match purpose {
            Purpose::Calibrate => tutti_dataset::check_calibration(&dataset, set).map_err(refused)?,
            Purpose::Estimate => {
                tutti_dataset::truth(&dataset, set).map_err(refused)?;
                if tutti_dataset::trained_on(&dataset, set).into_iter().all(|trained_on| trained_on) {
                    let clips = dataset.clips.len() as u64;
                    let error = tutti_methods::Error::AllTrainedOn { dataset: version.name, clips };
                    return Err(Status::invalid_argument(error.to_string()));
                }
            }
            Purpose::Predict => {}
        }
        let input = Input { purpose, dataset: version, parts: dataset.parts };
        if !self.inputs.contains(&input) {
            self.inputs.push(input);
        }
        Ok(())
    }

    async fn dataset(&self, name: &str) -> Result<(Version, Dataset), Status> {
        let digest = *named(&self.datasets, "dataset", &parse(name)?)?;
        Ok((Version { name: name.into(), digest }, self.store.get(digest).await.map_err(store_status)?))
    }

    async fn put(&mut self, value: &(impl tutti_store::Format + Sync)) -> Result<Digest, Status> {
        let digest = self.store.put(value).await.map_err(store_status)?;
        self.resolved.stored.push(digest);
        Ok(digest)
    }
}

/// What `name` means, or an error that lists the names that there are.
pub(crate) fn named<'a, T>(all: &'a BTreeMap<Name, T>, kind: &str, name: &Name) -> Result<&'a T, Status> {
    all.get(name).ok_or_else(|| tutti_proto::unknown(kind, name.as_str(), all.keys().map(Name::as_str)))
}

fn refusal(dataset: &Version, error: tutti_dataset::Error) -> Status {
    match error {
        tutti_dataset::Error::Store(error) => store_status(error),
        mistake => Status::invalid_argument(format!("dataset {}: {mistake}", dataset.name)),
    }
}
