//! A machine's devices, and the lanes of each.

use std::sync::Arc;
use std::time::Duration;

use rayon::prelude::*;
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
        working(Self::open_each(choice))
    }

    /// Likewise, after each has checked its kernels in the precision that it is fastest in.
    pub fn open_checked(choice: DeviceChoice) -> Result<Vec<Self>, Error> {
        let check = |device: Self| device.engine.prepare(device.engine.fastest_precision()).map(|()| device);
        working(Self::open_each(choice).into_par_iter().map(|device| device.and_then(check)).collect())
    }

    /// Each device that the user's choice covers, or why it did not open. There is at least one.
    pub fn open_each(choice: DeviceChoice) -> Vec<Result<Self, Error>> {
        let is_absent =
            |device: &Result<_, _>| matches!(device, Err(Error::NoGpuSupport(_) | Error::NoSuchGpu { .. }));
        if !matches!(choice, DeviceChoice::Auto | DeviceChoice::Cuda(None)) {
            return vec![Self::open_one(choice)];
        }
        let gpus = (0..).map(|index| Self::open_one(DeviceChoice::Cuda(Some(index))));
        let gpus: Vec<_> = gpus.take_while(|gpu| !is_absent(gpu)).collect();
        match choice {
            _ if !gpus.is_empty() => gpus,
            DeviceChoice::Auto => {
                tutti_nets::gpu_advice().inspect(|advice| warn!("{advice}"));
                vec![Self::open_one(DeviceChoice::Cpu)]
            }
            _ => vec![Self::open_one(choice)],
        }
    }

    fn open_one(choice: DeviceChoice) -> Result<Self, Error> {
        let (name, most_lanes) = match choice {
            DeviceChoice::Cuda(index) => (format!("cuda:{}", index.unwrap_or(0)), MOST_LANES_ON_A_GPU),
            DeviceChoice::Vulkan => ("vulkan".into(), MOST_LANES_ON_A_GPU),
            DeviceChoice::Auto | DeviceChoice::Cpu => {
                ("cpu".into(), rayon::current_num_threads() / CORES_FOR_A_LANE)
            }
        };
        Ok(Self { engine: Engine::open(choice)?, name, most_lanes })
    }
}

/// A broken GPU does not keep the others from working. With none that works, the first error stands.
fn working(mut devices: Vec<Result<Device, Error>>) -> Result<Vec<Device>, Error> {
    if devices.iter().all(Result::is_err) {
        return devices.swap_remove(0).map(|device| vec![device]);
    }
    let or_warn =
        |device: Result<_, _>| device.inspect_err(|error| warn!(%error, "working without this GPU")).ok();
    Ok(devices.into_iter().filter_map(or_warn).collect())
}

/// Works on one device until `drain` turns true.
pub(crate) async fn drive(
    worker: &Arc<Worker>,
    device: &Device,
    clips: &Arc<SharedClips>,
    mut drain: watch::Receiver<bool>,
) -> Result<(), Status> {
    let (mut running, failures) = (JoinSet::new(), Arc::new(tokio::sync::Notify::new()));
    // A lane drains when its sender is dropped.
    let start = |running: &mut JoinSet<_>, number| {
        let lane =
            Arc::new(Lane::new(worker.clone(), device.clone(), clips.clone(), failures.clone(), number));
        let ((keep, dropped), own) = (watch::channel(false), lane.clone());
        running.spawn(async move { own.run(dropped).await });
        (lane, keep)
    };
    let mut lanes = vec![start(&mut running, 1)];
    let (mut crowding, mut change) = (Crowding::default(), Change::Stay);
    let mut trials = interval_at(Instant::now() + TRIAL, TRIAL);
    // While a GPU's only lane infers, a second one has the next shard ready by the time that the GPU is.
    let (mut inferring, mut second, mut may_have_second) =
        (lanes[0].0.inferring(), None, device.engine.is_gpu());
    loop {
        match change {
            Change::AddLane => lanes.push(start(&mut running, lanes.len() + 1)),
            Change::RemoveLane => {
                lanes.pop();
                info!(device = device.name, "settled on training {} at once", lanes.len());
            }
            Change::Stay => {}
        }
        second = match *inferring.borrow_and_update() && lanes.len() == 1 && may_have_second {
            true => second.or_else(|| Some(start(&mut running, 2))),
            false => None,
        };
        change = tokio::select! {
            () = drained(&mut drain) => break,
            Some(ended) = running.join_next() => {
                ended.map_err(|crash| Status::aborted(crash.to_string()))??;
                Change::Stay
            }
            Ok(()) = inferring.changed() => Change::Stay,
            () = failures.notified() => {
                may_have_second &= second.is_none();
                if lanes.len() > 1 { crowding.on_failure() } else { Change::Stay }
            }
            _ = trials.tick() => match lanes.iter().map(|(lane, _)| lane.training_rate()).sum::<Option<f64>>() {
                Some(rate) => crowding.on_measured(rate, lanes.len() < device.most_lanes && has_room(lanes.len())),
                None => Change::Stay,
            },
        };
    }
    drop((lanes, second));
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
