//! What labelled datasets say about each estimator.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::blend::{Blend, raq_line, weight};
use crate::confidences::{Confidences, Threshold};
use crate::confusion::Confusion;
use crate::estimator::{per_pair, qualities};
use crate::{Error, Estimator, Evidence, Line, Tally, saq};

/// The estimators' lines, and the labelled datasets that they were fitted to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// For each estimator that is a line and has what it needs. `None` where the points allow no line, as when a
    /// quality is 0 on all of them.
    pub lines: BTreeMap<Estimator, Option<Line>>,
    /// RAQ's share of the blend, if the ensemble has a referee. The rest is SAQ's.
    pub referee_weight: Option<f64>,
    /// One for each labelled dataset, in the order given.
    pub points: Vec<CalibrationPoint>,
    /// One for each synthetic shift of each of those.
    pub shifted: Vec<CalibrationPoint>,
}

/// The labelled clips of one dataset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CalibrationPoint {
    /// The dataset's name.
    pub name: String,
    /// Its labelled clips, which all the figures here are of.
    pub clips: u64,
    /// Its qualities.
    pub qualities: BTreeMap<Estimator, f64>,
    /// The mean accuracy of a member.
    pub accuracy: f64,
    /// The accuracy of the majority vote.
    pub vote_accuracy: f64,
    /// The accuracy of always answering with the commonest label.
    pub baseline: f64,
    /// The accuracy of the ensemble's referee, if it has one.
    pub referee_accuracy: Option<f64>,
    /// The vote's precision for each class, as [a dataset's](crate::DatasetEstimate::precision). Empty for a shift.
    pub precision: Vec<Option<f64>>,
    /// Its recall, likewise.
    pub recall: Vec<Option<f64>>,
}

impl CalibrationPoint {
    fn of(name: &str, tally: &Tally, rtq: Option<f64>) -> Option<Self> {
        Some(Self {
            name: name.into(),
            clips: tally.labelled.clips(),
            accuracy: tally.accuracy()?,
            vote_accuracy: tally.vote_accuracy()?,
            baseline: tally.baseline()?,
            referee_accuracy: tally.referee_accuracy(),
            qualities: qualities(&tally.labelled, tally.members, rtq),
            precision: Vec::new(),
            recall: Vec::new(),
        })
    }
}

impl Calibration {
    /// `rtq` says whether any dataset needs RTQ's line.
    pub(crate) fn fit(sets: &[Evidence], rtq: bool) -> Result<Self, Error> {
        let (mut points, mut shifted) = (Vec::new(), Vec::new());
        for Evidence { name, tally, shifted: copies, rtq, .. } in sets {
            let unlabelled = || Error::Unlabelled { dataset: name.clone() };
            let (precision, recall) = tally.precision_and_recall();
            let point = CalibrationPoint::of(name, tally, *rtq).ok_or_else(unlabelled)?;
            points.push(CalibrationPoint { precision, recall, ..point });
            let point =
                |(shift, copy): &(_, _)| CalibrationPoint::of(&format!("{name}, {shift}"), copy, None);
            shifted.extend(copies.iter().filter_map(point));
        }
        let [mcq, eaq, gde] = [Estimator::Mcq, Estimator::Eaq, Estimator::Gde].map(|q| plane(&points, q));
        let mut lines = BTreeMap::from([
            (Estimator::Mcq, Line::fit(&mcq)),
            (Estimator::Eaq, Line::fit(&eaq)),
            (Estimator::Doc, Some(Line::with_slope(1.0, &eaq))),
        ]);
        if rtq {
            lines.insert(Estimator::Rtq, Some(Line::fit_rtq(&plane(&points, Estimator::Rtq))));
        }
        lines.extend(raq_line(&points).map(|line| (Estimator::Raq, Some(line))));
        if !gde.is_empty() {
            lines.insert(Estimator::Saq, Some(saq::line(&points, &shifted)));
            lines.insert(Estimator::Gde, Some(Line::IDENTITY));
        }
        if !gde.is_empty() && !shifted.is_empty() {
            let remixed = sets.iter().flat_map(|set| remixed(&set.tally));
            let all: Vec<_> = gde.into_iter().chain(plane(&shifted, Estimator::Gde)).chain(remixed).collect();
            lines.insert(Estimator::Shifts, Line::least_squares(&all).filter(|line| line.slope > 0.0));
        }
        Ok(Self { lines, referee_weight: weight(&points, &shifted), points, shifted })
    }

    /// What the default estimate is made with. A lone member has none.
    pub(crate) fn blend(&self) -> Option<Blend> {
        let line = |estimator| *self.lines.get(&estimator)?;
        let weight = self.referee_weight.unwrap_or(0.0);
        Some(Blend { saq: line(Estimator::Saq)?, raq: line(Estimator::Raq), weight })
    }
}

/// The points that have a quality, as `[quality, accuracy]`.
pub(crate) fn plane(points: &[CalibrationPoint], quality: Estimator) -> Vec<[f64; 2]> {
    points.iter().filter_map(|point| Some([*point.qualities.get(&quality)?, point.accuracy])).collect()
}

/// `[GDE, accuracy]` for two other class proportions, which need no new audio: half of the clips are as they were,
/// and half are of the class that members agree on least, or most.
fn remixed(tally: &Tally) -> Vec<[f64; 2]> {
    let point = |pairs: u64, right: u64, clips| {
        Some([
            per_pair(pairs as f64, clips, tally.members)?,
            right as f64 / clips as f64 / tally.members as f64,
        ])
    };
    let mut classes: Vec<_> =
        tally.by_label.iter().filter_map(|c| point(c.pairs, c.right_members, c.clips)).collect();
    classes.sort_by(|a, b| a[0].total_cmp(&b[0]));
    match (point(tally.labelled.pairs, tally.confusion.right(), tally.labelled.clips()), &classes[..]) {
        (Some([x, y]), [least, .., most]) => {
            [least, most].map(|&[u, v]| [x.midpoint(u), y.midpoint(v)]).into()
        }
        _ => Vec::new(),
    }
}

/// What ATC and the class mix take from the labelled clips of all the calibration sets together.
pub(crate) struct Pooled {
    pub threshold: Threshold,
    pub confusion: Confusion,
    /// The referee's.
    pub called: Confusion,
}

impl Pooled {
    pub fn of(sets: &[Evidence]) -> Self {
        let (mut confidences, mut confusion, mut choices) = (Confidences::default(), Confusion::default(), 0);
        let mut called = Confusion::default();
        for Evidence { tally, .. } in sets {
            called.merge(&tally.called);
            confidences.merge(&tally.labelled.confidences);
            confusion.merge(&tally.confusion);
            choices += tally.labelled.clips() * tally.members as u64;
        }
        Self {
            threshold: confidences.threshold(confusion.right() as f64 / choices as f64),
            confusion,
            called,
        }
    }
}
