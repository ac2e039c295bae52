//! Votes counted for every size of ensemble at once.

use serde::{Deserialize, Serialize};

use crate::vote::{bin_count, first_largest};

/// How the first member, the first two, and so on, agree and score on a dataset's labelled clips.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    clips: u64,
    /// `[members - 1][dissenters]`: clips.
    bins: Vec<Vec<u64>>,
    /// The clips that each member got right.
    right: Vec<u64>,
}

impl Sweep {
    /// Adds a clip, from its probabilities `[member][class]`. Every clip must have the same members.
    pub fn add(&mut self, probabilities: &[f32], classes: usize, label: u16) {
        if self.clips == 0 {
            let members = probabilities.len() / classes;
            self.bins = (1..=members).map(|size| vec![0; bin_count(size, classes)]).collect();
            self.right = vec![0; members];
        }
        self.clips += 1;
        let (mut votes, mut leading) = (vec![0; classes], 0);
        for (member, row) in probabilities.chunks_exact(classes).enumerate() {
            let class = first_largest(row.iter());
            votes[class] += 1;
            leading = leading.max(votes[class]);
            self.bins[member][member + 1 - leading] += 1;
            self.right[member] += u64::from(class == usize::from(label));
        }
    }

    pub(super) fn members(&self) -> usize {
        self.right.len()
    }

    /// The values of k that tell datasets apart. With one more, every clip would count.
    pub(super) fn ks(&self, members: usize) -> std::ops::Range<usize> {
        1..self.bins[members - 1].len()
    }

    /// `[R(k), accuracy]` of the first `members`.
    pub(super) fn point(&self, members: usize, k: usize) -> [f64; 2] {
        let agreed: u64 = self.bins[members - 1].iter().take(k).sum();
        let right: u64 = self.right[..members].iter().sum();
        [agreed as f64 / self.clips as f64, right as f64 / (self.clips * members as u64) as f64]
    }
}
