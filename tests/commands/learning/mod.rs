//! `tutti learn`.

#[cfg(unix)]
mod live;

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};
use tutti_audio::wav;
use tutti_core::Draws;

use crate::support::{Lab, rows, service};

const VGGISH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/worker/nets/tests/vggish/weights.pth");

/// A clip of noise, with a tone in it if `index` is a multiple of 4.
fn clip(set: &str, index: usize) -> Vec<i16> {
    let mut draws = Draws::new(0).of(set).at(index as u64);
    let (level, step) = (draws.between(200.0, 400.0), draws.between(0.3, 0.32));
    let tone = if index.is_multiple_of(4) { 8000.0 } else { 0.0 };
    (0..32_000).map(|at| (draws.between(-level, level) + tone * (step * at as f32).sin()) as i16).collect()
}

/// With `sounds`, 48 clips in the folders `beep` and `hiss`.
fn lab() -> Lab {
    let lab = Lab::new();
    for index in 0..48 {
        let class = if index % 4 == 0 { "beep" } else { "hiss" };
        lab.write(&format!("sounds/{class}/{index}.wav"), wav(&clip("sounds", index)));
    }
    lab
}

/// Writes `field`, whose clips have no labels.
fn unlabelled(lab: &Lab, clips: usize) {
    (0..clips).for_each(|index| lab.write(&format!("field/{index}.wav"), wav(&clip("field", index))));
}

fn index(path: &str) -> usize {
    Path::new(path).file_stem().unwrap().to_str().unwrap().parse().unwrap()
}

fn truth(row: &BTreeMap<String, String>) -> &'static str {
    if index(&row["path"]).is_multiple_of(4) { "beep" } else { "hiss" }
}

fn last(curve: &Value) -> f64 {
    curve.as_array().unwrap().last().unwrap().as_f64().unwrap()
}

#[test]
fn simulation_on_audio_computes_each_kind_of_features_once() {
    let lab = lab();
    let line = "learn beep sounds --simulate --queries 8 --trials 2";
    assert_eq!(lab.granted(line, ["extract"]), [1]);
    assert_eq!(lab.granted(&format!("{line} --seed 1 --start none"), ["extract"]), [0]);
    lab.run("gc");
    assert_eq!(lab.granted(line, ["extract"]), [0]);
    let curves = rows(&lab.read("results/beep/curves.csv"));
    assert_eq!((curves.len(), &*curves[8]["labels"], &*curves[8]["reference"]), (9, "10", "1.0000"));
    assert!(lab.read("results/beep/positives.svg").contains("Answers that were beep"));

    lab.run("train nets --train train --validation held --members 1 --epochs 1 --batch 12");
    assert_eq!(lab.granted(&format!("{line} --embeddings nets"), ["extract"]), [1]);
    let found = &lab.json(&format!("{line} --embeddings nets"))[0];
    assert_eq!((&found["positive"], &found["clips"]), (&json!("beep"), &json!([12, 36])));
    // The network has had one step. Features that said nothing would score about 0.4 at best.
    assert!(last(&found["active"]["f_measure"]) > 0.7, "{}", found["active"]);

    // These weights are few and random, and hardly hear the beep. A forest still knows its own clips again.
    assert_eq!(lab.granted(&format!("learn beep sounds --fit --vggish {VGGISH}"), ["extract"]), [1]);
    lab.run("gc");
    assert_eq!(lab.granted("learn beep sounds --fit", ["extract"]), [0]);
    assert!(lab.run("ensemble list").contains("100 trees on VGGish"));
    lab.write("again/4.wav", wav(&clip("sounds", 4)));
    lab.write("again/5.wav", wav(&clip("sounds", 5)));
    let again = rows(&lab.run("predict beep again"));
    assert_eq!(Vec::from_iter(again.iter().map(|row| &row["class"])), ["beep", "hiss"]);
    assert!(lab.refusal(&format!("{line} --vggish new/long.wav")).contains("not VGGish's weights"));
    assert!(lab.refusal("learn nets sounds --fit").contains("belongs to networks"));
    assert!(lab.refusal("learn beep new --simulate").contains("none says beep or not beep"));
}

