//! Where a dataset's clips lie in the network's embedding space.

use serde::{Deserialize, Serialize};

/// Sums over clips' embeddings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Embeddings {
    clips: u64,
    sum: Vec<f64>,
    /// Of the embeddings' squared lengths.
    squares: f64,
}

impl Embeddings {
    pub fn add(&mut self, embedding: &[f32]) {
        self.clips += 1;
        self.sum.resize(embedding.len(), 0.0);
        self.sum.iter_mut().zip(embedding).for_each(|(sum, &value)| *sum += f64::from(value));
        self.squares += embedding.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>();
    }

    /// How far this dataset's centre is from that of `known`, in units of how far the clips of `known` lie from
    /// their own. What sampling alone would give is taken off. `None` without two clips in each, or if `known` has no spread.
    pub fn distance(&self, known: &Self) -> Option<f64> {
        let (spread, own) = (known.variance().filter(|&spread| spread > 0.0)?, self.variance()?);
        let apart: f64 = self.centre().zip(known.centre()).map(|(a, b)| (a - b).powi(2)).sum();
        let sampling = spread / known.clips as f64 + own / self.clips as f64;
        Some(((apart - sampling).max(0.0) / spread).sqrt())
    }

    fn centre(&self) -> impl Iterator<Item = f64> {
        self.sum.iter().map(|sum| sum / self.clips as f64)
    }

    /// Summed over the dimensions.
    fn variance(&self) -> Option<f64> {
        let (clips, length) = (self.clips as f64, self.centre().map(|value| value * value).sum::<f64>());
        (self.clips > 1).then(|| (self.squares - clips * length).max(0.0) / (clips - 1.0))
    }
}

#[cfg(test)]
mod tests {
    use tutti_core::Draws;

    use super::*;

    /// Uniform in a cube with a side of 1, whose twelve dimensions make a variance of 1.
    fn cloud(seed: u64, clips: usize, offset: f32) -> Embeddings {
        let (mut draws, mut embeddings) = (Draws::new(seed), Embeddings::default());
        for _ in 0..clips {
            embeddings
                .add(&std::array::from_fn::<_, 12, _>(|n| draws.between(0.0, 1.0) + [offset, 0.0][n.min(1)]));
        }
        embeddings
    }

    #[test]
    fn distance_is_in_units_of_the_spread_and_few_clips_add_none() {
        let known = cloud(0, 2000, 0.0);
        assert!((cloud(1, 2000, 1.5).distance(&known).unwrap() - 1.5).abs() < 0.03);
        let few: f64 = (1..=50).map(|seed| cloud(seed, 4, 0.0).distance(&known).unwrap()).sum();
        // Their centres lie 0.5 away.
        assert!(few / 50.0 < 0.2, "{few}");
        assert_eq!([0, 1].map(|clips| cloud(1, clips, 0.0).distance(&known)), [None; 2]);
    }

    #[test]
    fn clips_that_are_all_the_same_have_a_distance() {
        let mut silence = Embeddings::default();
        (0..6).for_each(|_| silence.add(&[0.0; 12]));
        assert!((silence.distance(&cloud(0, 2000, 0.0)).unwrap() - 3_f64.sqrt()).abs() < 0.03);
        assert_eq!(cloud(0, 2000, 0.0).distance(&silence), None);
    }
}
