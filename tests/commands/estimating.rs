//! What an estimate can be asked for besides: RTQ, a threshold, an audit, a report.

use serde_json::{Value, json};
use tutti_audio::wav;
use tutti_core::Draws;

use crate::support::{Lab, clip, rows};

const TRAIN: &str = "train songs --train train --validation held --members 3 --epochs 2 --batch 4";

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// The true class of a clip of `new`, from its row of any table.
fn truth(start: &str) -> &'static str {
    ["sing", "nosing"][start.parse::<usize>().unwrap() / 2 % 2]
}

#[test]
fn an_estimate_under_the_threshold_exits_with_3_once_all_is_written() {
    let lab = Lab::new();
    lab.run(TRAIN);
    let estimate = number(&lab.json("estimate songs new")["datasets"][0]["estimate"]);
    assert!(0.0 < estimate && estimate < 1.0, "{estimate} leaves no room for a threshold");
    lab.run(&format!("estimate songs new --fail-below {estimate}"));
    for command in ["estimate songs new", "run --ensemble songs --estimate new --out out"] {
        let mut process = lab.start(&format!("{command} --json --fail-below {}", estimate.next_up()));
        assert_eq!(process.wait(), Some(3));
        assert_eq!(serde_json::from_str::<Value>(&process.stdout()).unwrap()["datasets"][0]["name"], "new");
        assert!(process.stderr().contains("new at 0."), "{}", process.stderr());
    }
    assert!(lab.path("out/report.html").exists());
    for (threshold, code) in [("100%", 3), ("0", 0), ("85", 2), ("NaN", 2), ("0.5 --detach", 2)] {
        assert_eq!(lab.start(&format!("estimate songs new --fail-below {threshold}")).wait(), Some(code));
    }
    assert_eq!(lab.start("run --train train --fail-below 0.5").wait(), Some(2), "it has nothing to test");
}

#[test]
fn the_referee_finds_out_members_that_agree_and_are_wrong() {
    let lab = Lab::new();
    // Members hear raw magnitudes, so they take a quieter singer for none.
    for index in 0..40 {
        let faint = Vec::from_iter(clip("faint", index).iter().map(|sample| sample / 3));
        lab.write(&format!("faint/{}/{index}.wav", ["sing", "nosing"][index % 2]), wav(&faint));
    }
    let train = "train songs --train train --validation held --members 2 --epochs 8 --batch 4";
    assert_eq!(lab.granted(train, ["fit the referee"]), [1]);
    std::thread::sleep(std::time::Duration::from_millis(1100));
    lab.run("gc");
    let all = lab.json("estimate songs faint");
    let (found, weight) = (&all["datasets"][0], number(&all["calibration"]["referee_weight"]));
    let [raq, saq, blend] = ["raq", "saq", "blend"].map(|key| number(&found["estimates"][key]));
    assert_eq!((&all["estimator"], number(&found["estimate"])), (&json!("blend"), blend));
    assert!((blend - weight * raq - (1.0 - weight) * saq).abs() < 1e-12, "{all}");
    let off = |figure: f64| (figure - number(&found["accuracy"])).abs();
    assert!(off(blend) < off(saq) / 2.0, "{all}");
}

#[test]
fn rtq_is_what_a_network_taught_by_a_member_scores_on_the_training_set() {
    let (lab, recipe) = (Lab::new(), "--validation held --members 1 --epochs 8 --batch 4");
    lab.run(&format!("train songs --train train {recipe}"));
    assert_eq!(lab.json("estimate songs new")["datasets"][0]["qualities"].get("rtq"), None);
    let found = &lab.json("estimate songs new --rtq-trials 1")["datasets"][0];

    lab.write("guesses.csv", lab.run("predict songs new").replacen("class", "label", 1));
    lab.run(&format!("train pupil --train guesses.csv {recipe} --seed {}", Draws::new(0).of("rtq").bits()));
    let by_hand = &lab.json("estimate pupil train")["datasets"][0]["accuracy"];
    assert_eq!([&found["qualities"]["rtq"], &found["estimates"]["rtq"]], [by_hand; 2]);

    assert_eq!(lab.granted("estimate songs new --rtq-trials 2", ["train", "infer", "score"]), [1, 0, 1]);
}

