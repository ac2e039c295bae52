//! How far an estimate may be off. This is no confidence interval: without labels, nothing can see a mistake
//! that the members and their referee all share.

use std::collections::BTreeMap;

use crate::blend::Blend;
use crate::interval::{Z_90, wilson};
use crate::{Calibration, CalibrationPoint, Estimator};

/// How far the accuracy lay below and above SAQ's figure in nine of ten of the suite's cases, in log-odds. Shared
/// mistakes only ever flatter an estimate, so the first is far larger.
const SAQ_MISS: [f64; 2] = [1.3, 0.5];
/// The same for RAQ's.
const RAQ_MISS: [f64; 2] = [0.8, 0.35];
/// An estimate nearer than this to 0 or 1 has the miss that it would have here.
const EDGE: f64 = 0.02;

/// The range of the estimate that `blend` gives at `qualities`, on so many `clips`. `near` says that the dataset
/// seems to be more of a calibration set.
pub(crate) fn range(
    calibration: &Calibration,
    blend: &Blend,
    qualities: &BTreeMap<Estimator, f64>,
    clips: u64,
    near: bool,
) -> [f64; 2] {
    let estimate = blend.at(qualities);
    let [down, up] = match measured_miss(calibration, qualities) {
        Some(miss) => [miss; 2],
        None => {
            let sets = fitted_miss(&calibration.points, blend);
            let usual = [0, 1].map(|side| blend.between(SAQ_MISS[side], Some(RAQ_MISS[side])));
            // It may be the referee that is fooled, so the range reaches half the way to SAQ's own figure.
            let toward = (blend.saq.at(qualities[&Estimator::Saq]) - estimate) / 2.0;
            let least = wider(sets, [-toward, toward]);
            match near {
                true => wider(least, suite_miss(estimate, [usual[1]; 2])),
                false => {
                    wider(least, wider(suite_miss(estimate, usual), fitted_miss(&calibration.shifted, blend)))
                }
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

/// How far points lie below and above their estimates, but for the furthest tenth on each side.
fn fitted_miss(points: &[CalibrationPoint], blend: &Blend) -> [f64; 2] {
    [-1.0, 1.0].map(|side| {
        let mut misses: Vec<_> = points.iter().map(|point| side * residual(point, blend)).collect();
        misses.sort_by(|a, b| b.total_cmp(a));
        misses.get(misses.len() / 10).copied().unwrap_or(0.0)
    })
}

/// The error that nine in ten new datasets stay within, if the calibration sets, left out in turn, can show it.
fn measured_miss(calibration: &Calibration, qualities: &BTreeMap<Estimator, f64>) -> Option<f64> {
    let points = &calibration.points;
    // A new error is as likely to take any of the n + 1 ranks, so under nine errors none is far enough out.
    let rank = (9 * (points.len() + 1)).div_ceil(10);
    // Sets vouch for a line only between them.
    let is_between = |quality: &Estimator| {
        let known = || points.iter().filter_map(|point| point.qualities.get(quality));
        qualities
            .get(quality)
            .is_none_or(|own| known().any(|known| known < own) && known().any(|known| known > own))
    };
    if rank > points.len() || ![Estimator::Saq, Estimator::Raq].iter().all(is_between) {
        return None;
    }
    let error = |(index, point)| {
        let others = [&points[..index], &points[index + 1..]].concat();
        residual(point, &Blend::fit(&others, &calibration.shifted)).abs()
    };
    let mut errors: Vec<_> = points.iter().enumerate().map(error).collect();
    errors.sort_by(f64::total_cmp);
    Some(errors[rank - 1])
}

fn residual(point: &CalibrationPoint, blend: &Blend) -> f64 {
    point.accuracy - blend.at(&point.qualities)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Line;
    use crate::blend::tests::refereed;
    use crate::saq::tests::point;

    /// In whole percent, with so many clips that sampling plays no part.
    fn percents(points: &[(f64, f64)], shifted: &[(f64, f64)], quality: f64, near: bool) -> [f64; 2] {
        let [points, shifted] =
            [points, shifted].map(|all| all.iter().map(|&(q, a)| point(q, a, 1 << 40)).collect());
        let calibration = Calibration { lines: [].into(), referee_weight: None, points, shifted };
        let blend = Blend { saq: Line::IDENTITY, raq: None, weight: 0.0 };
        range(&calibration, &blend, &[(Estimator::Saq, quality)].into(), 1 << 40, near)
            .map(|end| (100.0 * end).round())
    }

    #[test]
    fn range_narrows_with_the_referees_say() {
        let points = vec![refereed(0.9, 0.9, 0.9, 1 << 40)];
        let calibration = Calibration { lines: [].into(), referee_weight: None, points, shifted: Vec::new() };
        let found = [0.0, 0.5, 1.0].map(|weight| {
            let blend = Blend { saq: Line::IDENTITY, raq: Some(Line::IDENTITY), weight };
            range(&calibration, &blend, &calibration.points[0].qualities, 1 << 40, false)
        });
        assert_eq!(format!("{found:.2?}"), "[[0.71, 0.94], [0.76, 0.93], [0.80, 0.93]]");
    }

    #[test]
    fn nine_sets_do_not_vouch_for_a_referee_that_disagrees_as_it_never_did_on_them() {
        let points =
            Vec::from_iter((1..=9).map(|n| 0.8 + f64::from(n) / 50.0).map(|q| refereed(q, q, q, 1 << 40)));
        let calibration = Calibration { lines: [].into(), referee_weight: None, points, shifted: Vec::new() };
        let blend = Blend { saq: Line::IDENTITY, raq: Some(Line::IDENTITY), weight: 1.0 };
        let found = [0.9, 0.2].map(|raq| {
            range(
                &calibration,
                &blend,
                &[(Estimator::Saq, 0.9), (Estimator::Raq, raq)].into(),
                1 << 40,
                false,
            )
        });
        assert_eq!(format!("{found:.2?}"), "[[0.90, 0.90], [0.10, 0.55]]");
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
