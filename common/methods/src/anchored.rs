//! The default estimator.

use crate::calibration::plane;
use crate::tally::Agreement;
use crate::{CalibrationPoint, Estimator, Line};

pub(crate) fn line(points: &[CalibrationPoint]) -> Line {
    Line::with_slope(1.2, &plane(points, Estimator::Gde))
}

/// The vote's accuracy, from a member's.
pub(crate) fn vote(accuracy: f64, agreement: &Agreement, members: usize) -> f64 {
    let (clips, members) = (agreement.clips() as f64, members as f64);
    let dissent = agreement.bins.iter().zip(0_u64..).map(|(clips, dissent)| clips * dissent).sum::<u64>();
    let leading = 1.0 - dissent as f64 / clips / members;
    let expected = (agreement.pairs as f64 / clips + members) / (members * members);
    (accuracy + leading - expected).clamp(0.0, 1.0)
}
