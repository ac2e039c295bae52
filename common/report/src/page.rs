//! report.html.

use std::borrow::Borrow;
use std::collections::BTreeSet;

use askama::Template;
use tutti_methods::{DatasetEstimate, Estimates, Estimator};

use crate::Recording;
use crate::axis::Axis;
use crate::plot::Plot;
use crate::words::{count, letter, percent};

/// The most classes that are named for a dataset.
const CLASSES_SHOWN: usize = 10;

/// What a report shows.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    /// The ensemble's name.
    pub ensemble: &'a str,
    /// Its figures.
    pub estimates: &'a Estimates,
    /// Training losses, `[member][epoch]`. With none, there are no learning curves.
    pub losses: &'a [Vec<f32>],
    /// For each of the estimated datasets, what [`disputed`](crate::disputed) gives. It may be empty.
    pub recordings: &'a [Vec<Recording>],
    /// What produced it all: the rows of a table.
    pub provenance: &'a [(String, String)],
    /// What a reader must know before any figure, such as that the data are synthetic.
    pub notice: Option<&'a str>,
}

/// The report's style sheet, which its charts need.
pub const STYLE: &str = include_str!("../templates/report.css");

/// The report's chart of training losses `[member][epoch]`, as HTML, if any is known.
pub fn learning_curves(losses: &[Vec<f32>]) -> Option<String> {
    Plot::learning(losses).map(|plot| plot.to_string())
}

/// One self-contained page, which runs no script and fetches nothing.
pub fn html(report: &Report) -> String {
    let datasets = &report.estimates.datasets;
    let audits = || datasets.iter().filter_map(|dataset| dataset.audit);
    let shown = datasets.iter().flat_map(|dataset| dataset.range.into_iter().chain(dataset.accuracy));
    Page {
        report,
        estimates: report.estimates,
        axis: Axis::shares(shown.chain(audits().flat_map(|audit| audit.interval))),
        any_audited: audits().next().is_some(),
        estimators: datasets.iter().flat_map(|dataset| dataset.estimates.keys().copied()).collect(),
        any_labelled: datasets.iter().any(|dataset| dataset.labelled > 0),
    }
    .to_string()
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    report: &'a Report<'a>,
    estimates: &'a Estimates,
    /// Shared by every dataset's range.
    axis: Axis,
    any_labelled: bool,
    any_audited: bool,
    /// Those that ran on some dataset.
    estimators: BTreeSet<Estimator>,
}

