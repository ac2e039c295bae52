//! `tutti estimate --predictions`, on the output of an ensemble that was trained in PyTorch.

use crate::support::Lab;

/// A fixture of `tutti-methods`, with a row for each clip and member.
fn table(fixture: &str) -> String {
    let mut table = String::from("clip,member,nosing,sing,label\n");
    for (clip, line) in fixture.lines().skip(1).enumerate() {
        let label = if line.starts_with('1') { "sing" } else { "nosing" };
        for (member, singing) in line.split(',').skip(1).enumerate() {
            table +=
                &format!("{clip},{member},{},{singing},{label}\n", 1.0 - singing.parse::<f64>().unwrap());
        }
    }
    table
}

#[test]
fn foreign_ensemble_is_estimated_without_a_store_and_a_gap_in_it_is_refused() {
    let lab = Lab::new();
    lab.write("held.csv", table(include_str!("../../common/methods/tests/fixtures/validation.csv")));
    let indie = table(include_str!("../../common/methods/tests/fixtures/indie.csv"));
    lab.write("indie.csv", &indie);
    lab.write("a/held.csv", &indie);
    let json = lab.json("estimate --predictions indie.csv a/held.csv --calibration held.csv");
    let [first, second] = [0, 1].map(|index| &json["datasets"][index]);
    assert_eq!([&first["name"], &second["name"]], ["indie", "a/held.csv"]);
    let figures = ["mcq", "eaq", "gde", "doc", "mix"].map(|name| first["estimates"][name].as_f64().unwrap());
    assert_eq!(format!("{figures:.3?}"), "[0.850, 0.909, 0.879, 0.909, 0.947]");
    assert!(json["members"] == 11 && first["clips"] == 352 && !lab.path(".tutti").exists());
    lab.write("copy.csv", lab.read("held.csv"));
    let twice = lab.json("estimate --predictions indie.csv a/held.csv --calibration held.csv copy.csv");
    assert_eq!(twice, json);

    lab.write("gap.csv", indie.trim_end().rsplit_once('\n').unwrap().0);
    let mut refused = lab.start("estimate --predictions gap.csv --calibration held.csv");
    assert_eq!(refused.wait(), Some(2));
    assert_eq!(refused.stderr(), "error: gap.csv: member \"10\" has no row for 1 clip, such as \"351\"\n");
}

#[test]
fn a_rare_class_that_is_never_found_shows_beside_a_high_accuracy() {
    let lab = Lab::new();
    let row = |row| format!("{},{},0.99,0.01,{}\n", row / 2, row % 2, if row < 2 { "owl" } else { "none" });
    lab.write("night.csv", format!("clip,member,none,owl,label\n{}", String::from_iter((0..200).map(row))));
    let text = lab.run("estimate --predictions night.csv --calibration night.csv");
    let words = Vec::from_iter(text.split_whitespace()).join(" ");
    for fact in ["night owl - 0.0% night none 99.0% 100.0%", "99.0% (99.0%)", "not a confidence interval"] {
        assert!(words.contains(fact), "{fact}: {text}");
    }
}
