//! What can be found out about a machine and its devices.

use std::fmt;
use std::path::Path;
use std::time::Duration;

const GPU_BUILD: &str = "cargo build --release --features cuda";

/// Something that GPUs need.
#[derive(Clone, Debug)]
pub struct Requirement {
    /// What it is.
    pub name: &'static str,
    /// Its version or its place; or else what is wrong, and what to do.
    pub found: Result<String, String>,
}

/// How one way to run the trunk compared with the oracle on a device.
#[derive(Clone, Debug)]
pub struct Check {
    /// The way, in words.
    pub path: String,
    /// The greatest share of its tolerance that any result took, or why it failed.
    pub outcome: Result<f64, String>,
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.outcome {
            Ok(share) => write!(
                f,
                "{}: matches the oracle, at worst by {:.0}% of the tolerance",
                self.path,
                100.0 * share
            ),
            Err(why) => write!(f, "{}: {why}", self.path),
        }
    }
}

/// One launch on a GPU.
#[derive(Clone, Debug)]
pub struct KernelTime {
    /// `training` or `inference`.
    pub pass: &'static str,
    /// What it does.
    pub name: String,
    /// How long it ran.
    pub took: Duration,
    /// What it read and wrote, some of it in a cache.
    pub bytes: usize,
}

/// What NVIDIA's GPUs need, and whether this build and this machine have it.
pub fn gpu_requirements() -> Vec<Requirement> {
    #[cfg(feature = "cuda")]
    return crate::gpu::cuda::requirements();
    #[cfg(not(feature = "cuda"))]
    vec![Requirement {
        name: "CUDA build",
        found: Err(format!("this tutti has none: `{GPU_BUILD}` makes one")),
    }]
}

/// Whether the machine shows signs of an NVIDIA driver.
pub fn has_nvidia_driver() -> bool {
    // Linux's driver, its device in a container, and WSL's library.
    let signs = ["/proc/driver/nvidia/version", "/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1"];
    signs.iter().any(|sign| Path::new(sign).exists())
}

/// In a CPU-only build on a machine with an NVIDIA driver: a sentence that says how to get the GPU build.
pub fn gpu_advice() -> Option<String> {
    (!cfg!(feature = "cuda") && has_nvidia_driver()).then(|| {
        format!(
            "This machine has an NVIDIA driver, but this tutti uses only the CPU: `{GPU_BUILD}` adds GPUs."
        )
    })
}
