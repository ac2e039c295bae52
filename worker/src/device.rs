//! A machine's devices, and the lanes of each.

use std::sync::Arc;
use std::time::Duration;

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, interval_at};
use tonic::Status;
use tracing::{info, warn};
use tutti_core::DeviceChoice;
use tutti_nets::{Engine, Error};

use crate::Worker;
use crate::crowding::{Change, Crowding};
use crate::lane::{Lane, drained};
use crate::tasks::SharedClips;

/// Long enough for a gauge's rate to forget the number of lanes before.
const TRIAL: Duration = Duration::from_secs(30);
/// With fewer cores than this, one member keeps them all busy.
const CORES_FOR_A_LANE: usize = 4;
const MOST_LANES_ON_A_GPU: usize = 8;

/// The CPU's cores, or one GPU.
#[derive(Clone)]
pub struct Device {
    /// What computes on it.
    pub engine: Engine,
    pub(crate) name: String,
    most_lanes: usize,
}

impl Device {
    /// Opens what the user chose: every GPU that works, unless that is one of them or the CPU.
    pub fn open(choice: DeviceChoice) -> Result<Vec<Self>, Error> {
        match choice {
            DeviceChoice::Cpu => Ok(vec![Self::cpu()?]),
            DeviceChoice::Cuda(Some(index)) => Ok(vec![Self::gpu(index)?]),
            DeviceChoice::Vulkan => {
                Ok(vec![Self { engine: Engine::open(choice)?, name: "vulkan".into(), most_lanes: 1 }])
            }
            DeviceChoice::Cuda(None) => Self::gpus(),
            DeviceChoice::Auto => match Self::gpus() {
                Err(Error::NoGpuSupport | Error::NoSuchGpu { .. }) => {
                    tutti_nets::gpu_advice().inspect(|advice| warn!("{advice}"));
                    Ok(vec![Self::cpu()?])
                }
                gpus => gpus,
            },
        }
    }

    fn cpu() -> Result<Self, Error> {
        let most_lanes = rayon::current_num_threads() / CORES_FOR_A_LANE;
        Ok(Self { engine: Engine::open(DeviceChoice::Cpu)?, name: "cpu".into(), most_lanes })
    }

    fn gpu(index: usize) -> Result<Self, Error> {
        let engine = Engine::open(DeviceChoice::Cuda(Some(index)))?;
        Ok(Self { engine, name: format!("cuda:{index}"), most_lanes: MOST_LANES_ON_A_GPU })
    }

    /// A broken GPU does not keep the others from working. With none that works, the first error stands.
    fn gpus() -> Result<Vec<Self>, Error> {
        let (mut working, mut broken) = (Vec::new(), Vec::new());
        loop {
            match Self::gpu(working.len() + broken.len()) {
                Ok(device) => working.push(device),
                Err(error @ Error::Device(_)) => broken.push(error),
                Err(no_more) if working.is_empty() => {
                    return Err(broken.into_iter().next().unwrap_or(no_more));
                }
                Err(_) => {
                    broken.iter().for_each(|error| warn!(%error, "working without this GPU"));
                    return Ok(working);
                }
            }
        }
    }
}

/// Works on one device until `drain` turns true.
pub(crate) async fn drive(
    worker: &Arc<Worker>,
    device: &Device,
    clips: &Arc<SharedClips>,
    mut drain: watch::Receiver<bool>,
) -> Result<(), Status> {
    // A lane drains when its sender is dropped.
    let mut lanes: Vec<(Arc<Lane>, watch::Sender<bool>)> = Vec::new();
    let (mut running, mut crowding, mut change) = (JoinSet::new(), Crowding::default(), Change::AddLane);
    let mut trials = interval_at(Instant::now() + TRIAL, TRIAL);
    let failures = Arc::new(tokio::sync::Notify::new());
    loop {
        match change {
            Change::AddLane => {
                let lane = Arc::new(Lane::new(
                    worker.clone(),
                    device.clone(),
                    clips.clone(),
                    failures.clone(),
                    lanes.len() + 1,
                ));
                let (keep, dropped) = watch::channel(false);
                lanes.push((lane.clone(), keep));
                running.spawn(async move { lane.run(dropped).await });
            }
            Change::RemoveLane => {
                lanes.pop();
                info!(device = device.name, "settled on training {} at once", lanes.len());
            }
            Change::Stay => {}
        }
        change = tokio::select! {
            () = drained(&mut drain) => break,
            Some(ended) = running.join_next() => {
                ended.map_err(|crash| Status::aborted(crash.to_string()))??;
                Change::Stay
            }
            () = failures.notified() => if lanes.len() > 1 { crowding.on_failure() } else { Change::Stay },
            _ = trials.tick() => match lanes.iter().map(|(lane, _)| lane.training_rate()).sum::<Option<f64>>() {
                Some(rate) => crowding.on_measured(rate, lanes.len() < device.most_lanes && has_room(lanes.len())),
                None => Change::Stay,
            },
        };
    }
    drop(lanes);
    running.join_all().await.into_iter().collect()
}

/// Whether the host has twice the memory that a lane has taken so far.
fn has_room(lanes: usize) -> bool {
    let Ok(me) = sysinfo::get_current_pid() else { return false };
    let mut system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()));
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[me]),
        false,
        ProcessRefreshKind::nothing().with_memory(),
    );
    let free =
        system.available_memory().min(system.cgroup_limits().map_or(u64::MAX, |limits| limits.free_memory));
    system.process(me).is_some_and(|process| free > 2 * process.memory() / lanes as u64)
}
