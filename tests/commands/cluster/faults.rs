//! Each fault strikes in the middle of training, once with each kind of store, while `gc` runs.

use tutti_proto::Join;

use super::rig::{Kind, Link, RUN, STEPS, Storage, Trial, free_address, list, says, steps};
use crate::support::{Process, eventually};

/// Makes two tests of each function, which is given the storage that follows its name.
macro_rules! with_each_store {
    ($($test:ident: $storage:path,)*) => {$(
        mod $test {
            use super::*;

            #[test]
            fn relay() {
                $storage(Kind::Relay).into_iter().for_each(super::$test);
            }

            #[test]
            fn s3() {
                $storage(Kind::S3).into_iter().for_each(super::$test);
            }
        }
    )*};
}

with_each_store! {
    a_killed_workers_member_goes_on_elsewhere: Storage::new,
    a_killed_coordinator_costs_no_step: Storage::new,
    a_worker_stopped_past_its_lease_is_ignored_and_comes_back: Storage::new,
    a_worker_cut_off_past_its_lease_is_ignored_and_comes_back: Storage::new,
    a_store_outage_costs_no_step: Storage::new,
    a_full_disk_costs_no_step: Storage::on_a_small_disk,
    a_damaged_checkpoint_gives_way_to_the_one_before: Storage::new,
    of_two_coordinators_the_earlier_stops: Storage::new,
}

/// Each step of each member was checkpointed once: none was done again.
fn assert_no_step_lost(worker: &Process) {
    for member in 0..2 {
        assert_eq!(steps(worker, "checkpointed", member), Vec::from_iter(1..STEPS), "{}", worker.stderr());
    }
}

/// Waits until `worker` takes up member 0, and gives the step that it starts from.
fn resumed_at(worker: &Process) -> u64 {
    assert!(eventually(|| !steps(worker, "began to train", 0).is_empty()), "{}", worker.stderr());
    steps(worker, "began to train", 0)[0]
}

fn a_killed_workers_member_goes_on_elsewhere(storage: Storage) {
    let mut trial = Trial::on(storage);
    let killed = trial.mid_training(trial.cluster.eager_worker());
    killed.signal("KILL");
    let heir = trial.cluster.worker();
    let resumed = resumed_at(&heir);
    // A checkpoint is logged once it is in the journal, so the last may have missed the log.
    let logged = *steps(&killed, "checkpointed", 0).last().unwrap();
    assert!(resumed < STEPS && (logged..=logged + 1).contains(&resumed), "{logged} then {resumed}");
    assert!(says(&trial.status()["failures"][0]["error"], "silent"));
    trial.finish(1, &[&killed, &heir]);
}

fn a_killed_coordinator_costs_no_step(storage: Storage) {
    let mut trial = Trial::on(storage);
    // One client has the join string, and the other finds the coordinator through the store.
    let watch = format!("job watch {} --json", trial.job);
    let mut clients = [trial.cluster.start(&watch), Process::start(trial.cluster.at_the_store(&watch))];
    clients.iter().for_each(|client| client.await_log("no worker has joined"));
    let worker = trial.mid_training(trial.cluster.eager_worker());
    let listen = format!("--listen {}", trial.cluster.address);
    trial.cluster.coordinator.signal("KILL");
    trial.sit_out(&worker);
    assert!(worker.stderr().contains("waiting for the coordinator"));
    trial.cluster.coordinator = trial.cluster.serve(&listen);

    worker.await_log("began to train member 1");
    trial.cluster.coordinator.signal("KILL");
    trial.cluster.coordinator.wait();
    trial.cluster.coordinator = trial.cluster.serve(&listen);
    trial.cluster.coordinator.await_log("trained 2 of 2");
    assert_eq!(clients[0].succeed(), clients[1].succeed());
    assert_no_step_lost(&worker);
    trial.finish(0, &[&worker, &clients[0], &clients[1]]);
}

fn a_worker_stopped_past_its_lease_is_ignored_and_comes_back(storage: Storage) {
    let mut trial = Trial::on(storage);
    let stopped = trial.mid_training(trial.cluster.eager_worker());
    stopped.signal("STOP");
    come_back_late(trial, &stopped, || stopped.signal("CONT"));
}

fn a_worker_cut_off_past_its_lease_is_ignored_and_comes_back(storage: Storage) {
    let mut trial = Trial::on(storage);
    let link = Link::to(&trial.cluster.address);
    let mut command = trial.cluster.worker_command(0);
    command.env("TUTTI_JOIN", Join { address: link.address.clone(), ..trial.cluster.join() }.reveal());
    let cut_off = trial.mid_training(Process::start(command));
    link.cut();
    come_back_late(trial, &cut_off, || {
        cut_off.await_log("waiting for the coordinator");
        link.mend();
    });
}

/// `late` returns, still training member 0, once another worker has taken that further.
fn come_back_late(trial: Trial, late: &Process, come_back: impl FnOnce()) {
    let saved = trial.await_loss();
    let heir = trial.cluster.eager_worker();
    assert_eq!(resumed_at(&heir), saved);
    assert!(eventually(|| !steps(&heir, "checkpointed", 0).is_empty()));
    let lost = trial.status()["failures"][0]["worker"].clone();
    come_back();
    trial
        .cluster
        .await_status(&trial.job, |status| list(&status["workers"]).iter().any(|it| it["id"] == lost));
    trial.finish(1, &[late, &heir]);
}

