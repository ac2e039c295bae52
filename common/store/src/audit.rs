//! A dataset's audits: random samples that are frozen when drawn, and the labels that answer them.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use tutti_core::ClipId;
use tutti_methods::AuditDesign;

use crate::answer::{Answer, standing};

/// These labels are kept apart from the clips' own, so nothing that trains or calibrates can come by them.
/// Both lists are only ever appended to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Audits {
    /// Every sample that was drawn, oldest first.
    pub draws: Vec<Draw>,
    /// Every answer, oldest first.
    pub answers: Vec<Answer>,
}

/// One audit's sample.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draw {
    /// A fingerprint of all the clips that it was drawn from. It says nothing of any other set of clips.
    pub population: u64,
    /// How it was drawn.
    pub design: AuditDesign,
    /// The clips, in the design's order.
    pub clips: Vec<ClipId>,
}

impl Audits {
    /// The clips of all the draws.
    pub fn drawn(&self) -> HashSet<ClipId> {
        self.draws.iter().flat_map(|draw| &draw.clips).copied().collect()
    }

    /// The answer that holds for each clip that has one: a class, unless the listener was unsure.
    pub fn answered(&self) -> HashMap<ClipId, Option<&str>> {
        standing(self.answers.iter()).into_iter().map(|(clip, reply)| (clip, reply.class())).collect()
    }
}
