//! The order in which clips are worth labelling.

use std::collections::{BTreeMap, BinaryHeap, HashMap};

use serde::{Deserialize, Serialize};
use tutti_core::{Draws, Queue, Strategy};

use crate::Vote;
use crate::vote::first_largest;

/// The clips whose embeddings are kept: the most disputed.
const EMBEDDED: usize = 4096;
/// A queue is spread over this many times its length of the most disputed clips.
const SHORTLIST: usize = 3;
/// While others have clips left, a recording gives at most this many times an even share of a spread queue.
const SHARES: usize = 2;

/// Sorts the most disputed clip first: by its votes, then by their probability, then by its index.
type Rank = (u32, u32, usize);

/// The vote on each clip of a dataset, with all else that a queue needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Votes {
    /// In the dataset's order.
    pub each: Vec<Vote>,
    embeddings: BTreeMap<Rank, Vec<f32>>,
}

impl Votes {
    /// Adds the next clip, from its probabilities `[member][class]`.
    pub fn add(&mut self, probabilities: &[f32], classes: usize, embedding: &[f32]) {
        self.each.push(Vote::of(probabilities, classes));
        let (rank, full) = (self.rank(self.each.len() - 1), self.embeddings.len() == EMBEDDED);
        match self.embeddings.last_entry().filter(|_| full) {
            Some(calmest) if *calmest.key() < rank => return,
            calmest => drop(calmest.map(|calmest| calmest.remove())),
        }
        self.embeddings.insert(rank, embedding.into());
    }

    /// The clips to label, in order, out of those `offered`. `recording` tells which clips share one.
    pub fn queue(
        &self,
        Queue { strategy, clips, seed }: Queue,
        offered: impl Iterator<Item = usize>,
        recording: impl Fn(usize) -> u32,
    ) -> Vec<usize> {
        let (clips, draws) = (clips as usize, Draws::new(seed).of("queue"));
        match strategy {
            Strategy::Bins => least(offered, clips, |clip| self.rank(clip)),
            Strategy::Confidence => least(offered, clips, |clip| self.rank(clip).1),
            Strategy::Random => least(offered, clips, |clip| draws.at(clip as u64).bits()),
            Strategy::Spread => {
                let shortlist = least(offered, clips.saturating_mul(SHORTLIST), |clip| self.rank(clip));
                let embedding = |&clip: &usize| Some((clip, &**self.embeddings.get(&self.rank(clip))?));
                let embedded: Vec<_> = shortlist.iter().map_while(embedding).collect();
                let rest = &shortlist[embedded.len()..];
                farthest_first(embedded, clips, recording).chain(rest.iter().copied()).take(clips).collect()
            }
        }
    }

    fn rank(&self, clip: usize) -> Rank {
        // Floats that are not negative sort as their bits do.
        (self.each[clip].votes, self.each[clip].probability.to_bits(), clip)
    }
}

/// The `n` clips with the least keys, and of equals the earlier. Holds only `n` at a time.
fn least<K: Ord>(clips: impl Iterator<Item = usize>, n: usize, key: impl Fn(usize) -> K) -> Vec<usize> {
    let mut kept = BinaryHeap::new();
    for keyed in clips.map(|clip| (key(clip), clip)) {
        if kept.len() < n {
            kept.push(keyed);
        } else if let Some(mut greatest) = kept.peek_mut().filter(|greatest| keyed < **greatest) {
            *greatest = keyed;
        }
    }
    kept.into_sorted_vec().into_iter().map(|(_, clip)| clip).collect()
}

