//! A dataset's audits: random samples that are frozen when drawn, and the labels that answer them.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use tutti_core::ClipId;
use tutti_methods::AuditDesign;

use crate::Answer;

/// These labels are kept apart from the clips' own, so nothing that trains or calibrates can come by them.
/// Both lists are only ever appended to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Audits {
    /// Every sample that was drawn, oldest first.
    pub draws: Vec<Draw>,
    /// Every answer, oldest first.
    pub answers: Vec<Answer>,
}

/// A fingerprint of the classes that an audit's listener chooses among. Audits with the same share their answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Choices(pub u32);

/// One audit's sample.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draw {
    /// A fingerprint of all the clips that it was drawn from. It says nothing of any other set of clips.
    pub population: u64,
    /// The classes of the ensemble that it was drawn for.
    pub classes: Vec<String>,
    /// Their fingerprint.
    pub choices: Choices,
    /// How it was drawn.
    pub design: AuditDesign,
    /// The clips, in the design's order.
    pub clips: Vec<ClipId>,
}

impl Audits {
    /// The clips of all the draws, each with what it was drawn to be asked.
    pub fn drawn(&self) -> HashMap<ClipId, BTreeSet<Choices>> {
        let mut drawn = HashMap::<_, BTreeSet<_>>::new();
        for draw in &self.draws {
            for &clip in &draw.clips {
                drawn.entry(clip).or_default().insert(draw.choices);
            }
        }
        drawn
    }
}
