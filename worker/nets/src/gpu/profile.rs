//! Timing each launch of a training step and of inference, by the device's own clock.

use std::sync::Arc;
use std::time::Duration;

use cubecl::future::block_on;

use super::fused::{Inference, Kernels, Training};
use super::launch::Launch;
use super::memory::Memory;
use crate::error::first_lines;
use crate::layers::STATISTICS_LEN;
use crate::oracle::Sample;
use crate::{Error, KernelTime};

/// A launch's time is its least in so many passes.
const PASSES: usize = 3;

pub fn time(kernels: &Arc<Kernels>, training: &Training, clips: usize) -> Result<Vec<KernelTime>, Error> {
    let sample = Sample::noise(clips);
    let lent = kernels.lend(&sample);
    let step = [training.forward.clone(), training.backward.concat()].concat();
    let mut times = time_pass("training", kernels, &training.memory.with(lent.clone()), &step)?;
    let member = sample.member(vec![1.0; STATISTICS_LEN]);
    let inference =
        Inference::new(kernels, &[member], clips).map_err(|error| Error::Device(first_lines(error)))?;
    times.extend(time_pass(
        "inference",
        kernels,
        &inference.members[0].with(lent),
        &kernels.planner.infer(clips),
    )?);
    Ok(times)
}

fn time_pass(
    pass: &'static str,
    kernels: &Kernels,
    memory: &Memory,
    plan: &[Launch],
) -> Result<Vec<KernelTime>, Error> {
    let untimed = |launch: &Launch| KernelTime {
        pass,
        name: launch.name.clone(),
        took: Duration::MAX,
        bytes: launch.traffic(),
    };
    let mut times: Vec<_> = plan.iter().map(untimed).collect();
    // Each runs in its turn, so that it finds the caches as a real pass leaves them.
    for _ in 0..PASSES {
        for (launch, time) in plan.iter().zip(&mut times) {
            let profiled = kernels.client.profile(|| memory.run([launch]), &launch.name);
            let ((), window) = profiled.map_err(|error| Error::Device(first_lines(error)))?;
            let ticks = block_on(window.resolve()).ok_or(Error::Device("it gave no timing".into()))?;
            time.took = time.took.min(ticks.duration());
        }
    }
    Ok(times)
}
