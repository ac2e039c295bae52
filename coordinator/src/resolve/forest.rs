//! From a request for features, or for a forest's work, to its spec.

use tonic::Status;
use tutti_core::{Digest, Extractor, Name, Rate};
use tutti_methods::learning::{Features, Forest};
use tutti_proto::{required, v1};
use tutti_store::{Dataset, Named, TrainingSet};

use super::{Resolver, refusal};
use crate::job::{Extraction, ForestRun, Input, Purpose, Trees, Version};

/// The most clips to learn on. Their features are all held in memory, and gone through after each answer.
const MAX_CLIPS: usize = 1_000_000;

impl Resolver {
    pub(super) async fn extraction(&mut self, request: &v1::Extraction) -> Result<Extraction, Status> {
        let extractor: Extractor = required(request.extractor.clone(), "extractor")?.try_into()?;
        self.resolved.stored.extend(extractor.weights());
        let (mut inputs, mut first) = (Vec::new(), None);
        for name in &request.datasets {
            let version = self.version(name)?;
            let dataset = self.roster(&version).await?;
            if dataset.clips.len() > MAX_CLIPS {
                return Err(Status::invalid_argument(format!(
                    "{name} has {} clips, and a forest learns on at most {MAX_CLIPS}; learn on a part of it, then \
                     `tutti predict` on the whole",
                    dataset.clips.len()
                )));
            }
            let heard = first.get_or_insert(TrainingSet { rate: dataset.rate, ..TrainingSet::default() });
            tutti_dataset::check_rate(&dataset, heard).map_err(|error| refusal(&version, error))?;
            inputs.push(input(extractor, Purpose::Measure, version, &dataset)?);
        }
        Ok(Extraction { extractor, inputs })
    }

    pub(super) async fn forest_run(
        &mut self,
        ensemble: Name,
        trees: Trees,
        request: &v1::JobRequest,
    ) -> Result<ForestRun, Status> {
        if !request.calibrate.is_empty() || request.rtq_trials > 0 || request.estimate_as_before {
            return Err(tutti_proto::is_a_forest(ensemble.as_str()));
        }
        // Learning may give the name to another forest at any moment, after which nothing else names these.
        self.resolved.stored.extend([trees.forest, trees.set]);
        let (set, mut inputs) = (self.read::<TrainingSet>(trees.set).await?, Vec::new());
        for (index, name) in request.estimate.iter().chain(&request.predict).enumerate() {
            let purpose = if index < request.estimate.len() { Purpose::Estimate } else { Purpose::Predict };
            let version = self.version(name)?;
            let dataset = self.roster(&version).await?;
            tutti_dataset::check_rate(&dataset, &set).map_err(|error| refusal(&version, error))?;
            let mut input = input(trees.extractor, purpose, version, &dataset)?;
            if let (Extractor::Table, Some(&first)) = (trees.extractor, dataset.features.first()) {
                let found = self.read::<Features>(first).await?.width();
                let expected = self.read::<Forest>(trees.forest).await?.width();
                if found != expected {
                    return Err(Status::invalid_argument(format!(
                        "{name} has {found} features for each clip, and {ensemble} learnt from {expected}"
                    )));
                }
            }
            if purpose == Purpose::Estimate {
                input.audit = Some(self.audit(name, &dataset, &set).ok_or_else(|| {
                    let why: String = self.resolved.notes.iter().map(|note| format!("\n  {note}")).collect();
                    Status::failed_precondition(format!(
                        "{ensemble} is a forest, whose accuracy only an audit measures: label the clips of \
                         `tutti audit {ensemble} {name}` first{why}"
                    ))
                })?);
            }
            inputs.push(input);
        }
        Ok(ForestRun { ensemble, trees, inputs })
    }
}

/// A dataset as something for `extractor` to work on.
fn input(
    extractor: Extractor,
    purpose: Purpose,
    version: Version,
    dataset: &Dataset<impl Named>,
) -> Result<Input, Status> {
    let refused = |why: String| Err(Status::invalid_argument(format!("dataset {}: {why}", version.name)));
    match extractor {
        Extractor::Table if dataset.features.is_empty() => {
            refused("it was not read from a table of features, and the forest learns from one".into())
        }
        Extractor::Vggish(_) if dataset.rate != Rate::default() => {
            refused(format!("it has {} Hz, and VGGish hears {} Hz", dataset.rate, Rate::default()))
        }
        _ => Ok(Input::new(purpose, version, parts(extractor, dataset))),
    }
}

/// What [`Input::parts`] is for a dataset that `extractor` works on.
pub(crate) fn parts(extractor: Extractor, dataset: &Dataset<impl Named>) -> Vec<(Digest, u32)> {
    match extractor {
        Extractor::Table => {
            dataset.features.iter().zip(&dataset.parts).map(|(&it, part)| (it, part.1)).collect()
        }
        _ => dataset.parts.clone(),
    }
}
