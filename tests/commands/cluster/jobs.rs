//! Jobs that outlive their clients, and workers that come and go.

use std::time::{Duration, SystemTime};

use tonic::Code;
use tutti_proto::{Connection, v1};
use tutti_store::OBJECTS;

use super::rig::{Cluster, RUN, Storage, list, says, steps};
use crate::support::{Process, eventually};

/// It would train for hours.
const LONG: &str = "train long --train train --validation held --members 1 --epochs 500000 --batch 4";

#[test]
fn a_detached_job_waits_is_cancelled_resumed_and_watched() {
    let cluster = Cluster::on(Storage::folder());
    let job = cluster.detach(RUN);
    let status = cluster.status(&job);
    assert_eq!(status["jobs"][0]["progress"]["waiting"], "no worker has joined");
    assert_eq!(
        Vec::from_iter(list(&status["tasks"]).iter().map(|task| &task["state"])),
        ["no worker has joined"; 2]
    );

    assert_eq!(cluster.json(&format!("job cancel {job}"))["jobs"][0]["state"], "cancelled");
    let _worker = cluster.worker();
    cluster.await_status(&job, |status| status["workers"][0]["state"] == "idle");
    let mut watch = cluster.start(&format!("job watch {job}"));
    assert!(watch.wait() == Some(1) && watch.stderr().contains("was cancelled"));

    assert_eq!(cluster.detach(&format!("job resume {job}")), job);
    let watched = cluster.start(&format!("job watch {job} --json")).succeed();
    cluster.assert_undisturbed_results();
    assert_eq!(watched, cluster.lab.read("results/estimates.json"));
    assert_eq!(cluster.start("job watch 0123456789ab").wait(), Some(2));
}

#[test]
fn a_short_job_does_not_wait_behind_a_long_one_unless_that_has_priority() {
    let cluster = Cluster::on(Storage::folder());
    let (long, worker) = (cluster.detach(LONG), cluster.worker());
    cluster.await_status(&long, |status| status["tasks"][0]["steps_done"].as_u64() > Some(0));
    let low = cluster.detach(&format!("{RUN} --seed 1 --name low --priority -1"));
    cluster.assert_undisturbed_results();

    let status = cluster.await_status(&long, |status| says(&status["tasks"][0]["state"], "running on"));
    assert!(list(&status["failures"]).is_empty(), "giving way is no failure");
    let waiting = cluster.status(&low);
    assert!(list(&waiting["tasks"]).iter().all(|task| task["steps_done"] == 0), "{waiting:#}");
    assert!(says(&waiting["jobs"][0]["progress"]["waiting"], "every worker is busy"), "{waiting:#}");
    assert!(!steps(&worker, "checkpointed", 0).is_empty());

    cluster.json(&format!("{RUN} --seed 1 --name low --priority 1"));
    assert_eq!(cluster.status(&long)["jobs"][0]["state"], "running");
}

#[test]
fn sigterm_makes_a_worker_checkpoint_hand_back_its_lease_and_exit_75() {
    let cluster = Cluster::on(Storage::folder());
    let (job, mut worker) = (cluster.detach(LONG), cluster.worker());
    let before = cluster.await_status(&job, |status| status["tasks"][0]["steps_done"].as_u64() > Some(0));
    worker.signal("TERM");
    assert_eq!(worker.wait(), Some(75));

    let (status, saved) = (cluster.status(&job), steps(&worker, "checkpointed", 0));
    assert!(saved.len() == 1 && Some(saved[0]) >= before["tasks"][0]["steps_done"].as_u64(), "{saved:?}");
    assert_eq!(status["tasks"][0]["steps_done"], saved[0]);
    assert!(list(&status["workers"]).is_empty() && list(&status["failures"]).is_empty(), "{status:#}");
    let heir = cluster.worker();
    heir.await_log(&format!("began to train member 0 step={}", saved[0]));
}

#[test]
fn a_worker_that_is_still_loading_hands_back_its_lease_at_sigterm() {
    let cluster = Cluster::on(Storage::folder());
    let job = cluster.detach(LONG);
    // Reading a pipe that nobody writes takes for ever, as a large set on a slow link seems to.
    std::fs::create_dir(cluster.lab.path("cache")).unwrap();
    for key in cluster.storage.keys(OBJECTS) {
        let pipe = cluster.lab.path("cache").join(key.rsplit('/').next().unwrap());
        assert!(std::process::Command::new("mkfifo").arg(pipe).status().unwrap().success());
    }
    let mut command = cluster.worker_command(0);
    command.env("TUTTI_CACHE", "cache");
    let mut worker = Process::start(command);
    worker.await_log("began to train");
    worker.signal("TERM");
    assert_eq!(worker.wait(), Some(75));
    let status = cluster.status(&job);
    assert!(list(&status["workers"]).is_empty() && list(&status["failures"]).is_empty(), "{status:#}");
}

#[test]
fn superseded_checkpoints_go_by_themselves() {
    let cluster = Cluster::on(Storage::folder());
    let (job, worker) = (cluster.detach(LONG), cluster.eager_worker());
    worker.await_log("checkpointed step=5 ");
    cluster.json(&format!("job cancel {job}"));
    cluster.await_status(&job, |status| status["workers"][0]["state"] == "idle");
    let storage = &cluster.storage;
    assert!(eventually(|| storage.checkpoints().len() == 2));
    let mut kept = Vec::from_iter(storage.checkpoints().iter().map(|key| storage.step(key)));
    kept.sort();
    assert!(steps(&worker, "checkpointed", 0).ends_with(&kept), "{kept:?}");
}

