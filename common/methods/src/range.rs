//! How far an estimate may be off. This is no confidence interval: without labels, nothing can see a mistake
//! that all members share.

use crate::line::{Line, leave_one_out};

/// Normal deviates that enclose 90%, the share of datasets that a range aims to hold.
const Z: f64 = 1.645;
/// What a line is taken to miss by until enough sets show it. Calibrated on any one of the paper's sets, MCQ
/// is this near on nine in ten of the others, for the worse of its two ensembles.
const ASSUMED_MISS: f64 = 0.06;

/// How far a line may miss a new dataset of some `quality`: the error that nine in ten stay within, going by
/// the errors on calibration sets left out in turn.
pub(crate) fn miss(points: &[[f64; 2]], quality: f64) -> f64 {
    let mut errors = leave_one_out(points, Line::fit);
    errors.sort_by(f64::total_cmp);
    // A new error is as likely to take any of the n + 1 ranks, so under nine errors none is far enough out.
    let rank = (9 * (errors.len() + 1)).div_ceil(10);
    // Sets vouch for the line only between them.
    let between = points.iter().any(|&[q, _]| q < quality) && points.iter().any(|&[q, _]| q > quality);
    match errors.get(rank - 1) {
        Some(&error) if between => error,
        _ => errors.into_iter().fold(ASSUMED_MISS, f64::max),
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::line::tests::paper;

    #[test]
    fn miss_holds_nine_in_ten_of_the_papers_sets() {
        let held = |chosen: &[[f64; 2]], [quality, accuracy]: [f64; 2]| {
            (Line::fit(chosen).unwrap().at(quality) - accuracy).abs() <= miss(chosen, quality)
        };
        let counts = paper().map(|[mcq, _]| {
            let pairs = (0..12).flat_map(|a| (0..12).map(move |b| (a, b))).filter(|(a, b)| a != b);
            let by_one = pairs.filter(|&(a, b)| held(&[mcq[a]], mcq[b])).count();
            let by_the_rest = (0..12).filter(|&n| held(&[&mcq[..n], &mcq[n + 1..]].concat(), mcq[n])).count();
            [by_one, by_the_rest]
        });
        // Of 132 and of 12.
        assert_eq!(counts, [[118, 11], [132, 12]]);
    }

    #[test]
    fn few_sets_can_widen_the_miss_but_only_nine_around_the_dataset_can_narrow_it() {
        let on_a_line = |sets: u32| Vec::from_iter((1..=sets).map(|n| [f64::from(n) / 10.0; 2]));
        assert_eq!(miss(&on_a_line(1), 0.45), ASSUMED_MISS);
        assert_eq!(miss(&on_a_line(8), 0.45), ASSUMED_MISS);
        assert!(miss(&on_a_line(9), 0.45) < 1e-12);
        assert_eq!([0.05, 0.95].map(|quality| miss(&on_a_line(9), quality)), [ASSUMED_MISS; 2]);
        assert_eq!(miss(&[[0.5; 2]; 20], 0.5), ASSUMED_MISS);
        assert_eq!(miss(&[[0.5, 0.5], [0.5, 0.75]], 0.5), 0.25);
    }

    #[test]
    fn wilson_ends_are_where_the_score_test_turns() {
        for (share, clips) in [(0.95, 30), (0.5, 1000), (0.1, 10)] {
            for (end, side) in wilson(share, clips).into_iter().zip([-Z, Z]) {
                let score = (end - share) / (end * (1.0 - end) / clips as f64).sqrt();
                assert!((score - side).abs() < 1e-9, "{share} of {clips}: {score}");
            }
        }
    }
}
