//! From a queue's labels to the next ensemble.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tutti_core::Strategy;

use crate::support::{Lab, rows};

const TRAIN: &str = "train songs --train train --validation held --members 2 --epochs 5 --batch 4";

/// Answers the next `n` clips of the queue for `new` truly, and gives them as rows of `path,start,end,label`.
fn answer(lab: &Lab, n: usize) -> String {
    let (mut answers, mut table) = (String::from("clip,label\n"), String::new());
    for row in rows(&lab.run(&format!("queue songs new -n {n}"))) {
        let class = ["sing", "nosing"][row["start"].parse::<usize>().unwrap() / 2 % 2];
        answers += &format!("{},{class}\n", row["clip"]);
        table += &format!("new/long.wav,{},{},{class}\n", row["start"], row["end"]);
    }
    lab.write("answers.csv", answers);
    lab.run("dataset import-labels new answers.csv");
    table
}

#[test]
fn retraining_is_training_on_the_old_data_and_the_new_labels() {
    let lab = Lab::new();
    lab.run(TRAIN);
    lab.run("dataset add new new");
    assert!(lab.refusal("retrain songs --with new --as more").contains("every label of new already"));
    let answered = answer(&lab, 3);
    let compared = lab.json("retrain songs --with new --as more");
    let [before, after] = ["before", "after"].map(|when| &compared[when]["datasets"][0]);
    assert_eq!([&before["clips"], &after["clips"], &compared["parent"]["labels"]], [5, 5, 3]);
    assert_eq!(after, &lab.json("estimate more new")["datasets"][0]);

    let old = (0..12).map(|n| format!("train/{0}/{n}.wav,,,{0}\n", ["sing", "nosing"][n % 2]));
    lab.write("all.csv", format!("path,start,end,label\n{}{answered}", String::from_iter(old)));
    lab.run(&TRAIN.replace("songs --train train", "direct --train all.csv"));
    let [songs, more, direct] =
        ["songs", "more", "direct"].map(|name| lab.json(&format!("ensemble show {name}")));
    assert_eq!((&more["members"], &more["parent"]["members"]), (&direct["members"], &songs["members"]));
    assert_eq!((&songs["parent"], &songs["clips"]), (&Value::Null, &json!(12)), "the parent is as it was");

    // Later labels, and the loss of the dataset and the parent, change nothing of what it records.
    answer(&lab, 1);
    lab.run("dataset remove new");
    lab.run("ensemble remove songs");
    std::thread::sleep(std::time::Duration::from_millis(1100));
    lab.run("gc");
    lab.run("ensemble export more out");
    assert_eq!(rows(&lab.read("out/trained-on.csv")).len(), 15);
    lab.run("report more");
    assert!(lab.read("report.html").contains("songs retrained from scratch, with 3 new labels of new"));
    lab.run("dataset add same new");
    assert_eq!(rows(&lab.run("queue more same")).len(), 5, "it has the labels of three");
}

#[test]
fn a_warm_start_goes_on_from_the_old_members_and_a_correction_replaces_its_label() {
    let lab = Lab::new();
    lab.run(TRAIN);
    answer(&lab, 2);
    assert!(lab.refusal("retrain songs --with new --as x --warm --members 3").contains("has 2, not 3"));
    assert!(lab.refusal("retrain songs --with held --as x").contains("left to calibrate on"));
    assert!(lab.run("retrain songs --with new --as warm --warm").contains("songs retrained warm"));
    assert_eq!(lab.granted("retrain songs --with new --as warm --warm", [""]), [0]);
    lab.run("retrain songs --with new --as cold --epochs 2");
    let [warm, cold] = ["warm", "cold"].map(|name| lab.json(&format!("ensemble show {name}")));
    assert!(warm["recipe"] == cold["recipe"] && warm["members"][0] != cold["members"][0]);

    lab.write("mended.csv", "path,label\ntrain/sing/0.wav,NoSing\n");
    assert_eq!(lab.json("retrain warm --with mended.csv --as next --members 1")["parent"]["labels"], 1);
    let next = lab.json("ensemble show next");
    assert_eq!([&next["clips"], &next["recipe"]["epochs"]], [14, 5], "from scratch takes all the epochs");
    lab.write("other.csv", "path,label\ntrain/sing/0.wav,drums\n");
    assert!(lab.refusal("retrain songs --with other.csv --as x").contains("drums"));
}

#[test]
fn no_strategy_repeats_a_clip_or_offers_a_labelled_one() {
    let lab = Lab::new();
    lab.run("train songs --train train --validation held --members 2 --epochs 1");
    lab.write("new/copy.wav", std::fs::read(lab.path("new/long.wav")).unwrap());
    answer(&lab, 2);
    let labelled = lab.read("answers.csv");
    for strategy in Strategy::ALL {
        let queue = rows(&lab.run(&format!("queue songs new --strategy {strategy}")));
        let fresh =
            queue.iter().map(|row| &row["clip"]).filter(|clip| !labelled.contains(&format!("{clip},")));
        assert_eq!([queue.len(), BTreeSet::from_iter(fresh).len()], [6, 6], "{strategy}");
    }
    let [one, other] =
        [1, 2].map(|seed| lab.run(&format!("queue songs new --strategy random --seed {seed}")));
    assert_ne!(one, other);
}
