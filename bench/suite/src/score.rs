//! The tables of docs/estimates.md, from the product's own estimators.

use std::path::Path;

use tutti_core::Draws;
use tutti_methods::{AuditDesign, DatasetEstimate, Estimator, Vote, estimate};

use crate::Result;
use crate::output::{Heard, Output};

/// The problems that the referee, the blend and their range were chosen on.
const CHOSEN_ON: [&str; 3] = ["train", "jamendo", "digits-a"];
const AUDITS: u64 = 400;

/// One ensemble on one set.
struct Case {
    ensemble: String,
    chosen_on: bool,
    long: bool,
    natural: bool,
    validation_accuracy: f64,
    /// How many clips the estimated mix, and the voted one, put in the wrong class, as shares.
    mix_errors: [f64; 2],
    dataset: DatasetEstimate,
    /// From the members' probabilities alone.
    foreign: DatasetEstimate,
}

type Figure<'a> = (String, Box<dyn Fn(&Case) -> Option<f64> + 'a>);

pub fn print(work: &Path, members: usize) -> Result<()> {
    let mut folders = Vec::new();
    for entry in std::fs::read_dir(work)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let (problem, epochs) = name.rsplit_once('-').ok_or("a folder is not PROBLEM-EPOCHS")?;
        folders.push((problem.to_owned(), epochs.parse::<u32>()?));
    }
    folders.sort();
    let (mut cases, mut outputs) = (Vec::new(), Vec::new());
    for (problem, epochs) in &folders {
        let Some(output) = Output::read(&work.join(format!("{problem}-{epochs}")), members)? else {
            continue;
        };
        let long = folders.iter().any(|(other, fewer)| other == problem && fewer < epochs);
        for (natural, sets) in [(true, &output.natural), (false, &output.synthetic)] {
            let evidence: Vec<_> = sets.iter().map(|set| output.evidence(set)).collect();
            let estimates = estimate(&output.classes, &[output.calibration()], &evidence)?;
            let evidence: Vec<_> = sets.iter().map(|set| output.without_audio(set)).collect();
            let foreign =
                estimate(&output.classes, &[output.without_audio(&output.validation[0])], &evidence)?;
            let each = estimates.datasets.into_iter().zip(foreign.datasets).zip(sets);
            cases.extend(each.map(|((dataset, foreign), set)| Case {
                ensemble: format!("`{problem}`, {epochs} epochs, {} members", output.members()),
                chosen_on: CHOSEN_ON.contains(&problem.as_str()),
                long,
                natural,
                validation_accuracy: estimates.calibration.points[0].accuracy,
                mix_errors: mix_errors(&dataset, set),
                dataset,
                foreign,
            }));
        }
        outputs.push(output);
    }
    errors(&cases);
    natural_cases(&cases);
    audits(&outputs);
    Ok(())
}

fn mix_errors(dataset: &DatasetEstimate, set: &Heard) -> [f64; 2] {
    let share = |clips: usize| clips as f64 / set.labels.len() as f64;
    let truth = |class: u16| share(set.labels.iter().filter(|&&label| label == class).count());
    let voted = dataset.predicted.iter().map(|&clips| share(clips as usize)).collect();
    [dataset.class_mix.clone(), voted]
        .map(|mix| mix.iter().zip(0..).map(|(share, class)| (share - truth(class)).abs() / 2.0).sum())
}

fn errors(cases: &[Case]) {
    let off = |case: &Case, figure: f64| Some((figure - case.dataset.accuracy?).abs());
    let figure = |name: &str, of: fn(&Case) -> Option<f64>| -> Figure { (name.into(), Box::new(of)) };
    let mut rows: Vec<Figure> = Vec::new();
    for &estimator in cases.first().iter().flat_map(|case| case.dataset.estimates.keys()) {
        // An estimator that has no line for an ensemble would leave its user with the validation accuracy.
        let of = move |case: &Case| case.dataset.estimates[&estimator].unwrap_or(case.validation_accuracy);
        rows.push((estimator.to_string(), Box::new(move |case| off(case, of(case)))));
    }
    rows.push(("The validation accuracy".into(), Box::new(|case| off(case, case.validation_accuracy))));
    rows.push(("R(k) as it is".into(), Box::new(|case| off(case, case.dataset.qualities[&Estimator::Mcq]))));
    rows.extend([
        figure("Accuracy in range, %", |case| case.dataset.is_in_range().map(Into::into)),
        figure("The range's width", |case| Some(case.dataset.range[1] - case.dataset.range[0])),
        figure("Flagged, %", |case| Some(is_flagged(case).into())),
        figure("Error where flagged", |case| error(case).filter(|_| is_flagged(case)).map(f64::abs)),
        figure("Error where not", |case| error(case).filter(|_| !is_flagged(case)).map(f64::abs)),
        figure("Vote estimate", |case| {
            Some((case.dataset.vote_estimate - case.dataset.vote_accuracy?).abs())
        }),
        figure("Class mix, estimated", |case| Some(case.mix_errors[0])),
        figure("Class mix, as voted", |case| Some(case.mix_errors[1])),
        figure("`--predictions`: error", |case| Some((case.foreign.estimate - case.foreign.accuracy?).abs())),
        figure("... accuracy in range, %", |case| case.foreign.is_in_range().map(Into::into)),
        figure("... the range's width", |case| Some(case.foreign.range[1] - case.foreign.range[0])),
    ]);
    let column =
        |name, keep: fn(&Case) -> bool| (name, Vec::from_iter(cases.iter().filter(|case| keep(case))));
    let columns = [
        column("Held out: natural", |case| !case.chosen_on && case.natural),
        column("... brief", |case| !case.chosen_on && case.natural && !case.long),
        column("... long", |case| !case.chosen_on && case.natural && case.long),
        column("... but `instrumental`", |case| {
            !case.chosen_on && case.natural && case.dataset.name != "instrumental"
        }),
        column("... `sounds` alone", |case| case.ensemble.starts_with("`sounds`") && case.natural),
        column("Held out: synthetic", |case| !case.chosen_on && !case.natural),
        column("Chosen on: natural", |case| case.chosen_on && case.natural),
        column("Chosen on: synthetic", |case| case.chosen_on && !case.natural),
    ];
    header("", columns.iter().map(|(name, _)| *name));
    row("Cases", columns.iter().map(|(_, cases)| cases.len().to_string()));
    for (name, of) in rows {
        row(&name, columns.iter().map(|(_, cases)| points(cases.iter().filter_map(|case| of(case)))));
    }
}

