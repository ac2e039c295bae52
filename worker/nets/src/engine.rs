//! The device that computes, and the implementation of the trunk that it runs.

use std::fmt;
use std::path::Path;

use burn::tensor::{DType, Device};
use tutti_core::{DeviceChoice, Precision};

use crate::Error;
use crate::cpu::InstructionSet;

pub const GPU_BUILD: &str = "cargo build --release --features cuda";

/// A device that is ready to compute.
#[derive(Clone, Debug)]
pub struct Engine {
    pub(crate) device: Device,
    pub(crate) implementation: Implementation,
}

#[derive(Clone, Debug)]
pub(crate) enum Implementation {
    /// Burn's own operations, on the device of this name.
    #[cfg_attr(
        not(any(test, feature = "cuda")),
        expect(dead_code, reason = "for GPUs, and the tests' oracle")
    )]
    Plain(String),
    /// The fused CPU kernels.
    Cpu(InstructionSet),
}

impl Engine {
    /// Opens the chosen device. `Auto` takes the first GPU if this build can use one, or else the CPU.
    ///
    /// A GPU that is there but cannot compute is an error, never a silent fall to the far slower CPU.
    pub fn open(choice: DeviceChoice) -> Result<Self, Error> {
        match choice {
            DeviceChoice::Cuda(index) => cuda::open(index.unwrap_or(0)),
            DeviceChoice::Vulkan => Err(Error::NoGpuSupport),
            DeviceChoice::Auto if cuda::count() > 0 => cuda::open(0),
            DeviceChoice::Auto | DeviceChoice::Cpu => InstructionSet::best().map(Self::cpu),
        }
    }

    pub(crate) fn cpu(set: InstructionSet) -> Self {
        Self { device: Device::flex(), implementation: Implementation::Cpu(set) }
    }

    /// What `--precision auto` means here.
    pub fn fastest_precision(&self) -> Precision {
        match self.implementation {
            Implementation::Cpu(set) if set.multiplies_bf16() => Precision::Bf16,
            // Burn's own operations keep activations in f32, so bf16 only adds casts. Nor does Burn say which
            // GPUs multiply in it.
            Implementation::Cpu(_) | Implementation::Plain(_) => Precision::F32,
        }
    }

    /// Checks that it can compute in this precision. Any CPU can: one without bf16 rounds as if it had it.
    pub fn check(&self, precision: Precision) -> Result<(), Error> {
        match (&self.implementation, precision) {
            (Implementation::Plain(device), Precision::Bf16) if !self.device.supports_dtype(DType::BF16) => {
                Err(Error::Precision { device: device.clone(), precision })
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.implementation, rayon::current_num_threads()) {
            (Implementation::Plain(device), _) => f.pad(device),
            (Implementation::Cpu(set), 1) => f.pad(&format!("cpu (1 thread, {set})")),
            (Implementation::Cpu(set), threads) => f.pad(&format!("cpu ({threads} threads, {set})")),
        }
    }
}

/// In a CPU-only build on a machine with an NVIDIA driver: a sentence that says how to get the GPU build.
pub fn gpu_advice() -> Option<String> {
    // Linux's driver, its device in a container, and WSL's library.
    let signs = ["/proc/driver/nvidia/version", "/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1"];
    (!cfg!(feature = "cuda") && signs.iter().any(|sign| Path::new(sign).exists())).then(|| {
        format!(
            "This machine has an NVIDIA driver, but this tutti uses only the CPU: `{GPU_BUILD}` adds GPUs."
        )
    })
}

#[cfg(feature = "cuda")]
mod cuda {
    use std::panic::catch_unwind;

    use burn::tensor::{Device, DeviceType};

    use super::{Engine, Error, Implementation};
    use crate::parameters::{read, upload};

    pub fn count() -> usize {
        catch_unwind(|| Device::enumerate(DeviceType::Cuda).len()).unwrap_or(0)
    }

    pub fn open(index: usize) -> Result<Engine, Error> {
        let found = count();
        if index >= found {
            return Err(Error::NoSuchGpu { index, found });
        }
        // Listing GPUs needs only the driver. Running a kernel needs NVRTC and CUDA's headers too, and
        // CubeCL panics without them.
        let probe = catch_unwind(|| {
            let device = Device::cuda(index);
            read(upload(vec![1.0, 2.0], [2], &device) * 2.0).map(|doubled| (device, doubled))
        });
        let cause = match probe {
            Ok(Ok((device, doubled))) if doubled == [2.0, 4.0] => {
                return Ok(Engine { device, implementation: Implementation::Plain(format!("cuda:{index}")) });
            }
            Ok(Ok(_)) => "it gave a wrong result".to_owned(),
            Ok(Err(error)) => error.to_string(),
            Err(panic) => {
                panic.downcast_ref::<String>().map_or("CUDA did not start", String::as_str).to_owned()
            }
        };
        Err(Error::Device(format!(
            "cuda:{index} could not run a kernel ({cause}). It needs NVRTC, and CUDA's headers under \
             $CUDA_PATH/include or /usr/local/cuda; --device cpu needs neither"
        )))
    }
}

#[cfg(not(feature = "cuda"))]
mod cuda {
    use super::{Engine, Error};

    pub fn count() -> usize {
        0
    }

    pub fn open(_: usize) -> Result<Engine, Error> {
        Err(Error::NoGpuSupport)
    }
}
