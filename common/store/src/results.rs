//! What tasks store, members aside.

use serde::{Deserialize, Serialize};
use tutti_core::TaskKey;
pub use tutti_methods::Votes;
use tutti_methods::study::Sweep;
use tutti_methods::{Audit, Referee, Tally};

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
    /// `[clip][EMBEDDING_LEN]`: the first member's last layer, averaged over time. A forest's are its features, of any width.
    #[serde(with = "raw")]
    pub embeddings: Vec<f32>,
    /// The class that the referee calls for each clip. A forest has no referee.
    #[serde(with = "raw")]
    pub calls: Vec<u16>,
}

impl Format for Predictions {
    const KIND: &'static str = "predictions";
}

impl Predictions {
    /// Each clip's probabilities, as `[member][class]`.
    pub fn clips(&self) -> impl ExactSizeIterator<Item = &[f32]> {
        self.probabilities.chunks_exact(self.members * self.classes)
    }

    /// Each clip's probabilities, with its embedding.
    pub fn embedded_clips(&self) -> impl Iterator<Item = (&[f32], &[f32])> {
        let width = self.embeddings.len() / self.clips().len().max(1);
        self.clips().zip((0..).map(move |clip| &self.embeddings[clip * width..][..width]))
    }
}

impl Format for Referee {
    const KIND: &'static str = "referee";
}

impl Format for Tally {
    const KIND: &'static str = "tally";
}

impl Format for Sweep {
    const KIND: &'static str = "sweep";
}

impl Format for Votes {
    const KIND: &'static str = "votes";
}

/// What an audit's labels show, unless none of them names a class.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Audited(pub Option<Audit>);

impl Format for Audited {
    const KIND: &'static str = "audit";
}

/// How one member did on some labelled clips.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// The clips that it got right.
    pub right: u64,
    /// All the clips.
    pub clips: u64,
}

impl Format for Score {
    const KIND: &'static str = "score";
}

impl Score {
    /// The share that it got right.
    pub fn accuracy(&self) -> f64 {
        self.right as f64 / self.clips as f64
    }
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
