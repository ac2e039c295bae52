//! What tasks store, members aside.

use serde::{Deserialize, Serialize};
use tutti_core::TaskKey;
use tutti_methods::Tally;

use crate::Checkpoint;
use crate::format::{Format, raw};

/// What every member says of each clip of a [`Part`](crate::Part).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Predictions {
    /// How many members.
    pub members: usize,
    /// How many classes.
    pub classes: usize,
    /// `[clip][member][class]`
    #[serde(with = "raw")]
    pub probabilities: Vec<f32>,
    /// `[clip][EMBEDDING_LEN]`: the first member's last layer, averaged over time.
    #[serde(with = "raw")]
    pub embeddings: Vec<f32>,
}

impl Format for Predictions {
    const KIND: &'static str = "predictions";
}

impl Predictions {
    /// Each clip's probabilities, as `[member][class]`.
    pub fn clips(&self) -> impl ExactSizeIterator<Item = &[f32]> {
        self.probabilities.chunks_exact(self.members * self.classes)
    }
}

impl Format for Tally {
    const KIND: &'static str = "tally";
}

/// A checkpoint as one task's own object, which can be deleted when that task is past it. Without the key,
/// two tasks that passed through the same state would share an object.
#[derive(Debug, Serialize, Deserialize)]
pub struct Saved {
    /// The task.
    pub task: TaskKey,
    /// Its state.
    pub checkpoint: Checkpoint,
}

impl Format for Saved {
    const KIND: &'static str = "checkpoint";
}