#[test]
fn rtq_trains_on_the_calibration_sets_only_when_they_can_free_its_line() {
    let lab = Lab::new();
    lab.run("train songs --train train --validation held --members 1 --epochs 1");
    for set in ["a", "b", "c", "d"] {
        lab.write(&format!("{set}/sing/0.wav"), wav(&clip(set, 0)));
    }
    let measured = || {
        let points = lab.json("estimate songs new --rtq-trials 1")["calibration"]["points"].clone();
        points.as_array().unwrap().iter().filter(|point| point["qualities"]["rtq"].is_f64()).count()
    };
    lab.run("calibrate songs a b c");
    assert_eq!(measured(), 0);
    lab.run("calibrate songs d");
    assert_eq!(measured(), 5);
}

#[test]
fn calibration_runs_each_synthetic_shift_once() {
    let lab = Lab::new();
    assert_eq!(lab.granted(TRAIN, ["run the shift"]), [tutti_audio::SHIFTS.len()]);
    std::thread::sleep(std::time::Duration::from_millis(1100));
    lab.run("gc");
    assert_eq!(lab.granted(TRAIN, ["run the shift"]), [0]);
    let shifted = &lab.json("estimate songs new")["calibration"]["shifted"];
    assert_eq!(shifted.as_array().unwrap().len(), tutti_audio::SHIFTS.len());
}

#[test]
fn an_audit_of_every_clip_finds_the_true_accuracy_and_unsure_counts_both_ways() {
    let lab = Lab::new();
    lab.run(TRAIN);
    let sheet = lab.run("audit songs new");
    assert!(sheet.starts_with("clip,path,start,end,origin,label\n"), "it must not show the vote: {sheet}");
    let drawn = rows(&sheet);
    let audit = || lab.json("estimate songs new")["datasets"][0]["audit"].clone();
    assert_eq!((drawn.len(), audit()), (8, Value::Null));

    let answers = drawn.iter().map(|row| format!("{},{}\n", row["clip"], truth(&row["start"])));
    lab.write("answers.csv", format!("clip,label\n{}", String::from_iter(answers)));
    assert_eq!(lab.json("dataset import-labels new answers.csv")["imported"], 8);
    assert_eq!(lab.json("dataset import-labels new answers.csv")["imported"], 0);
    let labels = (0..8)
        .map(|clip| format!("new/long.wav,{},{},{}\n", 2 * clip, 2 * clip + 2, ["sing", "nosing"][clip % 2]));
    lab.write("truth.csv", format!("path,start,end,label\n{}", String::from_iter(labels)));
    let (known, whole) = (&lab.json("estimate songs truth.csv")["datasets"][0], audit());
    for (figure, interval) in [("accuracy", "interval"), ("vote_accuracy", "vote_interval")] {
        for found in [&whole[figure], &whole[interval][0], &whole[interval][1]] {
            assert!((number(found) - number(&known[figure])).abs() < 1e-12, "{whole} against {known}");
        }
    }
    assert!(lab.run("estimate songs new").contains("95% confidence"));

    lab.write("doubt.csv", format!("clip,label\n{},Unsure\n", drawn[0]["clip"]));
    assert_eq!(lab.json("dataset import-labels new doubt.csv")["imported"], 1);
    let doubted = audit();
    let [low, high] = [0, 1].map(|end| number(&doubted["vote_interval"][end]));
    assert!((high - low - 1.0 / 8.0).abs() < 1e-12 && doubted["unsure"] == 1, "{doubted}");
    assert_eq!(rows(&lab.run("audit songs new")), [], "unsure is an answer");
}

