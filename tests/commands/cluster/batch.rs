//! A cluster that lasts as long as one command.

use std::process::Command;

use super::rig::{RUN, assert_undisturbed, free_address};
use crate::support::{Lab, Process, eventually};

fn coordinator(lab: &Lab, address: &str, line: &str) -> Command {
    lab.command(&format!("coordinator --listen {address} --join-file join --log debug -- {line}"))
}

fn worker(lab: &Lab) -> Command {
    assert!(eventually(|| lab.path("join").exists()));
    let mut command = lab.command("worker --join-file join");
    command.env("TUTTI_CHECKPOINT_SECONDS", "0");
    command
}

fn impatient(mut command: Command) -> Process {
    command.env("TUTTI_PATIENCE_SECONDS", "1");
    Process::start(command)
}

#[test]
fn a_batch_run_outlasts_its_coordinator_and_ends_its_workers_only_with_its_command() {
    let (lab, address) = (Lab::new(), free_address());
    let mut first = Process::start(coordinator(&lab, &address, RUN));
    let mut workers = [(); 2].map(|()| Process::start(worker(&lab)));
    first.await_log("granted: train member 1");
    first.signal("TERM");
    assert_eq!(first.wait(), Some(75), "{}", first.stderr());

    let mut second = Process::start(coordinator(&lab, &address, &format!("{RUN} --fail-below 1")));
    assert_eq!(second.wait(), Some(3), "{}", second.stderr());
    assert_eq!(workers.each_mut().map(Process::wait), [Some(0); 2], "{}", workers[0].stderr());
    assert_undisturbed(&lab, &lab.json("ensemble show train"));
}

#[test]
fn neither_half_of_a_batch_run_waits_past_its_patience() {
    let (lab, address) = (Lab::new(), free_address());
    for (line, code, words) in
        [("run --trian x", 2, "--train"), ("worker", 2, "does not run on"), (RUN, 1, "no worker for 1 s")]
    {
        let mut alone = impatient(coordinator(&lab, &address, line));
        assert!(alone.wait() == Some(code) && alone.stderr().contains(words), "{}", alone.stderr());
    }
    let mut early = impatient(worker(&lab));
    assert!(early.wait() == Some(2) && early.stderr().contains("cannot reach"), "{}", early.stderr());

    let standing = lab.start(&format!("coordinator --listen {address}"));
    standing.await_log("serving");
    let mut left = impatient(worker(&lab));
    left.await_log("working on");
    drop(standing);
    assert_eq!(left.wait(), Some(2), "{}", left.stderr());
}

#[test]
fn a_setting_holds_on_either_side_of_the_dashes() {
    let lab = Lab::new();
    let mut batch =
        lab.start("coordinator --listen 127.0.0.1:0 --join-file join --json -- status --store other");
    let _worker = Process::start(worker(&lab));
    assert!(batch.succeed().starts_with('{'), "{}", batch.stdout());
    assert!(lab.path("other/journal").exists() && !lab.path(".tutti").exists());
}
