//! The qualities that stand in for accuracy where there are no labels.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::tally::Agreement;

/// A way to estimate accuracy: a quality in [0, 1] that needs no labels, and a line fitted to it.
///
/// Calibration, the range, the JSON and the report all go by [`Estimator::ALL`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Estimator {
    /// The share of clips on which fewer than `k` members dissent: R(k) in the paper.
    Mcq,
    /// The mean over clips of the largest member-averaged probability.
    Eaq,
}

impl Estimator {
    /// Every estimator, the preferred one first.
    pub const ALL: [Self; 2] = [Self::Mcq, Self::Eaq];

    /// Each estimator's quality on one or more clips.
    pub(crate) fn qualities(agreement: &Agreement, k: usize) -> BTreeMap<Self, f64> {
        let sum = |estimator| match estimator {
            Self::Mcq => agreement.bins.iter().take(k).sum::<u64>() as f64,
            Self::Eaq => agreement.confidence,
        };
        Self::ALL.map(|estimator| (estimator, sum(estimator) / agreement.clips() as f64)).into()
    }

    /// Whether its quality can differ between datasets: a lone member always agrees with itself.
    pub(crate) fn is_informed_by(self, members: usize) -> bool {
        match self {
            Self::Mcq => members > 1,
            Self::Eaq => true,
        }
    }
}

impl fmt::Display for Estimator {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Mcq => "MCQ",
            Self::Eaq => "EAQ",
        })
    }
}

/// The paper's 4 bins for 21 members, scaled to any number.
pub(crate) fn default_k(members: usize) -> usize {
    ((4.0 * members as f64 / 21.0).round() as usize).max(1)
}
