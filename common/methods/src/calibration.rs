//! What labelled datasets say about each estimator.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Error, Estimator, Line, Tally};

/// Each estimator's line, and the labelled datasets that it was fitted to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// `None` for an estimator whose quality is 0 on every point: no line through the origin fits that.
    pub lines: BTreeMap<Estimator, Option<Line>>,
    /// One for each labelled dataset, in the order given.
    pub points: Vec<CalibrationPoint>,
}

/// The labelled clips of one dataset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CalibrationPoint {
    /// The dataset's name.
    pub name: String,
    /// Its labelled clips, which all the figures here are of.
    pub clips: u64,
    /// Each estimator's quality.
    pub qualities: BTreeMap<Estimator, f64>,
    /// The mean accuracy of a member.
    pub accuracy: f64,
    /// The accuracy of the majority vote.
    pub vote_accuracy: f64,
    /// The accuracy of always answering with the commonest label.
    pub baseline: f64,
}

impl CalibrationPoint {
    fn of(name: &str, tally: &Tally, k: usize) -> Option<Self> {
        Some(Self {
            name: name.into(),
            clips: tally.labelled.clips(),
            accuracy: tally.accuracy()?,
            vote_accuracy: tally.vote_accuracy()?,
            baseline: tally.baseline()?,
            qualities: Estimator::qualities(&tally.labelled, k),
        })
    }
}

impl Calibration {
    pub(crate) fn fit(sets: &[(String, Tally)], k: usize) -> Result<Self, Error> {
        let point = |(name, tally): &(String, Tally)| {
            CalibrationPoint::of(name, tally, k).ok_or_else(|| Error::Unlabelled { dataset: name.clone() })
        };
        let points = sets.iter().map(point).collect::<Result<Vec<_>, _>>()?;
        let lines = Estimator::ALL.map(|estimator| (estimator, Line::fit(&plane(&points, estimator)))).into();
        Ok(Self { lines, points })
    }
}

/// The points as `[quality, accuracy]`.
pub(crate) fn plane(points: &[CalibrationPoint], estimator: Estimator) -> Vec<[f64; 2]> {
    points.iter().map(|point| [point.qualities[&estimator], point.accuracy]).collect()
}
