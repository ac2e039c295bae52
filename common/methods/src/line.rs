//! The line from quality to accuracy. A point is `[quality, accuracy]`.

use serde::{Deserialize, Serialize};

/// A free line needs this many sets, with qualities at least [`GAP`] apart.
const SETS_FOR_FREE_LINE: usize = 5;
const GAP: f64 = 0.01;

/// accuracy = slope × quality + intercept, kept within [0, 1].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    /// The paper's a.
    pub slope: f64,
    /// The paper's b: exactly 0 for a line held to the origin.
    pub intercept: f64,
}

impl Line {
    /// The calibration rule. A free line on few or bunched sets does worse than one set alone, so the line
    /// is held to the origin until the sets are well spread and accuracy rises with quality.
    ///
    /// There is no line when every quality is 0.
    pub(crate) fn fit(points: &[[f64; 2]]) -> Option<Self> {
        let free = Self::least_squares(points).filter(|line| line.slope > 0.0 && well_spread(points));
        free.or_else(|| Self::through([0.0, 0.0], points))
    }

    /// The line of the same kind as this one, free or held to the origin, that best fits `points`.
    pub(crate) fn refit(&self, points: &[[f64; 2]]) -> Option<Self> {
        if self.intercept == 0.0 { Self::through([0.0, 0.0], points) } else { Self::least_squares(points) }
    }

    fn least_squares(points: &[[f64; 2]]) -> Option<Self> {
        let mean = |axis: usize| points.iter().map(|point| point[axis]).sum::<f64>() / points.len() as f64;
        Self::through([mean(0), mean(1)], points)
    }

    /// Least squares among the lines that pass through one point.
    fn through([x0, y0]: [f64; 2], points: &[[f64; 2]]) -> Option<Self> {
        let xx: f64 = points.iter().map(|[x, _]| (x - x0).powi(2)).sum();
        let xy: f64 = points.iter().map(|[x, y]| (x - x0) * (y - y0)).sum();
        (xx > 0.0).then(|| Self { slope: xy / xx, intercept: y0 - xy / xx * x0 })
    }

    /// The accuracy at a quality.
    pub fn at(&self, quality: f64) -> f64 {
        self.unclamped(quality).clamp(0.0, 1.0)
    }

    pub(crate) fn unclamped(&self, quality: f64) -> f64 {
        self.slope * quality + self.intercept
    }
}

/// Sets of nearly one quality count once, so copies of a set never free the line.
fn well_spread(points: &[[f64; 2]]) -> bool {
    let mut qualities: Vec<_> = points.iter().map(|&[quality, _]| quality).collect();
    qualities.sort_by(f64::total_cmp);
    qualities.dedup_by(|next, kept| *next - *kept < GAP);
    qualities.len() >= SETS_FOR_FREE_LINE
}

/// For each point, how far it lies from the line that `fit` gives for all the others, if it gives one.
pub(crate) fn leave_one_out(points: &[[f64; 2]], fit: impl Fn(&[[f64; 2]]) -> Option<Line>) -> Vec<f64> {
    let error = |(index, &[quality, accuracy]): (usize, &[f64; 2])| {
        let others = [&points[..index], &points[index + 1..]].concat();
        Some((fit(&others)?.at(quality) - accuracy).abs())
    };
    points.iter().enumerate().filter_map(error).collect()
}

#[cfg(test)]
pub(crate) mod tests;
