//! From a request, which names things, to a spec, which pins them. Bad input is refused here, before any work.

mod forest;
mod retrain;
mod study;

use std::collections::BTreeMap;
use std::sync::Arc;

use tonic::{Code, Status};
use tutti_audio::SHIFTED_CLIPS;
use tutti_core::{Digest, Name, Precision, Recipe};
use tutti_methods::SETS_FOR_FREE_LINE;
use tutti_proto::{parse, v1};
use tutti_store::{Dataset, Roster, Store, TrainingSet};

pub(crate) use self::forest::parts;
pub use self::study::check_study;
use crate::error::{store_status, unreadable};
use crate::job::{
    Ensemble, Input, JobSpec, MAX_MEMBERS, Members, Preparation, Purpose, Rtq, Run, Training, Trees, Version,
    Work,
};
use crate::ledger::End;
use crate::scheduler::Scheduler;

/// Resolves one request against the names as they stood at one moment.
pub(crate) struct Resolver {
    store: Store,
    numerics: u32,
    datasets: BTreeMap<Name, Digest>,
    ensembles: BTreeMap<Name, Ensemble>,
    forests: BTreeMap<Name, Trees>,
    /// What each known job trains, the latest first, with the names of the datasets that it has estimated.
    trainings: Vec<(Training, Vec<String>)>,
    /// The precision that its trainings must have, if they are not free to choose.
    asked: Option<Precision>,
    fastest: Precision,
    /// The inputs of the run that is being resolved.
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
    pub fn new(scheduler: &Scheduler, store: Store, numerics: u32, request: &v1::JobRequest) -> Self {
        let ledger = scheduler.ledger();
        let mut jobs: Vec<_> = ledger.jobs.values().collect();
        jobs.sort_by_key(|job| std::cmp::Reverse(job.terms.submitted));
        let trainings = jobs.into_iter().flat_map(|job| {
            job.spec.runs().into_iter().map(|run| {
                let estimated = run.inputs.iter().filter(|input| input.purpose == Purpose::Estimate);
                let estimated = estimated.filter(|_| job.end == Some(End::Finished));
                (run.training().clone(), estimated.map(|input| input.dataset.name.clone()).collect())
            })
        });
        let fastest = scheduler.fastest_precision().or(request.fallback_precision().fixed());
        Self {
            store,
            numerics,
            datasets: ledger.datasets.clone(),
            ensembles: ledger.ensembles.clone(),
            forests: ledger.forests.clone(),
            trainings: trainings.collect(),
            asked: request.precision().fixed(),
            fastest: fastest.unwrap_or(Precision::Bf16),
            inputs: Vec::new(),
            resolved: Resolved::default(),
        }
    }

    pub async fn resolve(mut self, request: &v1::JobRequest) -> Result<(JobSpec, Resolved), Status> {
        for (dataset, version) in &request.versions {
            if *named(&self.datasets, "dataset", &parse(dataset)?)? != parse(version)? {
                return Err(tutti_proto::changed_meanwhile(dataset));
            }
        }
        if let Some(v1::Preparation { dataset, batches }) = &request.prepare {
            let batch =
                |batch: &v1::Batch| parse(&batch.digest).map(|digest| (digest, batch.files, batch.bytes));
            let batches: Vec<_> = batches.iter().map(batch).collect::<Result<_, _>>()?;
            self.resolved.stored.extend(batches.iter().map(|&(batch, ..)| batch));
            let work = Work::Prepare(Preparation { dataset: parse(dataset)?, batches });
            return Ok((JobSpec { work, precision: None, numerics: self.numerics }, self.resolved));
        }
        check_trials(request.rtq_trials, 0)?;
        let used = request.retrain.as_ref().map_or(&request.ensemble, |retrain| &retrain.parent);
        let forest = used.parse().ok().and_then(|name| self.forests.get_key_value(&name));
        let forest = forest.map(|(name, trees)| (name.clone(), trees.clone()));
        let work = match (&request.study, &request.retrain) {
            _ if let Some(extraction) = &request.extraction => {
                Work::Extraction(self.extraction(extraction).await?)
            }
            (None, Some(_)) if forest.is_some() => return Err(tutti_proto::is_a_forest(used)),
            (None, None) if let (Some((name, trees)), None) = (forest, &request.training) => {
                Work::Forest(self.forest_run(name, trees, request).await?)
            }
            (Some(study), _) => Work::Study(self.study(study, request.rtq_trials).await?),
            (None, Some(retrain)) => Work::Retrain(Box::new(self.retrain(request, retrain).await?)),
            (None, None) => Work::Run(self.run(request).await?),
        };
        let spec = JobSpec { work, precision: request.precision().fixed(), numerics: self.numerics };
        if let Some(name) =
            spec.runs().iter().map(|run| &run.ensemble).find(|name| self.forests.contains_key(name))
        {
            return Err(tutti_proto::name_is_taken(name.as_str(), "a forest"));
        }
        Ok((spec, self.resolved))
    }

