//! From tallies to the figures that the user reads.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::calibration::plane;
use crate::estimator::default_k;
use crate::{Calibration, Error, Estimator, Tally, range};

/// One ensemble's estimates. Serialised, this is `estimates.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimates {
    /// How many members voted.
    pub members: usize,
    /// How many bins MCQ counts.
    pub k: usize,
    /// The classes' names, in the order of every count by class.
    pub classes: Vec<String>,
    /// The estimator behind each dataset's `estimate`: MCQ, unless it can tell nothing here.
    pub estimator: Estimator,
    /// One for each dataset, in the order given.
    pub datasets: Vec<DatasetEstimate>,
    /// What the estimates rest on.
    pub calibration: Calibration,
}

/// An ensemble on one dataset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DatasetEstimate {
    /// The dataset's name.
    pub name: String,
    /// The clips that the estimate is of: all that were not trained on.
    pub clips: u64,
    /// Clips by bin: first those with no dissent, then those where one member dissents, and so on.
    pub bins: Vec<u64>,
    /// Each estimator's quality.
    pub qualities: BTreeMap<Estimator, f64>,
    /// Each estimator's figure, if it has a line.
    pub estimates: BTreeMap<Estimator, Option<f64>>,
    /// The estimated mean accuracy of a member.
    pub estimate: f64,
    /// Where that accuracy plausibly lies, `[low, high]`. Not a confidence interval.
    pub range: [f64; 2],
    /// The true mean accuracy of a member, on the labelled clips.
    pub accuracy: Option<f64>,
    /// The true accuracy of the majority vote, on the labelled clips.
    pub vote_accuracy: Option<f64>,
    /// The accuracy of always answering with the commonest label, on the labelled clips.
    pub baseline: Option<f64>,
    /// How many of `clips` have a label.
    pub labelled: u64,
    /// Clips left out because the ensemble trained on them.
    pub trained_on: u64,
    /// Whether the line was fitted to this very dataset, so that its estimate is no test of the method.
    pub calibrated_on: bool,
    /// Clips by the class voted for.
    pub predicted: Vec<u64>,
}

/// Calibrates on the labelled clips of `calibration`, and estimates each of `datasets`, of which there may be
/// none. Their labels, if any, fill in the true figures and move no estimate.
pub fn estimate(
    classes: &[String],
    calibration: &[(String, Tally)],
    datasets: &[(String, Tally)],
) -> Result<Estimates, Error> {
    let members = calibration.first().ok_or(Error::Uncalibrated)?.1.members;
    for (name, tally) in calibration.iter().chain(datasets) {
        tally.check(name, (members, classes.len()))?;
    }
    let k = default_k(members);
    let (sets, calibration) = (calibration, Calibration::fit(calibration, k)?);
    let usable = Estimator::ALL.into_iter().filter(|estimator| estimator.is_informed_by(members));
    let usable: Vec<_> = usable.filter_map(|e| Some((e, calibration.lines[&e]?))).collect();
    let &(estimator, line) = usable.first().ok_or(Error::Uncalibrated)?;
    let sizes: Vec<_> = calibration.points.iter().map(|point| point.clips).collect();

    let dataset = |(name, tally): &(String, Tally)| {
        let (clips, qualities) = (tally.all.clips(), Estimator::qualities(&tally.all, k));
        let estimate = line.at(qualities[&estimator]);
        // A lone member can be sure and wrong on any share of the clips, with no other to show it.
        let mut range = if members > 1 { [estimate; 2] } else { [0.0, 1.0] };
        for (other, line) in &usable {
            let (points, quality) = (plane(&calibration.points, *other), qualities[other]);
            let miss = if *other == estimator { range::miss(&points, quality) } else { 0.0 };
            let [down, up] = range::sampling(line, &points, &sizes, quality, clips).map(|by| by.hypot(miss));
            range = [
                range[0].min(line.at(quality) - down).max(0.0),
                range[1].max(line.at(quality) + up).min(1.0),
            ];
        }
        DatasetEstimate {
            name: name.clone(),
            clips,
            bins: tally.all.bins.clone(),
            estimates: qualities.iter().map(|(&e, &q)| (e, calibration.lines[&e].map(|l| l.at(q)))).collect(),
            qualities,
            estimate,
            range,
            accuracy: tally.accuracy(),
            vote_accuracy: tally.vote_accuracy(),
            baseline: tally.baseline(),
            labelled: tally.labelled.clips(),
            trained_on: tally.trained_on,
            calibrated_on: sets.iter().any(|(_, set)| set.has_the_labelled_clips_of(tally)),
            predicted: tally.all.predicted.clone(),
        }
    };
    let datasets = datasets.iter().map(dataset).collect();
    Ok(Estimates { members, k, classes: classes.to_vec(), estimator, datasets, calibration })
}
