//! A cluster on loopback, and the means to disturb it.

mod link;
mod storage;
mod trial;

use std::net::{TcpListener, UdpSocket};
use std::process::Command;

use serde_json::Value;
use tutti_proto::Join;

pub use self::link::Link;
pub use self::storage::{Kind, Storage};
pub use self::trial::{RUN, STEPS, Trial, assert_undisturbed};
pub use crate::support::service;
use crate::support::{Lab, Process, eventually};

pub struct Cluster {
    pub coordinator: Process,
    /// Where the first coordinator listens.
    pub address: String,
    pub storage: Storage,
    pub lab: Lab,
}

impl Cluster {
    pub fn on(storage: Storage) -> Self {
        let (lab, address) = (Lab::new(), free_address());
        let coordinator = serve(&lab, &storage, &format!("--listen {address}"));
        Self { coordinator, address, storage, lab }
    }

    /// Starts another coordinator on the same store. Commands and workers that start later join that one.
    pub fn serve(&self, flags: &str) -> Process {
        serve(&self.lab, &self.storage, flags)
    }

    pub fn join(&self) -> Join {
        self.lab.read("join").parse().unwrap()
    }

    /// A command that joins the cluster, with the store's credentials if it has any.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.lab.command(line);
        command.envs(self.storage.credentials()).env("TUTTI_JOIN_FILE", "join").env("TUTTI_PRECISION", "f32");
        command
    }

    /// A command that is given the store in place of a join string.
    pub fn at_the_store(&self, line: &str) -> Command {
        let mut command = self.command(line);
        command.env_remove("TUTTI_JOIN_FILE").env("TUTTI_STORE", self.storage.url());
        command
    }

    pub fn start(&self, line: &str) -> Process {
        Process::start(self.command(line))
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.start(&format!("{line} --json")).succeed()).unwrap()
    }

    /// Submits a job, and gives its id.
    pub fn detach(&self, line: &str) -> String {
        self.json(&format!("{line} --detach"))["job"].as_str().unwrap().into()
    }

    pub fn status(&self, job: &str) -> Value {
        self.json(&format!("status {job}"))
    }

    /// Waits for a status of which `holds` is true.
    pub fn await_status(&self, job: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut status = Value::Null;
        let held = eventually(|| {
            status = self.status(job);
            holds(&status) || {
                std::thread::sleep(std::time::Duration::from_millis(300));
                false
            }
        });
        assert!(held, "{status:#}\n{}", self.coordinator.stderr());
        status
    }

    /// A worker that logs each checkpoint. It has one thread, which the undisturbed run did not.
    pub fn worker_command(&self, checkpoint_seconds: u32) -> Command {
        let mut command = self.command("worker --log debug");
        command.env("TUTTI_CHECKPOINT_SECONDS", checkpoint_seconds.to_string()).env("RAYON_NUM_THREADS", "1");
        command
    }

    /// A worker that checkpoints only when it is made to.
    pub fn worker(&self) -> Process {
        Process::start(self.worker_command(3600))
    }

    /// A worker that checkpoints after every step, which also makes a short job last.
    pub fn eager_worker(&self) -> Process {
        Process::start(self.worker_command(0))
    }

    /// Looks in the status of `job`, the store, and the output of the coordinator and of `others`.
    pub fn assert_no_secret(&self, job: &str, others: &[&Process]) {
        let join = self.join();
        let secrets = [join.token.reveal(), storage::SECRET_KEY, "PRIVATE KEY"];
        let processes = others.iter().copied().chain([&self.coordinator]);
        let outputs = processes.map(|process| process.stdout() + &process.stderr());
        let objects = self.storage.keys("").into_iter().filter_map(|key| self.storage.read(&key));
        let objects = objects.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        for text in outputs.chain([self.status(job).to_string()]).chain(objects) {
            assert!(!secrets.iter().any(|secret| text.contains(secret)), "a secret is in {text:.2000}");
        }
    }
}

fn serve(lab: &Lab, storage: &Storage, flags: &str) -> Process {
    let join = || lab.path("join").metadata().and_then(|file| file.modified()).ok();
    let (before, line) = (join(), format!("coordinator --join-file join --log debug {flags}"));
    let mut command = lab.command(&line);
    command.envs(storage.credentials()).env("TUTTI_STORE", storage.url());
    let coordinator = Process::start(command);
    assert!(eventually(|| join() != before), "{}", coordinator.stderr());
    coordinator
}

/// A loopback address that nothing listens on. Its port is below those that the system hands out by itself,
/// so it stays free while its server is down; holding the same port in UDP keeps other tests off it.
pub fn free_address() -> String {
    let reserved = (20_000..30_000).find_map(|port| {
        let reservation = UdpSocket::bind(("127.0.0.1", port)).ok()?;
        TcpListener::bind(("127.0.0.1", port)).ok().map(|_| Box::leak(Box::new(reservation)))
    });
    reserved.unwrap().local_addr().unwrap().to_string()
}

/// The steps in a worker's log lines that have `words`, for one member.
pub fn steps(worker: &Process, words: &str, member: u32) -> Vec<u64> {
    let (log, member) = (worker.stderr(), format!("member={member} "));
    let lines = log.lines().filter(|line| line.contains(words) && line.contains(&member));
    lines.filter_map(|line| line.split_once(" step=")?.1.split(' ').next()?.parse().ok()).collect()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

pub fn says(value: &Value, words: &str) -> bool {
    value.as_str().is_some_and(|text| text.contains(words))
}