    async fn run(&mut self, request: &v1::JobRequest) -> Result<Run, Status> {
        let name: Name = parse(&request.ensemble)?;
        let (members, set) = match &request.training {
            Some(request) => {
                let (training, set) = self.training(request).await?;
                self.succeed(&name, &set).await?;
                (Members::Train(training, request.members), set)
            }
            None => {
                let ensemble = named(&self.ensembles, "ensemble", &name)?.clone();
                let set = self.read(ensemble.training.set).await?;
                (Members::Of(ensemble), set)
            }
        };
        let mut run = Run { ensemble: name, members, inputs: Vec::new() };
        let mut estimate = request.estimate.clone();
        if request.estimate_as_before {
            estimate.extend(self.estimated_before(run.training()));
        }
        let uses = [
            (Purpose::Calibrate, &request.calibrate, 0),
            (Purpose::Estimate, &estimate, request.rtq_trials),
            (Purpose::Predict, &request.predict, 0),
        ];
        for (purpose, names, rtq_trials) in uses {
            for name in names {
                self.add(purpose, self.version(name)?, &set, rtq_trials).await?;
            }
        }
        let added = self.inputs.iter().filter(|input| input.purpose == Purpose::Calibrate);
        let mut sets: Vec<_> = added.map(|input| input.dataset.clone()).collect();
        if let Members::Of(ensemble) = &run.members {
            sets.extend(ensemble.calibration.iter().map(|set| set.dataset.clone()));
        }
        // With fewer sets RTQ is taken as it is, so training on them would be wasted.
        if request.rtq_trials > 0 && sets.len() >= SETS_FOR_FREE_LINE {
            for version in sets {
                self.add(Purpose::Measure, version, &set, request.rtq_trials).await?;
            }
        }
        run.inputs = std::mem::take(&mut self.inputs);
        Ok(run)
    }

    /// The datasets on which members of this training have been estimated, and that still have their names.
    fn estimated_before(&self, training: &Training) -> Vec<String> {
        let same =
            self.trainings.iter().filter(|(old, _)| (old.set, old.recipe) == (training.set, training.recipe));
        let estimated: Vec<_> = same.flat_map(|(_, estimated)| estimated).collect();
        self.datasets.keys().map(Name::to_string).filter(|name| estimated.contains(&name)).collect()
    }

    /// What to train on and how. The validation set becomes the first input.
    async fn training(&mut self, request: &v1::Training) -> Result<(Training, TrainingSet), Status> {
        let &v1::Training { members, epochs, batch, seed, .. } = request;
        check_members(members)?;
        let precision = v1::Precision::field(self.asked.unwrap_or(self.fastest));
        let mut recipe = Recipe::try_from(v1::Recipe { epochs, batch, seed, precision })?;

        let (version, whole) = self.dataset(&request.dataset).await?;
        let refused = |error| refusal(&version, error);
        let mut set = tutti_dataset::training_set(&whole).map_err(refused)?;
        let validation = match &request.validation {
            Some(name) => self.version(name)?,
            None => {
                let (kept, held) = self.hold_out(&version, &whole, seed, "validation").await?;
                set = tutti_dataset::training_set(&kept).map_err(refused)?;
                self.put_dataset(format!("{} (held out)", version.name), &held).await?
            }
        };
        self.add(Purpose::Calibrate, validation, &set, 0).await?;

        let digest = self.put(&set).await?;
        // The devices present may have changed, and the same command must still find the same members.
        let same = |old: &&Training| {
            old.set == digest && recipe == Recipe { precision: recipe.precision, ..old.recipe }
        };
        if let Some(old) =
            self.trainings.iter().map(|(old, _)| old).find(same).filter(|_| self.asked.is_none())
        {
            recipe = old.recipe;
        }
        Ok((
            Training {
                dataset: version,
                set: digest,
                clips: set.examples.len() as u64,
                recipe,
                parent: None,
            },
            set,
        ))
    }

    /// A new ensemble under an old name is calibrated on the sets that were added to the old one, as they
    /// are now.
    async fn succeed(&mut self, name: &Name, set: &TrainingSet) -> Result<(), Status> {
        let Some(old) = self.ensembles.remove(name) else { return Ok(()) };
        for name in old.calibration.into_iter().skip(1).map(|added| added.dataset.name) {
            if name == self.inputs[0].dataset.name {
                continue;
            }
            let added = async { self.add(Purpose::Calibrate, self.version(&name)?, set, 0).await };
            match added.await {
                Err(why) if matches!(why.code(), Code::NotFound | Code::InvalidArgument) => {
                    self.resolved.notes.push(format!("left out of the calibration: {}", why.message()));
                }
                added => added.map(drop)?,
            }
        }
        Ok(())
    }

