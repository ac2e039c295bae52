//! What a job is asked to do, and the ensembles that jobs make.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tutti_core::{Digest, Name, ParseError, Precision, Recipe};
use tutti_store::Format;

/// The most members in an ensemble.
pub const MAX_MEMBERS: u32 = 1000;

/// Names a job by its spec, so that asking again for the same thing finds the same job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId(u64);

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:012x}", self.0)
    }
}

impl FromStr for JobId {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        u64::from_str_radix(text, 16).map(Self).map_err(|_| ParseError::new(text, "a job's id"))
    }
}

/// One version of a dataset, with the name that it had.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// For people.
    pub name: String,
    /// The stored dataset.
    pub digest: Digest,
}

/// Trained members, and what their estimates rest on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ensemble {
    /// What they were trained on, and how.
    pub training: Training,
    /// The stored members, in order.
    pub members: Vec<Digest>,
    /// The validation set, then the labelled sets that were added.
    pub calibration: Vec<Tallied>,
}

impl Ensemble {
    /// Adds labelled sets. One that is already there, by name or by content, is replaced where it stands.
    pub fn calibrate(&mut self, sets: impl IntoIterator<Item = Tallied>) {
        for set in sets {
            let same = |old: &&mut Tallied| old.dataset.name == set.dataset.name || old.tally == set.tally;
            match self.calibration.iter_mut().find(same) {
                Some(old) => *old = set,
                None => self.calibration.push(set),
            }
        }
    }
}

/// All that decides an ensemble's members, their number aside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Training {
    /// The dataset that the user gave.
    pub dataset: Version,
    /// The stored training set, which was drawn from it.
    pub set: Digest,
    /// The number of clips in that set.
    pub clips: u64,
    /// How each member is trained.
    pub recipe: Recipe,
}

/// A dataset on which an ensemble's votes have been counted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tallied {
    /// The dataset.
    pub dataset: Version,
    /// The stored tally.
    pub tally: Digest,
}

/// A job, with every name that it was given pinned to content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobSpec {
    /// The name of the ensemble that it makes or uses.
    pub ensemble: Name,
    /// Where that ensemble's members come from.
    pub members: Members,
    /// The datasets that they run over.
    pub inputs: Vec<Input>,
    /// What its tasks compute in.
    pub precision: Precision,
    /// The version of the kernels that its tasks need.
    pub numerics: u32,
}

/// Where a job's members come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Members {
    /// It trains this many.
    Train(Training, u32),
    /// They exist.
    Of(Ensemble),
}

/// A dataset that a job runs its members over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    /// What for.
    pub purpose: Purpose,
    /// The dataset.
    pub dataset: Version,
    /// Its parts, each with its number of clips.
    pub parts: Vec<(Digest, u32)>,
}

/// Why a job runs its members over a dataset.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    /// To add it to the ensemble's calibration.
    Calibrate,
    /// To estimate the accuracy on it.
    Estimate,
    /// For the predictions alone. Its labels are not looked at.
    Predict,
}

impl Format for JobSpec {
    const KIND: &'static str = "job";
}

impl JobSpec {
    /// The id of this job.
    pub fn id(&self) -> JobId {
        Digest::of(&tutti_store::seal(self)).short().parse().expect("twelve hex digits fit an id")
    }

    /// What its members were, or will be, trained on.
    pub fn training(&self) -> &Training {
        match &self.members {
            Members::Train(training, _) => training,
            Members::Of(ensemble) => &ensemble.training,
        }
    }

    /// What it does, in words.
    pub fn title(&self) -> String {
        let names = |purpose| {
            let inputs = self.inputs.iter().filter(|input| input.purpose == purpose);
            inputs.map(|input| input.dataset.name.as_str()).collect::<Vec<_>>().join(", ")
        };
        let first = match &self.members {
            Members::Train(training, 1) => ("train", format!("1 member on {}", training.dataset.name)),
            Members::Train(training, count) => {
                ("train", format!("{count} members on {}", training.dataset.name))
            }
            Members::Of(_) => ("calibrate on", names(Purpose::Calibrate)),
        };
        let steps = [first, ("estimate", names(Purpose::Estimate)), ("predict", names(Purpose::Predict))];
        let steps =
            steps.iter().filter(|(_, what)| !what.is_empty()).map(|(verb, what)| format!("{verb} {what}"));
        let steps = steps.collect::<Vec<_>>().join("; ");
        format!("{}: {}", self.ensemble, if steps.is_empty() { "fit its calibration" } else { &steps })
    }
}
