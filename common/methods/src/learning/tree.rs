//! One decision tree, grown by Gini impurity on a bootstrap sample, as scikit-learn grows those of its forests.

use serde::{Deserialize, Serialize};
use tutti_core::Draws;

use super::{Features, Labelled};

/// The most splits on a path through a tree.
const DEPTH: u32 = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Tree {
    /// The root comes first.
    nodes: Vec<Node>,
    /// `[node][class]`: each class's share of the sample that reached it.
    shares: Vec<f32>,
    /// The most splits on any path.
    depth: u32,
}

/// A row goes to `left`, or to the node after that if its value is over `threshold`. A leaf leads to itself, so
/// that every row can take the same number of steps, and none of them is a branch to mispredict.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Node {
    feature: u32,
    threshold: f32,
    left: u32,
}

/// The labelled rows, laid out for growing trees.
pub(super) struct Examples {
    /// `[feature][example]`, as integers that sort as the values do.
    columns: Vec<u32>,
    classes: Vec<u16>,
    class_count: usize,
}

impl Examples {
    pub fn new(features: &Features, labelled: &[Labelled], class_count: usize) -> Self {
        let mut columns = vec![0; features.width() * labelled.len()];
        for (example, &(row, _)) in labelled.iter().enumerate() {
            for (feature, &value) in features.row(row).iter().enumerate() {
                columns[feature * labelled.len() + example] = sortable(value);
            }
        }
        Self { columns, classes: labelled.iter().map(|&(_, class)| class).collect(), class_count }
    }

    fn column(&self, feature: u32) -> &[u32] {
        &self.columns[feature as usize * self.classes.len()..][..self.classes.len()]
    }
}

fn sortable(value: f32) -> u32 {
    // Adding zero makes one value of 0 and -0, which no threshold can part.
    let bits = (value + 0.0).to_bits();
    if bits >> 31 == 0 { bits | 1 << 31 } else { !bits }
}

fn value_of(sortable: u32) -> f32 {
    f32::from_bits(if sortable >> 31 == 1 { sortable & !(1 << 31) } else { !sortable })
}

impl Tree {
    pub fn grow(examples: &Examples, mut draws: Draws) -> Self {
        let count = examples.classes.len();
        let mut weights = vec![0; count];
        (0..count).for_each(|_| weights[draws.below(count)] += 1);
        let mut sample: Vec<u32> =
            (0..count as u32).filter(|&example| weights[example as usize] > 0).collect();
        let mut grower = Grower {
            examples,
            weights,
            draws,
            features: (0..(examples.columns.len() / count) as u32).collect(),
            sorted: Vec::with_capacity(sample.len()),
            left: vec![0; examples.class_count],
            tree: Self { nodes: Vec::new(), shares: Vec::new(), depth: 0 },
        };
        let root = grower.add_leaf();
        grower.grow(root, &mut sample, 0);
        grower.tree
    }

    /// Sets each of `leaves` to the leaf of the row that starts at the same index of `starts`.
    pub fn descend(&self, values: &[f32], starts: &[usize], leaves: &mut [u32]) {
        leaves.fill(0);
        for _ in 0..self.depth {
            for (at, start) in leaves.iter_mut().zip(starts) {
                let node = &self.nodes[*at as usize];
                *at = node.left + u32::from(values[start + node.feature as usize] > node.threshold);
            }
        }
    }

    /// `[node][class]`
    pub fn shares(&self) -> &[f32] {
        &self.shares
    }
}

struct Grower<'a> {
    examples: &'a Examples,
    /// How often the bootstrap drew each example.
    weights: Vec<u64>,
    draws: Draws,
    /// Every feature. Each split shuffles as many to the front as it tries.
    features: Vec<u32>,
    /// Scratch: a node's examples, each under its value of one feature.
    sorted: Vec<u64>,
    /// Scratch: each class's weight on the left of a threshold.
    left: Vec<u64>,
    tree: Tree,
}

/// A place between two neighbouring values of a feature.
#[derive(Clone, Copy)]
struct Split {
    /// Larger where the Gini impurity that it leaves is smaller.
    purity: f64,
    feature: u32,
    between: [u32; 2],
}

