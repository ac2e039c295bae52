//! Labelling, in the browser and in other programs.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tutti_audio::wav;

use crate::support::{Lab, Process, clip, rows, service};

#[test]
fn the_pages_work_in_chromium() {
    let (Some(python), Some(_)) = (service("TUTTI_TEST_PYTHON"), service("TUTTI_TEST_CHROMIUM")) else {
        return;
    };
    let (lab, mut command) = (Lab::new(), Command::new(python));
    command.arg("-B").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/python/pages.py"));
    command.current_dir(lab.path("")).env("TUTTI_TEST_BINARY", env!("CARGO_BIN_EXE_tutti"));
    Process::start(command).succeed();
}

#[test]
fn a_queue_and_an_audit_go_out_with_their_audio_and_their_labels_come_back() {
    let lab = Lab::new();
    lab.run("train songs --train train --validation held --members 2 --epochs 1");
    lab.run("audit songs new -n 2 --export audit --audio-url https://lab.test/a/");
    assert_eq!(lab.json("queue songs new -n 3 --export my&queue")["clips"], 3);
    assert_eq!(lab.read("my&queue/clips.csv"), lab.run("queue songs new -n 3"));
    assert!(lab.refusal("queue songs new --export my&queue").contains("may have answers in it"));

    let tasks =
        |folder| serde_json::from_str::<Value>(&lab.read(&format!("{folder}/label-studio.json"))).unwrap();
    let (queue, mut queued, mut joined) =
        (rows(&lab.read("my&queue/clips.csv")), tasks("my&queue"), Vec::new());
    for (place, row) in queue.iter().enumerate() {
        let (file, task) = (format!("clips/000{}-{}.wav", place + 1, row["clip"]), &queued[place]);
        let samples = clip("new", row["start"].parse::<usize>().unwrap() / 2);
        assert!(std::fs::read(lab.path(&format!("my&queue/{file}"))).unwrap() == wav(&samples));
        assert_eq!(task["data"]["audio"], format!("/data/local-files/?d=my%26queue/{file}"));
        assert_eq!(task["predictions"][0]["result"][0]["value"]["choices"], json!([row["predicted"]]));
        joined.extend(samples.into_iter().chain([0; 16_000]));
    }
    assert!(std::fs::read(lab.path("my&queue/audacity.wav")).unwrap() == wav(&joined));
    assert!(
        tasks("audit")[0]["data"]["audio"].as_str().unwrap().starts_with("https://lab.test/a/clips/0001-r")
    );
    for file in ["clips.csv", "label-studio.json", "audacity.txt"] {
        assert!(!lab.read(&format!("audit/{file}")).contains("sing"), "{file} shows the guess");
    }

    queued[0]["annotations"] =
        json!([{ "result": [{ "from_name": "label", "value": { "choices": ["sing"] } }] }]);
    lab.write("export.json", queued.to_string());
    lab.write("queue.txt", lab.read("my&queue/audacity.txt").lines().nth(1).unwrap().to_owned() + " nosing");
    lab.write("audit.txt", lab.read("audit/audacity.txt").replacen("=\n", "= unsure\n", 1));
    for file in ["export.json", "queue.txt", "audit.txt"] {
        let imported =
            [(); 2].map(|()| lab.json(&format!("dataset import-labels new {file}"))["imported"].clone());
        assert_eq!(imported, [1, 0]);
    }
    let (labels, audit) = (rows(&lab.run("dataset export-labels new")), rows(&lab.read("audit/clips.csv")));
    let expected = [
        (&queue[0], "sing", "queue"),
        (&queue[1], "nosing", "queue"),
        (&audit[0], "unsure", &audit[0]["origin"]),
    ];
    assert_eq!(labels.len(), expected.len());
    for (asked, label, origin) in expected {
        let row = labels.iter().find(|row| row["clip"] == asked["clip"]).unwrap();
        assert_eq!([&row["label"], &row["origin"]], [label, origin]);
    }
}

#[test]
fn an_export_has_every_label_of_a_clip_and_reads_back_the_same() {
    let lab = Lab::new();
    lab.run("dataset add held held");
    let first = rows(&lab.run("dataset export-labels held")).remove(0);
    lab.write("mended.csv", format!("clip,label,origin\n{0},sing,\n{0},Yes,has: owl", first["clip"]));
    lab.run("dataset import-labels held mended.csv");
    lab.run("dataset export-labels held --out labels.csv");
    let exported = rows(&lab.read("labels.csv"));
    let own = exported.iter().filter(|row| row["clip"] == first["clip"]);
    let own = Vec::from_iter(own.map(|row| [&row["label"], &row["origin"]]));
    assert_eq!(own, [["nosing", "source"], ["sing", "queue"], ["yes", "has: owl"]]);

    assert_eq!(lab.json("dataset import-labels held labels.csv")["imported"], 0);
    lab.run("dataset add copy labels.csv");
    assert_eq!(rows(&lab.run("dataset export-labels copy")), exported);
}
