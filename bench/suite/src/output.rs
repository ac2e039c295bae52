//! What is kept of an ensemble, and its tallies from that.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tutti_core::EMBEDDING_LEN;
use tutti_methods::{Evidence, Tally};

use crate::Result;

/// What an ensemble's members said of a problem's sets.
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
    /// The referee's, by clip. They take seconds and the rest takes hours, so they have a file of their own.
    #[serde(skip)]
    pub calls: Vec<u16>,
}

impl Output {
    /// Its name in the ensemble's folder.
    pub const FILE: &str = "output.json";
    /// That of the referee's calls.
    pub const CALLS: &str = "calls.json";

    /// What at `most` so many of the members in `folder` said, if they have been run.
    pub fn read(folder: &Path, most: usize) -> Result<Option<Self>> {
        let path = folder.join(Self::FILE);
        if !path.exists() {
            return Ok(None);
        }
        let mut output: Self = serde_json::from_slice(&fs::read(&path)?)?;
        let kept = output.members().min(most) * output.classes.len();
        let calls: Vec<Vec<u16>> = serde_json::from_slice(&fs::read(folder.join(Self::CALLS))?)?;
        if !output.sets().map(|set| set.labels.len()).eq(calls.iter().map(Vec::len)) {
            return Err(format!("{} is of other clips than the referee's calls", path.display()).into());
        }
        for (set, calls) in output.sets().zip(calls) {
            set.calls = calls;
            set.probabilities = set.clips().flat_map(|clip| &clip[..kept]).copied().collect();
        }
        Ok(Some(output))
    }

    fn sets(&mut self) -> impl Iterator<Item = &mut Heard> {
        self.validation.iter_mut().chain(&mut self.natural).chain(&mut self.synthetic)
    }

    pub fn members(&self) -> usize {
        self.validation[0].probabilities.len() / self.validation[0].labels.len() / self.classes.len()
    }

    pub fn evidence(&self, set: &Heard) -> Evidence {
        let mut tally = Tally::new(self.members(), self.classes.len());
        for ((clip, &call), &label) in set.clips().zip(&set.calls).zip(&set.labels) {
            tally.add_called(clip, Some(call), Some(label));
        }
        set.embeddings.chunks_exact(EMBEDDING_LEN).for_each(|embedding| tally.hear(embedding, true));
        Evidence::new(&set.name, tally)
    }

    /// What `tutti estimate --predictions` would know of a set.
    pub fn without_audio(&self, set: &Heard) -> Evidence {
        let mut tally = Tally::new(self.members(), self.classes.len());
        set.clips().zip(&set.labels).for_each(|(clip, &label)| tally.add(clip, Some(label)));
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
}

/// Writes a whole file or none, so that a run may be cut off at any moment.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let draft = path.with_extension("draft");
    fs::write(&draft, bytes)?;
    Ok(fs::rename(draft, path)?)
}
