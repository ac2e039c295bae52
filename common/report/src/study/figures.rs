//! A study's figures.

use tutti_methods::Line;
use tutti_methods::study::{Finding, Fit, Method, Retrained, Retraining, Role, Setting};

use super::Study;
use crate::axis::Axis;
use crate::figure::{Figure, Marks, Point, Series, Stroke};

/// Every figure of a study that has something to show: its file's name, and its SVG.
pub fn study_figures(study: &Study) -> Vec<(String, String)> {
    let mut figures = Vec::new();
    for finding in &study.findings.ensembles {
        let mut add = |what: &str, figure: Option<Figure>| {
            figures.extend(figure.map(|figure| (format!("{}.{what}.svg", finding.name), figure.to_string())));
        };
        for fit in
            finding.fits.iter().filter(|fit| matches!(fit.method, Method::Mcq | Method::Eaq | Method::Rtq))
        {
            add(&fit.method.to_string().to_lowercase(), Some(quality(finding, fit)));
        }
        let (by_k, by_members) = (&finding.choice.by_k, &finding.choice.by_members);
        let with = format!("{} members", finding.members);
        add("error_by_k", errors(finding, by_k, |it| it.k, "k", with));
        let with = "The first so many members, each number at its default k".into();
        add("error_by_members", errors(finding, by_members, |it| it.members, "members", with));
        for experiment in &finding.retraining {
            add(&format!("retraining.{}", experiment.dataset), Some(retraining(study, finding, experiment)));
        }
    }
    figures
}

/// An axis in percent that spans two points or more.
fn percent_axis(shares: impl Iterator<Item = f64>) -> Axis {
    let [low, high] = shares.fold([1.0, 0.0], |[low, high], share: f64| [share.min(low), share.max(high)]);
    let pad = (0.01 - (high - low) / 2.0).max(0.04 * (high - low));
    Axis::round((low - pad).max(0.0), (high + pad).min(1.0), |share| format!("{}%", (100.0 * share) as f32))
}

/// Accuracy against a quality, with the fitted lines.
fn quality(finding: &Finding, fit: &Fit) -> Figure {
    let x = percent_axis(fit.datasets.iter().map(|set| set.quality));
    let y = percent_axis(fit.datasets.iter().map(|set| set.accuracy));
    let points = |name: &str, role, style, marks| {
        let sets = finding
            .datasets
            .iter()
            .zip(&fit.datasets)
            .zip(1_usize..)
            .filter(|((set, _), _)| set.role == role);
        let points = sets.map(|((_, set), number)| Point {
            label: number.to_string(),
            ..[set.quality, set.accuracy].into()
        });
        Series { name: name.into(), style, stroke: Stroke::None, marks, points: points.collect() }
    };
    let line = |name: &str, line: Option<Line>, style, stroke| {
        let points = line.map(|line| visible(line, &x, &y)).unwrap_or_default();
        Series { name: name.into(), style, stroke, marks: Marks::None, points }
    };
    let mut series = vec![
        line("least squares", fit.line, 0, Stroke::Solid),
        line(
            if fit.method == Method::Rtq { "RTQ as it is" } else { "through the one set" },
            fit.one_set_line,
            1,
            Stroke::Dashed,
        ),
        points("the one set", Role::Own, 1, Marks::Filled),
        points("other datasets", Role::Other, 0, Marks::Filled),
        points("unseen", Role::Unseen, 2, Marks::Hollow),
    ];
    series.retain(|series| !series.points.is_empty());
    let facts = [
        fit.correlation.map(|r| format!("r = {r:.3}")),
        fit.leave_one_out.map(|error| format!("{:.1} points off leaving one out", 100.0 * error)),
        fit.one_set.map(|error| format!("{:.1} points off by the one set", 100.0 * error)),
    ];
    Figure {
        title: format!("Accuracy against {}, trained on {}", fit.method, finding.name),
        subtitle: facts.into_iter().flatten().collect::<Vec<_>>().join("; "),
        x_title: match fit.method {
            Method::Mcq => format!("MCQ: R({}) of {} members", finding.k, finding.members),
            method => method.to_string(),
        },
        y_title: "Accuracy",
        series,
        notes: finding
            .datasets
            .iter()
            .zip(1..)
            .map(|(set, number)| format!("{number} {}", set.name))
            .collect(),
        x,
        y,
    }
}

