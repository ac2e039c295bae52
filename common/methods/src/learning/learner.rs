//! One turn of the loop: from the labels so far to a forest, and to the clips to ask about next.

use tutti_core::Draws;

use super::{Features, Forest, Labelled};

/// While a class has no label, the next clip is the most novel of this many random ones. The most novel of a
/// whole pool would be its glitches.
const CANDIDATES: usize = 32;

/// Learns some classes from labels on rows of its features. It has no state, so the same labels always give the
/// same turn, in whatever order they came.
#[derive(Clone, Copy, Debug)]
pub struct Learner<'a> {
    /// A row for each clip, labelled or not.
    pub features: &'a Features,
    /// How many classes there are.
    pub classes: usize,
    /// The root of its randomness.
    pub seed: u64,
}

/// What some labels lead to.
#[derive(Debug, PartialEq)]
pub struct Turn {
    /// The forest, once two classes have a label.
    pub forest: Option<Forest>,
    /// The pool, the row most worth a label first.
    pub order: Vec<usize>,
}

impl Learner<'_> {
    /// Refits, and puts the pool in order, the least confident first.
    ///
    /// A forest has no doubt about a class that it has never seen. So until two classes have labels, and on
    /// every other turn until all have, a clip that is unlike the labelled ones comes first.
    pub fn turn(&self, labelled: &[Labelled], pool: &[usize]) -> Turn {
        let (forest, draws) = (self.fit(labelled), self.draws(labelled).of("order"));
        let exploits = self.classes_in(labelled) == self.classes || labelled.len().is_multiple_of(2);
        let sums = forest.as_ref().filter(|_| exploits).map(|forest| forest.sums(self.features, pool));
        let confidence = |at: usize| {
            let sums = sums.as_ref().map_or(&[][..], |sums| &sums[at * self.classes..][..self.classes]);
            // Floats that are not negative sort as their bits do.
            sums.iter().map(|sum| sum.to_bits()).max().unwrap_or(0)
        };
        // Ties are many, and the first rows of a pool are of one recording, so chance breaks them.
        let key = |at: usize, row: usize| u64::from(confidence(at)) << 32 | draws.at(row as u64).bits() >> 32;
        let mut keyed: Vec<_> = pool.iter().enumerate().map(|(at, &row)| (key(at, row), row)).collect();
        keyed.sort_unstable();
        let mut order: Vec<_> = keyed.into_iter().map(|(_, row)| row).collect();
        if sums.is_none() {
            self.put_novel_first(&mut order[..CANDIDATES.min(pool.len())], labelled);
        }
        Turn { forest, order }
    }

    /// The forest for these labels, if they are of two classes or more.
    pub fn fit(&self, labelled: &[Labelled]) -> Option<Forest> {
        let mut labelled = labelled.to_vec();
        labelled.sort_unstable();
        (self.classes_in(&labelled) > 1)
            .then(|| Forest::fit(self.features, &labelled, self.classes, &self.draws(&labelled).of("forest")))
    }

    fn draws(&self, labelled: &[Labelled]) -> Draws {
        Draws::new(self.seed).at(labelled.len() as u64)
    }

    fn classes_in(&self, labelled: &[Labelled]) -> usize {
        let mut seen = vec![false; self.classes];
        labelled.iter().for_each(|&(_, class)| seen[usize::from(class)] = true);
        seen.into_iter().filter(|&seen| seen).count()
    }

    /// Orders `candidates` by how far they are from any labelled row, each feature in units of its spread.
    fn put_novel_first(&self, candidates: &mut [usize], labelled: &[Labelled]) {
        let width = self.features.width();
        let spreads =
            tutti_core::summarise(self.features.select(candidates).values(), width).split_off(width);
        let distance = |a: usize, b: usize| -> f32 {
            let values = self.features.row(a).iter().zip(self.features.row(b)).zip(&spreads);
            values.map(|((a, b), &spread)| if spread > 0.0 { (a - b).abs() / spread } else { 0.0 }).sum()
        };
        candidates.sort_by_cached_key(|&candidate| {
            std::cmp::Reverse(labelled.iter().map(|&(row, _)| distance(candidate, row).to_bits()).min())
        });
    }
}
