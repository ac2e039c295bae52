//! A dataset beside an ensemble's predictions on it.

use std::sync::Arc;

use futures::TryStreamExt;
use tutti_core::Digest;
use tutti_store::{Predictions, Roster, TrainingSet};

use super::Failure;
use crate::held::Held;

pub(super) struct Voted<'a> {
    pub training: TrainingSet,
    pub version: Digest,
    pub dataset: Arc<Roster>,
    predictions: &'a [Digest],
}

/// What the ensemble makes of one clip.
pub(super) struct Heard<'a> {
    /// Its place among the dataset's clips.
    pub index: usize,
    /// `[member][class]`
    pub probabilities: &'a [f32],
    pub embedding: &'a [f32],
    /// The referee's class for it.
    pub call: Option<u16>,
}

impl<'a> Voted<'a> {
    pub async fn read(
        lease: &Held<'_>,
        training: Digest,
        version: Digest,
        predictions: &'a [Digest],
    ) -> Result<Self, Failure> {
        let store = &lease.lane.worker.store;
        let (training, dataset) = tokio::try_join!(store.get(training), store.roster(version))?;
        Ok(Self { training, version, dataset, predictions })
    }

    /// Each clip's class by its source, as an index into the training set's.
    pub fn truth(&self) -> Result<Vec<Option<u16>>, Failure> {
        Ok(tutti_dataset::truth(&self.dataset, &self.training)?)
    }

    /// Visits each clip that was not trained on, and gives the number of the others.
    pub async fn each_clip(&self, lease: &Held<'_>, mut visit: impl FnMut(Heard)) -> Result<usize, Failure> {
        let trained_on = tutti_dataset::trained_on(&self.dataset, &self.training);
        let (mut parts, mut seen) = (lease.lane.worker.store.get_each::<Predictions>(self.predictions), 0);
        let mut members = None;
        while let Some(part) = parts.try_next().await? {
            if (part.members, part.classes)
                != (*members.get_or_insert(part.members), self.training.classes.len())
            {
                return Err(Failure::Inconsistent("predictions come from another ensemble"));
            }
            for (clip, (probabilities, embedding)) in part.embedded_clips().enumerate() {
                if trained_on.get(seen) == Some(&false) {
                    visit(Heard {
                        index: seen,
                        probabilities,
                        embedding,
                        call: part.calls.get(clip).copied(),
                    });
                }
                seen += 1;
            }
            lease.gauge.pulse();
        }
        match seen == trained_on.len() {
            true => Ok(trained_on.into_iter().filter(|&trained_on| trained_on).count()),
            false => Err(Failure::Inconsistent("the predictions are not one for each clip")),
        }
    }
}