/// The ends of the stretch of `line` that lies within the axes, if any does.
fn visible(line: Line, x: &Axis, y: &Axis) -> Vec<Point> {
    // A level line crosses them at infinity, or at no number, which `min` and `max` pass over.
    let [a, b] = [y.low, y.high].map(|accuracy| (accuracy - line.intercept) / line.slope);
    let (from, to) = (a.min(b).max(x.low), a.max(b).min(x.high));
    [from, to].into_iter().filter(|_| from < to).map(|quality| [quality, line.at(quality)].into()).collect()
}

/// MCQ's error against k or the number of members, if any error is known.
fn errors(
    finding: &Finding,
    settings: &[Setting],
    along: fn(&Setting) -> usize,
    against: &str,
    subtitle: String,
) -> Option<Figure> {
    let curve = |name: &str, style, error: fn(&Setting) -> Option<f64>| Series {
        name: name.into(),
        style,
        stroke: Stroke::Solid,
        marks: Marks::Filled,
        points: settings
            .iter()
            .filter_map(|it| Some([along(it) as f64, 100.0 * error(it)?].into()))
            .collect(),
    };
    let mut series = vec![
        curve("test splits, leaving one out", 0, |it| it.leave_one_out),
        curve("test splits, by the one set", 1, |it| it.one_set),
        curve("training splits, leaving one out", 2, |it| it.train_leave_one_out),
    ];
    series.retain(|series| !series.points.is_empty());
    let most = series.iter().flat_map(|series| &series.points).map(|point| point.at[1]).reduce(f64::max)?;
    Some(Figure {
        title: format!("MCQ's error against {against}, trained on {}", finding.name),
        subtitle,
        x_title: against.into(),
        y_title: "Mean absolute error, points",
        x: Axis::counts(along(settings.first()?), along(settings.last()?), 12),
        y: Axis::round(0.0, most.max(1.0), |points| (points as f32).to_string()),
        series,
        notes: Vec::from_iter(
            finding.choice.chosen.map(|(members, k)| format!("chosen: {members} members, k = {k}")),
        ),
    })
}

/// Accuracy against the number of labels added, for each strategy.
fn retraining(study: &Study, finding: &Finding, experiment: &Retraining) -> Figure {
    let mut series = Vec::new();
    for (style, curve) in experiment.points.chunk_by(|a, b| a.strategy == b.strategy).enumerate() {
        let name = curve[0].strategy;
        let own = |it: &Retrained| Point {
            spread: it.standard_error(),
            ..[it.labels.into(), it.accuracy()].into()
        };
        let published = |it: &Retrained| {
            Some([it.labels.into(), study.published_accuracy(&finding.name, experiment, it)? / 100.0].into())
        };
        let (own, published) =
            (curve.iter().map(own).collect(), curve.iter().filter_map(published).collect());
        series.push(Series {
            name: name.to_string(),
            style,
            stroke: Stroke::Solid,
            marks: Marks::Filled,
            points: own,
        });
        let name = format!("{name}, as published");
        series.push(Series { name, style, stroke: Stroke::None, marks: Marks::Hollow, points: published });
    }
    series.retain(|series| !series.points.is_empty());
    let points = || series.iter().flat_map(|series| &series.points);
    let ends =
        points().flat_map(|point| [-1.0, 1.0].map(|side| point.at[1] + side * point.spread.unwrap_or(0.0)));
    let most = experiment.points.iter().map(|point| point.labels as usize).max().unwrap_or(1);
    let trials = match experiment.points.first().map_or(0, |point| point.accuracies.len()) {
        1 => "One trial".into(),
        trials => format!("The mean of {trials} trials and its standard error"),
    };
    Figure {
        title: format!("Adding labels from {} to {}", experiment.dataset, finding.name),
        subtitle: format!("{trials}, on {} other clips of {}", experiment.clips, experiment.dataset),
        x_title: "Labels added".into(),
        y_title: "Accuracy",
        x: Axis::new(-0.04 * most as f64, 1.04 * most as f64, Axis::counts(0, most, 8).ticks),
        y: percent_axis(ends),
        series,
        notes: Vec::new(),
    }
}
