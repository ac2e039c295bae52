//! The work that a coordinator hands to workers.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Digest, Extractor, MemberSpec, Precision, Queue};

/// A piece of work whose result is one stored object, decided by these inputs alone.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Task {
    /// Trains a member.
    Train {
        /// The training set.
        training: Digest,
        /// Which member, and by what recipe.
        member: MemberSpec,
        /// The member whose weights it starts from, unless it starts from scratch.
        from: Option<Digest>,
    },
    /// Fits an ensemble's referee.
    Referee {
        /// The training set.
        training: Digest,
    },
    /// Runs all the members over the clips of one shard, giving their predictions.
    Infer {
        /// The members, in order.
        #[serde(serialize_with = "<[Digest]>::serialize")]
        members: Arc<[Digest]>,
        /// Their referee.
        referee: Digest,
        /// The clips.
        part: Digest,
        /// What to compute in, unless that is left to each device.
        precision: Option<Precision>,
    },
    /// Runs all the members over labelled clips that a synthetic shift has changed, giving their tally.
    Shift {
        /// The members, in order.
        #[serde(serialize_with = "<[Digest]>::serialize")]
        members: Arc<[Digest]>,
        /// Their referee.
        referee: Digest,
        /// The clips, in the form of a training set.
        set: Digest,
        /// The shift's name.
        shift: String,
        /// What to compute in, unless that is left to each device.
        precision: Option<Precision>,
    },
    /// Counts the votes on a dataset, giving its tally.
    Tally {
        /// The training set, for its classes and for the clips to leave out.
        training: Digest,
        /// The dataset, for its labels.
        dataset: Digest,
        /// The predictions for each of the dataset's parts.
        predictions: Vec<Digest>,
    },
    /// Measures accuracy by the labels of one of a dataset's audits.
    Audit {
        /// The training set, for its classes.
        training: Digest,
        /// The dataset, for its audits.
        dataset: Digest,
        /// The predictions for each of the dataset's parts.
        predictions: Vec<Digest>,
        /// An index into the dataset's draws.
        draw: u32,
    },
    /// Takes the vote on each clip of a dataset: all that a queue needs, in a hundredth of the bytes.
    Vote {
        /// The predictions for each of the dataset's parts.
        predictions: Vec<Digest>,
    },
    /// Counts the votes on a dataset's labelled clips for the first member, the first two, and so on.
    Sweep {
        /// The training set, for its classes and for the clips to leave out.
        training: Digest,
        /// The dataset, for its labels.
        dataset: Digest,
        /// The predictions for each of the dataset's parts.
        predictions: Vec<Digest>,
    },
    /// Labels clips of a dataset that were not trained on, giving a new training set.
    Label {
        /// The ensemble's training set.
        training: Digest,
        /// The dataset.
        dataset: Digest,
        /// The ensemble's predictions for each of the dataset's parts.
        predictions: Vec<Digest>,
        /// Which clips get which labels.
        labels: Labels,
    },
    /// Runs one member over labelled clips, giving its score.
    Score {
        /// The member.
        member: Digest,
        /// The clips, in the form of a training set.
        set: Digest,
        /// What to compute in, unless that is left to each device.
        precision: Option<Precision>,
    },
    /// Decodes some files of a source in a bucket into shards.
    Prepare {
        /// The files, and how they are read.
        batch: Digest,
    },
    /// Computes the features of the clips of one shard.
    Extract {
        /// Which features.
        extractor: Extractor,
        /// The clips.
        part: Digest,
    },
    /// Runs a forest over the features of some clips, giving its trees' predictions.
    Classify {
        /// The forest.
        forest: Digest,
        /// The features.
        features: Digest,
    },
}

/// What goes into the training set that a [`Task::Label`] makes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Labels {
    /// Every clip with one member's guess, and nothing else: what RTQ trains on.
    Guesses {
        /// The index of that member.
        member: u32,
    },
    /// The old training set, and a queue as the dataset's own labels would answer it.
    Answers(Queue),
}

impl Task {
    /// The name of this task when it is computed with version `numerics` of the kernels.
    pub fn key(&self, numerics: u32) -> TaskKey {
        TaskKey(Digest::of(&postcard::to_stdvec(&(numerics, self)).expect("a task is plain data")))
    }

    /// The index of the member that it trains.
    pub fn member(&self) -> Option<u32> {
        match self {
            Self::Train { member, .. } => Some(member.index),
            _ => None,
        }
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Train { member, .. } => write!(f, "train member {}", member.index),
            Self::Referee { .. } => write!(f, "fit the referee"),
            Self::Infer { part, .. } => write!(f, "infer part {}", part.short()),
            Self::Tally { dataset, .. } => write!(f, "tally dataset {}", dataset.short()),
            Self::Shift { shift, .. } => write!(f, "run the shift {shift}"),
            Self::Audit { dataset, .. } => write!(f, "audit dataset {}", dataset.short()),
            Self::Prepare { batch } => write!(f, "prepare batch {}", batch.short()),
            Self::Vote { predictions } => write!(f, "vote on {} parts", predictions.len()),
            Self::Sweep { dataset, .. } => write!(f, "sweep dataset {}", dataset.short()),
            Self::Label { dataset, .. } => write!(f, "label dataset {}", dataset.short()),
            Self::Extract { part, .. } => write!(f, "extract part {}", part.short()),
            Self::Classify { features, .. } => write!(f, "classify features {}", features.short()),
            Self::Score { member, .. } => write!(f, "score member {}", member.short()),
        }
    }
}

/// The digest of a task's inputs. Work with the same key is never done twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskKey(pub Digest);

impl fmt::Display for TaskKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0.short())
    }
}

/// One grant of one task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeaseId {
    /// The task.
    pub task: TaskKey,
    /// Counts the grants of that task, from 1.
    pub attempt: u32,
}
