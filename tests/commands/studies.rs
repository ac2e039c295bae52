//! `tutti study`.

use std::collections::BTreeSet;

use serde_json::Value;
use tutti_audio::wav;

use crate::support::{Lab, clip, rows};

const RECIPE: &str = "members = 3\nepochs = 2\nbatch = 4\n";
const FLAGS: &str = "--members 3 --epochs 2 --batch 4";
const SETS: &str = r#"
ensembles = ["songs"]
dataset = [
    { name = "songs", train = "train", test = "held" },
    { name = "+live", train = "live/a", test = "live/b" },
    { name = "radio", test = "radio" },
    { name = "tape", test = "tape", unseen = true },
]
"#;
const EXPERIMENTS: &str = r#"
[[retraining]]
ensemble = "songs"
dataset = "+live"
labels = [4, 2]
trials = 1

[published.songs]
one_set = { mcq = 2.5 }
datasets.radio = { accuracy = 81.4 }
retraining."+live" = { before = 89.2, labels = 4, queue = 92.6, random = 90.9 }
"#;

fn lab() -> Lab {
    let lab = Lab::new();
    for (set, clips) in [("live/a", 6), ("live/b", 6), ("radio", 4), ("tape", 2)] {
        for index in 0..clips {
            lab.write(
                &format!("{set}/{}/{index}.wav", ["sing", "nosing"][index % 2]),
                wav(&clip(set, index)),
            );
        }
    }
    lab
}

#[test]
fn a_study_gives_what_the_commands_give_one_by_one_however_often_it_is_killed() {
    let lab = lab();
    lab.write(
        "s.toml",
        format!("{RECIPE}rtq_trials = 1{SETS}{EXPERIMENTS}").replace("test = \"tape", "test = \"stored"),
    );
    lab.write("partly.csv", "path,label\ntape/sing/0.wav,sing\ntape/nosing/1.wav,nosing\nnew/long.wav,\n");
    lab.run("dataset add stored partly.csv");
    lab.run(&format!("train songs --train train --validation held {FLAGS}"));
    let mut log = String::new();
    for moment in ["granted: label", "trained 3 of", "granted: score"] {
        let mut process = lab.start("study s.toml --log debug");
        process.await_log(moment);
        process.signal("KILL");
        process.wait();
        log += &process.stderr();
        lab.run("gc");
    }
    assert!(!log.contains("granted: train member 1"), "the ensemble's members were there already");
    let printed = lab.run("study s.toml");
    assert!(["(81.4)", "(2.5)", "(92.6)", "(90.9)"].iter().all(|it| printed.contains(it)), "{printed}");
    let jobs = lab.json("status")["jobs"].as_array().unwrap().clone();
    let studies = Vec::from_iter(jobs.iter().filter(|job| job["title"] == "study s"));
    assert_eq!(studies.len(), 1);
    let findings: Value = serde_json::from_str(&lab.read("results/s/study.json")).unwrap();
    assert_eq!(lab.json(&format!("job watch {}", studies[0]["id"].as_str().unwrap())), findings);
    lab.run("gc");
    assert_eq!(lab.granted("study s.toml", [""]), [0]);

    let found = &findings["ensembles"][0];
    let radio = &lab.json("estimate songs radio --rtq-trials 1")["datasets"][0];
    for quality in ["mcq", "eaq", "rtq"] {
        assert_eq!(found["datasets"][2][quality], radio["qualities"][quality]);
    }
    for figure in ["accuracy", "vote_accuracy", "estimate"] {
        assert_eq!(found["datasets"][2][figure], radio[figure]);
    }
    let labelled = &lab.json("estimate songs tape")["datasets"][0]["qualities"];
    assert_eq!(found["datasets"][3]["eaq"], labelled["eaq"], "unlabelled clips play no part");
    // The sweep of all the members, at the default k, is MCQ.
    assert_eq!(found["choice"]["by_members"][1]["one_set"], found["fits"][0]["one_set"]);

    let mut table = String::from("path,label\n");
    (0..12).for_each(|index| table += &format!("train/{0}/{index}.wav,{0}\n", ["sing", "nosing"][index % 2]));
    for row in rows(&lab.run("queue songs live/a -n 2 --include-labelled --strategy bins")) {
        table += &format!("{},{}\n", row["path"], row["path"].rsplit('/').nth(1).unwrap());
    }
    lab.write("more.csv", table);
    lab.run("train more --train more.csv --validation held --members 1 --epochs 2 --batch 4");
    let point = &found["retraining"][0]["points"][1];
    assert!(point["strategy"] == "bins" && point["labels"] == 2);
    assert_eq!(point["accuracies"][0], lab.json("estimate more live/b")["datasets"][0]["accuracy"]);

    let files = lab.path("results/s").read_dir().unwrap().map(|file| file.unwrap().file_name());
    let figures = ["mcq", "eaq", "rtq", "error_by_k", "error_by_members", "retraining.+live"];
    let tables = ["accuracy", "errors", "estimates", "error_by_k", "error_by_members", "retraining"];
    let expected =
        figures.map(|it| format!("songs.{it}.svg")).into_iter().chain(tables.map(|it| format!("{it}.csv")));
    let expected = expected.chain(["study.json".into()]).map(Into::into);
    assert_eq!(files.collect::<BTreeSet<_>>(), expected.collect());
    let accuracy = rows(&lab.read("results/s/accuracy.csv"));
    assert_eq!([&accuracy[1]["dataset"], &accuracy[2]["published_accuracy"]], ["'+live", "81.4"]);
    assert_eq!(accuracy[2]["accuracy"], format!("{:.2}", 100.0 * radio["accuracy"].as_f64().unwrap()));
}

#[test]
fn a_mistake_in_a_study_is_named_before_any_training() {
    let lab = lab();
    let good = format!("{RECIPE}{SETS}{EXPERIMENTS}");
    let cases = [
        ("epochs = 2", "epoch = 2", &["s.toml", "epoch"][..]),
        ("batch = 4", "batch = 0", &["s.toml", "batch"]),
        ("trials = 1", "trials = 0", &["trials", "not 0"]),
        ("[\"songs\"]", "[\"song\"]", &["no dataset \"song\"", "songs"]),
        ("[\"songs\"]", "[\"songs\", \"radio\"]", &["radio", "training split"]),
        ("name = \"tape\"", "name = \"radio\"", &["radio twice"]),
        ("name = \"tape\"", "name = \"../tape\"", &["../tape", "not a name"]),
        ("ensemble = \"songs\"", "ensemble = \"+live\"", &["no ensemble on \"+live\""]),
        ("mcq = 2.5", "mqc = 2.5", &["mqc"]),
        ("test = \"radio\"", "test = \"wireless\"", &["wireless", "--data"]),
        ("test = \"radio\"", "test = \"new\"", &["s-radio-test", "no labelled clip"]),
        ("[4, 2]", "[7]", &["1 to 6 labels"]),
        ("test = \"live/b\"", "test = \"live/a\"", &["trained on"]),
    ];
    for (right, wrong, words) in cases {
        lab.write("s.toml", good.replacen(right, wrong, 1));
        lab.assert_refused("study s.toml", words);
    }
    assert_eq!(lab.json("status")["jobs"], serde_json::json!([]));
}
