//! The whole job on one machine.

use serde_json::{Value, json};
use tutti_audio::wav;

use crate::support::{Lab, Process, clip, rows};

const RUN: &str = "run --train train --validation held --estimate new --members 3 --batch 4 --out out";

fn members(lab: &Lab, name: &str) -> Value {
    lab.json(&format!("ensemble show {name}"))["members"].clone()
}

/// Starts a command that checkpoints after every step, and logs each.
fn start_eagerly(lab: &Lab, line: &str) -> Process {
    let mut command = lab.command(line);
    command.env("TUTTI_CHECKPOINT_SECONDS", "0").env("TUTTI_LOG", "debug");
    Process::start(command)
}

/// The steps at which a command checkpointed.
fn checkpoints(process: &Process) -> Vec<u64> {
    let log = process.stderr();
    let steps = log.lines().filter_map(|line| line.split_once("checkpointed step=")?.1.split(' ').next());
    steps.map(|step| step.parse().unwrap()).collect()
}

#[test]
fn run_writes_estimates_predictions_a_queue_and_a_report() {
    let lab = Lab::new();
    let printed = lab.json(&format!("{RUN} --epochs 2 -n 5"));
    assert_eq!(printed, serde_json::from_str::<Value>(&lab.read("out/estimates.json")).unwrap());
    assert_eq!(
        [&printed["members"], &printed["k"], &printed["classes"]],
        [&json!(3), &json!(1), &json!(["nosing", "sing"])]
    );
    let new = &printed["datasets"][0];
    assert_eq!([&new["name"], &new["clips"], &new["accuracy"]], [&json!("new"), &json!(8), &Value::Null]);

    let predictions = rows(&lab.read("out/new.predictions.csv"));
    let starts: Vec<f64> = predictions.iter().map(|row| row["start"].parse().unwrap()).collect();
    assert_eq!(starts, [0.0, 2.0, 4.0, 6.0, 8.0, 10.0, 12.0, 14.0]);
    let unanimous = predictions.iter().filter(|row| row["votes"] == "3").count();
    assert_eq!(
        (&new["bins"], &new["qualities"]["mcq"]),
        (&json!([unanimous, 8 - unanimous]), &json!(unanimous as f64 / 8.0))
    );

    let queue = rows(&lab.read("out/new.queue.csv"));
    assert!(queue.len() == 5 && queue.is_sorted_by_key(|row| row["probability"].clone()));
    assert!(queue.iter().all(|row| row["label"].is_empty() && std::path::Path::new(&row["path"]).exists()));
    assert!(lab.read("out/report.html").contains("3 members, 2 epochs, batch 4, seed 0"));
    assert_eq!(lab.run("predict train new"), lab.read("out/new.predictions.csv"));
    assert_eq!(lab.json("estimate train new"), printed);
    assert_eq!(lab.json("ensemble export train weights")["files"][2], "member-02.safetensors");
}

#[test]
fn only_new_work_is_done() {
    let lab = Lab::new();
    let granted = |line: &str| lab.granted(line, ["train", "infer"]);
    let train = "train songs --train train --validation held --epochs 1 --batch 4";
    assert_eq!(granted(&format!("{train} --members 2")), [2, 1]);
    let two = members(&lab, "songs");
    assert_ne!(two[0], two[1]);
    assert_eq!(granted(&format!("{train} --members 2")), [0, 0]);
    assert_eq!(granted(&format!("{train} --members 3")), [1, 1]);
    assert_eq!(members(&lab, "songs").as_array().unwrap()[..2], two.as_array().unwrap()[..]);

    assert_eq!(granted("estimate songs new"), [0, 1]);
    lab.write("new/more.wav", wav(&clip("more", 0)));
    assert_eq!(granted("estimate songs new"), [0, 1], "the old shard's predictions are kept");
    assert_eq!(lab.json("estimate songs new")["datasets"][0]["clips"], 9);
    lab.run("gc");
    assert_eq!(granted(&format!("{train} --members 3")), [0, 0]);
    assert_eq!(granted("estimate songs new"), [0, 0]);
}

