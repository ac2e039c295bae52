//! How well one quality estimates accuracy, by each of the paper's two rules.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Role, mean};
use crate::Line;

/// What a study compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// MCQ of all the members, at the default k.
    Mcq,
    /// EAQ.
    Eaq,
    /// RTQ.
    Rtq,
    /// MCQ, with the k and the number of members that did best on the training splits.
    ChosenMcq,
    /// What `tutti estimate` says, which needs no line.
    Default,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Mcq => "MCQ",
            Self::Eaq => "EAQ",
            Self::Rtq => "RTQ",
            Self::ChosenMcq => "MCQ as chosen",
            Self::Default => "Tutti's default",
        })
    }
}

/// One method on all of a study's datasets. A figure is missing where there are too few datasets for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    /// The method.
    pub method: Method,
    /// Least squares over the datasets that are not unseen, whichever way it slopes.
    pub line: Option<Line>,
    /// The line through the one set and the origin. RTQ and the default are taken as they are.
    pub one_set_line: Option<Line>,
    /// Pearson's, of quality and accuracy.
    pub correlation: Option<f64>,
    /// The mean absolute error on a dataset that is left out of the least squares.
    pub leave_one_out: Option<f64>,
    /// The mean absolute error of the one set's line on the other datasets.
    pub one_set: Option<f64>,
    /// The mean absolute error of the least squares on the unseen datasets.
    pub unseen: Option<f64>,
    /// That of the one set's line.
    pub unseen_one_set: Option<f64>,
    /// One for each dataset.
    pub datasets: Vec<Estimated>,
}

/// One method on one dataset.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimated {
    /// What the method measures.
    pub quality: f64,
    /// The true accuracy of the members that it uses.
    pub accuracy: f64,
    /// The estimate by least squares over the other datasets.
    pub by_the_others: Option<f64>,
    /// The estimate by the one set, unless this is that set.
    pub by_one_set: Option<f64>,
}

impl Fit {
    /// From each dataset's role and `[quality, accuracy]`.
    pub(super) fn new(method: Method, roles: &[Role], points: &[[f64; 2]]) -> Self {
        let seen_without = |left_out: Option<usize>| -> Vec<_> {
            let kept = (0..points.len()).filter(|&at| roles[at] != Role::Unseen && Some(at) != left_out);
            kept.map(|at| points[at]).collect()
        };
        let free = |points: &[[f64; 2]]| Line::least_squares(points).filter(|_| method != Method::Default);
        let own = roles.iter().position(|&role| role == Role::Own).map(|at| points[at]);
        let one_set_line = own.and_then(|own| match method {
            Method::Default => Some(Line::IDENTITY),
            Method::Rtq => Some(Line::fit_rtq(&[own])),
            _ => Line::fit(&[own]),
        });
        let estimate = |(at, &[quality, accuracy]): (usize, &[f64; 2])| Estimated {
            quality,
            accuracy,
            by_the_others: free(&seen_without(Some(at))).map(|line| line.at(quality)),
            by_one_set: one_set_line.filter(|_| roles[at] != Role::Own).map(|line| line.at(quality)),
        };
        let datasets: Vec<_> = points.iter().enumerate().map(estimate).collect();

        // A mean over only the datasets that happen to have an estimate would not compare with the others.
        let error = |of: &[Role], estimate: fn(&Estimated) -> Option<f64>| {
            let sets = datasets.iter().zip(roles).filter(|(_, role)| of.contains(role));
            mean(
                sets.map(|(set, _)| Some((estimate(set)? - set.accuracy).abs()))
                    .collect::<Option<Vec<_>>>()?,
            )
        };
        let seen = seen_without(None);
        Self {
            method,
            line: free(&seen),
            one_set_line,
            correlation: correlation(&seen),
            leave_one_out: error(&[Role::Own, Role::Other], |set| set.by_the_others),
            one_set: error(&[Role::Other], |set| set.by_one_set),
            unseen: error(&[Role::Unseen], |set| set.by_the_others),
            unseen_one_set: error(&[Role::Unseen], |set| set.by_one_set),
            datasets,
        }
    }
}

/// The geometric mean of the two regressions' slopes. Any two points would give 1 or -1, so it takes three.
fn correlation(points: &[[f64; 2]]) -> Option<f64> {
    let swapped: Vec<_> = points.iter().map(|&[x, y]| [y, x]).collect();
    let (up, across) = (Line::least_squares(points)?.slope, Line::least_squares(&swapped)?.slope);
    (points.len() > 2).then(|| (up * across).abs().sqrt().copysign(up))
}
