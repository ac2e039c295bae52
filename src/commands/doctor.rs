//! `tutti doctor`: what this machine would compute with, and what it lacks.

use serde_json::{Value, json};
use tutti_core::settings::Settings;
use tutti_core::{DeviceChoice, Precision};
use tutti_nets::{Engine, Requirement};
use tutti_worker::Device;

use crate::error::{Error, Result};
use crate::print::{self, table};

/// A device that opened, or why one did not.
type Opened = std::result::Result<Engine, tutti_nets::Error>;

pub async fn doctor(settings: &Settings) -> Result<()> {
    let own = settings.clone();
    let examined = tokio::task::spawn_blocking(move || examine(&own));
    let (json, text) = examined.await.map_err(Error::failure)?;
    print::result(settings, &json, &text)?;
    if json["healthy"] == true { Ok(()) } else { Err(Error::failure("something above needs mending")) }
}

fn examine(settings: &Settings) -> (Value, String) {
    let requirements = tutti_nets::gpu_requirements();
    // A machine without a GPU lacks nothing.
    let wants_gpu = match settings.device {
        DeviceChoice::Auto => tutti_nets::has_nvidia_driver(),
        choice => matches!(choice, DeviceChoice::Cuda(_)),
    };
    let precisions = match settings.precision {
        None => vec![Precision::Bf16, Precision::F32],
        Some(precision) => vec![precision],
    };
    let opened: Vec<_> = Device::open_each(settings.device)
        .into_iter()
        .map(|device| device.map(|device| device.engine))
        .collect();
    let reports: Vec<_> = std::thread::scope(|scope| {
        let checking: Vec<_> =
            opened.iter().map(|opened| scope.spawn(|| report(opened, &precisions))).collect();
        checking
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    let (devices, texts): (Vec<_>, Vec<_>) = reports.into_iter().unzip();

    let has_all = requirements.iter().all(|requirement| requirement.found.is_ok());
    let healthy = (has_all || !wants_gpu) && devices.iter().all(|device| device["healthy"] == true);
    let row = |Requirement { name, found }: &Requirement| match found {
        Ok(found) => [name.to_string(), "ok".into(), found.clone()],
        Err(problem) => [name.to_string(), "missing".into(), problem.clone()],
    };
    let entry = |Requirement { name, found }: &Requirement| json!({ "name": name, "found": found.as_ref().ok(), "problem": found.as_ref().err() });
    let heading = if wants_gpu { "for NVIDIA GPUs" } else { "only for NVIDIA GPUs" };
    let text = format!("{}\n{}", texts.concat(), table([heading, "", ""], requirements.iter().map(row)));
    (
        json!({ "healthy": healthy, "devices": devices, "requirements": requirements.iter().map(entry).collect::<Vec<_>>() }),
        text,
    )
}

/// A device is healthy if its fastest path passes in each precision.
fn report(opened: &Opened, precisions: &[Precision]) -> (Value, String) {
    let engine = match opened {
        Ok(engine) => engine,
        Err(error) => {
            return (json!({ "healthy": false, "problem": error.to_string() }), format!("{error}\n"));
        }
    };
    let fastest = engine.fastest_precision();
    let numbers = engine.inference_numbers(None);
    let mut text = format!("{engine}\n  --precision auto trains in {fastest}, and predicts in {numbers}\n");
    let mut checks = Vec::new();
    for &precision in precisions {
        for check in engine.checks(precision) {
            text += &format!("  {check}\n");
            let (share, problem) = (check.outcome.as_ref().ok(), check.outcome.as_ref().err());
            checks.push(json!({ "precision": precision.to_string(), "path": check.path, "share_of_tolerance": share, "problem": problem }));
        }
    }
    let healthy = checks.iter().all(|check| check["problem"].is_null());
    (
        json!({ "healthy": healthy, "device": engine.to_string(), "precision": fastest.to_string(), "inference_numbers": numbers, "checks": checks }),
        text,
    )
}