fn error(case: &Case) -> Option<f64> {
    Some(case.dataset.estimate - case.dataset.accuracy?)
}

fn is_flagged(case: &Case) -> bool {
    !case.dataset.unlike.is_empty()
}

fn natural_cases(cases: &[Case]) {
    header("Ensemble", ["Validation accuracy", "Dataset", "Accuracy", "Error", "Range", "Flagged"]);
    for case in cases.iter().filter(|case| case.natural) {
        let [low, high] = case.dataset.range.map(|end| points([end]));
        let cells = [
            points([case.validation_accuracy]),
            case.dataset.name.clone(),
            points(case.dataset.accuracy),
            points(error(case)),
            format!("{low} to {high}"),
            format!("{:?}", case.dataset.unlike),
        ];
        row(&case.ensemble, cells);
    }
}

/// Audits every natural set that has more clips than the audit, many times over.
fn audits(outputs: &[Output]) {
    let names =
        ["Sets", "Coverage, %", "... of the worst set", "Width", "Wilson's width", "The vote's coverage, %"];
    header("Labels", names);
    for n in [30, 100, 300] {
        let sets = outputs.iter().flat_map(|output| output.natural.iter().map(move |set| (output, set)));
        let sets: Vec<_> =
            sets.filter(|(_, set)| set.labels.len() > n).map(|(o, set)| audit(o, set, n)).collect();
        let [covered, width, wilson, vote] = [0, 1, 2, 3].map(|at| points(sets.iter().map(|set| set[at])));
        let worst = points(sets.iter().map(|set| set[0]).reduce(f64::min));
        row(&n.to_string(), [sets.len().to_string(), covered, worst, width, wilson, vote]);
    }
}

/// The means over many audits of: coverage, width, the width of Wilson's interval, and the vote's coverage.
fn audit(output: &Output, set: &Heard, n: usize) -> [f64; 4] {
    let (classes, members) = (output.classes.len(), output.members());
    let clips: Vec<_> = set.clips().zip(set.labels.iter().copied().map(Some)).collect();
    let votes: Vec<_> = set.clips().map(|clip| Vote::of(clip, classes)).enumerate().collect();
    let measure = |n, draws: &Draws| {
        let (design, drawn) = AuditDesign::draw(&votes, members, n, draws);
        let answers: Vec<_> = drawn.into_iter().map(|index| clips[index]).collect();
        design.measure(&answers, classes).expect("every clip has a label")
    };
    let (truth, mut sums) = (measure(clips.len(), &Draws::new(0)), [0.0; 4]);
    let mut draws = Draws::new(AUDITS);
    for seed in 0..AUDITS {
        let audit = measure(n, &Draws::new(seed));
        let holds = |[low, high]: [f64; 2], truth| f64::from((low..=high).contains(&truth));
        // Each random label shows one member right or wrong.
        let right = (0..n).filter(|_| f64::from(draws.between(0.0, 1.0)) < truth.accuracy).count();
        let (share, pull) = (right as f64 / n as f64, 1.96 * 1.96 / n as f64);
        let figures = [
            holds(audit.interval, truth.accuracy),
            audit.interval[1] - audit.interval[0],
            (4.0 * pull * share * (1.0 - share) + pull * pull).sqrt() / (1.0 + pull),
            holds(audit.vote_interval, truth.vote_accuracy),
        ];
        sums.iter_mut().zip(figures).for_each(|(sum, figure)| *sum += figure / AUDITS as f64);
    }
    sums
}

/// The mean of some shares, in points.
fn points(shares: impl IntoIterator<Item = f64>) -> String {
    let shares = Vec::from_iter(shares);
    if shares.is_empty() {
        "–".into()
    } else {
        format!("{:.1}", 100.0 * shares.iter().sum::<f64>() / shares.len() as f64)
    }
}

fn header<'a>(first: &str, names: impl IntoIterator<Item = &'a str>) {
    let names = Vec::from_iter(names);
    println!("\n| {first} | {} |\n|---|{}", names.join(" | "), "---|".repeat(names.len()));
}

fn row(first: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {first} | {} |", Vec::from_iter(cells).join(" | "));
}
