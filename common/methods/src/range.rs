//! How far an estimate may be off. This is no confidence interval: without labels, nothing can see a mistake
//! that all members share.

use crate::interval::{Z_90, wilson};
use crate::{Calibration, CalibrationPoint, Estimator, Line, saq};

/// How far the accuracy lay below and above the estimate in nine of ten of the suite's cases, in log-odds. Shared
/// mistakes only ever flatter an estimate, so the first is far larger.
const SUITE_MISS: [f64; 2] = [1.3, 0.5];
/// An estimate nearer than this to 0 or 1 has the miss that it would have here.
const EDGE: f64 = 0.02;

/// The range of the estimate that `line` gives at `quality`, on so many `clips`. `near` says that the dataset
/// seems to be more of a calibration set.
pub(crate) fn range(
    calibration: &Calibration,
    line: &Line,
    quality: f64,
    clips: u64,
    near: bool,
) -> [f64; 2] {
    let estimate = line.at(quality);
    let [down, up] = match measured_miss(calibration, quality) {
        Some(miss) => [miss; 2],
        None => {
            let sets = fitted_miss(&calibration.points, line);
            match near {
                true => wider(sets, suite_miss(estimate, [SUITE_MISS[1]; 2])),
                false => wider(
                    sets,
                    wider(suite_miss(estimate, SUITE_MISS), fitted_miss(&calibration.shifted, line)),
                ),
            }
        }
    };
    let labelled: u64 = calibration.points.iter().map(|point| point.clips).sum();
    // The two samples' variances add.
    let [low, high] = wilson(estimate, 1.0 / (1.0 / clips as f64 + 1.0 / labelled as f64), Z_90);
    [(estimate - down.hypot(estimate - low)).max(0.0), (estimate + up.hypot(high - estimate)).min(1.0)]
}

fn wider(a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
    [0, 1].map(|side| a[side].max(b[side]))
}

/// `[down, up]` from the same in log-odds.
fn suite_miss(estimate: f64, [down, up]: [f64; 2]) -> [f64; 2] {
    let from = estimate.clamp(EDGE, 1.0 - EDGE);
    [down, -up].map(|by| (from - from / (from + (1.0 - from) * by.exp())).abs())
}

/// How far points lie below and above their line, but for the furthest tenth on each side.
fn fitted_miss(points: &[CalibrationPoint], line: &Line) -> [f64; 2] {
    [-1.0, 1.0].map(|side| {
        let mut misses: Vec<_> = points.iter().map(|point| side * residual(point, line)).collect();
        misses.sort_by(|a, b| b.total_cmp(a));
        misses.get(misses.len() / 10).copied().unwrap_or(0.0)
    })
}

/// The error that nine in ten new datasets stay within, if the calibration sets, left out in turn, can show it.
fn measured_miss(calibration: &Calibration, quality: f64) -> Option<f64> {
    let points = &calibration.points;
    // A new error is as likely to take any of the n + 1 ranks, so under nine errors none is far enough out.
    let rank = (9 * (points.len() + 1)).div_ceil(10);
    // Sets vouch for the line only between them.
    let qualities = || points.iter().map(|point| point.qualities[&Estimator::Saq]);
    if rank > points.len()
        || qualities().all(|known| known >= quality)
        || qualities().all(|known| known <= quality)
    {
        return None;
    }
    let error = |(index, point)| {
        let others = [&points[..index], &points[index + 1..]].concat();
        residual(point, &saq::line(&others, &calibration.shifted)).abs()
    };
    let mut errors: Vec<_> = points.iter().enumerate().map(error).collect();
    errors.sort_by(f64::total_cmp);
    Some(errors[rank - 1])
}

fn residual(point: &CalibrationPoint, line: &Line) -> f64 {
    point.accuracy - line.at(point.qualities[&Estimator::Saq])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::saq::tests::point;

    /// In whole percent, with so many clips that sampling plays no part.
    fn percents(points: &[(f64, f64)], shifted: &[(f64, f64)], quality: f64, near: bool) -> [f64; 2] {
        let [points, shifted] =
            [points, shifted].map(|all| all.iter().map(|&(q, a)| point(q, a, 1 << 40)).collect());
        let calibration = Calibration { lines: [].into(), points, shifted };
        range(&calibration, &Line::IDENTITY, quality, 1 << 40, near).map(|end| (100.0 * end).round())
    }

    #[test]
    fn range_reaches_further_down_unless_the_dataset_is_more_of_a_calibration_set() {
        assert_eq!(percents(&[(0.9, 0.9)], &[], 0.9, false), [71.0, 94.0]);
        assert_eq!(percents(&[(0.9, 0.9)], &[], 0.9, true), [85.0, 94.0]);
        assert_eq!(percents(&[(0.9, 0.9)], &[], 1.0, false), [95.0, 100.0]);
    }

    #[test]
    fn shifts_can_widen_the_range_but_one_in_ten_cannot() {
        let with = |fooled: usize| [vec![(0.9, 0.5); fooled], vec![(0.8, 0.8); 10 - fooled]].concat();
        assert_eq!(
            [0, 1, 2].map(|fooled| percents(&[(0.9, 0.9)], &with(fooled), 0.9, false)[0]),
            [71.0, 71.0, 50.0]
        );
    }

    #[test]
    fn range_reaches_as_far_as_a_calibration_set_lies_off_the_line() {
        for near in [false, true] {
            assert_eq!(percents(&[(0.9, 0.9), (0.9, 0.6)], &[], 0.9, near), [60.0, 94.0]);
        }
    }

    #[test]
    fn only_nine_sets_around_the_dataset_can_narrow_it() {
        let on_a_line =
            |sets: u32| Vec::from_iter((1..=sets).map(|n| (f64::from(n) / 10.0, f64::from(n) / 10.0)));
        assert_eq!(percents(&on_a_line(8), &[], 0.45, false), [18.0, 57.0]);
        assert_eq!(percents(&on_a_line(9), &[], 0.45, false), [45.0, 45.0]);
        assert_eq!(percents(&on_a_line(9), &[], 0.95, false), [84.0, 97.0]);
    }
}
