//! The work that a coordinator hands to workers.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Digest, MemberSpec, Precision};

/// A piece of work whose result is one stored object, decided by these inputs alone.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Task {
    /// Trains a member.
    Train {
        /// The training set.
        training: Digest,
        /// Which member, and by what recipe.
        member: MemberSpec,
    },
    /// Runs all the members over the clips of one shard, giving their predictions.
    Infer {
        /// The members, in order.
        #[serde(serialize_with = "<[Digest]>::serialize")]
        members: Arc<[Digest]>,
        /// The clips.
        part: Digest,
        /// What to compute in.
        precision: Precision,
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
            Self::Infer { .. } | Self::Tally { .. } => None,
        }
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Train { member, .. } => write!(f, "train member {}", member.index),
            Self::Infer { part, .. } => write!(f, "infer part {}", part.short()),
            Self::Tally { dataset, .. } => write!(f, "tally dataset {}", dataset.short()),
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