impl Grower<'_> {
    fn add_leaf(&mut self) -> u32 {
        let index = self.tree.nodes.len() as u32;
        self.tree.nodes.push(Node { feature: 0, threshold: f32::INFINITY, left: index });
        self.tree.shares.resize(self.tree.nodes.len() * self.examples.class_count, 0.0);
        index
    }

    fn grow(&mut self, node: u32, sample: &mut [u32], depth: u32) {
        let mut totals = vec![0; self.examples.class_count];
        for &example in &*sample {
            totals[usize::from(self.examples.classes[example as usize])] += self.weights[example as usize];
        }
        let weight: u64 = totals.iter().sum();
        let shares = self.tree.shares[node as usize * totals.len()..].iter_mut().zip(&totals);
        shares.for_each(|(share, &total)| *share = total as f32 / weight as f32);
        self.tree.depth = self.tree.depth.max(depth);
        if depth == DEPTH || totals.contains(&weight) {
            return;
        }
        let Some(Split { feature, between, .. }) = self.best_split(sample, &totals) else { return };

        let [low, high] = between.map(value_of);
        // Halfway between two neighbouring floats may round to the higher.
        let threshold = Some(low / 2.0 + high / 2.0).filter(|half| (low..high).contains(half)).unwrap_or(low);
        let (left, right) = (self.add_leaf(), self.add_leaf());
        self.tree.nodes[node as usize] = Node { feature, threshold, left };
        let column = self.examples.column(feature);
        let goes_right = |&example: &u32| column[example as usize] > between[0];
        sample.sort_unstable_by_key(goes_right);
        let (lows, highs) = sample.split_at_mut(sample.partition_point(|example| !goes_right(example)));
        self.grow(left, lows, depth + 1);
        self.grow(right, highs, depth + 1);
    }

    /// The best split on the square root of the features, chosen at random, or on more if those are all constant.
    fn best_split(&mut self, sample: &[u32], totals: &[u64]) -> Option<Split> {
        let (width, mut best) = (self.features.len(), None);
        for tried in 0..width {
            if tried >= width.isqrt() && best.is_some() {
                break;
            }
            self.features.swap(tried, tried + self.draws.below(width - tried));
            self.improve(&mut best, self.features[tried], sample, totals);
        }
        best
    }

    fn improve(&mut self, best: &mut Option<Split>, feature: u32, sample: &[u32], totals: &[u64]) {
        let column = self.examples.column(feature);
        self.sorted.clear();
        self.sorted.extend(sample.iter().map(|&at| u64::from(column[at as usize]) << 32 | u64::from(at)));
        self.sorted.sort_unstable();
        self.left.fill(0);
        // On the left and on the right: the weight, and the sum of each class's weight squared.
        let mut sides = [0, totals.iter().sum::<u64>()];
        let mut squares = [0, totals.iter().map(|total| total * total).sum::<u64>()];
        for pair in self.sorted.windows(2) {
            let example = pair[0] as u32 as usize;
            let (class, weight) = (usize::from(self.examples.classes[example]), self.weights[example]);
            squares[0] += weight * (2 * self.left[class] + weight);
            squares[1] -= weight * (2 * (totals[class] - self.left[class]) - weight);
            self.left[class] += weight;
            sides = [sides[0] + weight, sides[1] - weight];
            let between = [pair[0], pair[1]].map(|key| (key >> 32) as u32);
            let purity = squares[0] as f64 / sides[0] as f64 + squares[1] as f64 / sides[1] as f64;
            if best.is_none_or(|best| purity > best.purity) && between[0] < between[1] {
                *best = Some(Split { purity, feature, between });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each example comes often enough that the bootstrap leaves none out.
    fn grown(values: &[f32], classes: &[u16]) -> Tree {
        let features = Features::new(values.len() / classes.len(), values.into());
        let labelled: Vec<_> = classes.iter().copied().enumerate().cycle().take(40 * classes.len()).collect();
        Tree::grow(&Examples::new(&features, &labelled, 2), Draws::new(0))
    }

    #[test]
    fn threshold_lies_halfway_across_the_purest_gap() {
        let tree = grown(&[-3.0, -1.0, 2.0, 9.0], &[0, 0, 1, 1]);
        assert_eq!((tree.depth, tree.nodes[0].threshold), (1, 0.5));
        assert_eq!(tree.shares[2..], [1.0, 0.0, 0.0, 1.0]);
    }

    #[test]
    fn any_two_values_that_differ_are_parted() {
        for low in [1.0, 1.0_f32.next_up(), -0.0, f32::MAX.next_down(), f32::MIN, f32::from_bits(1)] {
            let (values, mut leaves) = ([low, low.next_up()], [0; 2]);
            grown(&values, &[0, 1]).descend(&values, &[0, 1], &mut leaves);
            assert_eq!(leaves, [1, 2], "{low}");
        }
        assert_eq!(grown(&[-0.0, 0.0], &[0, 1]).nodes.len(), 1);
    }

    #[test]
    fn one_telling_feature_is_found_among_constant_ones() {
        let mut values = [5.0; 200];
        values[163] = 6.0;
        assert_eq!(grown(&values, &[0, 1]).nodes[0].feature, 63);
    }

    #[test]
    fn growth_stops_at_the_depth() {
        let values: Vec<_> = (0..600_u16).map(f32::from).collect();
        assert_eq!(grown(&values, &Vec::from_iter((0..600).map(|at| at % 2))).depth, DEPTH);
    }
}
