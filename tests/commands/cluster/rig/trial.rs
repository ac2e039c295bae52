//! One small job on a cluster, with `gc` running all the while, and its comparison with an undisturbed run.

use std::process::Command;
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use serde_json::Value;
use tutti_audio::wav;
use tutti_store::OBJECTS;

use super::{Cluster, Storage, list, says, steps};
use crate::support::{Lab, Process, clip, eventually};

pub const RUN: &str =
    "run --train train --validation held --estimate new --members 2 --epochs 4 --batch 4 --precision f32";
/// In each member.
pub const STEPS: u64 = 15;
/// `gc` spares what is under a second old, by a clock that may show only whole seconds.
const SETTLING: Duration = Duration::from_millis(2200);
/// Longer than a lease's term.
const OUTAGE: Duration = tutti_coordinator::scheduler::TERM.saturating_add(Duration::from_secs(2));

/// What one command gives on one machine, with nothing in its way.
static UNDISTURBED: LazyLock<[String; 3]> = LazyLock::new(|| {
    let lab = Lab::new();
    lab.run(RUN);
    results(&lab, &lab.json("ensemble show train"))
});

/// The members' digests, the estimates and the predictions.
fn results(lab: &Lab, ensemble: &Value) -> [String; 3] {
    assert_eq!(list(&ensemble["members"]).len(), 2);
    let audio = lab.path("new").canonicalize().unwrap();
    let predictions = lab.read("results/new.predictions.csv").replace(audio.to_str().unwrap(), "");
    [ensemble["members"].to_string(), lab.read("results/estimates.json"), predictions]
}

pub fn assert_undisturbed(lab: &Lab, ensemble: &Value) {
    assert_eq!(results(lab, ensemble), *UNDISTURBED);
}

impl Cluster {
    /// Waits for the results of [`RUN`], which must be those of an undisturbed run, byte for byte.
    pub fn assert_undisturbed_results(&self) {
        self.start(RUN).succeed();
        assert_undisturbed(&self.lab, &self.json("ensemble show train"));
    }
}

pub struct Trial {
    pub job: String,
    /// The keys of objects that nothing names.
    garbage: Vec<String>,
    /// Collects until the sender is dropped.
    collecting: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
    pub cluster: Cluster,
}

impl Trial {
    /// Leaves [`RUN`] with a new cluster that has no worker yet. No client stays attached, since `gc` would
    /// spare all that was stored after it came.
    pub fn on(storage: Storage) -> Self {
        let cluster = Cluster::on(storage);
        cluster.lab.write("junk/a.wav", wav(&clip("junk", 0)));
        cluster.json("dataset add junk junk");
        cluster.json("dataset remove junk");
        let (garbage, job) = (cluster.storage.keys(OBJECTS), cluster.detach(RUN));
        assert!(!garbage.is_empty());
        std::thread::sleep(SETTLING);
        Self { job, garbage, collecting: None, cluster }
    }

    /// Returns early in the training of member 0 by `worker`, which must be eager and alone.
    pub fn mid_training(&mut self, worker: Process) -> Process {
        worker.await_log("began to train member 0");
        self.collecting = Some(keep_running(self.cluster.command("gc")));
        assert!(eventually(|| steps(&worker, "checkpointed", 0).len() >= 3), "{}", worker.stderr());
        worker
    }

    pub fn status(&self) -> Value {
        self.cluster.status(&self.job)
    }

    /// Waits until member 0's lease has expired, and gives the step that it must go on from.
    pub fn await_loss(&self) -> u64 {
        let status = self.cluster.await_status(&self.job, |status| !list(&status["failures"]).is_empty());
        let failure = &status["failures"][0];
        assert!(failure["title"] == "train member 0" && says(&failure["error"], "silent"), "{failure}");
        let task = list(&status["tasks"]).iter().find(|task| task["title"] == failure["title"]).unwrap();
        let saved = task["steps_done"].as_u64().unwrap();
        assert!((3..STEPS).contains(&saved), "{task}");
        saved
    }

    /// Lets a fault last longer than a lease, and sees that it has kept `worker` from finishing the training.
    pub fn sit_out(&self, worker: &Process) {
        std::thread::sleep(OUTAGE);
        assert!(!worker.stderr().contains("began to infer"), "{}", worker.stderr());
    }

    /// Checks the results; that `failures` attempts failed, no more; and what is left in the store and in the
    /// logs of `processes`.
    pub fn finish(mut self, failures: usize, processes: &[&Process]) {
        let cluster = &self.cluster;
        let ended = cluster.await_status(&self.job, |status| status["jobs"][0]["state"] != "running");
        assert!(
            ended["jobs"][0]["state"] == "finished" && list(&ended["failures"]).len() == failures,
            "{ended:#}"
        );
        let collected = eventually(|| {
            std::thread::sleep(Duration::from_millis(200));
            let left = cluster.storage.keys(OBJECTS);
            cluster.storage.checkpoints().is_empty() && !self.garbage.iter().any(|key| left.contains(key))
        });
        assert!(collected, "{:?}", cluster.storage.checkpoints());
        let (running, thread) = self.collecting.take().unwrap();
        drop(running);
        thread.join().unwrap();
        cluster.assert_undisturbed_results();
        cluster.assert_no_secret(&self.job, processes);
    }
}

fn keep_running(mut command: Command) -> (mpsc::Sender<()>, JoinHandle<()>) {
    let (running, ended) = mpsc::channel();
    let thread = std::thread::spawn(move || {
        // It fails while the coordinator is down.
        while command.output().is_ok()
            && ended.recv_timeout(Duration::from_millis(400)) == Err(RecvTimeoutError::Timeout)
        {}
    });
    (running, thread)
}
