//! A stratified random sample of a dataset, and the confidence interval that its labels give.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tutti_core::Draws;

use crate::Vote;
use crate::interval::{Z_95, score};
use crate::vote::Ballot;

/// Every stratum gets two clips, to show its variance. With strata this few beside the sample, at least half of
/// the sample is left to share out by size.
const CLIPS_FOR_EACH_STRATUM: usize = 4;

/// How an audit's clips were drawn. It is frozen with them, so later labels and votes cannot bend the sample.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuditDesign {
    /// The clips in each stratum, drawn or not.
    sizes: Vec<u64>,
    /// The stratum of each drawn clip.
    strata: Vec<u32>,
}

/// What an audit's labels show.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Audit {
    /// How many clips were drawn.
    pub clips: u64,
    /// Those of them with no class. Each counts at its worst at the intervals' low ends, and at its best at the high.
    pub unsure: u64,
    /// The mean accuracy of a member.
    pub accuracy: f64,
    /// Its 95% confidence interval.
    pub interval: [f64; 2],
    /// The accuracy of the majority vote.
    pub vote_accuracy: f64,
    /// Its 95% confidence interval.
    pub vote_interval: [f64; 2],
}

impl AuditDesign {
    /// Draws `n` of the `candidates`, or all if they are fewer, and gives their indices in a random order.
    ///
    /// A stratum is one voted class in one range of bins. With the same `draws`, a larger sample holds nearly all
    /// of a smaller one.
    pub fn draw(candidates: &[(usize, Vote)], members: usize, n: usize, draws: &Draws) -> (Self, Vec<usize>) {
        let n = n.min(candidates.len());
        let mut strata = stratify(candidates, members, n / CLIPS_FOR_EACH_STRATUM);
        let sizes: Vec<_> = strata.iter().map(Vec::len).collect();
        // Named inside the loops, these would keep LLVM's vectoriser busy for hours in a release build.
        let (choice, order, mut drawn) = (draws.of("draw"), draws.of("order"), Vec::with_capacity(n));
        for ((clips, share), stratum) in strata.iter_mut().zip(allocate(&sizes, n)).zip(0..) {
            clips.sort_by_cached_key(|&index| choice.at(index as u64).bits());
            drawn.extend(clips[..share].iter().map(|&index| (stratum, index)));
        }
        drawn.sort_by_cached_key(|&(_, index)| order.at(index as u64).bits());
        let (strata, indices) = drawn.into_iter().unzip();
        (Self { sizes: sizes.into_iter().map(|size| size as u64).collect(), strata }, indices)
    }

    /// The audit, once some clip has a class. `answers` has, for each drawn clip in the draw's order, its
    /// probabilities `[member][class]` and its class. A clip that is unsure or not yet labelled has none.
    ///
    /// # Panics
    /// If there is not one answer for each drawn clip.
    pub fn measure(&self, answers: &[(&[f32], Option<u16>)], classes: usize) -> Option<Audit> {
        assert_eq!(answers.len(), self.strata.len(), "not an answer for each drawn clip");
        let unsure = answers.iter().filter(|(_, class)| class.is_none()).count();
        if unsure == answers.len() {
            return None;
        }
        // How right the members, and their vote, are on a clip: at worst and at best.
        let rightness = |&(probabilities, class): &(&[f32], Option<u16>)| {
            let ballot = Ballot::of(probabilities, classes);
            let share = |votes: u32| f64::from(votes) / (probabilities.len() / classes) as f64;
            let vote = ballot.vote();
            match class {
                Some(class) => {
                    ([share(ballot.votes[usize::from(class)]); 2], [f64::from(vote.class == class); 2])
                }
                None => {
                    ([ballot.votes.iter().copied().min().unwrap_or(0), vote.votes].map(share), [0.0, 1.0])
                }
            }
        };
        let (members, votes): (Vec<_>, Vec<_>) = answers.iter().map(rightness).unzip();
        let [(accuracy, interval), (vote_accuracy, vote_interval)] = [members, votes].map(|values| {
            let [(worst, [low, _]), (best, [_, high])] =
                [0, 1].map(|case| self.mean(values.iter().map(|value| value[case])));
            // For the figure itself, a clip with no class is taken to be like those with one.
            let known = values.iter().zip(answers).filter(|(_, (_, class))| class.is_some());
            let usual = known.map(|(value, _)| value[0]).sum::<f64>() / (answers.len() - unsure) as f64;
            let (likely, _) = self.mean(values.iter().map(|&[worst, best]| usual.max(worst).min(best)));
            (likely.max(worst).min(best), [low, high])
        });
        let (clips, unsure) = (answers.len() as u64, unsure as u64);
        Some(Audit { clips, unsure, accuracy, interval, vote_accuracy, vote_interval })
    }

