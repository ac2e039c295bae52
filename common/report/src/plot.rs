//! The report's charts. They are laid out in percent, so they fit any width while their text keeps its size.

use std::borrow::Borrow;

use askama::Template;
use tutti_methods::{Calibration, CalibrationPoint, DatasetEstimate, Estimates, Estimator};

use crate::axis::Axis;
use crate::words::{count, letter, percent};

#[derive(Template)]
#[template(path = "plot.html")]
pub(crate) struct Plot {
    /// What a screen reader says.
    description: String,
    x_title: String,
    y_title: &'static str,
    x: Axis,
    y: Axis,
    bars: Vec<Mark>,
    /// The points of each, in the data's own units.
    curves: Vec<Vec<[f64; 2]>>,
    dots: Vec<Mark>,
}

impl askama::filters::HtmlSafe for Plot {}

// A mark's styles, as classes of report.css.
const ACCENT: &str = "accent";
const MEASURED: &str = "measured";
const QUIET: &str = "quiet";

/// A dot, or the middle of a bar's top.
struct Mark {
    at: [f64; 2],
    style: &'static str,
    label: String,
    tooltip: String,
}

impl Plot {
    /// How many of a dataset's clips fall in each bin, with the `k` that MCQ counts picked out.
    pub fn votes(dataset: &DatasetEstimate, estimates: &Estimates) -> Self {
        let bar = |(dissent, &clips): (usize, &u64)| {
            let share = clips as f64 / dataset.clips as f64;
            Mark {
                at: [dissent as f64, share],
                style: if dissent < estimates.k { ACCENT } else { QUIET },
                // More labels than this would touch.
                label: if dataset.bins.len() <= 12 && share >= 0.005 {
                    format!("{:.0}", 100.0 * share)
                } else {
                    String::new()
                },
                tooltip: format!(
                    "{dissent} dissenting: {} ({})",
                    count(clips, "clip", "clips"),
                    percent(share)
                ),
            }
        };
        Self {
            description: format!("Votes on {}", dataset.name),
            x_title: "Members that dissent".into(),
            y_title: "Share of clips",
            x: Axis::counts(0, dataset.bins.len() - 1, 11),
            y: Axis::new(
                0.0,
                1.1,
                [0.0, 0.5, 1.0].map(|share| (share, format!("{}%", 100.0 * share))).into(),
            ),
            bars: dataset.bins.iter().enumerate().map(bar).collect(),
            curves: Vec::new(),
            dots: Vec::new(),
        }
    }

    /// An estimator's line, the points that it was fitted to, and where the estimated datasets fall on it.
    pub fn calibration(estimates: &Estimates, &estimator: &Estimator) -> Self {
        let quality = estimator.quality().unwrap_or(estimator);
        let dot = |name: &str, at: [f64; 2], style, label| {
            let [x, y] = at.map(percent);
            Mark { at, style, label, tooltip: format!("{name}: {quality} {x}, accuracy {y}") }
        };
        let estimated = estimates.datasets.iter().enumerate().filter_map(|(index, dataset)| {
            let at = [*dataset.qualities.get(&quality)?, (*dataset.estimates.get(&estimator)?)?];
            Some(dot(&format!("{} (estimated)", dataset.name), at, ACCENT, letter(index)))
        });
        let known = |point: &CalibrationPoint, style, label| {
            Some(dot(&point.name, [*point.qualities.get(&quality)?, point.accuracy], style, label))
        };
        let Calibration { points, shifted, .. } = &estimates.calibration;
        let shifted = shifted.iter().filter_map(|point| known(point, QUIET, String::new()));
        let measured =
            points.iter().zip(1_usize..).filter_map(|(point, n)| known(point, MEASURED, n.to_string()));
        let dots: Vec<_> = shifted.chain(estimated).chain(measured).collect();
        let x = Axis::shares(dots.iter().map(|dot| dot.at[0]));
        let curves = Vec::from_iter(estimates.calibration.lines[&estimator].map(|line| {
            // The line bends where it is kept within [0, 1].
            let bends = [0.0, 1.0].map(|accuracy| (accuracy - line.intercept) / line.slope);
            let bends = bends.into_iter().filter(|bend| (x.low..x.high).contains(bend));
            [x.low].into_iter().chain(bends).chain([x.high]).map(|q| [q, line.at(q)]).collect::<Vec<_>>()
        }));
        let y = Axis::shares(dots.iter().map(|dot| &dot.at).chain(curves.iter().flatten()).map(|at| at[1]));
        let mut plot = Self {
            description: format!("Accuracy against {quality}, with the line of {estimator}"),
            x_title: quality.to_string(),
            y_title: "Accuracy",
            x,
            y,
            bars: Vec::new(),
            curves,
            dots,
        };
        plot.drop_colliding_labels();
        plot
    }

    /// Each member's loss, epoch by epoch, if any is known.
    pub fn learning(losses: &[Vec<f32>]) -> Option<Self> {
        let epochs = losses.iter().map(Vec::len).max().filter(|&epochs| epochs > 0)?;
        let curve = |losses: &Vec<f32>| {
            let points = (1..).zip(losses).map(|(epoch, &loss)| [f64::from(epoch), f64::from(loss)]);
            points.filter(|[_, loss]| loss.is_finite()).collect()
        };
        Some(Self {
            description: "Each member's training loss by epoch".into(),
            x_title: "Epoch".into(),
            y_title: "Training loss",
            x: Axis::counts(1, epochs, 12),
            y: Axis::losses(losses.iter().flatten().map(|&loss| loss.into())),
            bars: Vec::new(),
            curves: losses.iter().map(curve).collect(),
            dots: Vec::new(),
        })
    }

    /// Takes the label off a dot that lies on a labelled one of its kind. Its tooltip still names it.
    fn drop_colliding_labels(&mut self) {
        let mut taken: Vec<(&str, f64, f64)> = Vec::new();
        for dot in &mut self.dots {
            let [x, y] = [self.x.place(dot.at[0]), self.y.place(dot.at[1])];
            if taken
                .iter()
                .any(|&(style, u, v)| style == dot.style && (u - x).abs() < 4.0 && (v - y).abs() < 6.0)
            {
                dot.label.clear();
            } else {
                taken.push((dot.style, x, y));
            }
        }
    }

    /// Percent from the top, as SVG measures.
    fn down(&self, value: impl Borrow<f64>) -> String {
        format!("{:.2}", 100.0 - self.y.place(value))
    }

    /// An SVG path through `points`. It starts with a step of no length, so that a lone point shows as a dot.
    fn path(&self, points: &[[f64; 2]]) -> String {
        let step = |(index, &[x, y]): (usize, &[f64; 2])| {
            let to = format!("{} {}", self.x.place(x), self.down(y));
            if index == 0 { format!("M{to}h0") } else { format!("L{to}") }
        };
        points.iter().enumerate().map(step).collect()
    }
}
