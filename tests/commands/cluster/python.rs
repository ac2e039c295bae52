//! A client in another language, made from `proto/` alone.

use std::path::Path;
use std::process::Command;

use tutti_proto::{Fingerprint, Join};

use super::rig::{Cluster, Storage, list, service};
use crate::support::Process;

#[test]
fn a_generated_python_client_submits_a_job_and_reads_its_result() {
    let Some(python) = service("TUTTI_TEST_PYTHON") else { return };
    let (cluster, root) = (Cluster::on(Storage::folder()), Path::new(env!("CARGO_MANIFEST_DIR")));
    let generated = cluster.lab.path("generated");
    std::fs::create_dir(&generated).unwrap();
    let mut protoc = Command::new(&python);
    protoc
        .args(["-m", "grpc_tools.protoc", "-I.", "tutti/v1/coordinator.proto"])
        .current_dir(root.join("proto"));
    protoc.args(["python", "grpc_python"].map(|kind| format!("--{kind}_out={}", generated.display())));
    Process::start(protoc).succeed();

    for set in ["train", "held", "new"] {
        cluster.json(&format!("dataset add {set} {set}"));
    }
    let client = |join: Join| {
        let mut command = Command::new(&python);
        command.arg(root.join("tests/python/client.py")).args(["train", "held", "new"]).env_clear();
        command.env("PYTHONPATH", &generated).env("TUTTI_JOIN", join.reveal());
        Process::start(command)
    };
    let _worker = cluster.worker();
    let printed = client(cluster.join()).succeed();
    cluster.assert_undisturbed_results();
    assert_eq!(printed, cluster.lab.read("results/estimates.json"));
    assert_eq!(list(&cluster.status("")["jobs"]).len(), 1, "the command found the client's job");

    let mut wary = client(Join { fingerprint: Fingerprint::of(b"other"), ..cluster.join() });
    assert!(wary.wait() == Some(1) && wary.stderr().contains("does not have the fingerprint"));
}
