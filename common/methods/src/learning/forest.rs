//! The random forest.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tutti_core::Draws;

use super::tree::{Examples, Tree};
use super::{Features, Labelled};

/// The trees in a forest.
pub const TREES: usize = 100;
/// The most classes. A tree has at most 256 leaves, so it could not tell many more apart.
pub const MAX_CLASSES: usize = 100;
/// Rows that go through the trees together: few enough to stay in a core's cache from one tree to the next.
const ROWS_AT_ONCE: usize = 32;

/// Trees that each learnt from a bootstrap sample of the labels. Nothing about it depends on the number of
/// threads or on the processor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Forest {
    width: usize,
    classes: usize,
    trees: Vec<Tree>,
}

impl Forest {
    pub(super) fn fit(features: &Features, labelled: &[Labelled], classes: usize, draws: &Draws) -> Self {
        let examples = Examples::new(features, labelled, classes);
        let trees = (0..TREES).into_par_iter().map(|tree| Tree::grow(&examples, draws.at(tree as u64)));
        Self { width: features.width(), classes, trees: trees.collect() }
    }

    /// The width of the features that it takes.
    pub fn width(&self) -> usize {
        self.width
    }

    /// How many classes it tells apart.
    pub fn classes(&self) -> usize {
        self.classes
    }

    /// What each tree makes of each of `rows`, as `[row][tree][class]`.
    ///
    /// # Panics
    /// If the features have another width.
    pub fn probabilities(&self, features: &Features, rows: &[usize]) -> Vec<f32> {
        let (classes, each) = (self.classes, self.trees.len() * self.classes);
        self.gather(features, rows, each, |tree, shares, out| {
            out[tree * classes..][..classes].copy_from_slice(shares);
        })
    }

    /// The trees' probabilities summed, as `[row][class]`.
    pub(super) fn sums(&self, features: &Features, rows: &[usize]) -> Vec<f32> {
        self.gather(features, rows, self.classes, |_, shares, sums| {
            sums.iter_mut().zip(shares).for_each(|(sum, share)| *sum += share);
        })
    }

    /// Gives `take` each tree's index and its probabilities for a row, with that row's `each` values of the result.
    fn gather(
        &self,
        features: &Features,
        rows: &[usize],
        each: usize,
        take: impl Fn(usize, &[f32], &mut [f32]) + Sync,
    ) -> Vec<f32> {
        assert_eq!(features.width(), self.width, "the features of another forest");
        let mut result = vec![0.0; rows.len() * each];
        result.par_chunks_mut(ROWS_AT_ONCE * each).zip(rows.par_chunks(ROWS_AT_ONCE)).for_each(
            |(out, rows)| {
                let starts: Vec<_> = rows.iter().map(|row| row * self.width).collect();
                let mut leaves = vec![0; rows.len()];
                for (index, tree) in self.trees.iter().enumerate() {
                    tree.descend(features.values(), &starts, &mut leaves);
                    for (out, &leaf) in out.chunks_exact_mut(each).zip(&leaves) {
                        take(index, &tree.shares()[leaf as usize * self.classes..][..self.classes], out);
                    }
                }
            },
        );
        result
    }
}
