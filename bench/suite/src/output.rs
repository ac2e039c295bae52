//! What is kept of each member, and an ensemble's tallies from it.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tutti_core::EMBEDDING_LEN;
use tutti_methods::{Evidence, Tally};

use crate::Result;

/// What one member, or several together, said of a problem's sets.
#[derive(Serialize, Deserialize)]
pub struct Output {
    pub classes: Vec<String>,
    /// The validation set, then its shifted copies.
    pub validation: Vec<Heard>,
    pub natural: Vec<Heard>,
    /// Each shift, on one of the targets.
    pub synthetic: Vec<Heard>,
}

/// What they said of one set.
#[derive(Serialize, Deserialize)]
pub struct Heard {
    pub name: String,
    pub labels: Vec<u16>,
    /// `[clip][member][class]`
    pub probabilities: Vec<f32>,
    /// `[clip][EMBEDDING_LEN]`, from the first member only.
    pub embeddings: Vec<f32>,
}

impl Output {
    /// Joins at `most` so many of the members in `folder`, if that makes two or more.
    pub fn read(folder: &Path, most: usize) -> Result<Option<Self>> {
        let paths = (0..most).map(|index| folder.join(format!("member-{index}.json")));
        let read = |path| Ok(serde_json::from_slice::<Self>(&fs::read(path)?)?);
        let mut members = paths.take_while(|path| path.exists()).map(read).collect::<Result<Vec<_>>>()?;
        let [first, others @ ..] = &mut members[..] else { return Ok(None) };
        for other in &mut *others {
            first.sets().zip(other.sets()).for_each(|(set, other)| set.join(other));
        }
        Ok((!others.is_empty()).then(|| members.swap_remove(0)))
    }

    fn sets(&mut self) -> impl Iterator<Item = &mut Heard> {
        self.validation.iter_mut().chain(&mut self.natural).chain(&mut self.synthetic)
    }

    pub fn members(&self) -> usize {
        self.validation[0].probabilities.len() / self.validation[0].labels.len() / self.classes.len()
    }

    pub fn evidence(&self, set: &Heard) -> Evidence {
        let mut tally = Tally::new(self.members(), self.classes.len());
        set.clips().zip(&set.labels).for_each(|(clip, &label)| tally.add(clip, Some(label)));
        set.embeddings.chunks_exact(EMBEDDING_LEN).for_each(|embedding| tally.hear(embedding, true));
        Evidence::new(&set.name, tally)
    }

    /// The validation set, with its shifted copies.
    pub fn calibration(&self) -> Evidence {
        let shifted = self.validation[1..].iter().map(|set| (set.name.clone(), self.evidence(set).tally));
        Evidence { shifted: shifted.collect(), ..self.evidence(&self.validation[0]) }
    }
}

impl Heard {
    /// Each clip's probabilities.
    pub fn clips(&self) -> impl Iterator<Item = &[f32]> {
        self.probabilities.chunks_exact(self.probabilities.len() / self.labels.len())
    }

    fn join(&mut self, other: &Self) {
        self.probabilities = self.clips().zip(other.clips()).flat_map(|(a, b)| [a, b].concat()).collect();
    }
}
