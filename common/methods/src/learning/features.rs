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
