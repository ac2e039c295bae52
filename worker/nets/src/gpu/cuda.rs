//! What NVIDIA's GPUs need of a machine: the driver, NVRTC and CUDA's headers.

use burn::tensor::{Device, DeviceType};
use cubecl::cuda::install::cuda_path;
use cudarc::{driver, nvrtc};

use super::Card;
use crate::error::unwound;
use crate::{Error, Requirement};

/// The kernels include these, and the last comes from a package of its own.
const HEADERS: [&str; 4] = ["cuda_runtime.h", "cuda_bf16.h", "mma.h", "crt/mma.h"];
/// The oldest compute capability that NVRTC compiles for, from version 13 on.
const OLDEST_FOR_13: (i32, i32) = (7, 5);

pub fn count() -> usize {
    unwound(|| Device::enumerate(DeviceType::Cuda).len()).unwrap_or(0)
}

pub fn open(index: usize, fused: bool) -> Result<Card, Error> {
    let (name, found) = (format!("cuda:{index}"), count());
    if index >= found {
        return Err(Error::NoSuchGpu { index, found });
    }
    let unusable =
        |why| Error::Device(format!("{name} cannot compile kernels: {why}; --device cpu needs none"));
    requirements().into_iter().try_for_each(|requirement| requirement.found.map(drop)).map_err(unusable)?;
    if let (Some((13.., _)), Some(capability @ (major, minor))) = (nvrtc_version(), capability(index))
        && capability < OLDEST_FOR_13
    {
        return Err(unusable(format!(
            "its compute capability is {major}.{minor}, which takes CUDA 12's NVRTC and headers"
        )));
    }
    unwound(|| Card::open(name.clone(), Device::cuda(index), fused))
        .map_err(|panic| Error::Device(format!("{name} did not start: {panic}")))
}

pub fn requirements() -> Vec<Requirement> {
    let (driver, nvrtc) = (driver_version(), nvrtc_version());
    let gpus = match (driver, count()) {
        (None, _) => Err("libcuda.so.1 was not found or did not answer. Install NVIDIA's driver; a container also needs the NVIDIA runtime (`--gpus all`)".into()),
        (Some(_), 0) => Err("it shows no GPU. See `nvidia-smi` and CUDA_VISIBLE_DEVICES".into()),
        (Some((major, minor)), gpus) => Ok(format!("for CUDA {major}.{minor}; GPUs: {gpus}")),
    };
    let compiler = match (nvrtc, driver) {
        (None, _) => {
            Err("libnvrtc.so was not found. Install CUDA's NVRTC, and put its folder in LD_LIBRARY_PATH"
                .into())
        }
        // The driver finishes what NVRTC compiles, and cannot read a later version's output.
        (Some(own @ (major, minor)), Some(driver @ (most, more))) if own > driver => Err(format!(
            "NVRTC {major}.{minor} is newer than the driver, which is for CUDA {most}.{more}. Update the driver, or use an NVRTC no newer than that"
        )),
        (Some((major, minor)), _) => Ok(format!("{major}.{minor}")),
    };
    [("NVIDIA driver", gpus), ("NVRTC", compiler), ("CUDA headers", headers())]
        .map(|(name, found)| Requirement { name, found })
        .into()
}

fn headers() -> Result<String, String> {
    let advice =
        "Install CUDA's runtime, crt and CCCL headers, and set CUDA_PATH to the folder that holds include/";
    let include = cuda_path().ok_or(format!("there is no /usr/local/cuda. {advice}"))?.join("include");
    match HEADERS.iter().find(|header| !include.join(header).exists()) {
        Some(missing) => Err(format!("{} has no {missing}. {advice}", include.display())),
        None => Ok(include.display().to_string()),
    }
}

#[allow(unsafe_code)]
fn driver_version() -> Option<(i32, i32)> {
    let mut version = 0;
    // SAFETY: loading NVIDIA's library has no conditions, and the call writes one integer.
    unsafe { driver::sys::is_culib_present().then(|| driver::sys::cuDriverGetVersion(&mut version)) }?
        .result()
        .ok()?;
    Some((version / 1000, version % 1000 / 10)).filter(|_| version > 0)
}

#[allow(unsafe_code)]
fn nvrtc_version() -> Option<(i32, i32)> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: loading NVIDIA's library has no conditions, and the call writes two integers.
    unsafe { nvrtc::sys::is_culib_present().then(|| nvrtc::sys::nvrtcVersion(&mut major, &mut minor)) }?
        .result()
        .ok()?;
    Some((major, minor))
}

fn capability(index: usize) -> Option<(i32, i32)> {
    driver::CudaContext::new(index).and_then(|context| context.compute_capability()).ok()
}