fn a_store_outage_costs_no_step(storage: Storage) {
    let mut trial = Trial::on(storage);
    let worker = trial.mid_training(trial.cluster.eager_worker());
    trial.cluster.storage.take_away();
    // Something that must be journalled, whatever the worker was doing.
    let mut client = trial.cluster.start(&format!("job resume {} --json", trial.job));
    trial.sit_out(&worker);
    trial.cluster.coordinator.await_log("cannot write the journal");
    assert!(says(&trial.status()["jobs"][0]["progress"]["waiting"], "the store cannot be written"));
    trial.cluster.storage.bring_back();
    client.succeed();
    assert_no_step_lost(&worker);
    trial.finish(0, &[&worker, &client]);
}

fn a_full_disk_costs_no_step(storage: Storage) {
    let mut trial = Trial::on(storage);
    let worker = trial.mid_training(trial.cluster.eager_worker());
    // Filling takes time, in which the worker must neither finish nor be taken for dead.
    let signal = |name| [&trial.cluster.coordinator, &worker].iter().for_each(|it| it.signal(name));
    signal("STOP");
    trial.cluster.storage.while_full(|| {
        signal("CONT");
        let told = || {
            ["space left on device", "XMinioStorageFull"].iter().any(|words| worker.stderr().contains(words))
        };
        assert!(eventually(told), "{}", worker.stderr());
        trial.sit_out(&worker);
    });
    trial.cluster.await_status(&trial.job, |status| status["jobs"][0]["state"] == "finished");
    assert_no_step_lost(&worker);
    trial.finish(0, &[&worker]);
}

fn a_damaged_checkpoint_gives_way_to_the_one_before(storage: Storage) {
    let mut trial = Trial::on(storage);
    let mut first = trial.mid_training(trial.cluster.eager_worker());
    let (cluster, storage) = (&trial.cluster, &trial.cluster.storage);
    // Stops a worker, and gives the step and key of the two checkpoints that are kept, oldest first.
    let stop = |worker: &mut Process| {
        worker.signal("TERM");
        assert_eq!(worker.wait(), Some(75));
        assert!(eventually(|| storage.checkpoints().len() == 2), "{:?}", storage.checkpoints());
        let mut kept = Vec::from_iter(storage.checkpoints().into_iter().map(|key| (storage.step(&key), key)));
        kept.sort();
        kept
    };
    let kept = stop(&mut first);
    storage.flip(&kept[1].1);
    let second = cluster.eager_worker();
    assert!(eventually(|| steps(&second, "began to train", 0).len() == 2), "{}", second.stderr());
    assert_eq!(steps(&second, "began to train", 0), [kept[1].0, kept[0].0]);
    assert!(second.stderr().contains("its checksum is wrong"));
    // The same bytes are stored again, under the name of the object that is being deleted.
    assert!(eventually(|| steps(&second, "checkpointed", 0).contains(&kept[1].0)), "{}", second.stderr());
    trial.finish(0, &[&first, &second]);
}

fn of_two_coordinators_the_earlier_stops(storage: Storage) {
    let mut trial = Trial::on(storage);
    let early = trial.mid_training(trial.cluster.eager_worker());
    let replaced = |coordinator: &mut Process| {
        assert_eq!(coordinator.wait(), Some(1));
        assert!(coordinator.stderr().contains("another coordinator has taken over"));
    };

    // The first hangs, and wakes when a second has ended its worker's lease.
    trial.cluster.coordinator.signal("STOP");
    let mut second = trial.cluster.serve(&format!("--listen {}", free_address()));
    let saved = trial.await_loss();
    trial.cluster.coordinator.signal("CONT");
    replaced(&mut trial.cluster.coordinator);

    // A third starts, at the first one's address, while the second is busy writing.
    let late = trial.cluster.eager_worker();
    assert!(eventually(|| steps(&late, "checkpointed", 1).len() >= 3), "{}", late.stderr());
    trial.cluster.coordinator = trial.cluster.serve(&format!("--listen {}", trial.cluster.address));
    replaced(&mut second);
    trial.cluster.await_status(&trial.job, |status| status["jobs"][0]["state"] == "finished");
    assert!(steps(&early, "began to train", 0)[1] >= saved, "{}", early.stderr());
    trial.finish(2, &[&early, &late, &second]);
}

#[test]
fn with_every_checkpoint_gone_a_member_starts_again_and_says_so() {
    let mut trial = Trial::on(Storage::folder());
    let mut first = trial.mid_training(trial.cluster.eager_worker());
    first.signal("TERM");
    assert_eq!(first.wait(), Some(75));
    let storage = &trial.cluster.storage;
    storage.checkpoints().iter().for_each(|key| storage.delete(key));
    let second = trial.cluster.worker();
    trial.cluster.start(RUN).succeed();
    let began = steps(&second, "began to train", 0);
    assert!(
        began.len() == 3 && began[2] == 0 && second.stderr().contains("is missing"),
        "{}",
        second.stderr()
    );
    trial.finish(0, &[&first, &second]);
}
