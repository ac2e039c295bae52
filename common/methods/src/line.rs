//! The line from quality to accuracy. A point is `[quality, accuracy]`.

use serde::{Deserialize, Serialize};

/// A free line needs this many sets, with qualities at least a hundredth apart.
pub const SETS_FOR_FREE_LINE: usize = 5;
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
    /// The quality as it is.
    pub(crate) const IDENTITY: Self = Self { slope: 1.0, intercept: 0.0 };

    /// The paper's rule for MCQ and EAQ: the line is held to the origin until it may be free.
    ///
    /// There is no line when every quality is 0.
    pub(crate) fn fit(points: &[[f64; 2]]) -> Option<Self> {
        Self::free(points).or_else(|| Self::through([0.0, 0.0], points))
    }

    /// The paper's rule for RTQ: it is taken as it is until the line may be free.
    pub(crate) fn fit_rtq(points: &[[f64; 2]]) -> Self {
        Self::free(points).unwrap_or(Self::IDENTITY)
    }

    /// A free line on few or bunched sets does worse than one set alone, so there is none until the sets are
    /// well spread and accuracy rises with quality.
    fn free(points: &[[f64; 2]]) -> Option<Self> {
        Self::least_squares(points).filter(|line| line.slope > 0.0 && well_spread(points))
    }

    /// The line of that slope through the mean of one or more points.
    pub(crate) fn with_slope(slope: f64, points: &[[f64; 2]]) -> Self {
        let [x, y] = centre(points);
        Self { slope, intercept: y - slope * x }
    }

    /// There is no line unless two qualities differ.
    pub(crate) fn least_squares(points: &[[f64; 2]]) -> Option<Self> {
        // The mean of equal qualities may round to something else, and leave a slope of rounding errors.
        Self::through(centre(points), points).filter(|_| points.iter().any(|point| point[0] != points[0][0]))
    }

    /// Least squares among the lines that pass through one point.
    fn through([x0, y0]: [f64; 2], points: &[[f64; 2]]) -> Option<Self> {
        let xx: f64 = points.iter().map(|[x, _]| (x - x0).powi(2)).sum();
        let xy: f64 = points.iter().map(|[x, y]| (x - x0) * (y - y0)).sum();
        (xx > 0.0).then(|| Self { slope: xy / xx, intercept: y0 - xy / xx * x0 })
    }

    /// The accuracy at a quality.
    pub fn at(&self, quality: f64) -> f64 {
        (self.slope * quality + self.intercept).clamp(0.0, 1.0)
    }
}

/// The mean of one or more points.
pub(crate) fn centre(points: &[[f64; 2]]) -> [f64; 2] {
    [0, 1].map(|axis| points.iter().map(|point| point[axis]).sum::<f64>() / points.len() as f64)
}

/// Sets of nearly one quality count once, so copies of a set never free the line.
fn well_spread(points: &[[f64; 2]]) -> bool {
    let mut qualities: Vec<_> = points.iter().map(|&[quality, _]| quality).collect();
    qualities.sort_by(f64::total_cmp);
    qualities.dedup_by(|next, kept| *next - *kept < GAP);
    qualities.len() >= SETS_FOR_FREE_LINE
}

#[cfg(test)]
mod tests;
