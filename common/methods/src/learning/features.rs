//! The numbers that stand for clips.

use serde::{Deserialize, Serialize};

/// A row of finite numbers for each of some clips.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Features {
    width: usize,
    /// `[row][width]`
    values: Vec<f32>,
}

impl Features {
    /// Takes `values` as rows of `width`.
    ///
    /// # Panics
    /// Unless they are whole rows.
    pub fn new(width: usize, values: Vec<f32>) -> Self {
        assert!(width > 0 && values.len().is_multiple_of(width), "not whole rows");
        Self { width, values }
    }

    /// The numbers in a row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// How many rows there are.
    pub fn rows(&self) -> usize {
        self.values.len() / self.width.max(1)
    }

    /// One row.
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.width..][..self.width]
    }

    /// These rows, in this order.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self { width: self.width, values: rows.iter().flat_map(|&row| self.row(row)).copied().collect() }
    }

    /// Puts the rows of `more` after these, unless they have another width.
    #[must_use]
    pub fn append(&mut self, more: &Self) -> bool {
        let fits = self.values.is_empty() || self.width == more.width;
        if fits {
            self.width = more.width;
            self.values.extend(&more.values);
        }
        fits
    }

    /// `[row][width]`
    pub fn values(&self) -> &[f32] {
        &self.values
    }
}

/// The mean over time of each of `width` values, then the standard deviation of each, from `[time][width]`.
pub fn summarise(frames: &[f32], width: usize) -> Vec<f32> {
    let count = (frames.len() / width).max(1) as f64;
    let mean_of = |term: &dyn Fn(usize, f64) -> f64| {
        let mut sums = vec![0.0; width];
        for frame in frames.chunks_exact(width) {
            sums.iter_mut().zip(frame).enumerate().for_each(|(at, (sum, &x))| *sum += term(at, x.into()));
        }
        sums.into_iter().map(|sum| sum / count).collect::<Vec<f64>>()
    };
    let means = mean_of(&|_, x| x);
    let deviations = mean_of(&|at, x| (x - means[at]).powi(2)).into_iter().map(f64::sqrt);
    means.iter().copied().chain(deviations).map(|value| value as f32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summary_is_the_means_then_the_population_deviations() {
        assert_eq!(summarise(&[1.0, 7.0, 5.0, 7.0], 2), [3.0, 7.0, 2.0, 0.0]);
        assert_eq!(summarise(&[], 1), [0.0, 0.0]);
    }
}