impl Page<'_> {
    /// The commonest classes, with their shares of the votes and of the estimated mix. Past [`CLASSES_SHOWN`], the
    /// rest make one entry.
    fn class_mix(&self, dataset: &DatasetEstimate) -> Vec<(String, f64, f64)> {
        let shares = dataset.predicted.iter().map(|&clips| clips as f64 / dataset.clips as f64);
        let classes = self.estimates.classes.iter().zip(shares).zip(&dataset.class_mix);
        let mut mix: Vec<_> =
            classes.map(|((class, voted), &estimated)| (class.clone(), voted, estimated)).collect();
        mix.sort_by(|a, b| b.1.total_cmp(&a.1));
        if mix.len() > CLASSES_SHOWN {
            let rest = mix.split_off(CLASSES_SHOWN - 1);
            let (voted, estimated) = (rest.iter().map(|c| c.1).sum(), rest.iter().map(|c| c.2).sum());
            mix.push((format!("{} others", rest.len()), voted, estimated));
        }
        mix
    }

    /// The estimators whose lines are worth a chart.
    fn fitted(&self) -> Vec<Estimator> {
        let lines = self.estimates.calibration.lines.keys().copied();
        lines.filter(|estimator| ![Estimator::Gde, Estimator::Doc].contains(estimator)).collect()
    }

    /// What an estimator is to the estimate, to follow its name.
    fn part(&self, estimator: &Estimator) -> String {
        let share = match (estimator, self.estimates.calibration.referee_weight) {
            _ if *estimator == self.estimates.estimator => return " (the estimate)".into(),
            _ if self.estimates.estimator != Estimator::Blend => return String::new(),
            (Estimator::Raq, Some(weight)) => weight,
            (Estimator::Saq, Some(weight)) => 1.0 - weight,
            _ => return String::new(),
        };
        format!(" ({:.0}% of the estimate)", 100.0 * share)
    }

    /// Those that some calibration set has.
    fn qualities(&self) -> BTreeSet<Estimator> {
        self.estimates.calibration.points.iter().flat_map(|point| point.qualities.keys().copied()).collect()
    }

    fn meaning(&self, estimator: &Estimator) -> String {
        let dissent = format!("The share of clips on which fewer than {} members dissent.", self.estimates.k);
        let meaning = match estimator {
            Estimator::Blend => {
                let weight = self.estimates.calibration.referee_weight.unwrap_or(0.0);
                &format!(
                    "RAQ's figure weighed by {weight:.2} and SAQ's by {:.2}, from how well the referee does beside the members.",
                    1.0 - weight
                )
            }
            Estimator::Raq => {
                "How often a member agrees with the referee, a linear classifier that learnt from the same clips."
            }
            Estimator::Saq => "The mean probability that a member gives to another member's choice.",
            Estimator::Mcq if self.estimates.k == 1 => "The share of clips on which all members agree.",
            Estimator::Mcq => &dissent,
            Estimator::Eaq => "The mean over clips of the largest member-averaged probability.",
            Estimator::Rtq => "The accuracy, on the training set, of networks trained on a member's labels.",
            Estimator::Gde => "The chance that two members agree, taken as it is.",
            Estimator::Atc => {
                "The share of clips above the confidence that matches the labelled clips' accuracy."
            }
            Estimator::Doc => "The labelled clips' accuracy, plus the change in mean confidence.",
            Estimator::Mix => {
                "Each class's recall on the labelled clips, weighed by the estimated class mix."
            }
            Estimator::Shifts => "GDE, on a line fitted to synthetic shifts of the labelled clips.",
        };
        meaning.into()
    }

    fn formula(&self, estimator: &Estimator) -> String {
        let quality = estimator.quality().unwrap_or(*estimator);
        match self.estimates.calibration.lines[estimator] {
            None => format!("No line: accuracy does not rise with {quality} on these points."),
            Some(line) if line.intercept == 0.0 => format!("accuracy = {:.3} × {quality}", line.slope),
            Some(line) => {
                let sign = if line.intercept < 0.0 { '−' } else { '+' };
                format!("accuracy = {:.3} × {quality} {sign} {:.3}", line.slope, line.intercept.abs())
            }
        }
    }

    fn figure(&self, dataset: &DatasetEstimate, estimator: &Estimator) -> Option<f64> {
        *dataset.estimates.get(estimator)?
    }

    /// The estimate less the true accuracy, in points, where that is a test of the estimator.
    fn error(&self, dataset: &DatasetEstimate, estimator: &Estimator) -> Option<String> {
        let error = self.figure(dataset, estimator)? - dataset.accuracy.filter(|_| !dataset.calibrated_on)?;
        Some(match format!("{:+.1}", 100.0 * error).as_str() {
            "+0.0" | "-0.0" => "0.0".into(),
            points => points.replace('-', "−"),
        })
    }

    fn disputed(&self) -> Vec<(&str, &[Recording])> {
        let lists = self.estimates.datasets.iter().zip(self.report.recordings);
        lists.filter(|(_, list)| !list.is_empty()).map(|(dataset, list)| (&*dataset.name, &**list)).collect()
    }
}

fn span(&[low, high]: &[f64; 2]) -> String {
    format!("{} to {}", percent(low), percent(high))
}

const UNKNOWN: &str = "–";

fn percent_if_known(share: impl Borrow<Option<f64>>) -> String {
    share.borrow().map_or_else(|| UNKNOWN.into(), percent)
}
