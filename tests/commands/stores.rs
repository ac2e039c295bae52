//! Stores that other versions wrote, and damaged ones.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tutti_store::{Format, seal};

use crate::support::{Lab, rows};

/// Every file under `folder`, by its path from there.
fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let found = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |path: PathBuf| (path.strip_prefix(folder).unwrap().into(), fs::read(&path).unwrap());
    found.filter(|path| path.is_file()).map(read).collect()
}

/// Each folder that `make.py` made, with a lab whose store is a copy of that one.
fn kept() -> Vec<(PathBuf, Lab)> {
    let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores")).unwrap();
    let with_lab = |folder: PathBuf| {
        let lab = Lab::new();
        // Or these names would mean the folders, and not what is stored.
        ["train", "held", "new"].iter().for_each(|name| fs::remove_dir_all(lab.path(name)).unwrap());
        for (name, bytes) in files(&folder.join("store")) {
            lab.write(&format!(".tutti/{}", name.display()), bytes);
        }
        lab.write("tutti.toml", "precision = 'f32'");
        (folder, lab)
    };
    let folders = folders.map(|entry| entry.unwrap().path()).filter(|path| path.join("said.json").exists());
    let kept: Vec<_> = folders.map(with_lab).collect();
    assert!(!kept.is_empty());
    kept
}

/// Whether `now` says all that `then` did. It may say more.
fn keeps(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (_, Value::Object(then)) => then.iter().all(|(key, then)| keeps(&now[key], then)),
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| keeps(now, then))
        }
        _ => now == then,
    }
}

fn parsed(output: &str) -> Value {
    serde_json::from_str(output).unwrap_or_else(|_| serde_json::to_value(rows(output)).unwrap())
}

#[test]
fn every_kept_store_says_what_it_said_and_loses_nothing_to_gc() {
    for (folder, lab) in kept() {
        let said: BTreeMap<String, String> =
            serde_json::from_slice(&fs::read(folder.join("said.json")).unwrap()).unwrap();
        for line in ["status", "estimate tones new", "report tones", "gc"] {
            lab.run(line);
        }
        for (line, then) in said {
            let now = lab.run(&line);
            assert!(keeps(&parsed(&now), &parsed(&then)), "`{line}` said\n{then}\nand now says\n{now}");
        }
    }
}

#[test]
fn kept_audio_and_members_give_the_kept_predictions_afresh() {
    for (_, lab) in kept() {
        lab.run("queue tones new --include-labelled --export out");
        for ensemble in ["tones", "hum"] {
            let stored = rows(&lab.run(&format!("predict {ensemble} new")));
            let fresh = rows(&lab.run(&format!("predict {ensemble} out/clips")));
            assert!(fresh.len() >= 3);
            for row in fresh {
                let old =
                    stored.iter().find(|old| row["path"].contains(&format!("{}.wav", old["clip"]))).unwrap();
                let [then, now] = [old, &row].map(|row| row["probability"].parse::<f64>().unwrap());
                assert!(old["class"] == row["class"] && (then - now).abs() < 1e-3, "{old:?} {row:?}");
            }
        }
    }
}

#[test]
fn a_lost_table_of_files_stops_no_estimate_and_is_made_again_with_no_label_lost() {
    let lab = Lab::new();
    lab.run("train songs --train train --members 1 --epochs 1");
    let clip = &rows(&lab.run("queue songs new"))[0]["clip"];
    lab.write("answers.csv", format!("clip,label\n{clip},sing\n"));
    lab.run("dataset import-labels new answers.csv");
    let labels = lab.run("dataset export-labels new");
    assert!(labels.contains(clip), "{labels}");

    let objects = lab.path(".tutti/objects");
    let is_table = |bytes: &[u8]| bytes.starts_with(b"TUTTI\x0etable of files");
    for (name, _) in files(&objects).iter().filter(|(_, bytes)| is_table(bytes)) {
        fs::remove_file(objects.join(name)).unwrap();
    }
    assert_eq!(lab.json("estimate songs new")["datasets"][0]["clips"], 8);
    let retrain = "retrain songs --with new --as more";
    for line in ["dataset show new", "dataset list", "dataset import-labels new answers.csv", retrain] {
        let mut failed = lab.start(line);
        let (code, log) = (failed.wait(), failed.stderr());
        assert!(code == Some(1) && log.contains("dataset new: the stored table of files"), "{line}: {log}");
    }

    lab.run("dataset remove new");
    lab.run("dataset add new new");
    assert_eq!(lab.run("dataset export-labels new"), labels);
}

#[derive(Serialize, Deserialize)]
struct LaterRecord;

impl Format for LaterRecord {
    const KIND: &'static str = "journal record";
    const VERSION: u32 = 1000;
}

#[test]
fn a_store_that_a_later_version_wrote_to_is_refused_and_left_alone() {
    let (_, lab) = kept().remove(0);
    let next = files(&lab.path(".tutti/journal")).len();
    lab.write(&format!(".tutti/journal/{next:020}"), seal(&LaterRecord));
    let contents = || [".tutti/journal", ".tutti/objects"].map(|part| files(&lab.path(part)));
    let before = contents();
    for line in ["status", "gc", "dataset remove train", "coordinator --listen 127.0.0.1:0"] {
        let mut process = lab.start(line);
        assert_eq!(process.wait(), Some(1), "{}", process.stderr());
        assert!(process.stderr().contains("needs a newer Tutti"), "{}", process.stderr());
    }
    assert!(contents() == before);
}
