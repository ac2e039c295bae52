//! The referee: a linear classifier that learns from the ensemble's training set, and has nothing else in common
//! with its members. Their agreement with it shows mistakes that their agreement with each other hides.
//!
//! It is Fisher's discriminant with shrinkage, so it has no seed and takes one pass. It takes all classes as equally
//! likely: members lean toward the common ones, and a referee that did too would uphold them in that.

use nalgebra::{DMatrix, DVector, DVectorView};
use serde::{Deserialize, Serialize};

use crate::vote::first_largest;

/// This share of each feature's variance is added to its variance within classes.
const SHRINKAGE: f64 = 0.2;
/// Added to each feature's deviation, so that one that hardly moved in training cannot decide alone elsewhere.
const LEAST_DEVIATION: f64 = 0.05;

/// Calls a class for a clip's features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Referee {
    /// Each class that it has seen, with its bias and its weights.
    classes: Vec<(u16, f64, Vec<f64>)>,
}

impl Referee {
    /// The likeliest class.
    ///
    /// # Panics
    /// If there are not as many features as it learnt from.
    pub fn call(&self, features: &[f32]) -> u16 {
        let features = DVector::from_iterator(features.len(), features.iter().map(|&it| f64::from(it)));
        let score =
            |(_, bias, weights): &(_, f64, Vec<f64>)| bias + DVectorView::from(&weights[..]).dot(&features);
        self.classes[first_largest(self.classes.iter().map(score))].0
    }
}

/// Sums over labelled clips, which are all that a [`Referee`] is fitted to.
pub struct Moments {
    /// By class.
    clips: Vec<f64>,
    /// `[feature, class]`
    sums: DMatrix<f64>,
    /// `[feature, feature]`
    products: DMatrix<f64>,
}

impl Moments {
    /// Of no clips.
    pub fn new(features: usize, classes: usize) -> Self {
        let (sums, products) = (DMatrix::zeros(features, classes), DMatrix::zeros(features, features));
        Self { clips: vec![0.0; classes], sums, products }
    }

    /// Adds clips, each with its features and its class. A few hundred at a time are fastest.
    ///
    /// # Panics
    /// If one does not fit the features and classes given to [`Moments::new`].
    pub fn add(&mut self, clips: &[(Vec<f32>, usize)]) {
        let values = clips.iter().flat_map(|(features, _)| features).map(|&value| f64::from(value));
        let columns = DMatrix::from_vec(self.sums.nrows(), clips.len(), values.collect());
        self.products.gemm(1.0, &columns, &columns.transpose(), 1.0);
        for (column, &(_, class)) in columns.column_iter().zip(clips) {
            self.clips[class] += 1.0;
            self.sums.column_mut(class).axpy(1.0, &column, 1.0);
        }
    }

    /// The referee, unless there are no clips, or a feature was not finite.
    pub fn fit(self) -> Option<Referee> {
        let all: f64 = self.clips.iter().sum();
        let (centre, mut covariance) = (self.sums.column_sum() / all, self.products / all);
        let shrinkage = covariance.diagonal().zip_map(&centre, |square, mean| {
            SHRINKAGE * ((square - mean * mean).max(0.0).sqrt() + LEAST_DEVIATION).powi(2)
        });
        let mut means = Vec::new();
        for ((sum, &clips), class) in self.sums.column_iter().zip(&self.clips).zip(0..=u16::MAX) {
            if clips > 0.0 {
                covariance.ger(-1.0 / (clips * all), &sum, &sum, 1.0);
                means.push((class, sum / clips));
            }
        }
        let solver = (covariance + DMatrix::from_diagonal(&shrinkage)).cholesky()?;
        let discriminant = |(class, mean): (u16, DVector<f64>)| {
            let weights = solver.solve(&(&mean - &centre));
            (class, -weights.dot(&(mean + &centre)) / 2.0, weights.data.into())
        };
        Some(Referee { classes: means.into_iter().map(discriminant).collect() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(clips: &[(Vec<f32>, usize)], classes: usize) -> Option<Referee> {
        let mut moments = Moments::new(clips.first().map_or(1, |(features, _)| features.len()), classes);
        clips.chunks(16).for_each(|clips| moments.add(clips));
        moments.fit()
    }

    #[test]
    fn calls_are_scikit_learns() {
        type Clips = Vec<(Vec<f32>, usize)>;
        let (clips, called): (Clips, Clips) = crate::fixtures::scipy("referee");
        let referee = fit(&clips, 3).unwrap();
        assert!(called.len() > 50);
        called.iter().for_each(|(features, class)| assert_eq!(usize::from(referee.call(features)), *class));
    }

    #[test]
    fn one_clip_of_a_class_is_enough_and_a_class_with_none_is_never_called() {
        let referee = fit(&[(vec![7.0, -1.0], 2), (vec![7.0, 1.0], 0)], 3).unwrap();
        let calls = [[7.0, -0.1], [7.0, 0.1], [-900.0, -0.1]].map(|features| referee.call(&features));
        assert_eq!(calls, [2, 0, 2]);
    }

    #[test]
    fn common_class_is_not_favoured() {
        let clips = [vec![(vec![0.0], 0); 99], vec![(vec![1.0], 1)]].concat();
        let referee = fit(&clips, 2).unwrap();
        assert_eq!([0.49, 0.51].map(|feature| referee.call(&[feature])), [0, 1]);
    }

    #[test]
    fn there_is_no_referee_without_finite_clips() {
        assert_eq!([fit(&[], 2), fit(&[(vec![f32::NAN], 0), (vec![1.0], 1)], 2)], [None, None]);
    }
}
