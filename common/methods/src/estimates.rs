//! From tallies to the figures that the user reads.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::blend::Blend;
use crate::calibration::Pooled;
use crate::estimator::{default_k, qualities};
use crate::range::range;
use crate::tally::Calls;
use crate::unlike::Likeness;
use crate::{Audit, Calibration, Error, Estimator, Line, Tally, Unlike, saq};

/// One ensemble's estimates. Serialised, this is `estimates.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimates {
    /// How many members voted.
    pub members: usize,
    /// How many bins MCQ counts.
    pub k: usize,
    /// The classes' names, in the order of every count by class.
    pub classes: Vec<String>,
    /// The estimator behind each dataset's `estimate`: the blend, or SAQ if there is no referee. For a lone member it is
    /// RAQ if that would have most of the say, and else ATC.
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
    /// Its qualities.
    pub qualities: BTreeMap<Estimator, f64>,
    /// The figure of each estimator that has what it needs. `None` where the calibration allows it no line.
    pub estimates: BTreeMap<Estimator, Option<f64>>,
    /// The estimated mean accuracy of a member.
    pub estimate: f64,
    /// Where that accuracy plausibly lies, `[low, high]`. Not a confidence interval.
    pub range: [f64; 2],
    /// The estimated accuracy of the majority vote.
    pub vote_estimate: f64,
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
    /// The estimated share of the clips that each class truly has.
    pub class_mix: Vec<f64>,
    /// The vote's precision for each class, on the labelled clips. `None` for a class that won none of them.
    pub precision: Vec<Option<f64>>,
    /// The vote's recall for each class. `None` for a class that labels no clip.
    pub recall: Vec<Option<f64>>,
    /// How it is unlike every calibration set. If in any way, it needs an audit.
    pub unlike: Vec<Unlike>,
    /// What its audit shows, if it has one with labels.
    pub audit: Option<Audit>,
}

impl DatasetEstimate {
    /// Whether its true accuracy lies in its range, if that is known.
    pub fn is_in_range(&self) -> Option<bool> {
        self.accuracy.map(|accuracy| (self.range[0]..=self.range[1]).contains(&accuracy))
    }
}

/// What is known of one dataset.
#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    /// The dataset's name.
    pub name: String,
    /// The members' votes on it.
    pub tally: Tally,
    /// For a calibration set: the name of each synthetic shift, and the votes on its clips after that shift.
    pub shifted: Vec<(String, Tally)>,
    /// Its RTQ, if that was asked for.
    pub rtq: Option<f64>,
    /// What its audit shows. It is passed on, and moves no estimate.
    pub audit: Option<Audit>,
}

impl Evidence {
    /// A dataset of which only the votes are known.
    pub fn new(name: impl Into<String>, tally: Tally) -> Self {
        Self { name: name.into(), tally, shifted: Vec::new(), rtq: None, audit: None }
    }
}

/// Calibrates on the labelled clips of `calibration`, and estimates each of `datasets`, of which there may be
/// none. Their labels, if any, fill in the true figures and move no estimate.
pub fn estimate(
    classes: &[String],
    calibration: &[Evidence],
    datasets: &[Evidence],
) -> Result<Estimates, Error> {
    let members = calibration.first().ok_or(Error::Uncalibrated)?.tally.members;
    for set in calibration.iter().chain(datasets) {
        set.tally.check(&set.name, (members, classes.len()))?;
    }
    let sets = calibration;
    let calibration = Calibration::fit(sets, datasets.iter().any(|dataset| dataset.rtq.is_some()))?;
    let pooled = Pooled::of(sets);
    let blend = calibration.blend();
    let estimator = match blend {
        Some(Blend { raq: Some(_), .. }) => Estimator::Blend,
        Some(_) => Estimator::Saq,
        None if calibration.referee_weight.is_some_and(|weight| weight > 0.5) => Estimator::Raq,
        None => Estimator::Atc,
    };

    let dataset = |evidence: &Evidence| {
        let Evidence { name, tally, rtq, audit, .. } = evidence;
        let (clips, qualities) = (tally.all.clips(), qualities(&tally.all, members, *rtq));
        let on_line = |(&estimator, line): (&Estimator, &Option<Line>)| {
            let quality = *qualities.get(&estimator.quality()?)?;
            Some((estimator, line.map(|line| line.at(quality))))
        };
        let mut estimates: BTreeMap<_, _> = calibration.lines.iter().filter_map(on_line).collect();
        let atc = tally.all.confidences.share_above(pooled.threshold);
        let chosen = tally.all.shares();
        let (mix, by_mix) = pooled.confusion.explain(&chosen);
        estimates.extend([(Estimator::Atc, Some(atc)), (Estimator::Mix, Some(by_mix))]);
        let Likeness { unlike, near } = Likeness::of(tally, &qualities, sets, &calibration);
        let (estimate, range) = match &blend {
            Some(blend) => (blend.at(&qualities), range(&calibration, blend, &qualities, clips, near)),
            // Nothing is known of how far off one member's figure may be.
            None => (estimates.get(&estimator).copied().flatten().unwrap_or(atc), [0.0, 1.0]),
        };
        estimates.insert(estimator, Some(estimate));
        let calls = tally.all.calls().filter(|_| calibration.referee_weight.is_some());
        let between = |own, called| blend.map_or(own, |blend| blend.between(own, called));
        let called_gain = calls.map(|calls| calls.upheld(members)).map(|[member, vote]| vote - member);
        let gain = between(saq::gain(&tally.all, members), called_gain);
        let called = calls
            .map(Calls::shares)
            .map(|shares| pooled.called.temper(&pooled.called.explain(&shares).0, &shares));
        let class_mix = pooled.confusion.temper(&mix, &chosen).into_iter().enumerate();
        let class_mix = class_mix.map(|(class, share)| between(share, called.as_ref().map(|mix| mix[class])));
        let (precision, recall) = tally.precision_and_recall();
        DatasetEstimate {
            name: name.clone(),
            clips,
            bins: tally.all.bins.clone(),
            qualities,
            estimates,
            estimate,
            range,
            vote_estimate: (estimate + gain).clamp(0.0, 1.0),
            accuracy: tally.accuracy(),
            vote_accuracy: tally.vote_accuracy(),
            baseline: tally.baseline(),
            labelled: tally.labelled.clips(),
            trained_on: tally.trained_on,
            calibrated_on: sets.iter().any(|set| set.tally.has_the_labelled_clips_of(tally)),
            predicted: tally.all.predicted.clone(),
            class_mix: class_mix.collect(),
            precision,
            recall,
            unlike,
            audit: *audit,
        }
    };
    let datasets = datasets.iter().map(dataset).collect();
    Ok(Estimates {
        members,
        k: default_k(members),
        classes: classes.to_vec(),
        estimator,
        datasets,
        calibration,
    })
}