/// The first clip, and then always the one whose embedding is farthest from all that went before.
fn farthest_first(
    clips: Vec<(usize, &[f32])>,
    wanted: usize,
    recording: impl Fn(usize) -> u32,
) -> impl Iterator<Item = usize> {
    let mut taken: HashMap<u32, usize> = clips.iter().map(|&(clip, _)| (recording(clip), 0)).collect();
    let cap = wanted.saturating_mul(SHARES).div_ceil(taken.len().max(1));
    let mut left = Vec::from_iter(clips.into_iter().map(|(clip, at)| (clip, at, f32::INFINITY)));
    std::iter::from_fn(move || {
        let claims = left.iter().map(|&(clip, _, distance)| (taken[&recording(clip)] < cap, distance));
        let next = first_largest(claims);
        let (clip, chosen, _) = (next < left.len()).then(|| left.remove(next))?;
        taken.entry(recording(clip)).and_modify(|taken| *taken += 1);
        for (_, at, distance) in &mut left {
            *distance = distance.min(at.iter().zip(chosen).map(|(a, b)| (a - b).powi(2)).sum());
        }
        Some(clip)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// Each clip has three members' probabilities of the first class, and a place on a line.
    fn votes(clips: impl IntoIterator<Item = ([f32; 3], f32)>) -> Votes {
        let mut votes = Votes::default();
        for (members, place) in clips {
            votes.add(members.map(|first| [first, 1.0 - first]).as_flattened(), 2, &[place]);
        }
        votes
    }

    fn queue(votes: &Votes, strategy: Strategy, clips: u32, recording: fn(usize) -> u32) -> Vec<usize> {
        votes.queue(Queue { strategy, clips, seed: 0 }, 0..votes.each.len(), recording)
    }

    #[test]
    fn bins_go_by_the_votes_and_confidence_by_the_probabilities() {
        let members = [[0.6; 3], [1.0, 1.0, 0.4], [0.9, 0.9, 0.3], [1.0; 3], [1.0, 1.0, 0.4]];
        let votes = votes(members.map(|members| (members, 0.0)));
        for n in [0, 1, 2, 4, 5, u32::MAX] {
            let first = ..n.min(5) as usize;
            assert_eq!(queue(&votes, Strategy::Bins, n, |_| 0), [2, 1, 4, 0, 3][first]);
            assert_eq!(queue(&votes, Strategy::Confidence, n, |_| 0), [0, 2, 1, 4, 3][first]);
        }
    }

    #[test]
    fn spread_takes_the_farthest_of_the_disputed() {
        let disputed = [0.0, 0.1, 0.2, 5.0, 9.0, 9.1, 8.9, 0.3, 0.4].map(|place| ([0.9, 0.9, 0.1], place));
        let votes = votes([([1.0; 3], 100.0)].into_iter().chain(disputed));
        assert_eq!(queue(&votes, Strategy::Spread, 3, |_| 0), [1, 6, 4]);
    }

    #[test]
    fn one_recording_cannot_fill_a_spread_queue() {
        let places = [0.0, 50.0, 100.0, 150.0, 2.0, 3.5, 4.0];
        let votes = votes(places.map(|place| ([0.9, 0.9, 0.1], place)));
        assert_eq!(queue(&votes, Strategy::Spread, 4, |clip| clip.max(3) as u32), [0, 3, 6, 4]);
    }

    #[test]
    fn every_strategy_fills_its_queue_with_offered_clips_once_each() {
        let mut draws = Draws::new(0);
        let mut clip = || ([(); 3].map(|()| draws.between(0.0, 1.0)), draws.between(0.0, 1.0));
        let votes = votes((0..EMBEDDED + 2000).map(|_| clip()));
        assert_eq!(votes.embeddings.len(), EMBEDDED);
        let offered = || (0..votes.each.len()).step_by(10);
        for (strategy, clips) in Strategy::ALL.into_iter().flat_map(|it| [(it, 50), (it, 500), (it, 700)]) {
            let queue = votes.queue(Queue { strategy, clips, seed: 1 }, offered(), |clip| clip as u32 / 900);
            let distinct = BTreeSet::from_iter(queue.iter().filter(|&clip| clip % 10 == 0));
            assert_eq!([queue.len(), distinct.len()], [offered().count().min(clips as usize); 2]);
        }
    }

    #[test]
    fn random_gives_each_clip_its_chance_and_follows_the_seed() {
        let (votes, mut firsts) = (votes((0..4).map(|n| ([n as f32 / 4.0; 3], 0.0))), [0_i32; 4]);
        for seed in 0..4000 {
            firsts[votes.queue(Queue { strategy: Strategy::Random, clips: 1, seed }, 0..4, |_| 0)[0]] += 1;
        }
        assert!(firsts.iter().all(|firsts| (firsts - 1000).abs() < 100), "{firsts:?}");
    }
}
