//! The curves of simulated learning.

use tutti_methods::learning::{Curve, Simulation};

use crate::axis::Axis;
use crate::figure::{Figure, Marks, Point, Series, Stroke};
use crate::tables::text;

/// A row for each simulation and each number of answers, as CSV.
pub fn simulation_curves(simulations: &[Simulation]) -> Vec<u8> {
    let header = [
        "name",
        "answers",
        "labels",
        "active",
        "random",
        "reference",
        "active_positives",
        "random_positives",
    ];
    let rows = simulations.iter().flat_map(|it| {
        let figure = |figure: Option<f64>| figure.map(|figure| format!("{figure:.4}")).unwrap_or_default();
        (0..it.active.f_measure.len()).map(move |answers| {
            [
                text(&it.name),
                answers.to_string(),
                (it.start + answers).to_string(),
                figure(Some(it.active.f_measure[answers])),
                figure(Some(it.random.f_measure[answers])),
                figure(Some(it.reference)),
                figure(it.active.positives[answers]),
                figure(it.random.positives[answers]),
            ]
        })
    });
    let mut csv = Vec::new();
    crate::tables::write(&mut csv, header, rows).expect("it is written to memory");
    csv
}

/// What each of a simulation's figures shows, and its SVG.
pub fn simulation_figures(simulation: &Simulation) -> Vec<(&'static str, String)> {
    let Simulation { name, active, random, reference, reference_labels, trials, .. } = simulation;
    let last = active.f_measure.len() - 1;
    let line = |name: &str, style, stroke, points: Vec<Point>| Series {
        name: name.into(),
        style,
        stroke,
        marks: Marks::None,
        points,
    };
    let figure = |title, y_title, values: fn(&Curve) -> Vec<Option<f64>>| {
        let points = |curve| {
            (0..).zip(values(curve)).filter_map(|(at, value)| Some([f64::from(at), value?].into())).collect()
        };
        Figure {
            title,
            subtitle: if trials.len() == 1 {
                "One trial".into()
            } else {
                format!("The mean of {} trials", trials.len())
            },
            x_title: "Answers".into(),
            y_title,
            x: Axis::counts(0, last, 10),
            y: Axis::round(0.0, 1.0, |value| (value as f32).to_string()),
            series: vec![
                line("least confidence", 0, Stroke::Solid, points(active)),
                line("random", 1, Stroke::Solid, points(random)),
            ],
            notes: Vec::new(),
        }
    };

    let y_title =
        if simulation.positive.is_some() { "F-measure" } else { "F-measure, mean over the classes" };
    let mut learning = figure(format!("Learning {name}"), y_title, |curve| {
        curve.f_measure.iter().copied().map(Some).collect()
    });
    let level = [0, last].map(|at| [at as f64, *reference].into());
    learning.series.push(line(&format!("all {reference_labels} labels"), 2, Stroke::Dashed, level.into()));
    let positives = simulation.positive.as_ref().map(|positive| {
        figure(format!("Answers that were {positive}"), "Share so far", |curve| curve.positives.clone())
    });
    let figures = [("f_measure", Some(learning)), ("positives", positives)];
    figures.into_iter().filter_map(|(what, figure)| Some((what, figure?.to_string()))).collect()
}
