//! The recordings that members dispute most.

use std::collections::BTreeMap;

use tutti_methods::Vote;

/// How many of each dataset a report lists.
const SHOWN: usize = 5;

/// The members' dissent on one recording.
#[derive(Clone, Debug, PartialEq)]
pub struct Recording {
    /// Its file.
    pub path: String,
    /// Its clips.
    pub clips: u64,
    /// Those on which any member dissents.
    pub disputed: u64,
    /// The mean share of the members that dissent.
    pub dissent: f64,
}

/// The few recordings with the most dissent, from each clip's file and vote. None that is unanimous throughout.
pub fn disputed<'a>(clips: impl Iterator<Item = (&'a str, Vote)>, members: usize) -> Vec<Recording> {
    let mut sums = BTreeMap::<&str, [u64; 3]>::new();
    for (path, vote) in clips {
        let dissent = (members as u64).saturating_sub(vote.votes.into());
        let [clips, disputed, dissenting] = sums.entry(path).or_default();
        (*clips, *disputed, *dissenting) = (*clips + 1, *disputed + dissent.min(1), *dissenting + dissent);
    }
    // As if each had one more clip, a unanimous one, so that a lone close vote does not outrank a long dispute.
    let rank = |&(_, [clips, _, dissenting]): &(&str, [u64; 3])| dissenting as f64 / (clips + 1) as f64;
    let mut sums: Vec<_> = sums.into_iter().filter(|(_, [_, disputed, _])| *disputed > 0).collect();
    sums.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
    let recording = |(path, [clips, disputed, dissenting]): (&str, [u64; 3])| Recording {
        path: path.into(),
        clips,
        disputed,
        dissent: dissenting as f64 / (clips * members as u64) as f64,
    };
    sums.into_iter().take(SHOWN).map(recording).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_dispute_comes_before_a_lone_close_vote() {
        let votes = [("lone", 3), ("long", 3), ("calm", 5), ("long", 3), ("long", 5), ("long", 3)];
        let clips = votes.into_iter().map(|(path, votes)| (path, Vote { class: 0, votes, probability: 0.5 }));
        let recording =
            |path: &str, clips, disputed, dissent| Recording { path: path.into(), clips, disputed, dissent };
        assert_eq!(disputed(clips, 5), [recording("long", 4, 3, 0.3), recording("lone", 1, 1, 0.4)]);
    }
}