#[test]
fn killed_again_and_again_it_ends_with_the_same_bytes() {
    let (lab, run) = (Lab::new(), format!("{RUN} --epochs 6"));
    let undisturbed = lab.run(&format!("{run} --store other --json"));
    let mut done = 0;
    for moment in
        ["clips from", "granted: train", "checkpointed", "checkpointed", "trained 1 of", "granted: infer"]
    {
        let mut process = start_eagerly(&lab, &run);
        process.await_log(moment);
        process.signal("KILL");
        process.wait();
        done += checkpoints(&process).len();
    }
    assert_eq!(lab.run(&format!("{run} --json")), undisturbed);
    assert_eq!(members(&lab, "train"), members(&lab, "train --store other"));
    // A member has 21 steps, and no checkpoint after its last.
    assert!(
        (45..=3 * 20).contains(&done),
        "{done} steps were checkpointed, so some were done twice or not at all"
    );
}

#[test]
fn ctrl_c_loses_no_step() {
    let (lab, train) =
        (Lab::new(), "train songs --train train --members 1 --epochs 5000 --batch 4 --log debug");
    let mut first = lab.start(train);
    first.await_log("this will take about");
    first.signal("INT");
    assert_eq!(first.wait(), Some(1));
    let status = lab.json("status");
    assert_eq!(status["jobs"][0]["state"], "interrupted");
    let tasks = &lab.json(&format!("status {}", status["jobs"][0]["id"].as_str().unwrap()))["tasks"];
    let saved = *checkpoints(&first).last().unwrap();
    assert_eq!(tasks[0]["steps_done"], saved);

    let second = start_eagerly(&lab, train);
    second.await_log("checkpointed");
    assert_eq!(checkpoints(&second)[0], saved + 1);
}

#[test]
fn a_second_command_joins_the_first_and_takes_over_when_that_dies() {
    let lab = Lab::new();
    let first = lab.start("train long --train train --members 1 --epochs 5000 --batch 4");
    first.await_log("this will take about");
    let mut second = lab.start("train short --train train --members 2 --epochs 10 --batch 4");
    first.await_log("trained 1 of 2");
    first.signal("KILL");
    second.succeed();
    lab.run("train short --train train --members 2 --epochs 10 --batch 4 --store other");
    assert_eq!(members(&lab, "short"), members(&lab, "short --store other"));
    assert_eq!(lab.json("ensemble list").as_array().unwrap().len(), 1);
}

#[test]
fn a_filled_in_queue_comes_back_and_is_never_lost() {
    let (lab, run) = (Lab::new(), format!("{RUN} --epochs 1"));
    lab.run(&run);
    let queue = rows(&lab.read("out/new.queue.csv"));
    let answers = format!(
        "clip,label\n{},sing\n{},NoSing\n{},\n",
        queue[0]["clip"], queue[1]["clip"], queue[2]["clip"]
    );
    lab.write("out/new.queue.csv", &answers);
    lab.run(&run);
    assert_eq!(lab.read("out/new.queue.1.csv"), answers);
    let annotated = lab.read("out/new.queue.csv").replacen(",,", ",sing,", 1);
    lab.write("out/new.queue.csv", &annotated);
    lab.run("predict train new --out out/new.queue.csv");
    lab.run(&run);
    assert_eq!(lab.read("out/new.queue.2.csv"), annotated);
    assert!(!lab.path("out/new.queue.3.csv").exists(), "what Tutti wrote is simply replaced");

    assert_eq!(lab.json("dataset import-labels new out/new.queue.1.csv")["imported"], 2);
    assert_eq!(lab.json("dataset import-labels new out/new.queue.1.csv")["imported"], 0);
    assert_eq!(rows(&lab.run("queue train new")), queue[2..]);
    assert_eq!(
        lab.json("estimate train new")["datasets"][0]["accuracy"],
        Value::Null,
        "these are the hardest clips"
    );

    let labels = lab.run("dataset export-labels new");
    assert_eq!(rows(&labels).len(), 2);
    lab.run("dataset remove new");
    std::thread::sleep(std::time::Duration::from_millis(1100));
    assert!(lab.json("gc")["bytes"].as_u64().unwrap() > 8 * 64_000);
    assert_eq!(lab.json("dataset add new new")["classes"], json!({ "nosing": 1, "sing": 1 }));
    assert_eq!(lab.run("dataset export-labels new"), labels);
}

