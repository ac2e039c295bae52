//! The line on SAQ, the probability that a member gives to another member's choice.
//!
//! If members' probabilities were honest, SAQ would be the accuracy. They seldom are, and one small labelled set
//! says little of how far off they are elsewhere. So the line is a weighted least-squares fit that starts from
//! a prior. The constants were chosen on half of the suite in bench/suite.

use crate::interval::{Z_99, wilson};
use crate::tally::Agreement;
use crate::{CalibrationPoint, Estimator, Line};

/// The prior weighs as much as this many labelled clips.
const PRIOR_CLIPS: f64 = 200.0;
/// Accuracy falls a little faster than agreement, as members come to share their mistakes.
const PRIOR_SLOPE: f64 = 1.1;
/// The prior's clips count as lying this far to either side, in quality.
const PRIOR_SPREAD: f64 = 0.1;
/// Past this many clips, sets differ by more than their sampling error, and a larger one is no better witness.
const MOST_CLIPS: u64 = 1000;

/// Each labelled set and each synthetic shift, with the number of clips that it counts as.
pub(crate) fn weighed<'a>(
    points: &'a [CalibrationPoint],
    shifted: &'a [CalibrationPoint],
) -> Vec<(&'a CalibrationPoint, f64)> {
    // The shifts repeat the same clips, so together they weigh as one set.
    let each_shift = labelled(points) / (points.len() * shifted.len()) as f64;
    let weighed = points.iter().map(|point| (point, labelled(std::slice::from_ref(point))));
    weighed.chain(shifted.iter().map(|point| (point, each_shift))).collect()
}

/// The number of clips that these sets count as.
pub(crate) fn labelled(points: &[CalibrationPoint]) -> f64 {
    points.iter().map(|point| point.clips.min(MOST_CLIPS) as f64).sum()
}

/// The `accuracy` that was measured on so many `clips`, drawn toward what the prior `expected`.
pub(crate) fn level(accuracy: f64, clips: f64, expected: f64, points: &[CalibrationPoint]) -> f64 {
    // Members that share a mistake are far from the prior, so it may not hold a level that the labels rule out.
    let [least, most] = wilson(accuracy, labelled(points), Z_99);
    ((clips * accuracy + PRIOR_CLIPS * expected) / (clips + PRIOR_CLIPS)).clamp(least, most)
}

/// The line for one or more labelled sets and their synthetic shifts, of two or more members.
pub(crate) fn line(points: &[CalibrationPoint], shifted: &[CalibrationPoint]) -> Line {
    let weighed = weighed(points, shifted);
    let sum =
        |of: &dyn Fn(&CalibrationPoint) -> f64| weighed.iter().map(|(p, weight)| weight * of(p)).sum::<f64>();

    let clips = sum(&|_| 1.0);
    let [saq, gde] = [Estimator::Saq, Estimator::Gde].map(|quality| sum(&|p| p.qualities[&quality]) / clips);
    let accuracy = sum(&|point| point.accuracy) / clips;
    // Timid probabilities lower SAQ and not GDE, so any accuracy between the two is as expected.
    let expected = accuracy.clamp(saq.min(gde), saq.max(gde));
    let level = level(accuracy, clips, expected, points);

    let (offset, prior) = (
        |point: &CalibrationPoint| point.qualities[&Estimator::Saq] - saq,
        PRIOR_CLIPS * PRIOR_SPREAD.powi(2),
    );
    let rise = sum(&|point| offset(point) * point.accuracy) + prior * PRIOR_SLOPE;
    let slope = (rise / (sum(&|point| offset(point).powi(2)) + prior)).max(0.0);
    Line { slope, intercept: level - slope * saq }
}

/// What the vote would gain on a member if each class were as likely as its share of the votes.
pub(crate) fn gain(agreement: &Agreement, members: usize) -> f64 {
    let (clips, members) = (agreement.clips() as f64, members as f64);
    let dissent = agreement.bins.iter().zip(0_u64..).map(|(clips, dissent)| clips * dissent).sum::<u64>();
    let of_vote = 1.0 - dissent as f64 / clips / members;
    let of_member = (agreement.pairs as f64 / clips + members) / (members * members);
    of_vote - of_member
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// With GDE two points above SAQ.
    pub(crate) fn point(saq: f64, accuracy: f64, clips: u64) -> CalibrationPoint {
        let qualities = [(Estimator::Saq, saq), (Estimator::Gde, saq + 0.02)].into();
        CalibrationPoint {
            name: String::new(),
            clips,
            qualities,
            accuracy,
            vote_accuracy: 0.0,
            baseline: 0.0,
            referee_accuracy: None,
            precision: Vec::new(),
            recall: Vec::new(),
        }
    }

    #[test]
    fn one_set_is_believed_by_its_size_unless_it_is_as_expected() {
        let at_itself = |accuracy, clips| line(&[point(0.9, accuracy, clips)], &[]).at(0.9);
        let found = [(0.91, 5), (0.8, 50), (0.8, 1000), (0.8, 9000), (0.95, 200)]
            .map(|(a, clips)| at_itself(a, clips));
        assert_eq!(format!("{found:.3?}"), "[0.910, 0.880, 0.817, 0.817, 0.935]");
    }

    #[test]
    fn prior_gives_way_to_labels_that_rule_it_out() {
        let found =
            [(0.6, 50), (0.6, 1000), (1.0, 200)].map(|(a, clips)| line(&[point(0.9, a, clips)], &[]).at(0.9));
        // The nearer ends of SciPy's 99% Wilson intervals.
        assert_eq!(format!("{found:.3?}"), "[0.756, 0.639, 0.968]");
    }

    #[test]
    fn line_is_scikit_learns_ridge() {
        let (points, expected): (Vec<(f64, f64, u64)>, [f64; 2]) = crate::fixtures::scipy("ridge");
        let points: Vec<_> =
            points.into_iter().map(|(saq, accuracy, clips)| point(saq, accuracy, clips)).collect();
        let Line { slope, intercept } = line(&points[..2], &points[2..]);
        assert!(
            (slope - expected[0]).abs() < 1e-9 && (intercept - expected[1]).abs() < 1e-9,
            "{slope} {intercept}"
        );
    }

    #[test]
    fn dissent_never_raises_the_estimate() {
        assert_eq!(line(&[point(0.9, 0.2, 1000), point(0.5, 0.9, 1000)], &[]).slope, 0.0);
    }
}