#[test]
fn simulation_starts_from_examples_and_leaves_their_recordings_out() {
    let lab = lab();
    lab.write("mine/copy.wav", wav(&clip("sounds", 0)));
    lab.write("mine/other.wav", wav(&clip("mine", 0)));
    let found = &lab.json("learn beep sounds --simulate --examples mine --queries 8 --trials 1")[0];
    assert_eq!((&found["start"], &found["clips"]), (&json!(2), &json!([11, 36])));
    assert_eq!((&found["active"]["f_measure"][0], last(&found["active"]["f_measure"])), (&json!(0.0), 1.0));
}

#[test]
fn on_real_embeddings_asking_learns_a_common_sound_better_and_finds_a_rare_one_sooner() {
    let Some(data) = service("TUTTI_TEST_DATA") else { return };
    let (lab, table) = (Lab::new(), format!("{data}/features/audioset-openmic-layout.npz"));
    let found = lab.json(&format!("learn both {table} --simulate --sounds music,guitar --trials 10"));
    for (at, name, figure) in [(0, "guitar", "positives"), (1, "music", "f_measure")] {
        let [active, random] = ["active", "random"].map(|curve| last(&found[at][curve][figure]));
        assert!(found[at]["name"] == name && active > random, "{name}: {active} against {random}");
    }
    assert!(lab.path("results/both/2.music.f_measure.svg").exists() && !lab.path(".tutti").exists());
    assert!(lab.refusal(&format!("learn gitar {table} --simulate")).contains("drum, guitar"));
}

#[test]
fn forest_predicts_queues_and_is_audited_and_learns_from_its_queue() {
    let lab = lab();
    unlabelled(&lab, 24);
    let learn = "learn beep field --examples sounds --fit";
    let labels =
        |found: Value| [&found["forests"][0]["labels"], &found["forests"][0]["unlabelled"]].map(Value::clone);
    assert_eq!(labels(lab.json(learn)), [json!({"beep": 12, "hiss": 36}), json!(24)]);
    lab.run("gc");
    let predicted = rows(&lab.run("predict beep field"));
    assert!(predicted.len() == 24 && predicted.iter().all(|row| row["class"] == truth(row)), "{predicted:?}");

    let answer = |table: String| {
        let answers = rows(&table).into_iter().map(|row| format!("{},{}\n", row["clip"], truth(&row)));
        lab.write("answers.csv", format!("clip,label\n{}", String::from_iter(answers)));
        lab.run("dataset import-labels field answers.csv");
    };
    answer(lab.run("queue beep field -n 4"));
    assert_eq!(labels(lab.json("learn beep field --fit"))[1], 20);
    let forest = lab.json("ensemble show beep");
    assert_eq!((&forest["clips"], &forest["trees"]["count"]), (&json!(52), &json!(100)));

    assert!(lab.refusal("estimate beep field").contains("only an audit measures"));
    answer(lab.run("audit beep field -n 10"));
    let audit = &lab.json("estimate beep field")["datasets"][0]["audit"];
    assert_eq!((&audit["clips"], &audit["vote_accuracy"]), (&json!(10), &json!(1.0)));
    lab.run("learn beep field --fit");
    assert_eq!(lab.json("ensemble show beep"), forest, "an audit's labels are never learnt from");
    lab.run("ensemble export beep out");
    assert_eq!(rows(&lab.read("out/trained-on.csv")).len(), 52);
}

#[test]
fn what_needs_networks_refuses_a_forest() {
    let lab = lab();
    lab.run("learn beep sounds --fit");
    for line in [
        "retrain beep --with train --as more",
        "calibrate beep held",
        "calibrate beep held --remove",
        "report beep new",
        "run --ensemble beep --estimate new",
        "estimate beep new --rtq",
        "estimate beep new --fail-below 0.5",
        "learn other sounds --embeddings beep --fit",
    ] {
        assert!(lab.refusal(line).contains("beep is a forest, and this needs networks"), "{line}");
    }
    assert!(lab.refusal("train beep --train train --validation held").contains("belongs to a forest"));
    assert!(lab.refusal("learn hum new --fit").contains("hum needs labels of two classes"));
    lab.run("ensemble remove beep");
    assert_eq!(lab.json("ensemble list"), json!([]));
}

