//! Checks rows and adds them up, in whatever order they come. Memory grows with clips times classes.

use std::collections::HashMap;

use tutti_methods::{Ballots, Tally};

use super::names::Names;
use crate::Fault;
use crate::classes::{key, named};

const MAX_MEMBERS: usize = 1000;
/// How far from 1 a row may sum: enough for bfloat16, or for a few classes written to two decimals.
const ROUNDING: f32 = 0.021;

/// The names of clips, members and labels.
pub(super) type Keys = [Names; 3];

/// What is wrong with a row. It holds numbers, since the names may be busy with later rows.
pub(super) enum Flaw {
    Cells(Fault),
    Repeated { clip: usize, member: usize },
    TwoLabels { clip: usize, class: String, other: String },
}

impl Flaw {
    pub fn named(self, [clips, members, _]: &Keys) -> Fault {
        match self {
            Self::Cells(fault) => fault,
            Self::Repeated { clip, member } => {
                Fault::RepeatedRow { clip: clips.name(clip), member: members.name(member) }
            }
            Self::TwoLabels { clip, class, other } => {
                Fault::TwoLabels { clip: clips.name(clip), class, other }
            }
        }
    }
}

pub(super) struct Count {
    pub classes: Vec<String>,
    by_key: HashMap<String, u16>,
    /// By the number of a label's name.
    class_of: Vec<Option<u16>>,
    /// By clip.
    labels: Vec<Option<u16>>,
    /// For each member, a bit for each clip.
    seen: Vec<Vec<u64>>,
    ballots: Ballots,
}

impl Count {
    pub fn new(classes: Vec<String>) -> Self {
        Self {
            by_key: classes.iter().map(|class| key(class)).zip(0..).collect(),
            class_of: Vec::new(),
            labels: Vec::new(),
            seen: Vec::new(),
            ballots: Ballots::new(classes.len()),
            classes,
        }
    }

    /// Makes room for whichever of a row's names is new. `keys` must have been asked in the order of the rows.
    #[inline]
    pub fn meet(&mut self, [clip, member, label]: [usize; 3], keys: &Keys) -> Result<(), Fault> {
        if clip == self.labels.len() {
            if keys[0].is_blank(clip) {
                return Err(Fault::Missing("clip"));
            }
            self.labels.push(None);
        }
        if member == self.seen.len() {
            if keys[1].is_blank(member) {
                return Err(Fault::Missing("member"));
            } else if member == MAX_MEMBERS {
                return Err(Fault::TooManyMembers(MAX_MEMBERS));
            }
            self.seen.push(Vec::new());
        }
        if label == self.class_of.len() {
            self.class_of.push(self.class(&keys[2].name(label))?);
        }
        Ok(())
    }

    /// Adds a row that has been [met](Self::meet).
    pub fn add(&mut self, [clip, member, label]: [usize; 3], probabilities: &[f32]) -> Result<(), Flaw> {
        if let Some(class) = probabilities.iter().position(|p| !(0.0..=1.0).contains(p)) {
            let (column, cell) = (self.classes[class].clone(), probabilities[class].to_string());
            return Err(Flaw::Cells(Fault::NotProbability { column, cell }));
        }
        let sum: f32 = probabilities.iter().sum();
        if (sum - 1.0).abs() > ROUNDING {
            return Err(Flaw::Cells(Fault::ProbabilitySum(sum)));
        }
        if self.has(clip, member) {
            return Err(Flaw::Repeated { clip, member });
        }
        let seen = &mut self.seen[member];
        seen.resize(seen.len().max(clip / 64 + 1), 0);
        seen[clip / 64] |= 1 << (clip % 64);
        if let Some(class) = self.class_of[label]
            && let Some(other) = self.labels[clip].replace(class).filter(|&other| other != class)
        {
            let [class, other] = [class, other].map(|class| self.classes[usize::from(class)].clone());
            return Err(Flaw::TwoLabels { clip, class, other });
        }
        self.ballots.cast(clip, probabilities);
        Ok(())
    }

    /// Brings what is known of these clips and members into the processor's cache, all at once.
    pub fn prefetch(&self, clips: &[usize], members: &[usize]) {
        self.ballots.prefetch(clips);
        for (&clip, &member) in clips.iter().zip(members) {
            let seen = self.seen.get(member).and_then(|seen| seen.get(clip / 64));
            std::hint::black_box((self.labels.get(clip).copied(), seen.copied()));
        }
    }

    fn class(&self, label: &str) -> Result<Option<u16>, Fault> {
        // pandas writes whole numbers as 3.0 in a column with gaps.
        let spellings = [Some(label), label.strip_suffix(".0")].into_iter().flatten();
        match spellings.into_iter().find_map(|label| self.by_key.get(&key(label))) {
            Some(&class) => Ok(Some(class)),
            None => named(label)?
                .map_or(Ok(None), |label| Err(Fault::UnknownLabel { label, known: self.classes.clone() })),
        }
    }

    fn has(&self, clip: usize, member: usize) -> bool {
        self.seen[member].get(clip / 64).is_some_and(|bits| bits >> (clip % 64) & 1 == 1)
    }

    /// The classes, the members' names in sorted order, and the tally.
    pub fn finish(self, keys: &Keys) -> Result<(Vec<String>, Vec<String>, Tally), Fault> {
        if self.labels.is_empty() {
            return Err(Fault::NoRows);
        }
        for member in 0..self.seen.len() {
            let mut lacking = (0..self.labels.len()).filter(|&clip| !self.has(clip, member));
            if let Some(clip) = lacking.next() {
                let (clip, member) = (keys[0].name(clip), keys[1].name(member));
                return Err(Fault::MissingMember { member, clip, clips: 1 + lacking.count() });
            }
        }
        let mut members: Vec<_> = (0..self.seen.len()).map(|member| keys[1].name(member)).collect();
        members.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        let tally = self.ballots.tally(members.len(), &self.labels);
        Ok((self.classes, members, tally))
    }
}
