//! A study's tables and figures.

use std::collections::{BTreeMap, BTreeSet};

use tutti_core::Strategy;
use tutti_methods::study::{Finding, Findings, Measured, Retrained, Retraining, Role, Sweep};
use tutti_report::{Study, study_figures, study_tables};

/// A study of three members, in which every dataset has the same figures.
fn findings(names: &[&str]) -> Findings {
    let mut sweep = Sweep::default();
    sweep.add(&[1.0, 0.0, 1.0, 0.0, 1.0, 0.0], 2, 0);
    let measured = |(at, name): (usize, &&str)| Measured {
        name: name.to_string(),
        role: if at == 0 { Role::Own } else { Role::Other },
        clips: 1,
        accuracy: 1.0,
        vote_accuracy: 1.0,
        mcq: 1.0,
        eaq: 1.0,
        rtq: None,
        estimate: 1.0,
    };
    let points =
        [0, 1].map(|labels| Retrained { strategy: Strategy::Bins, labels, accuracies: vec![1.0, 1.0] });
    let retraining = vec![Retraining { dataset: names[0].into(), clips: 1, points: points.into() }];
    let (datasets, sweeps) = (names.iter().enumerate().map(measured).collect(), vec![sweep; names.len()]);
    Findings { name: "s".into(), ensembles: vec![Finding::new(datasets, &sweeps, &[], retraining)] }
}

#[test]
fn one_dataset_or_equal_ones_give_no_broken_number() {
    for (names, figures) in [(&["a"][..], 3), (&["a", "b", "c"], 5)] {
        let study = Study { findings: &findings(names), published: &BTreeMap::new() };
        let tables = study_tables(&study).into_iter().map(|table| String::from_utf8(table.csv()).unwrap());
        assert_eq!(study_figures(&study).len(), figures);
        for text in tables.chain(study_figures(&study).into_iter().map(|(_, svg)| svg)) {
            assert!(!text.contains("NaN") && !text.contains("inf"), "{text}");
        }
    }
}

#[test]
fn a_name_stays_text() {
    let study = Study { findings: &findings(&["<b>&", "@SUM(A1)"]), published: &BTreeMap::new() };
    for (_, svg) in study_figures(&study) {
        assert!(svg.contains("&#60;b&#62;&#38;") && !svg.contains("<b>"), "{svg}");
    }
    assert!(String::from_utf8(study_tables(&study)[0].csv()).unwrap().contains("\n<b>&,'@SUM(A1),other,"));
}

#[test]
fn each_strategy_has_a_colour_of_its_own() {
    let mut findings = findings(&["a"]);
    let curve = |strategy| [0, 1].map(|labels| Retrained { strategy, labels, accuracies: vec![1.0] });
    findings.ensembles[0].retraining[0].points = Strategy::ALL.map(curve).concat();
    let figures =
        BTreeMap::from_iter(study_figures(&Study { findings: &findings, published: &BTreeMap::new() }));
    let series = figures["a.retraining.a.svg"].split("<g stroke=\"").skip(1);
    let colours = BTreeSet::from_iter(series.filter_map(|series| series.split('"').next()));
    assert_eq!(colours.len(), Strategy::ALL.len(), "{colours:?}");
}