#[test]
fn calibration_sets_add_up_and_outlast_retraining() {
    let (lab, train) = (Lab::new(), "train songs --train train --epochs 1 --batch 4");
    let sets = |estimates: Value| {
        Value::from_iter(
            estimates["calibration"]["points"].as_array().unwrap().iter().map(|set| set["name"].clone()),
        )
    };
    assert_eq!(sets(lab.json(&format!("{train} --members 1"))), json!(["train (held out)"]));
    assert_eq!(sets(lab.json("calibrate songs held held")), json!(["train (held out)", "held"]));
    assert_eq!(sets(lab.json(&format!("{train} --members 2"))), json!(["train (held out)", "held"]));

    assert_eq!(lab.json("estimate songs held")["datasets"][0]["calibrated_on"], true);
    assert_eq!(sets(lab.json("calibrate songs held --remove")), json!(["train (held out)"]));
    assert_eq!(lab.json("estimate songs held")["datasets"][0]["calibrated_on"], false);
    lab.run("calibrate songs held");
    lab.run("dataset remove held");
    assert_eq!(sets(lab.json(&format!("{train} --members 2"))), json!(["train (held out)"]));

    let own = &lab.json("estimate songs train")["datasets"][0];
    assert_eq!(own["trained_on"], lab.json("ensemble show songs")["clips"]);
    assert_eq!(own["clips"].as_u64().unwrap() + own["trained_on"].as_u64().unwrap(), 12);
}

#[test]
fn looking_changes_nothing() {
    let lab = Lab::new();
    assert_eq!(lab.json("dataset list"), json!([]));
    assert!(!lab.path(".tutti").exists());
    lab.run("dataset add songs train");
    let records = || lab.path(".tutti/journal").read_dir().unwrap().count();
    let before = records();
    for line in
        ["status", "dataset list", "dataset show songs", "dataset export-labels songs", "ensemble list"]
    {
        lab.run(line);
    }
    assert_eq!(records(), before);
}

#[test]
fn bad_input_is_named_before_any_training() {
    let lab = Lab::new();
    lab.write("one/sing/a.wav", wav(&clip("one", 0)));
    lab.write("one/sing/b.wav", wav(&clip("one", 2)));
    lab.write("odd/sing/a.wav", wav(&clip("odd", 0)));
    lab.write("odd/whistle/b.wav", wav(&clip("odd", 1)));
    lab.write("leaky/sing/renamed.wav", wav(&clip("train", 0)));
    lab.write("leaky/nosing/fresh.wav", wav(&clip("leaky", 1)));
    lab.write("elsewhere/train/a.wav", wav(&clip("elsewhere", 0)));
    std::fs::create_dir(lab.path("empty")).unwrap();
    lab.run("train songs --train train --validation held --members 1 --epochs 1");
    let cases = [
        ("run --train one", &["one", "sing", "class"][..]),
        ("run --train new", &["new", "label"]),
        ("run --train train --estimate empty", &["empty", "no audio"]),
        ("run --train train --estimate odd", &["b.wav", "whistle"]),
        ("run --train train --validation leaky", &["renamed.wav", "trained on"]),
        ("calibrate songs leaky", &["renamed.wav", "trained on"]),
        ("calibrate songs new", &["new", "label"]),
        ("estimate songs train", &["train", "trained on"]),
        ("estimate song new", &["no ensemble named \"song\"", "songs"]),
        ("estimate songs missing", &["missing"]),
        ("estimate songs elsewhere/train", &["belongs to", "=elsewhere/train"]),
        ("estimate songs x=new x=held", &["x", "two sources"]),
        ("calibrate songs held --remove", &["held", "not among"]),
        ("run --train train --detach", &["tutti coordinator"]),
        ("run --train train --device tpu", &["tpu"]),
        ("run --train train --out new/long.wav", &["long.wav"]),
        ("predict songs new --out s3://bucket", &["s3://bucket", "needs a file"]),
    ];
    for (line, words) in cases {
        lab.assert_refused(line, words);
    }
    assert_eq!(lab.json("status")["jobs"].as_array().unwrap().len(), 1);
}

