//! Real predictions, from the ensemble that `fixtures/README.md` describes.

use serde_json::Value;
use tutti_core::Draws;
use tutti_methods::{AuditDesign, Estimates, Estimator, Evidence, Tally, Vote, estimate};

const MEMBERS: usize = 11;
const SETS: [(&str, &str); 4] = [
    ("validation", include_str!("fixtures/validation.csv")),
    ("indie", include_str!("fixtures/indie.csv")),
    ("jamendo", include_str!("fixtures/jamendo.csv")),
    ("instrumental", include_str!("fixtures/instrumental.csv")),
];

/// A clip's label, and each member's probability of singing.
type Clip = (u16, [f32; MEMBERS]);

fn sets() -> [Vec<Clip>; 4] {
    let clips =
        |file: &str| csv::Reader::from_reader(file.as_bytes()).deserialize().collect::<Result<_, _>>();
    SETS.map(|(_, file)| clips(file).expect("a well-formed fixture"))
}

/// The first members' probabilities, `[member][class]`.
fn probabilities(singing: &[f32], members: usize) -> Vec<f32> {
    singing[..members].iter().flat_map(|&p| [1.0 - p, p]).collect()
}

/// Every set, calibrated on the first.
fn estimates() -> Estimates {
    let evidence = |(clips, (name, _)): (&Vec<Clip>, (&str, &str))| {
        let mut tally = Tally::new(MEMBERS, 2);
        clips.iter().for_each(|(label, singing)| tally.add(&probabilities(singing, MEMBERS), Some(*label)));
        Evidence::new(name, tally)
    };
    let sets: Vec<_> = sets().iter().zip(SETS).map(evidence).collect();
    estimate(&["nosing".into(), "sing".into()], &sets[..1], &sets).expect("every set is labelled")
}

#[test]
fn papers_figures_are_those_computed_in_pytorch() {
    let estimates = estimates();
    assert_eq!(estimates.k, 2);
    let rows = estimates.datasets.iter().map(|d| {
        let (accuracy, vote) = (d.accuracy.unwrap(), d.vote_accuracy.unwrap());
        let [mcq, eaq] = [Estimator::Mcq, Estimator::Eaq].map(|e| d.qualities[&e]);
        let [by_mcq, by_eaq] =
            [Estimator::Mcq, Estimator::Eaq].map(|e| 100.0 * (d.estimates[&e].unwrap() - accuracy));
        format!("{accuracy:.4} {vote:.4} {mcq:.4} {eaq:.4} {by_mcq:+.1} {by_eaq:+.1}").replace("-0.0", "+0.0")
    });
    assert_eq!(
        Vec::from_iter(rows),
        [
            "0.9489 0.9790 0.8819 0.9462 +0.0 +0.0",
            "0.8616 0.9091 0.7898 0.9062 -1.2 +4.7",
            "0.8760 0.9104 0.7522 0.8953 -6.7 +2.2",
            "0.6895 0.7540 0.4355 0.7753 -22.1 +8.8",
        ]
    );
}

#[test]
fn other_figures_are_scipys_and_scikit_learns() {
    let scipy: Value = serde_json::from_str(include_str!("fixtures/scipy.json")).unwrap();
    for (index, dataset) in estimates().datasets.iter().enumerate() {
        let (found, expected) = (serde_json::to_value(dataset).unwrap(), &scipy["datasets"][index]);
        for key in ["accuracy", "vote_accuracy", "precision", "recall"] {
            let rounded = |value: &Value| match value.as_array() {
                Some(values) => format!("{:.9?}", Vec::from_iter(values.iter().map(Value::as_f64))),
                None => format!("{:.9}", value.as_f64().unwrap()),
            };
            assert_eq!(rounded(&found[key]), rounded(&expected[key]), "{key} of {}", dataset.name);
        }
        assert!((dataset.qualities[&Estimator::Saq] - expected["saq"].as_f64().unwrap()).abs() < 1e-7);
        // SciPy puts ATC's threshold between two clips where Tutti splits one, so a clip or so may differ.
        for (key, within) in [("gde", 1e-9), ("doc", 1e-7), ("mix", 1e-7), ("atc", 0.005)] {
            let [found, expected] = [&found["estimates"][key], &expected[key]].map(|v| v.as_f64().unwrap());
            assert!((found - expected).abs() < within, "{key} of {}: {found}, not {expected}", dataset.name);
        }
    }
}

#[test]
fn default_has_the_errors_that_the_manual_gives() {
    for dataset in &estimates().datasets[1..] {
        let accuracy = dataset.accuracy.unwrap();
        let errors =
            [Estimator::Saq, Estimator::Mcq, Estimator::Eaq, Estimator::Atc, Estimator::Gde].map(|e| {
                format!("{:+.1}", 100.0 * (dataset.estimates[&e].unwrap() - accuracy)).replace('-', "−")
            });
        let ([low, high], accuracy) = (dataset.range.map(|end| 100.0 * end), 100.0 * accuracy);
        let row = format!(
            "| `{}` | {accuracy:.1} | {} | {low:.1} to {high:.1} |",
            dataset.name,
            errors.join(" | ")
        );
        assert!(include_str!("../../../docs/estimates.md").contains(&row), "the manual should say\n{row}");
    }
}

#[test]
fn audits_cover_the_accuracy_and_are_narrower_than_wilsons_interval() {
    const TRIALS: u64 = 100;
    for n in [30, 100] {
        let (mut covered, mut width, mut wilson, mut bias) = (0.0, 0.0, 0.0, 0.0);
        for (clips, dataset) in sets().iter().zip(estimates().datasets) {
            let all: Vec<_> = clips.iter().map(|(_, singing)| probabilities(singing, MEMBERS)).collect();
            let votes: Vec<_> = all.iter().map(|clip| Vote::of(clip, 2)).enumerate().collect();
            let accuracy = dataset.accuracy.unwrap();
            for trial in 0..TRIALS {
                let (design, drawn) = AuditDesign::draw(&votes, MEMBERS, n, &Draws::new(trial));
                let answers: Vec<_> =
                    drawn.iter().map(|&clip| (&all[clip][..], Some(clips[clip].0))).collect();
                let audit = design.measure(&answers, 2).unwrap();
                let ([low, high], pull) = (audit.interval, 1.96 * 1.96 / n as f64);
                covered += f64::from((low..=high).contains(&accuracy));
                width += high - low;
                wilson += (4.0 * pull * accuracy * (1.0 - accuracy) + pull * pull).sqrt() / (1.0 + pull);
                bias += audit.accuracy - accuracy;
            }
        }
        let [covered, bias] = [covered, bias].map(|sum| sum / (4 * TRIALS) as f64);
        assert!(
            covered >= 0.95 && width < 0.8 * wilson && bias.abs() < 0.005,
            "{covered} {width} {wilson} {bias}"
        );
    }
}
