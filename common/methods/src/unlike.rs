//! Whether a dataset is like those that its estimate was calibrated on. Synthetic shifts vouch for nothing here.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Calibration, CalibrationPoint, Estimator, Evidence, Tally};

/// How far outside the calibration sets' SAQ or RAQ a dataset's may lie.
const FAR_QUALITY: f64 = 0.1;
/// Near 1 there is no room for that, so doubt, or 1 - SAQ, may also be this many times less than theirs, if with theirs
/// it would have come to this many clips.
const FAR_DOUBT: f64 = 10.0;
/// In the units of `Embeddings::distance`. On the suite, other recordings from the calibration set's own sources lie
/// under 0.2 away, and other music or speakers from 0.35 up.
const FAR_SOUND: f64 = 0.5;
const NEAR_SOUND: f64 = 0.25;

/// How a dataset differs from every calibration set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unlike {
    /// Its SAQ is far below theirs.
    Dissent,
    /// Its SAQ is far above theirs, as when every member gives one answer to a sound that none knows.
    Agreement,
    /// Its RAQ is far below theirs.
    Referee,
    /// Its clips' embeddings lie far from theirs.
    Sound,
}

impl fmt::Display for Unlike {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Dissent => "the members agree far less on it",
            Self::Agreement => "the members agree far more on it",
            Self::Referee => "the referee disagrees with the members far more on it",
            Self::Sound => "it sounds different to the network",
        })
    }
}

/// A dataset beside the calibration sets.
pub(crate) struct Likeness {
    pub unlike: Vec<Unlike>,
    /// Whether it seems to be more of one of them.
    pub near: bool,
}

impl Likeness {
    pub fn of(
        tally: &Tally,
        qualities: &BTreeMap<Estimator, f64>,
        sets: &[Evidence],
        calibration: &Calibration,
    ) -> Self {
        let distances =
            sets.iter().filter_map(|set| tally.all.embeddings.distance(&set.tally.labelled.embeddings));
        let distance = distances.reduce(f64::min);
        let beyond_all = |quality: Estimator, is_far: &dyn Fn(f64, f64) -> bool| {
            let known = |point: &CalibrationPoint| {
                qualities
                    .get(&quality)
                    .zip(point.qualities.get(&quality))
                    .is_some_and(|(&own, &known)| is_far(own, known))
            };
            calibration.points.iter().all(known)
        };
        let is_lower = |own: f64, known: f64| known - own > FAR_QUALITY;
        let has_no_doubt = |saq: f64, known: f64| {
            (1.0 - saq) * FAR_DOUBT < 1.0 - known && (1.0 - known) * tally.all.clips() as f64 > FAR_DOUBT
        };
        let ways = [
            beyond_all(Estimator::Saq, &is_lower).then_some(Unlike::Dissent),
            beyond_all(Estimator::Saq, &|saq, known| saq - known > FAR_QUALITY || has_no_doubt(saq, known))
                .then_some(Unlike::Agreement),
            beyond_all(Estimator::Raq, &is_lower).then_some(Unlike::Referee),
            distance.filter(|&distance| distance > FAR_SOUND).map(|_| Unlike::Sound),
        ];
        let unlike: Vec<_> = ways.into_iter().flatten().collect();
        Self { near: unlike.is_empty() && distance.is_some_and(|distance| distance < NEAR_SOUND), unlike }
    }
}