#[test]
fn gc_deletes_what_a_killed_process_left_half_written() {
    let cluster = Cluster::on(Storage::folder());
    cluster.json("dataset add new new");
    let key = &cluster.storage.keys(OBJECTS)[0];
    let hour = Duration::from_secs(3600);
    let drafts = [(1, SystemTime::now() - hour), (2, SystemTime::now() + hour)].map(|(number, touched)| {
        let draft = cluster.storage.path(format!("{key}#{number}"));
        std::fs::write(&draft, [0; 1000]).unwrap();
        std::fs::File::open(&draft).unwrap().set_modified(touched).unwrap();
        draft
    });
    assert_eq!(cluster.json("gc"), serde_json::json!({ "objects": 1, "bytes": 1000 }));
    assert_eq!(drafts.map(|draft| draft.exists()), [false, true]);
}

#[test]
fn a_dataset_gets_no_name_once_any_of_its_objects_is_collected() {
    let cluster = Cluster::on(Storage::folder());
    cluster.json("dataset add new new");
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let mut client = runtime.block_on(async { Connection::new(&cluster.join()) }).unwrap().coordinator();
    let version = runtime.block_on(client.get_catalog(v1::Empty {})).unwrap().into_inner().datasets.remove(0);
    let naming = v1::DatasetNaming { name: "late".into(), digest: Some(version.digest), replaces: None };
    let mut name = || runtime.block_on(client.name_dataset(naming.clone())).map_err(|status| status.code());

    let (storage, keys) = (&cluster.storage, cluster.storage.keys(OBJECTS));
    assert!(keys.len() >= 3, "a roster, a table of files and a shard: {keys:?}");
    for key in keys {
        let bytes = storage.read(&key).unwrap();
        storage.delete(&key);
        // At this code, a command stores the dataset again.
        assert_eq!(name().err(), Some(Code::Aborted), "{key}");
        storage.write(&key, bytes);
    }
    name().unwrap();
}

/// Adds the dataset `train` to an empty store, and gives the key of its one shard.
fn training_shard(cluster: &Cluster) -> String {
    cluster.json("dataset add train train");
    let storage = &cluster.storage;
    storage.keys(OBJECTS).into_iter().max_by_key(|key| storage.read(key).unwrap().len()).unwrap()
}

#[test]
fn a_failed_job_keeps_its_evidence_and_resumes_once_mended() {
    let cluster = Cluster::on(Storage::folder());
    let (storage, shard) = (&cluster.storage, &training_shard(&cluster));
    let job = cluster.detach(LONG.replace("500000", "1").as_str());
    storage.flip(shard);
    let unlucky = cluster.worker();
    let mut watch = cluster.start(&format!("job watch {job}"));
    assert!(
        watch.wait() == Some(1) && watch.stderr().contains(&format!("{shard} is damaged")),
        "{}",
        watch.stderr()
    );

    // The evidence outlasts the coordinator too.
    assert!(says(&cluster.status(&job)["workers"][0]["state"], "set aside"));
    drop(unlucky);
    cluster.coordinator.signal("KILL");
    let status = Process::start(cluster.at_the_store(&format!("status {job} --json"))).succeed();
    let status: serde_json::Value = serde_json::from_str(&status).unwrap();
    assert_eq!(list(&status["failures"]).len(), 3);
    for failure in list(&status["failures"]) {
        assert!(says(&failure["error"], "is damaged"), "{failure}");
        assert!(list(&failure["log"]).iter().any(|line| says(line, "began to train member 0")), "{failure}");
    }

    storage.flip(shard);
    let _running = (cluster.serve(&format!("--listen {}", cluster.address)), cluster.worker());
    assert_eq!(cluster.json(&format!("job resume {job}"))["members"], 1);
}

#[test]
fn a_worker_reads_a_shard_from_the_store_once_if_its_cache_has_room() {
    let cluster = Cluster::on(Storage::folder());
    let (storage, shard) = (&cluster.storage, &training_shard(&cluster));
    let train = |seed: u32, cache_gigabytes: &str| {
        let mut command = cluster.worker_command(3600);
        command.env("TUTTI_CACHE_GIGABYTES", cache_gigabytes);
        let mut worker = Process::start(command);
        let code = cluster.start(&format!("{} --seed {seed}", LONG.replace("500000", "1"))).wait();
        worker.signal("TERM");
        assert_eq!(worker.wait(), Some(75));
        code
    };
    assert_eq!(train(1, "1"), Some(0));
    storage.flip(shard);
    assert_eq!(train(2, "1"), Some(0), "a new process finds the copy");
    std::fs::remove_dir_all(cluster.lab.path(".cache/tutti")).unwrap();
    storage.flip(shard);
    assert_eq!(train(3, "0"), Some(0));
    assert!(!cluster.lab.path(".cache/tutti").exists());
}

#[test]
fn a_command_takes_over_from_a_standing_coordinator_that_died_but_not_from_a_slow_one() {
    let mut cluster = Cluster::on(Storage::folder());
    cluster.coordinator.signal("STOP");
    let mut command = Process::start(cluster.at_the_store("dataset add new new"));
    assert!(
        command.wait() == Some(1) && command.stderr().contains("does not answer"),
        "{}",
        command.stderr()
    );
    cluster.coordinator.signal("CONT");
    cluster.json("dataset add new new");

    cluster.coordinator.signal("KILL");
    cluster.coordinator.wait();
    Process::start(cluster.at_the_store("dataset remove new")).succeed();
}
