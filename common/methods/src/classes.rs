//! How the vote does on each class where there are labels, which accuracy hides when a class is rare.

use crate::Estimates;

/// The vote on one class of one labelled set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClassScore<'a> {
    /// The set's name.
    pub set: &'a str,
    /// The class's name.
    pub class: &'a str,
    /// `None` if it won no labelled clip.
    pub precision: Option<f64>,
    /// `None` if it labels no clip.
    pub recall: Option<f64>,
}

impl Estimates {
    /// For each calibration set, and then each other dataset with labels, at `most` so many classes: those with
    /// the lowest recall first.
    pub fn class_scores(&self, most: usize) -> Vec<ClassScore<'_>> {
        let points = self.calibration.points.iter().map(|set| (&set.name, &set.precision, &set.recall));
        let others = self.datasets.iter().filter(|set| !set.calibrated_on);
        let sets = points.chain(others.map(|set| (&set.name, &set.precision, &set.recall)));
        sets.flat_map(|(set, precision, recall)| {
            let scores = self.classes.iter().zip(precision).zip(recall);
            let scores =
                scores.map(|((class, &precision), &recall)| ClassScore { set, class, precision, recall });
            let mut scores =
                Vec::from_iter(scores.filter(|score| score.recall.or(score.precision).is_some()));
            let rank = |score: &ClassScore| score.recall.unwrap_or(f64::INFINITY);
            scores.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
            scores.into_iter().take(most)
        })
        .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Evidence, Tally, estimate};

    /// Two members always answer with the first class.
    fn set(name: &str, labels: &[Option<u16>]) -> Evidence {
        let mut tally = Tally::new(2, 3);
        labels.iter().for_each(|&label| tally.add(&[0.8, 0.1, 0.1, 0.8, 0.1, 0.1], label));
        Evidence::new(name, tally)
    }

    #[test]
    fn a_class_that_is_never_found_comes_first_and_each_labelled_set_once() {
        let held = [set("held", &[0, 0, 0, 2].map(Some))];
        let sets = [held[0].clone(), set("new", &[None]), set("other", &[Some(1)])];
        let estimates = estimate(&["a", "b", "c"].map(String::from), &held, &sets).unwrap();
        let score = |set, class, precision, recall| ClassScore { set, class, precision, recall };
        let all = [
            score("held", "c", None, Some(0.0)),
            score("held", "a", Some(0.75), Some(1.0)),
            score("other", "b", None, Some(0.0)),
            score("other", "a", Some(0.0), None),
        ];
        assert_eq!(estimates.class_scores(3), all);
        assert_eq!(estimates.class_scores(1), [all[0], all[2]]);
    }
}
