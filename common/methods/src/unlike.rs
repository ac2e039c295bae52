//! Whether a dataset is like those that its estimate was calibrated on.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Calibration, Estimator, Evidence};

/// How a dataset differs from every calibration set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unlike {
    /// By its quality.
    Agreement,
    /// By its clips' embeddings.
    Sound,
}

impl fmt::Display for Unlike {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Agreement => "the members agree far less on it",
            Self::Sound => "it sounds different to the network",
        })
    }
}

pub(crate) fn unlike(
    dataset: &Evidence,
    gde: Option<f64>,
    sets: &[Evidence],
    calibration: &Calibration,
) -> Vec<Unlike> {
    let agreement =
        gde.is_some_and(|gde| calibration.points.iter().all(|p| gde < p.qualities[&Estimator::Gde] - 0.1));
    let sound = sets
        .iter()
        .all(|set| dataset.tally.embeddings.distance(&set.tally.embeddings).is_some_and(|d| d > 1.0));
    [agreement.then_some(Unlike::Agreement), sound.then_some(Unlike::Sound)].into_iter().flatten().collect()
}
