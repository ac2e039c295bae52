//! How far an estimate may be off. This is no confidence interval: without labels, nothing can see a mistake
//! that all members share.

use crate::line::{Line, leave_one_out};

/// Normal deviates that enclose 90%, the share of datasets that a range aims to hold.
const Z: f64 = 1.645;
/// What a line is taken to miss by until enough sets show it.
const ASSUMED_MISS: f64 = 0.06;

/// How far a line may miss a new dataset: the error that nine in ten stay within, going by the errors on
/// calibration sets left out in turn.
pub(crate) fn miss(points: &[[f64; 2]]) -> f64 {
    let mut errors = leave_one_out(points, Line::fit);
    errors.sort_by(f64::total_cmp);
    // A new error is as likely to take any of the n + 1 ranks, so under nine errors none is far enough out.
    let rank = (9 * (errors.len() + 1)).div_ceil(10);
    errors.get(rank - 1).copied().unwrap_or_else(|| errors.into_iter().fold(ASSUMED_MISS, f64::max))
}

/// How far sampling may have moved the estimate at `quality`, `[down, up]`. Each measured figure is moved in
/// turn to the ends of its own interval, and the effects add in quadrature.
pub(crate) fn sampling(
    line: &Line,
    points: &[[f64; 2]],
    sizes: &[u64],
    quality: f64,
    clips: u64,
) -> [f64; 2] {
    let mut moved = wilson(quality, clips).map(|end| line.unclamped(end)).to_vec();
    for (index, &size) in sizes.iter().enumerate() {
        for axis in 0..2 {
            for end in wilson(points[index][axis], size) {
                let mut points = points.to_vec();
                points[index][axis] = end;
                moved.extend(line.refit(&points).map(|line| line.unclamped(quality)));
            }
        }
    }
    let estimate = line.unclamped(quality);
    [-1.0, 1.0].map(|side| moved.iter().map(|to| (side * (to - estimate)).max(0.0)).fold(0.0, f64::hypot))
}

/// Wilson's interval for a share. It serves any mean of values in [0, 1], whose variance is no larger, and
/// keeps its width when a few clips all agree.
fn wilson(share: f64, clips: u64) -> [f64; 2] {
    let pull = Z * Z / clips as f64;
    let half = (pull * share * (1.0 - share) + pull * pull / 4.0).sqrt();
    [-half, half].map(|half| (share + pull / 2.0 + half) / (1.0 + pull))
}