/// An `.npy` file of these rows.
fn npy<const N: usize>(rows: impl ExactSizeIterator<Item = [f32; N]>) -> Vec<u8> {
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {N}), }}\n", rows.len());
    let values = Vec::from_iter(rows.flatten().flat_map(f32::to_le_bytes));
    [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), &values].concat()
}

#[test]
fn table_with_paths_and_times_is_a_dataset_whose_clips_keep_their_rows() {
    // The rows go back in time through one recording. Only the features tell which are loud.
    let lab = Lab::new();
    let (rows_in_time, loud) = ((0..12).rev(), |row: usize| row.is_multiple_of(3));
    lab.write("table.npy", npy(rows_in_time.clone().map(|row| [f32::from(loud(row)), 0.5])));
    let line = |row: usize| {
        let known = if row >= 8 { "" } else { ["no", "yes"][usize::from(loud(row))] };
        format!("new/long.wav;{},5;{},5;{known}\n", row + 1, row + 2)
    };
    lab.write("table.csv", format!("path;start;end;loud\n{}", String::from_iter(rows_in_time.map(line))));
    let learnt = lab.json("learn loud table.npy --fit")["forests"][0].take();
    assert_eq!((&learnt["labels"], &learnt["unlabelled"]), (&json!({"loud": 3, "not loud": 5}), &json!(4)));
    lab.run("gc");
    let predicted = rows(&lab.run("predict loud table.npy"));
    let found = predicted.iter().map(|row| (row["start"].parse().unwrap(), row["class"] == "loud"));
    assert_eq!(Vec::from_iter(found), Vec::from_iter((0..12).map(|row| (row as f64 + 1.0, loud(row)))));

    assert!(lab.refusal("predict loud new").contains("not read from a table of features"));
    lab.write("wide.npy", npy([[0.5; 3]].into_iter()));
    assert!(lab.refusal("learn loud2 wide.npy").contains("cannot be played"));
    lab.write("wide.csv", "path,start,end\nnew/lang.wav,0,10\n");
    assert!(lab.refusal("predict loud wide.npy").contains("wide.csv row 1: no file"));
    lab.write("wide.csv", "path,start,end\nnew/long.wav,0,10\n");
    assert!(
        lab.refusal("predict loud wide.npy").contains("has 3 features for each clip, and loud learnt from 2")
    );
}

#[test]
fn answers_on_one_sound_leave_classes_and_other_sounds_alone() {
    let lab = lab();
    unlabelled(&lab, 4);
    lab.run("learn all field --sounds beep,hiss --examples sounds --fit");
    let answer = |table: &str, label: &str| {
        let answers = rows(table).into_iter().map(|row| format!("{},{label}\n", row["clip"]));
        lab.write("answers.csv", format!("clip,label\n{}", String::from_iter(answers)));
        lab.json("dataset import-labels field answers.csv")["imported"].take()
    };
    let queue = lab.run("queue all-beep field -n 1");
    assert_eq!([answer(&queue, "not beep"), answer(&queue, "Not beep")], [1, 0]);
    assert_eq!(lab.json("dataset show field")["classes"], json!({}));
    assert_eq!(["all-beep", "all-hiss"].map(|it| rows(&lab.run(&format!("queue {it} field"))).len()), [3, 4]);
    assert!(lab.refusal("label all-beep field --no-open").contains("`tutti learn` asks"));
}

