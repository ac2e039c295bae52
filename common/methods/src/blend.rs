//! The default estimator: SAQ's figure and RAQ's, weighed by who errs less on the labelled clips, the members or
//! their referee. The constants were chosen on half of the suite in bench/suite.

use std::collections::BTreeMap;

use crate::saq::{labelled, level, weighed};
use crate::{CalibrationPoint, Estimator, Line, saq};

/// The odds for RAQ when both err as often. They are better than even, since members share their mistakes.
const ODDS: f64 = 3.0;
/// The odds go with this power of the ratio of errors, so a referee that errs twice as often has a sixth of the say.
const STEEPNESS: i32 = 4;
/// Each side is given so many more wrong clips, so that a few faultless ones decide nothing.
const DOUBT: f64 = 2.0;

/// What the default estimate is made with.
#[derive(Clone, Copy)]
pub(crate) struct Blend {
    pub saq: Line,
    /// RAQ's line, if there is a referee.
    pub raq: Option<Line>,
    /// RAQ's share of the estimate: 0 without a referee.
    pub weight: f64,
}

impl Blend {
    /// For one or more labelled sets and their synthetic shifts, of two or more members.
    pub fn fit(points: &[CalibrationPoint], shifted: &[CalibrationPoint]) -> Self {
        let (raq, weight) = (raq_line(points), weight(points, shifted).unwrap_or(0.0));
        Self { saq: saq::line(points, shifted), raq, weight }
    }

    /// The accuracy at these qualities.
    pub fn at(&self, qualities: &BTreeMap<Estimator, f64>) -> f64 {
        let by_referee = self.raq.zip(qualities.get(&Estimator::Raq)).map(|(line, &raq)| line.at(raq));
        self.between(self.saq.at(qualities[&Estimator::Saq]), by_referee)
    }

    /// A figure that comes from the members alone, moved toward the one that the referee gives.
    pub fn between(&self, by_members: f64, by_referee: Option<f64>) -> f64 {
        by_referee.map_or(by_members, |by_referee| by_members + self.weight * (by_referee - by_members))
    }
}

/// RAQ, plus what it falls short by on the labelled sets, as far as their size vouches for that. The shifts have no
/// say: one that fools the referee tells nothing of a dataset that does not.
pub(crate) fn raq_line(points: &[CalibrationPoint]) -> Option<Line> {
    let (clips, mut raq, mut accuracy) = (labelled(points), 0.0, 0.0);
    for (point, weight) in weighed(points, &[]) {
        raq += weight / clips * point.qualities.get(&Estimator::Raq)?;
        accuracy += weight / clips * point.accuracy;
    }
    Some(Line { slope: 1.0, intercept: level(accuracy, clips, raq, points) - raq })
}

/// RAQ's share of the estimate, if there is a referee.
pub(crate) fn weight(points: &[CalibrationPoint], shifted: &[CalibrationPoint]) -> Option<f64> {
    let (mut wrong, mut clips) = ([0.0; 2], 0.0);
    for (point, weight) in weighed(points, shifted) {
        wrong[0] += weight * (1.0 - point.accuracy);
        wrong[1] += weight * (1.0 - point.referee_accuracy?);
        clips += weight;
    }
    let [members, referee] = wrong.map(|wrong| wrong / clips + DOUBT / labelled(points));
    Some(1.0 / (1.0 + (referee / members).powi(STEEPNESS) / ODDS))
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::saq::tests::point;

    /// With SAQ at the accuracy.
    pub(crate) fn refereed(accuracy: f64, raq: f64, referee: f64, clips: u64) -> CalibrationPoint {
        let mut point = point(accuracy, accuracy, clips);
        point.qualities.insert(Estimator::Raq, raq);
        CalibrationPoint { referee_accuracy: Some(referee), ..point }
    }

    #[test]
    fn referee_has_a_say_by_how_seldom_it_errs_beside_the_members() {
        let weight = |referee| Blend::fit(&[refereed(0.9, 0.9, referee, 1000)], &[]).weight;
        assert_eq!(format!("{:.3?}", [1.0, 0.9, 0.8, 0.5].map(weight)), "[1.000, 0.750, 0.163, 0.005]");
    }

    #[test]
    fn few_clips_do_not_discredit_it_and_shifts_can() {
        let few = Blend::fit(&[refereed(1.0, 0.9, 0.9, 10)], &[]).weight;
        let fooled = Blend::fit(&[refereed(0.9, 0.9, 0.9, 1000)], &[refereed(0.9, 0.5, 0.5, 128)]).weight;
        assert_eq!(format!("{few:.3} {fooled:.3}"), "0.372 0.038");
    }

    #[test]
    fn estimate_falls_where_members_agree_with_each_other_and_not_with_the_referee() {
        let blend = Blend::fit(&[refereed(0.9, 0.86, 0.9, 600)], &[]);
        let at = |raq| blend.at(&[(Estimator::Saq, 0.9), (Estimator::Raq, raq)].into());
        // RAQ's line adds 0.04 x 600 / 800, and has three quarters of the say.
        assert_eq!(format!("{:.4?}", [0.87, 0.47].map(at)), "[0.9000, 0.6000]");
    }

    #[test]
    fn labels_overrule_a_referee_that_shares_the_members_mistake() {
        let line = raq_line(&[refereed(0.6, 0.95, 0.6, 1000)]).unwrap();
        // The upper end of SciPy's 99% Wilson interval.
        assert_eq!(format!("{:.3}", line.at(0.95)), "0.639");
    }

    #[test]
    fn without_a_referee_on_both_sides_it_is_saq() {
        let (with, without) = (refereed(0.9, 0.5, 0.9, 600), point(0.9, 0.9, 600));
        for (known, asked) in [(&with, &without), (&without, &with)] {
            let blend = Blend::fit(std::slice::from_ref(known), &[]);
            assert_eq!(blend.at(&asked.qualities), blend.saq.at(0.9));
        }
    }
}
