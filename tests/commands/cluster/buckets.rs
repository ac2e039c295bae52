//! A store in S3, and the machines that can or cannot reach it.

use super::rig::{Cluster, Kind, RUN, Storage};
use crate::support::Process;

#[test]
fn results_go_to_a_bucket() {
    let Some(storage) = Storage::new(Kind::S3) else { return };
    let cluster = Cluster::on(storage);
    let worker = cluster.worker();
    cluster.assert_undisturbed_results();
    assert!(!worker.stderr().contains("through the coordinator"));
    cluster.json(&format!("{RUN} --out {}/march", cluster.storage.url()));
    for file in ["estimates.json", "new.predictions.csv", "new.queue.csv", "report.html"] {
        let stored = String::from_utf8(cluster.storage.read(&format!("march/{file}")).unwrap()).unwrap();
        assert_eq!(stored, cluster.lab.read(&format!("results/{file}")));
    }
}

#[test]
fn a_machine_without_the_right_credentials_is_relayed_and_sends_nothing_elsewhere() {
    let (Some(storage), Some(other)) = (Storage::new(Kind::S3), Storage::new(Kind::S3)) else { return };
    let (cluster, stranger) = (Cluster::on(storage), Cluster::on(other));
    let before = stranger.storage.keys("");
    let wrong_key = vec![("AWS_SECRET_ACCESS_KEY", "another-key".to_owned())];
    for (set, variables, why) in
        [("new", stranger.storage.credentials(), "another bucket"), ("held", wrong_key, "403")]
    {
        let mut command = cluster.command(&format!("dataset add {set} {set}"));
        command.envs(variables);
        let mut add = Process::start(command);
        add.succeed();
        assert!(add.stderr().contains(why), "{}", add.stderr());
    }
    let mut command = cluster.worker_command(3600);
    command.envs(stranger.storage.credentials());
    let worker = Process::start(command);
    worker.await_log("through the coordinator");
    cluster.assert_undisturbed_results();
    assert_eq!(stranger.storage.keys(""), before);
}