#[test]
fn an_audit_is_frozen_and_its_labels_are_never_trained_on_or_lost() {
    let lab = Lab::new();
    lab.run(TRAIN);
    let queued = lab.run("queue songs new");
    let sheet = lab.run("audit songs new -n 4");
    assert_eq!(lab.run("audit songs new"), sheet);
    let drawn = rows(&sheet);
    let queue = rows(&lab.run("queue songs new"));
    assert!(
        queue.len() == 4 && queue.iter().all(|row| drawn.iter().all(|other| other["clip"] != row["clip"]))
    );

    // Answers to a queue that showed the vote are no answers to the audit, though they cover its clips.
    lab.write("queue.csv", queued.replace(",,", ",sing,"));
    assert_eq!(lab.json("dataset import-labels new queue.csv")["imported"], 8);
    assert_eq!(lab.run("audit songs new -n 4"), sheet);
    assert_eq!(lab.json("estimate songs new")["datasets"][0]["audit"], Value::Null);

    lab.write("audit.csv", sheet.replacen(",\n", ",nosing\n", 3));
    assert_eq!(lab.json("dataset import-labels new audit.csv")["imported"], 3);
    lab.run("audit songs new --out audit.csv");
    assert_eq!(rows(&lab.read("audit.csv")), drawn[3..]);
    assert!(lab.read("audit.1.csv").contains("nosing"));
    let estimate = lab.json("estimate songs new")["datasets"][0].clone();
    assert_eq!([&estimate["audit"]["clips"], &estimate["audit"]["unsure"]], [4, 1]);
    assert_eq!(estimate["accuracy"], Value::Null);

    lab.run("dataset export-labels new --out labels.csv");
    assert_eq!(lab.read("labels.csv").matches("nosing,audit").count(), 3);
    for source in ["new", "labels.csv"] {
        let mut process = lab.start(&format!("train more --train {source} --validation held"));
        assert!(
            process.wait() == Some(2) && process.stderr().contains("only the class"),
            "{}",
            process.stderr()
        );
    }

    lab.write("kinds.csv", "path,label\ntrain/sing/0.wav,a\ntrain/sing/2.wav,b\n");
    lab.write("more-kinds.csv", "path,label\nheld/sing/0.wav,a\n");
    lab.run("train kinds --train kinds.csv --validation more-kinds.csv --members 1 --epochs 1");
    lab.run("dataset add audited new");
    lab.write("audited.csv", lab.run("audit songs audited -n 2").replace(",\n", ",sing\n"));
    lab.run("dataset import-labels audited audited.csv");
    assert_eq!(
        lab.json("estimate kinds audited")["datasets"][0]["audit"],
        Value::Null,
        "it has other classes"
    );

    lab.run("dataset remove new");
    lab.run("gc");
    assert_eq!(lab.json("estimate songs new")["datasets"][0]["audit"], estimate["audit"]);
    lab.run("dataset add other new");
    assert_eq!(lab.start("dataset import-labels other audit.1.csv").wait(), Some(2), "it drew no audit");

    lab.write("new/more.wav", wav(&clip("more", 0)));
    let mut process = lab.start("estimate songs new --json");
    assert_eq!(
        serde_json::from_str::<Value>(&process.succeed()).unwrap()["datasets"][0]["audit"],
        Value::Null
    );
    assert!(process.stderr().contains("drawn from other clips"), "{}", process.stderr());
}

#[test]
fn a_report_is_on_the_datasets_that_were_estimated_and_says_what_produced_it() {
    let lab = Lab::new();
    lab.run(&format!("{TRAIN} --seed 7"));
    assert_eq!(lab.json("report songs")["datasets"], 0);
    lab.run("run --ensemble songs --estimate new --out out");
    assert_eq!(lab.granted("report songs --out again.html", [""]), [0]);
    let page = lab.read("again.html");
    assert_eq!(page, lab.read("out/report.html"));
    let shown = lab.json("ensemble show songs");
    let [member, referee] = [&shown["members"][2], &shown["referee"]].map(|it| &it.as_str().unwrap()[..12]);
    for fact in ["long.wav", "seed 7", env!("CARGO_PKG_VERSION"), member, referee] {
        assert!(page.contains(fact), "{fact}");
    }
    lab.run("dataset remove new");
    assert_eq!(
        [&lab.json("report songs")["datasets"], &lab.json("report songs held")["datasets"]],
        [&json!(0), &json!(1)]
    );
}