#[test]
fn a_file_that_cannot_be_decoded_is_skipped_named_and_counted() {
    let lab = Lab::new();
    lab.write("train/sing/broken.mp3", "not audio");
    let mut process = lab.start("dataset add songs train --json");
    let added: Value = serde_json::from_str(&process.succeed()).unwrap();
    assert_eq!(
        [&added["clips"], &added["files"], &added["skipped"][0]["path"]],
        [&json!(12), &json!(12), &json!("sing/broken.mp3")]
    );
    assert!(
        process.stderr().contains("skipped sing/broken.mp3") && process.stderr().contains("1 file skipped")
    );
}

#[test]
fn a_damaged_member_gives_no_estimate() {
    let lab = Lab::new();
    lab.run("train songs --train train --members 2 --epochs 1");
    let digest = members(&lab, "songs")[1].as_str().unwrap().to_owned();
    lab.write(&format!(".tutti/objects/{}/{digest}", &digest[..2]), "junk");
    let mut process = lab.start("estimate songs new");
    assert_eq!((process.wait(), process.stdout()), (Some(1), String::new()));
    assert!(process.stderr().contains(&format!("{digest} is damaged")), "{}", process.stderr());
}

#[test]
fn an_ensemble_that_loses_its_name_is_kept_unless_it_only_grew() {
    let (lab, train) = (Lab::new(), "train songs --train train --epochs 1");
    let names = || {
        Value::from_iter(lab.json("ensemble list").as_array().unwrap().iter().map(|it| it["name"].clone()))
    };
    lab.run(&format!("{train} --members 1"));
    lab.run(&format!("{train} --members 2"));
    let two = members(&lab, "songs");
    assert_eq!(names(), json!(["songs"]));
    lab.run("ensemble export songs weights");

    lab.run(&format!("{train} --members 1 --seed 1"));
    lab.run("gc");
    assert_eq!((names(), members(&lab, "songs.1")), (json!(["songs", "songs.1"]), two));
    assert_eq!(
        lab.start("ensemble export songs weights").wait(),
        Some(2),
        "a member of the other would stay"
    );
}

#[test]
fn a_folder_of_results_does_not_hide_a_stored_name() {
    let lab = Lab::new();
    lab.run("dataset add march new");
    lab.run("run --train train --estimate march --members 1 --epochs 1 --out march");
    assert_eq!(lab.json("estimate train march")["datasets"][0]["clips"], 8);
}

#[test]
fn a_reading_that_is_cut_short_leaves_a_draft_for_the_next() {
    let lab = Lab::new();
    for index in 0..3 {
        lab.write(&format!("long/{index}.wav"), wav(&clip("long", index).repeat(150)));
    }
    // The reading fails at its very end, when the times of this file turn out to be past the audio's.
    lab.write("long/2.lab", "0 9000 sing");
    assert_eq!(start_eagerly(&lab, "dataset add radio long").wait(), Some(2));
    let draft = &lab.json("dataset list")[0];
    assert_eq!([&draft["name"], &draft["files"]], [&json!("radio (being read)"), &json!(2)]);
    lab.write("long/2.lab", "0 300 sing");
    assert_eq!(lab.json("dataset add radio long")["clips"], 450);
    assert_eq!(lab.json("dataset list").as_array().unwrap().len(), 1);
}
