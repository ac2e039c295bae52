//! From a request to retrain to its spec.

use std::collections::HashSet;
use std::num::NonZeroU32;

use tonic::{Code, Status};
use tutti_core::{Name, Recipe};
use tutti_proto::{parse, v1};
use tutti_store::TrainingSet;

use super::{Resolver, check_members, named, refusal};
use crate::job::{Ensemble, Members, Parent, Purpose, Retrain, Run, Training};

impl Resolver {
    pub(super) async fn retrain(
        &mut self,
        request: &v1::JobRequest,
        asked: &v1::Retrain,
    ) -> Result<Retrain, Status> {
        let (name, parent_name): (Name, Name) = (parse(&request.ensemble)?, parse(&asked.parent)?);
        let parent = named(&self.ensembles, "ensemble", &parent_name)?.clone();
        let (recipe, members) = self.recipe(&parent, asked)?;

        let old: TrainingSet = self.read(parent.training.set).await?;
        let (mut set, mut with) = (old.clone(), Vec::new());
        for name in &asked.datasets {
            let (version, dataset) = self.dataset(name).await?;
            set = tutti_dataset::with_labels(&set, &dataset).map_err(|error| refusal(&version, error))?;
            with.push((version, dataset));
        }
        let known: HashSet<_> = old.examples.iter().map(|example| (example.clip, example.class)).collect();
        let labels = set.examples.iter().filter(|it| !known.contains(&(it.clip, it.class))).count() as u64;
        if labels == 0 {
            return Err(Status::invalid_argument(format!(
                "{parent_name} has learnt every label of {} already; an audit's labels are never trained on",
                asked.datasets.join(" and ")
            )));
        }

        self.calibrate_as(&parent, &set).await?;
        let calibrated = self.inputs.len();
        for (version, dataset) in &with {
            if tutti_dataset::trained_on(dataset, &set).contains(&false) {
                self.add(Purpose::Estimate, version.clone(), &set, 0).await?;
            }
        }
        for name in &request.estimate {
            self.add(Purpose::Estimate, self.version(name)?, &set, 0).await?;
        }

        let training = Training {
            dataset: parent.training.dataset.clone(),
            set: self.put(&set).await?,
            clips: set.examples.len() as u64,
            recipe,
            parent: Some(Box::new(Parent {
                name: parent_name.to_string(),
                members: parent.members.clone(),
                warm: asked.warm.then_some(parent.training.full_recipe().epochs),
                datasets: with.into_iter().map(|(version, _)| version).collect(),
                labels,
            })),
        };
        // The newly labelled clips are the hardest, so leaving them out of one side alone would flatter it.
        let measured = Ensemble { training: Training { set: training.set, ..parent.training }, ..parent };
        let inputs = std::mem::take(&mut self.inputs);
        Ok(Retrain {
            before: Run {
                ensemble: parent_name,
                members: Members::Of(measured),
                inputs: inputs[calibrated..].to_vec(),
            },
            after: Run { ensemble: name, members: Members::Train(training, members), inputs },
        })
    }

    /// The parent's recipe and number of members, but for what the request changes.
    fn recipe(&self, parent: &Ensemble, asked: &v1::Retrain) -> Result<(Recipe, u32), Status> {
        let had = parent.members.len() as u32;
        let members = check_members(asked.members.unwrap_or(had))?;
        if asked.warm && members > had {
            return Err(Status::invalid_argument(format!(
                "a warm start goes on from each old member, and {} has {had}, not {members}",
                asked.parent
            )));
        }
        let full = parent.training.full_recipe();
        let usual = if asked.warm { full.warm() } else { full };
        let count = |asked: Option<u32>, usual| asked.and_then(NonZeroU32::new).unwrap_or(usual);
        let recipe = Recipe {
            epochs: count(asked.epochs, usual.epochs),
            batch: count(asked.batch, usual.batch),
            seed: asked.seed.unwrap_or(usual.seed),
            precision: self.asked.unwrap_or(usual.precision),
        };
        Ok((recipe, members))
    }

    /// Calibrates on the very sets that the parent did, but for any that is now trained on.
    async fn calibrate_as(&mut self, parent: &Ensemble, set: &TrainingSet) -> Result<(), Status> {
        let mut refusals = Vec::new();
        for tallied in &parent.calibration {
            match self.add(Purpose::Calibrate, tallied.dataset.clone(), set, 0).await {
                Err(why) if why.code() == Code::InvalidArgument => refusals.push(why.message().to_owned()),
                added => added.map(drop)?,
            }
        }
        if self.inputs.is_empty() {
            return Err(Status::invalid_argument(format!(
                "no labelled set would be left to calibrate on; `tutti calibrate` adds another. {}",
                refusals.join("; ")
            )));
        }
        self.resolved.notes.extend(refusals.iter().map(|why| format!("left out of the calibration: {why}")));
        Ok(())
    }
}
