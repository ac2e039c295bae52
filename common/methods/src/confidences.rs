//! The spread of the members' confidence over some clips, which is all that ATC needs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Clips by doubt: 1 less the largest member-averaged probability. A cell is the leading 16 bits of the doubt as an
/// f32, so it is under 1% wide however sure the members are, and there are a few thousand at most.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Confidences(BTreeMap<u16, u64>);

/// Lets through the cells below `cell`, and a `part` of that one, so that equal confidences split evenly.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Threshold {
    cell: u16,
    part: f64,
}

impl Confidences {
    pub fn add(&mut self, confidence: f64) {
        *self.0.entry((((1.0 - confidence) as f32).to_bits() >> 16) as u16).or_default() += 1;
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(&cell, &clips)| *self.0.entry(cell).or_default() += clips);
    }

    /// The threshold that the most confident `share` of the clips pass.
    pub fn threshold(&self, share: f64) -> Threshold {
        let mut wanted = share * self.clips();
        for (&cell, &clips) in &self.0 {
            if wanted < clips as f64 {
                return Threshold { cell, part: wanted / clips as f64 };
            }
            wanted -= clips as f64;
        }
        // No clip was wrong, so nothing shows how much doubt is too much.
        Threshold { cell: u16::MAX, part: 1.0 }
    }

    pub fn share_above(&self, Threshold { cell, part }: Threshold) -> f64 {
        let surer: u64 = self.0.range(..cell).map(|(_, clips)| clips).sum();
        (surer as f64 + part * self.0.get(&cell).copied().unwrap_or(0) as f64) / self.clips()
    }

    fn clips(&self) -> f64 {
        self.0.values().sum::<u64>() as f64
    }
}
