//! What members choose for each true class, and the class mix that explains their choices elsewhere.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The search for a mix ends when no share moves by more than this, or after [`MOST_STEPS`].
const SETTLED: f64 = 1e-10;
const MOST_STEPS: usize = 2000;

/// Members' choices on labelled clips, by `(label, choice)`. Sparse, as there may be thousands of classes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Confusion(BTreeMap<(u16, u16), u64>);

impl Confusion {
    /// Adds a clip, from its votes by class.
    pub fn add(&mut self, label: u16, votes: &[u32]) {
        for (&votes, choice) in votes.iter().zip(0..).filter(|&(&votes, _)| votes > 0) {
            *self.0.entry((label, choice)).or_default() += u64::from(votes);
        }
    }

    /// Adds a clip, from one choice.
    pub fn add_one(&mut self, label: u16, choice: u16) {
        *self.0.entry((label, choice)).or_default() += 1;
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(&cell, &votes)| *self.0.entry(cell).or_default() += votes);
    }

    /// The choices that were the label.
    pub fn right(&self) -> u64 {
        self.0.iter().filter(|((label, choice), _)| label == choice).map(|(_, votes)| votes).sum()
    }

    /// A class that no label names is taken to be recognised as often as the others are, and mistaken for any of
    /// them alike.
    fn rates(&self, classes: usize) -> Rates {
        let mut totals = vec![0; classes];
        self.0.iter().for_each(|(&(label, _), votes)| totals[usize::from(label)] += votes);
        let rate = |(&(label, choice), &votes): (&(u16, u16), &u64)| {
            (label.into(), choice.into(), votes as f64 / totals[usize::from(label)] as f64)
        };
        let all = totals.iter().sum::<u64>() as f64;
        let accuracy = self.right() as f64 / all;
        let stray = (1.0 - accuracy) / (classes - 1).max(1) as f64;
        let unseen = || (0..classes).filter(|&class| totals[class] == 0);
        Rates {
            cells: self
                .0
                .iter()
                .map(rate)
                .chain(unseen().map(|class| (class, class, accuracy - stray)))
                .collect(),
            labelled: totals.iter().map(|&total| total as f64 / all).collect(),
            floors: totals.iter().map(|&total| if total == 0 { stray } else { 0.0 }).collect(),
        }
    }

    /// The mix to report, given the one that [`explain`](Self::explain) finds. That one magnifies any other change
    /// in the data, the more so the worse members tell classes apart, so it is drawn back toward `chosen`.
    pub fn temper(&self, mix: &[f64], chosen: &[f64]) -> Vec<f64> {
        let classes = chosen.len() as f64;
        let recall = self.rates(chosen.len()).recalls().map(|(_, recall)| recall).sum::<f64>() / classes;
        // 0 for members that guess, and 1 for members that never err.
        let trust = ((recall * classes - 1.0) / (classes - 1.0).max(1.0)).max(0.0).powi(2);
        mix.iter().zip(chosen).map(|(mix, chosen)| trust * mix + (1.0 - trust) * chosen).collect()
    }

    /// The mix of classes under which these rates are likeliest to give the shares `chosen`, found by expectation
    /// maximisation, and a member's accuracy on that mix. It assumes that only the mix has changed.
    pub fn explain(&self, chosen: &[f64]) -> (Vec<f64>, f64) {
        let classes = chosen.len();
        let rates = self.rates(classes);
        let Rates { cells, floors, labelled } = &rates;
        // The search cannot part classes that members do not tell apart, so those must start as they were labelled.
        let start = |&share: &f64| if share > 0.0 { share } else { 1.0 / classes as f64 };
        let whole: f64 = labelled.iter().map(start).sum();
        let mut mix = Vec::from_iter(labelled.iter().map(|share| start(share) / whole));
        for _ in 0..MOST_STEPS {
            let floor: f64 = floors.iter().zip(&mix).map(|(floor, share)| floor * share).sum();
            let mut expected = vec![floor; classes];
            cells.iter().for_each(|&(class, choice, rate)| expected[choice] += mix[class] * rate);
            let surprise =
                |choice: usize| if expected[choice] > 0.0 { chosen[choice] / expected[choice] } else { 0.0 };
            let all: f64 = (0..classes).map(surprise).sum();
            let mut next: Vec<_> =
                floors.iter().zip(&mix).map(|(floor, share)| floor * share * all).collect();
            cells
                .iter()
                .for_each(|&(class, choice, rate)| next[class] += mix[class] * rate * surprise(choice));
            // A choice that was never made on a labelled clip can only be taken at its word.
            (0..classes)
                .filter(|&choice| expected[choice] <= 0.0)
                .for_each(|choice| next[choice] += chosen[choice]);
            let settled = next.iter().zip(&mix).all(|(next, share)| (next - share).abs() < SETTLED);
            mix = next;
            if settled {
                break;
            }
        }
        let accuracy: f64 = rates.recalls().map(|(class, rate)| mix[class] * rate).sum();
        (mix, accuracy.clamp(0.0, 1.0))
    }
}

/// The chance of a choice on a clip of some class is that class's floor, plus their cell if they have one.
struct Rates {
    /// `(class, choice, chance)`
    cells: Vec<(usize, usize, f64)>,
    floors: Vec<f64>,
    /// Each class's share of the labels.
    labelled: Vec<f64>,
}

impl Rates {
    /// `(class, chance)`, where a class's chances add up to its recall.
    fn recalls(&self) -> impl Iterator<Item = (usize, f64)> {
        let cells = self.cells.iter().filter(|(class, choice, _)| class == choice);
        cells.map(|&(class, _, rate)| (class, rate)).chain(self.floors.iter().copied().enumerate())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Deserialize)]
    struct Case {
        votes: Vec<Vec<u32>>,
        shares: Vec<Vec<f64>>,
        mixes: Vec<Vec<f64>>,
    }

    #[test]
    fn mix_is_the_one_that_scipy_finds_likeliest() {
        let (case, mut confusion) = (crate::fixtures::scipy::<Case>("three_classes"), Confusion::default());
        case.votes.iter().zip(0..).for_each(|(votes, label)| confusion.add(label, votes));
        for (shares, expected) in case.shares.iter().zip(case.mixes) {
            let (mix, _) = confusion.explain(shares);
            assert!(
                mix.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-6),
                "{mix:?}"
            );
        }
    }

    #[test]
    fn classes_that_members_do_not_tell_apart_keep_their_labelled_shares() {
        let mut confusion = Confusion::default();
        (0..100).for_each(|clip| confusion.add(u16::from(clip == 0), &[5, 0]));
        let (mix, accuracy) = confusion.explain(&[1.0, 0.0]);
        assert!((mix[1] - 0.01).abs() < 1e-9 && (accuracy - 0.99).abs() < 1e-9, "{mix:?} {accuracy}");
    }

    #[test]
    fn class_that_no_label_names_can_still_be_found() {
        let mut confusion = Confusion::default();
        confusion.add(0, &[8, 2]);
        let (mix, accuracy) = confusion.explain(&[0.35, 0.65]);
        assert!((mix[1] - 0.75).abs() < 1e-6 && (accuracy - 0.8).abs() < 1e-6, "{mix:?} {accuracy}");
        // No member ever chose class 1, even for its own clips.
        confusion = Confusion::default();
        [0, 1].into_iter().for_each(|label| confusion.add(label, &[5, 0]));
        assert!((confusion.explain(&[0.5, 0.5]).0.iter().sum::<f64>() - 1.0).abs() < 1e-9);
    }
}
