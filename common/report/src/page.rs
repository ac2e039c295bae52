//! report.html.

use std::borrow::Borrow;
use std::cmp::Reverse;

use askama::Template;
use tutti_methods::{DatasetEstimate, Estimates, Estimator};

use crate::axis::Axis;
use crate::plot::Plot;

/// What a report shows.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    /// The ensemble's name.
    pub ensemble: &'a str,
    /// Its figures.
    pub estimates: &'a Estimates,
    /// Training losses, `[member][epoch]`. With none, there are no learning curves.
    pub losses: &'a [Vec<f32>],
    /// What produced it all: the rows of a table.
    pub provenance: &'a [(String, String)],
    /// What a reader must know before any figure, such as that the data are synthetic.
    pub notice: Option<&'a str>,
}

/// One self-contained page, which runs no script and fetches nothing.
pub fn html(report: &Report) -> String {
    let datasets = &report.estimates.datasets;
    let shown = datasets.iter().flat_map(|dataset| dataset.range.into_iter().chain(dataset.accuracy));
    Page {
        report,
        estimates: report.estimates,
        axis: Axis::shares(shown),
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
}

impl Page<'_> {
    /// The classes that won most clips, with their shares. Past ten, the rest make one entry.
    fn class_mix(&self, dataset: &DatasetEstimate) -> Vec<(String, f64)> {
        let mut mix: Vec<_> = self.estimates.classes.iter().cloned().zip(dataset.predicted.clone()).collect();
        mix.sort_by_key(|&(_, clips)| Reverse(clips));
        if mix.len() > 10 {
            let rest = mix.split_off(9);
            mix.push((format!("{} others", rest.len()), rest.iter().map(|(_, clips)| clips).sum()));
        }
        mix.into_iter().map(|(class, clips)| (class, clips as f64 / dataset.clips as f64)).collect()
    }

    fn meaning(&self, estimator: &Estimator) -> String {
        match (estimator, self.estimates.k) {
            (Estimator::Mcq, 1) => "The share of clips on which all members agree.".into(),
            (Estimator::Mcq, k) => format!("The share of clips on which fewer than {k} members dissent."),
            (Estimator::Eaq, _) => "The mean over clips of the largest member-averaged probability.".into(),
        }
    }

    fn formula(&self, estimator: &Estimator) -> String {
        match self.estimates.calibration.lines[estimator] {
            None => format!("No line: {estimator} is 0 on every calibration set."),
            Some(line) if line.intercept == 0.0 => format!("accuracy = {:.3} × {estimator}", line.slope),
            Some(line) => {
                let sign = if line.intercept < 0.0 { '−' } else { '+' };
                format!("accuracy = {:.3} × {estimator} {sign} {:.3}", line.slope, line.intercept.abs())
            }
        }
    }

    /// The estimate less the true accuracy, in points.
    fn error(&self, dataset: &DatasetEstimate, estimator: &Estimator) -> String {
        let Some((estimate, accuracy)) = dataset.estimates[estimator].zip(dataset.accuracy) else {
            return UNKNOWN.into();
        };
        match format!("{:+.1}", 100.0 * (estimate - accuracy)).as_str() {
            "+0.0" | "-0.0" => "0.0".into(),
            points => points.replace('-', "−"),
        }
    }
}

fn is_out_of_range(dataset: &DatasetEstimate) -> bool {
    let [low, high] = dataset.range;
    dataset.accuracy.is_some_and(|accuracy| !(low..=high).contains(&accuracy))
}

const UNKNOWN: &str = "–";

pub(crate) fn percent(share: impl Borrow<f64>) -> String {
    format!("{:.1}%", 100.0 * share.borrow())
}

fn percent_if_known(share: impl Borrow<Option<f64>>) -> String {
    share.borrow().map_or_else(|| UNKNOWN.into(), percent)
}

/// What marks an estimated dataset in a chart: A to Z, then AA, BB and so on.
pub(crate) fn letter(index: usize) -> String {
    char::from(b'A' + (index % 26) as u8).to_string().repeat(index / 26 + 1)
}

/// "1 clip", "12,000 clips".
pub(crate) fn count(number: impl ToString, one: &str, many: &str) -> String {
    let mut digits = number.to_string();
    for at in (1..digits.len().saturating_sub(2)).rev().step_by(3) {
        digits.insert(at, ',');
    }
    format!("{digits} {}", if digits == "1" { one } else { many })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_read_as_people_write_them() {
        let written = [0, 1, 999, 1000, 123_456, 1_234_567].map(|number| count(number, "clip", "clips"));
        assert_eq!(
            written.join("; "),
            "0 clips; 1 clip; 999 clips; 1,000 clips; 123,456 clips; 1,234,567 clips"
        );
    }
}
