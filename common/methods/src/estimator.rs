//! The estimators, and the qualities that stand in for accuracy where there are no labels.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::tally::Agreement;

/// A way to estimate accuracy. Most are a line on a quality in [0, 1] that needs no labels. A quality is named
/// after the estimator that brought it in: RAQ, SAQ, MCQ, EAQ, RTQ or GDE.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Estimator {
    /// The default: between SAQ's figure and RAQ's, by how well the referee does beside the members.
    Blend,
    /// Referee agreement: the share of the members' choices that are the referee's.
    Raq,
    /// Soft agreement: the mean probability that a member gives to another member's choice.
    Saq,
    /// The share of clips on which fewer than `k` members dissent: R(k) in the paper.
    Mcq,
    /// The mean over clips of the largest member-averaged probability.
    Eaq,
    /// The accuracy, on the training set, of networks trained on a member's labels for the dataset.
    Rtq,
    /// The chance that two members agree, as it is (Jiang et al. 2022).
    Gde,
    /// The share of clips above the confidence that matches the labelled clips' accuracy (Garg et al. 2022).
    Atc,
    /// The labelled clips' accuracy, plus the change in mean confidence.
    Doc,
    /// Each class's recall on the labelled clips, weighed by the dataset's estimated class mix.
    Mix,
    /// A line on GDE, fitted to synthetic shifts of the labelled clips.
    Shifts,
}

impl Estimator {
    /// The quality that it is a line on, if it is one.
    pub fn quality(self) -> Option<Self> {
        match self {
            Self::Raq | Self::Saq | Self::Mcq | Self::Rtq => Some(self),
            Self::Eaq | Self::Doc => Some(Self::Eaq),
            Self::Gde | Self::Shifts => Some(Self::Gde),
            Self::Blend | Self::Atc | Self::Mix => None,
        }
    }
}

impl fmt::Display for Estimator {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Blend => "Blend",
            Self::Raq => "RAQ",
            Self::Saq => "SAQ",
            Self::Mcq => "MCQ",
            Self::Eaq => "EAQ",
            Self::Rtq => "RTQ",
            Self::Gde => "GDE",
            Self::Atc => "ATC",
            Self::Doc => "DoC",
            Self::Mix => "Class mix",
            Self::Shifts => "Shifts",
        })
    }
}

/// The qualities of one or more clips. A lone member has no SAQ or GDE.
pub(crate) fn qualities(agreement: &Agreement, members: usize, rtq: Option<f64>) -> BTreeMap<Estimator, f64> {
    let clips = agreement.clips();
    let known = [
        (Estimator::Raq, agreement.calls().map(|calls| calls.upheld(members)[0])),
        (Estimator::Saq, per_pair(agreement.support, clips, members)),
        (
            Estimator::Mcq,
            Some(agreement.bins.iter().take(default_k(members)).sum::<u64>() as f64 / clips as f64),
        ),
        (Estimator::Eaq, Some(agreement.confidence / clips as f64)),
        (Estimator::Rtq, rtq),
        (Estimator::Gde, per_pair(agreement.pairs as f64, clips, members)),
    ];
    known.into_iter().filter_map(|(name, quality)| Some((name, quality?))).collect()
}

/// The mean from a sum over some clips and every ordered pair of members.
pub(crate) fn per_pair(sum: f64, clips: u64, members: usize) -> Option<f64> {
    (members > 1 && clips > 0).then(|| sum / clips as f64 / (members * (members - 1)) as f64)
}

/// The paper's 4 bins for 21 members, scaled to any number.
pub(crate) fn default_k(members: usize) -> usize {
    ((4.0 * members as f64 / 21.0).round() as usize).max(1)
}
