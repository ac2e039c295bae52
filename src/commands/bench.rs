//! `tutti bench`: how fast this machine trains and infers.

use std::num::NonZeroU32;
use std::time::Duration;

use clap::Args;
use serde_json::{Value, json};
use tutti_core::settings::Settings;
use tutti_nets::{Engine, KernelTime};
use tutti_worker::Bench;

use crate::args::networks;
use crate::error::{Error, Result};
use crate::print::{self, count, rough_time, table};

/// The paper's ensemble, in clips trained on: 21 members, 200 epochs, 13,357 clips.
const PAPER: f64 = 21.0 * 200.0 * 13_357.0;

#[derive(Args, Clone, Copy)]
pub struct Arguments {
    /// Clips in a training step [default: 150]
    #[arg(long, value_name = "N")]
    pub batch: Option<NonZeroU32>,
    /// Networks that each clip goes through in inference [default: 21]
    #[arg(long, value_name = "N", value_parser = networks())]
    pub members: Option<u32>,
    /// How long to measure each rate for
    #[arg(long, value_name = "N", default_value_t = 3)]
    seconds: u16,
    /// Use Burn's own operations in place of the fused kernels
    #[arg(long)]
    plain: bool,
    /// On a GPU, also time each kernel of a training step, and of inference on as many clips
    #[arg(long, conflicts_with = "plain")]
    kernels: bool,
}

pub async fn bench(settings: &Settings, arguments: Arguments) -> Result<()> {
    let own = settings.clone();
    let measured = tokio::task::spawn_blocking(move || measure(&own, arguments));
    let (json, text) = measured.await.map_err(Error::failure)??;
    print::result(settings, &json, &text)
}

fn measure(settings: &Settings, arguments: Arguments) -> Result<(Value, String)> {
    let engine = if arguments.plain { Engine::open_plain } else { Engine::open }(settings.device)?;
    let asked = settings.precision;
    let (precision, numbers) = (engine.precision(asked), engine.inference_numbers(asked));
    let Settings { batch, members, .. } = *settings;
    let bench =
        Bench { precision: asked, batch, members, time: Duration::from_secs(arguments.seconds.into()) };
    let (training, inference) = (bench.training(&engine)?, bench.inference(&engine)?);
    let kernels = arguments.kernels.then(|| engine.time_kernels(precision, batch.get() as usize));
    // The rates are worth having without them.
    let untimed = |error: &tutti_nets::Error| tracing::warn!(%error, "could not time the kernels, which takes a driver for CUDA 12.8 or later");
    let kernels = kernels.and_then(|timed| timed.inspect_err(untimed).ok()).unwrap_or_default();
    let path = engine.checks(precision).last().map(|check| check.path.clone());

    let mut text = format!(
        "{engine}, {}\n\
         training   {training:.1} clips/s at batch {batch}: the paper's ensemble would take {}\n\
         inference  {inference:.1} clips/s through one member, {:.1} through {}, in {numbers}\n",
        path.clone().unwrap_or(precision.to_string()),
        rough_time(PAPER / training),
        inference / f64::from(members.get()),
        count(members.get() as usize, "member"),
    );
    for pass in kernels.chunk_by(|a, b| a.pass == b.pass) {
        text += &format!("\n{}", kernel_table(pass));
    }
    let kernel = |KernelTime { pass, name, took, bytes }: &KernelTime| json!({ "pass": pass, "name": name, "seconds": took.as_secs_f64(), "bytes": bytes });
    let json = json!({
        "device": engine.to_string(), "precision": precision.to_string(), "inference_numbers": numbers, "path": path,
        "batch": batch, "members": members,
        "training_clips_per_second": training, "inference_clips_per_second": inference,
        "kernels": kernels.iter().map(kernel).collect::<Vec<_>>(),
    });
    Ok((json, text))
}

fn kernel_table(kernels: &[KernelTime]) -> String {
    let (took, bytes) =
        (kernels.iter().map(|kernel| kernel.took).sum(), kernels.iter().map(|kernel| kernel.bytes).sum());
    let total = KernelTime { pass: kernels[0].pass, name: format!("all {}", kernels.len()), took, bytes };
    let row = |KernelTime { name, took, bytes, .. }: &KernelTime| {
        let (seconds, bytes) = (took.as_secs_f64(), *bytes as f64);
        [
            name.clone(),
            format!("{:.1}", seconds * 1e6),
            format!("{:.1}", bytes / 1e6),
            format!("{:.1}", bytes / 1e9 / seconds),
        ]
    };
    table([total.pass, "µs", "MB", "GB/s"], kernels.iter().chain([&total]).map(row))
}