#[test]
fn audits_of_two_sounds_keep_their_answers_apart() {
    let lab = lab();
    unlabelled(&lab, 4);
    lab.run("learn all field --sounds beep,hiss --examples sounds --fit");
    let sheets = ["beep", "hiss"].map(|sound| (sound, rows(&lab.run(&format!("audit all-{sound} field")))));
    let unsure = &sheets[0].1[0];
    lab.write("bare.csv", format!("clip,label\n{},unsure\n", unsure["clip"]));
    assert!(lab.refusal("dataset import-labels field bare.csv").contains("more than one audit"));
    lab.write("other.csv", format!("clip,origin,label\n{},{},hiss\n", unsure["clip"], unsure["origin"]));
    assert!(
        lab.refusal("dataset import-labels field other.csv")
            .contains("line 2: \"hiss\" is not a known class")
    );

    for (sound, sheet) in &sheets {
        assert_eq!(&rows(&lab.run(&format!("audit all-{sound} field"))), sheet, "none is answered yet");
        let line = |row: &BTreeMap<String, String>| match (row == unsure, truth(row) == *sound) {
            (true, _) => format!("{},{},unsure\n", row["clip"], row["origin"]),
            (_, has) => format!("{},,{}{sound}\n", row["clip"], if has { "" } else { "not " }),
        };
        lab.write("answers.csv", format!("clip,origin,label\n{}", String::from_iter(sheet.iter().map(line))));
        assert_eq!(lab.json("dataset import-labels field answers.csv")["imported"], 4);
    }
    for (sound, unsure) in [("beep", 1), ("hiss", 0)] {
        let audit = &lab.json(&format!("estimate all-{sound} field"))["datasets"][0]["audit"];
        assert_eq!([&audit["unsure"], &audit["vote_accuracy"]], [&json!(unsure), &json!(1.0)]);
    }
    lab.run("dataset export-labels field --out all.csv");
    assert_eq!(rows(&lab.read("all.csv")).len(), 8);
    assert_eq!(lab.json("dataset import-labels field all.csv")["imported"], 0);
}

#[test]
fn forest_keeps_every_set_of_examples_and_the_labels_of_each_dataset_that_it_learnt_on() {
    let lab = lab();
    unlabelled(&lab, 4);
    ["one", "two"].iter().for_each(|set| lab.write(&format!("{set}/0.wav"), wav(&clip(set, 0))));
    let learnt = |arguments: &str| {
        let labels = lab.json(&format!("learn beep {arguments} --fit"))["forests"][0]["labels"].take();
        (labels["beep"].clone(), lab.json("ensemble show beep")["trees"]["examples"].take())
    };
    assert_eq!(learnt("sounds --examples one"), (json!(13), json!(["beep-examples"])));
    let all = (json!(14), json!(["beep-examples", "sounds", "beep-examples-2"]));
    assert_eq!(learnt("field --examples two"), all);
    assert_eq!(learnt("new --examples two --examples one"), all, "field has no labels to go on from");
    assert!(lab.refusal("learn beep beep-examples --fit").contains("is beep's positives"));
    lab.run("dataset remove beep-examples");
    assert_eq!(learnt("sounds"), (json!(13), json!(["beep-examples-2"])));
    lab.write("moved/0.wav", wav(&clip("two", 0)));
    assert_eq!(learnt("sounds --examples moved --examples ./sounds/").0, 13, "a clip counts once");
}

#[test]
fn examples_go_on_only_with_the_sounds_that_they_are_of() {
    let lab = lab();
    unlabelled(&lab, 4);
    lab.write("mine/0.wav", wav(&clip("mine", 0)));
    lab.write("hums/hum/0.wav", wav(&clip("hums", 0)));
    lab.write("hums/not hum/1.wav", wav(&clip("hums", 1)));
    let labels = |line: &str, forest: usize| {
        lab.json(&format!("learn {line} --fit"))["forests"][forest]["labels"].take()
    };
    assert_eq!(labels("it sounds --sounds beep --examples mine", 0)["beep"], 13);
    assert_eq!(labels("it sounds --sounds hiss", 0)["hiss"], 36);
    assert_eq!(labels("it hums --sounds hum", 0), json!({ "hum": 1, "not hum": 1 }));

    lab.run("learn all hums --sounds beep,hum --examples sounds --fit");
    assert_eq!(labels("all field --sounds beep,hum", 1), json!({ "hum": 1, "not hum": 1 }));
}
