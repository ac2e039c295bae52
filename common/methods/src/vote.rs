//! The members' vote on one clip.

use crate::Tally;

/// The class that most members chose for a clip.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Vote {
    /// The class with most votes. Mean probability breaks a tie, and then the earlier class.
    pub class: u16,
    /// How many members chose it.
    pub votes: u32,
    /// The members' mean probability for it.
    pub probability: f32,
}

impl Vote {
    /// The vote on one clip, from its probabilities `[member][class]`.
    ///
    /// # Panics
    /// Unless `probabilities` is one or more whole rows of `classes`.
    pub fn of(probabilities: &[f32], classes: usize) -> Vote {
        Ballot::of(probabilities, classes).vote()
    }
}

/// What the members make of one clip, class by class.
pub(crate) struct Ballot {
    pub votes: Vec<u32>,
    pub means: Vec<f64>,
    /// Each member's probability for its own choice, summed.
    pub own: f64,
}

impl Ballot {
    pub fn of(probabilities: &[f32], classes: usize) -> Self {
        let members = probabilities.len() / classes;
        assert!(members > 0 && members * classes == probabilities.len(), "not a row for each member");
        let (mut votes, mut means) = (vec![0; classes], vec![0.0; classes]);
        let own =
            probabilities.chunks_exact(classes).map(|member| cast(member, &mut votes, &mut means)).sum();
        means.iter_mut().for_each(|sum| *sum /= members as f64);
        Self { votes, means, own }
    }

    pub fn vote(&self) -> Vote {
        let class = first_largest(self.votes.iter().zip(&self.means));
        Vote { class: class as u16, votes: self.votes[class], probability: self.means[class] as f32 }
    }
}

/// Adds one member's probabilities for a clip to that clip's votes and sums, and gives the largest of them.
fn cast(probabilities: &[f32], votes: &mut [u32], sums: &mut [f64]) -> f64 {
    let choice = first_largest(probabilities.iter());
    votes[choice] += 1;
    sums.iter_mut().zip(probabilities).for_each(|(sum, &p)| *sum += f64::from(p));
    probabilities[choice].into()
}

/// The votes on many clips, for output that does not come clip by clip. It keeps no single member's.
pub struct Ballots {
    classes: usize,
    /// `[clip][class]`
    votes: Vec<u32>,
    /// `[clip][class]`
    sums: Vec<f64>,
    /// [`Ballot::own`] for each clip.
    own: Vec<f64>,
}

impl Ballots {
    /// No votes yet.
    pub fn new(classes: usize) -> Self {
        Self { classes, votes: Vec::new(), sums: Vec::new(), own: Vec::new() }
    }

    /// Adds one member's probabilities for a clip. Clips are numbered from 0.
    pub fn cast(&mut self, clip: usize, probabilities: &[f32]) {
        let cells = clip * self.classes..(clip + 1) * self.classes;
        if cells.end > self.votes.len() {
            self.votes.resize(cells.end, 0);
            self.sums.resize(cells.end, 0.0);
            self.own.resize(clip + 1, 0.0);
        }
        self.own[clip] += cast(probabilities, &mut self.votes[cells.clone()], &mut self.sums[cells]);
    }

    /// Brings these clips' votes into the processor's cache, all at once. `cast` would wait for each in turn.
    pub fn prefetch(&self, clips: &[usize]) {
        for &clip in clips.iter().filter(|&&clip| clip < self.own.len()) {
            let first = clip * self.classes;
            std::hint::black_box((self.votes[first], self.sums[first], self.own[clip]));
        }
    }

    /// The tally, once each of the `members` has voted once on every clip. `labels` has an entry for each clip.
    pub fn tally(&self, members: usize, labels: &[Option<u16>]) -> Tally {
        let mut tally = Tally::new(members, self.classes);
        let clips = self.votes.chunks_exact(self.classes).zip(self.sums.chunks_exact(self.classes));
        for (((votes, sums), &own), &label) in clips.zip(&self.own).zip(labels) {
            let means = sums.iter().map(|sum| sum / members as f64).collect();
            tally.count(&Ballot { votes: votes.to_vec(), means, own }, None, label);
        }
        tally
    }
}

/// How many bins there can be: the leading class has at least an even share of the votes.
pub(crate) fn bin_count(members: usize, classes: usize) -> usize {
    members - members.div_ceil(classes) + 1
}

/// The index of the largest value, and of equals the first, as in NumPy and PyTorch.
pub(crate) fn first_largest<T: PartialOrd>(values: impl Iterator<Item = T>) -> usize {
    let best = values.enumerate().reduce(|best, next| if next.1 > best.1 { next } else { best });
    best.map_or(0, |(index, _)| index)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn majority_beats_mean_probability() {
        let vote = Vote::of(&[0.625, 0.375, 0.625, 0.375, 0.0625, 0.9375], 2);
        assert_eq!(vote, Vote { class: 0, votes: 2, probability: 0.4375 });
    }

    #[test]
    fn mean_probability_breaks_a_tie_among_the_leaders_only() {
        // Class 1 has the largest mean, but no vote.
        let vote = Vote::of(&[0.5, 0.4375, 0.0625, 0.0, 0.4375, 0.5625], 3);
        assert_eq!(vote, Vote { class: 2, votes: 1, probability: 0.3125 });
    }

    #[test]
    fn exact_tie_goes_to_the_earlier_class() {
        assert_eq!(Vote::of(&[0.5, 0.5], 2).class, 0);
        assert_eq!(Vote::of(&[0.25, 0.75, 0.75, 0.25], 2).class, 0);
    }
}