    /// Makes a dataset an input of the run, and gives its index among them.
    async fn add(
        &mut self,
        purpose: Purpose,
        version: Version,
        set: &TrainingSet,
        rtq_trials: u32,
    ) -> Result<usize, Status> {
        let dataset = &*self.roster(&version).await?;
        let refused = |error| refusal(&version, error);
        tutti_dataset::check_rate(dataset, set).map_err(refused)?;
        let mut input = Input::new(purpose, version.clone(), dataset.parts.clone());
        let fresh = || tutti_dataset::trained_on(dataset, set).into_iter().filter(|trained_on| !trained_on);
        match purpose {
            Purpose::Calibrate => {
                let whole = self.whole(&version).await?;
                let clips = tutti_dataset::test_set(&whole, set, SHIFTED_CLIPS).map_err(refused)?;
                input.shifted = Some((self.put(&clips).await?, clips.examples.len() as u64));
            }
            Purpose::Estimate => {
                tutti_dataset::truth(dataset, set).map_err(refused)?;
                if fresh().next().is_none() {
                    let clips = dataset.clips.len() as u64;
                    let error = tutti_methods::Error::AllTrainedOn { dataset: version.name, clips };
                    return Err(Status::invalid_argument(error.to_string()));
                }
                input.audit = self.audit(&version.name, dataset, set);
            }
            Purpose::Predict | Purpose::Measure => {}
        }
        input.rtq = (rtq_trials > 0).then(|| Rtq { trials: rtq_trials, clips: fresh().count() as u64 });
        Ok(self.inputs.iter().position(|known| *known == input).unwrap_or_else(|| {
            self.inputs.push(input);
            self.inputs.len() - 1
        }))
    }

    /// The draw to measure a dataset by, if it has one with answers that speaks of an ensemble trained on `set`.
    fn audit(&mut self, name: &str, dataset: &Roster, set: &TrainingSet) -> Option<u32> {
        let choices = tutti_dataset::choices(&set.classes);
        if dataset.audits.draws.iter().all(|draw| draw.choices != choices) {
            return None;
        }
        let population = tutti_dataset::population(dataset, &tutti_dataset::trained_on(dataset, set));
        let Some((index, open)) = tutti_dataset::best_draw(dataset, population, choices) else {
            self.resolved.notes.push(format!(
                "{name}: its audit was drawn from other clips than are estimated now, so it gives no interval; \
                 `tutti audit` draws anew, and keeps the answers for any clip that it draws again"
            ));
            return None;
        };
        let draw = &dataset.audits.draws[index];
        if open > 0 {
            self.resolved
                .notes
                .push(format!("{name}: {open} of its audit's {} clips have no answer yet", draw.clips.len()));
        }
        (open < draw.clips.len()).then_some(index as u32)
    }

    /// Splits a dataset by recording into what is kept and what is held out for `purpose`.
    async fn hold_out(
        &mut self,
        version: &Version,
        whole: &Dataset,
        seed: u64,
        purpose: &str,
    ) -> Result<(Dataset, Dataset), Status> {
        let split = tutti_dataset::hold_out(&self.store, whole, seed).await;
        let (kept, held) = split.map_err(|error| refusal(version, error))?;
        self.resolved.notes.push(format!(
            "{} clips of {} are held out for {purpose}",
            held.clips.len(),
            version.name
        ));
        Ok((kept, held))
    }

    async fn put_dataset(&mut self, name: String, dataset: &Dataset) -> Result<Version, Status> {
        self.resolved.stored.extend(dataset.parts.iter().map(|&(part, _)| part));
        let [digest, files] = self.store.put_dataset(dataset).await.map_err(store_status)?;
        self.resolved.stored.extend([digest, files]);
        Ok(Version { name, digest })
    }

    async fn read<T: tutti_store::Format>(&self, digest: Digest) -> Result<T, Status> {
        self.store.get(digest).await.map_err(store_status)
    }

    fn version(&self, name: &str) -> Result<Version, Status> {
        Ok(Version { name: name.into(), digest: *named(&self.datasets, "dataset", &parse(name)?)? })
    }

    async fn roster(&self, version: &Version) -> Result<Arc<Roster>, Status> {
        self.store.roster(version.digest).await.map_err(|error| unreadable(&version.name, error))
    }

    async fn whole(&self, version: &Version) -> Result<Dataset, Status> {
        self.store.dataset(version.digest).await.map_err(|error| unreadable(&version.name, error))
    }

    async fn dataset(&self, name: &str) -> Result<(Version, Dataset), Status> {
        let version = self.version(name)?;
        self.whole(&version).await.map(|dataset| (version, dataset))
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

fn check_members(members: u32) -> Result<u32, Status> {
    let refused =
        || Status::invalid_argument(format!("an ensemble has 1 to {MAX_MEMBERS} members, not {members}"));
    Some(members).filter(|members| (1..=MAX_MEMBERS).contains(members)).ok_or_else(refused)
}

fn check_trials(trials: u32, least: u32) -> Result<(), Status> {
    match (least..=MAX_MEMBERS).contains(&trials) {
        true => Ok(()),
        false => Err(Status::invalid_argument(format!(
            "there can be {least} to {MAX_MEMBERS} trials, not {trials}"
        ))),
    }
}

pub(crate) fn refusal(dataset: &Version, error: tutti_dataset::Error) -> Status {
    match error {
        tutti_dataset::Error::Store(error) => unreadable(&dataset.name, error),
        mistake => Status::invalid_argument(format!("dataset {}: {mistake}", dataset.name)),
    }
}
