//! Votes, estimators, audits and queues: from an ensemble's probabilities to its accuracy. Does no IO.
//!
//! Add each clip of a dataset to a [`Tally`], then hand the tallies to [`estimate`]. The method is that of
//! You, Liu and Liu (IEEE Access, 2022), "the paper". *Accuracy* is the mean accuracy of a single member;
//! that of the majority is always called *vote accuracy*.

mod audit;
mod blend;
mod calibration;
mod classes;
mod confidences;
mod confusion;
mod embeddings;
mod estimates;
mod estimator;
#[cfg(test)]
mod fixtures;
mod interval;
pub mod learning;
mod line;
mod queue;
mod range;
mod referee;
mod saq;
pub mod study;
mod tally;
mod unlike;
mod vote;

pub use audit::{Audit, AuditDesign};
pub use calibration::{Calibration, CalibrationPoint};
pub use classes::ClassScore;
pub use estimates::{DatasetEstimate, Estimates, Evidence, estimate};
pub use estimator::Estimator;
pub use line::{Line, SETS_FOR_FREE_LINE};
pub use queue::Votes;
pub use referee::{Moments, Referee};
pub use tally::Tally;
pub use unlike::Unlike;
pub use vote::{Ballots, Vote};

/// Why there can be no estimate.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The user must give a labelled dataset.
    #[error("the ensemble is not calibrated: an estimate needs at least one labelled dataset")]
    Uncalibrated,
    /// The user must give another dataset.
    #[error("{dataset:?} has no clips")]
    Empty {
        /// Its name.
        dataset: String,
    },
    /// The user must give another dataset.
    #[error("every clip of {dataset:?} was trained on ({clips} in all), so none is left to measure")]
    AllTrainedOn {
        /// Its name.
        dataset: String,
        /// How many were left out.
        clips: u64,
    },
    /// The user must give another dataset.
    #[error("cannot calibrate on {dataset:?}: it has no labelled clip that was not trained on")]
    Unlabelled {
        /// Its name.
        dataset: String,
    },
    /// Whatever produced the probabilities is at fault.
    #[error("the members' output is not a probability on {clips} of the clips of {dataset:?}")]
    NotProbabilities {
        /// Its name.
        dataset: String,
        /// How many clips have such output.
        clips: u64,
    },
    /// The caller mixed the tallies of different ensembles.
    #[error("{dataset:?} was voted on with {found:?} members and classes, where {expected:?} were expected")]
    OtherEnsemble {
        /// Its name.
        dataset: String,
        /// Its members and classes.
        found: (usize, usize),
        /// Those of the first calibration set and the list of classes.
        expected: (usize, usize),
    },
}