    /// The whole dataset's mean, and its interval, from a value for each drawn clip.
    fn mean(&self, values: impl Iterator<Item = f64>) -> (f64, [f64; 2]) {
        let mut samples = vec![Vec::new(); self.sizes.len()];
        self.strata.iter().zip(values).for_each(|(&stratum, value)| samples[stratum as usize].push(value));
        let clips = self.sizes.iter().sum::<u64>() as f64;
        // The variance of the mean, and what it would be if every stratum's were 1.
        let (mut sum, mut variance, mut unit_variance) = (0.0, 0.0, 0.0);
        for (sample, &size) in samples.iter().zip(&self.sizes) {
            let (size, drawn) = (size as f64, sample.len() as f64);
            let mean = sample.iter().sum::<f64>() / drawn;
            let spread =
                sample.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (drawn - 1.0).max(1.0);
            let weight = (size / clips).powi(2) * (1.0 - drawn / size) / drawn;
            sum += size * mean;
            variance += weight * spread;
            unit_variance += weight;
        }
        let mean = sum / clips;
        // The effective size is 1 / unit_variance, and infinite once every clip is drawn.
        let known = unit_variance == 0.0;
        (
            mean,
            if known { [mean; 2] } else { score(mean, variance / unit_variance, 1.0 / unit_variance, Z_95) },
        )
    }
}

/// The candidates' indices, in at most `most` strata or else in one. The smallest strata give up their class, and
/// join the others of their range of bins.
fn stratify(candidates: &[(usize, Vote)], members: usize, most: usize) -> Vec<Vec<usize>> {
    let mut cells = BTreeMap::<_, Vec<_>>::new();
    for &(index, vote) in candidates {
        // Unanimous; up to a quarter dissent; more do.
        let dissent = members.saturating_sub(vote.votes as usize);
        cells.entry(((4 * dissent).div_ceil(members).min(2), vote.class)).or_default().push(index);
    }
    let mut cells = Vec::from_iter(cells);
    cells.sort_by_key(|(_, clips)| std::cmp::Reverse(clips.len()));
    let mut pooled = BTreeMap::<_, Vec<_>>::new();
    while cells.len() + pooled.len() > most
        && let Some(((range, _), clips)) = cells.pop()
    {
        pooled.entry(range).or_default().extend(clips);
    }
    let strata: Vec<_> = cells.into_iter().map(|(_, clips)| clips).chain(pooled.into_values()).collect();
    if strata.len() > most { vec![strata.concat()] } else { strata }
}

/// Two clips for each stratum, and the rest by size, one at a time so that no stratum loses when `n` grows.
fn allocate(sizes: &[usize], n: usize) -> Vec<usize> {
    let mut shares: Vec<_> = sizes.iter().map(|&size| size.min(2).min(n)).collect();
    for _ in shares.iter().sum()..n {
        let claim = |&stratum: &usize| (sizes[stratum] as f64 / (shares[stratum] as f64 + 0.5)).to_bits();
        if let Some(next) =
            (0..sizes.len()).filter(|&stratum| shares[stratum] < sizes[stratum]).max_by_key(claim)
        {
            shares[next] += 1;
        }
    }
    shares
}
