//! How far an estimate may be off. This is no confidence interval: without labels, nothing can see a mistake
//! that all members share.

use crate::Calibration;
use crate::interval::{Z_90, wilson};

pub(crate) fn range(estimate: f64, clips: u64, calibration: &Calibration) -> [f64; 2] {
    let labelled: u64 = calibration.points.iter().map(|point| point.clips).sum();
    let [low, high] = wilson(estimate, 1.0 / (1.0 / clips as f64 + 1.0 / labelled as f64), Z_90);
    [(estimate - (estimate - low).hypot(0.08)).max(0.0), (estimate + (high - estimate).hypot(0.05)).min(1.0)]
}
