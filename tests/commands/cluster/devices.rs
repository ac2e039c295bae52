//! One worker process with several devices, for which the CPU stands in twice.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tonic::codegen::Bytes;
use tutti_core::{DeviceChoice, Digest};
use tutti_proto::Connection;
use tutti_store::{Error, Objects, Store};
use tutti_worker::{Device, Worker};

use super::rig::{Cluster, Storage};

/// A store whose first read panics.
#[derive(Debug)]
struct Trap(Store, AtomicBool);

#[tonic::async_trait]
impl Objects for Trap {
    async fn read(&self, digest: Digest) -> Result<Option<Bytes>, Error> {
        assert!(self.1.swap(true, Ordering::Relaxed), "the trap is sprung");
        self.0.objects().read(digest).await
    }

    async fn write(&self, digest: Digest, bytes: Bytes) -> Result<(), Error> {
        self.0.objects().write(digest, bytes).await
    }
}

#[test]
fn a_crash_on_one_device_fails_one_attempt_and_stops_neither() {
    let cluster = Cluster::on(Storage::folder());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _inside = runtime.enter();
    let connection = Connection::new(&cluster.join()).unwrap();
    let worker = Worker {
        store: connection.relay(),
        cached: Store::new(Trap(connection.relay(), false.into())),
        devices: [DeviceChoice::Cpu; 2].into_iter().flat_map(|cpu| Device::open(cpu).unwrap()).collect(),
        connection,
        scratch: std::env::temp_dir(),
        instance_credentials: false,
        embedded: false,
        checkpoint_every: Duration::from_secs(30),
    };
    let (_keep, drain) = tokio::sync::watch::channel(false);
    runtime.spawn(worker.run(drain));

    assert_eq!(cluster.json("train songs --train train --members 3 --epochs 2")["members"], 3);
    let job = cluster.json("status")["jobs"][0]["id"].clone();
    let status = cluster.json(&format!("status {}", job.as_str().unwrap()));
    let count = |key: &str| status[key].as_array().unwrap().len();
    assert_eq!([count("workers"), count("failures")], [2, 1]);
    assert_eq!(status["failures"][0]["error"], "it crashed: the trap is sprung");
}
