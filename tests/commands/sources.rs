//! `tutti dataset add`, its flags and its report.

use serde_json::json;
use tutti_audio::{wav, wav_at};

use crate::support::{Lab, clip, rows};

#[test]
fn the_report_tells_of_rates_duplicates_flags_and_what_was_understood() {
    let lab = Lab::new();
    lab.write("train/sing/again.wav", wav(&clip("train", 0)));
    lab.write("train/sing/slow.wav", wav_at("8000".parse().unwrap(), &clip("slow", 0)));
    lab.write("train/nosing/broken.mp3", "text");
    let added = lab.json("dataset add songs train --rename sing=voice --hop 1");
    assert_eq!(added, lab.json("dataset show songs"));
    assert_eq!((&added["classes"], &added["seconds"]), (&json!({ "nosing": 6, "voice": 9 }), &json!(30.0)));
    assert_eq!(added["file_rates"], json!({ "8000": 1, "16000": 13 }));
    assert_eq!(added["duplicates"], json!([{ "path": "sing/again.wav", "of": "sing/0.wav" }]));
    let shown = lab.run("dataset show songs");
    for told in [
        "added with --hop 1 --rename ",
        "8000 Hz",
        "sing/again.wav",
        "nosing/broken.mp3",
        "Took 2 subfolders",
    ] {
        assert!(shown.contains(told), "{told}:\n{shown}");
    }

    let mut plain = lab.start("dataset add songs train");
    assert!(!plain.succeed().contains("voice") && plain.stderr().contains("added with: --hop 1"));
}

#[test]
fn an_ensemble_keeps_its_rate_and_the_version_that_it_trained_on() {
    let lab = Lab::new();
    assert_eq!(lab.json("dataset add fast train --rate 32000 --clips-per-file 1")["clips"], 12);
    lab.run("train e --train fast --validation held --members 1 --epochs 1 --batch 12");
    let ensemble = lab.json("ensemble show e");
    assert_eq!((&ensemble["rate"], &lab.json("dataset show held")["rate"]), (&json!(32_000), &json!(32_000)));
    let predicted = rows(&lab.run("predict e new"));
    assert_eq!((predicted.len(), &*predicted[15]["start"], &*predicted[15]["end"]), (16, "15", "16"));

    lab.run("dataset add slow new");
    let mut refused = lab.start("estimate e slow");
    assert!(refused.wait() == Some(2) && refused.stderr().contains("--rate 32000"), "{}", refused.stderr());

    std::fs::remove_dir_all(lab.path("train/sing")).unwrap();
    assert_eq!(lab.json("dataset add fast train --rate 32000 --clips-per-file 1")["clips"], 6);
    assert_eq!(lab.json("ensemble show e"), ensemble);
}
