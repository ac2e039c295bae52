//! A study's tables and figures, with any published figures beside its own.

mod figures;
mod tables;

use std::collections::BTreeMap;

use serde::Deserialize;
use tutti_core::Strategy;
use tutti_methods::study::{Findings, Method, Retrained, Retraining};

pub use self::figures::study_figures;
pub use self::tables::{Table, study_tables};

/// What someone else found with an ensemble on the same datasets. Accuracies and qualities are in percent,
/// and errors in points.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Published {
    /// Each method's error, leaving out each dataset in turn.
    pub leave_one_out: BTreeMap<Method, f64>,
    /// Each method's error, by the one set.
    pub one_set: BTreeMap<Method, f64>,
    /// Each method's correlation with accuracy.
    pub correlation: BTreeMap<Method, f64>,
    /// By the dataset's name.
    pub datasets: BTreeMap<String, PublishedDataset>,
    /// By the name of the dataset that labels were added from.
    pub retraining: BTreeMap<String, PublishedRetraining>,
}

/// What was published of an ensemble on one dataset.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PublishedDataset {
    accuracy: Option<f64>,
    mcq: Option<f64>,
    rtq: Option<f64>,
}

/// What was published of queue against random.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PublishedRetraining {
    before: f64,
    labels: u32,
    queue: f64,
    random: f64,
}

/// A study's findings, and what was published for each ensemble, by its name.
#[derive(Clone, Copy, Debug)]
pub struct Study<'a> {
    /// What it found.
    pub findings: &'a Findings,
    /// What others did.
    pub published: &'a BTreeMap<String, Published>,
}

impl Study<'_> {
    fn published_accuracy(&self, ensemble: &str, experiment: &Retraining, point: &Retrained) -> Option<f64> {
        let published = self.published.get(ensemble)?.retraining.get(&experiment.dataset)?;
        match point.strategy {
            _ if point.labels == 0 => Some(published.before),
            _ if point.labels != published.labels => None,
            Strategy::Bins => Some(published.queue),
            Strategy::Random => Some(published.random),
            Strategy::Confidence | Strategy::Spread => None,
        }
    }
}
