//! Timing each launch of a training step, by the device's own clock.

use std::time::Duration;

use cubecl::future::block_on;

use super::fused::{Kernels, Training};
use super::launch::Launch;
use crate::error::first_lines;
use crate::oracle::Sample;
use crate::{Error, KernelTime};

/// A launch's time is its least in so many steps.
const STEPS: usize = 3;

pub fn time(kernels: &Kernels, training: &Training, clips: usize) -> Result<Vec<KernelTime>, Error> {
    let memory = training.memory.with(kernels.lend(&Sample::noise(clips)));
    let step: Vec<_> = training.forward.iter().chain(training.backward.iter().flatten()).collect();
    let untimed = |launch: &&Launch| KernelTime {
        name: launch.name.clone(),
        took: Duration::MAX,
        bytes: launch.traffic(),
    };
    let mut times: Vec<_> = step.iter().map(untimed).collect();
    // Each runs in its turn, so that it finds the caches as a real step leaves them.
    for _ in 0..STEPS {
        for (&launch, time) in step.iter().zip(&mut times) {
            let profiled = kernels.client.profile(|| memory.run([launch]), &launch.name);
            let ((), window) = profiled.map_err(|error| Error::Device(first_lines(error)))?;
            let ticks = block_on(window.resolve()).ok_or(Error::Device("it gave no timing".into()))?;
            time.took = time.took.min(ticks.duration());
        }
    }
    Ok(times)
}
