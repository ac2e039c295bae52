//! A machine's devices.

use rayon::prelude::*;
use tracing::warn;
use tutti_core::DeviceChoice;
use tutti_nets::{Engine, Error};

/// With fewer cores than this, one member keeps them all busy.
const CORES_FOR_A_LANE: usize = 4;
const MOST_LANES_ON_A_GPU: usize = 8;

/// The CPU's cores, or one GPU.
#[derive(Clone)]
pub struct Device {
    /// What computes on it.
    pub engine: Engine,
    pub(crate) name: String,
    pub(crate) most_lanes: usize,
}

impl Device {
    /// Opens those that the choice covers, leaving out any GPU that is broken while another works.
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
