//! What passes between a running task and its heartbeats.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// A rate is smoothed over about this long.
const RATE_WINDOW: Duration = Duration::from_secs(10);
/// No more losses fit in a heartbeat.
const MOST_LOSSES: usize = 10_000;

/// How one lease is going, and whether it should stop.
#[derive(Default)]
pub(crate) struct Gauge(Mutex<Reading>);

#[derive(Clone, Default)]
pub(crate) struct Reading {
    pub steps_done: u64,
    pub pulse: u64,
    /// Set when the task is to stop at the first moment that loses nothing.
    pub yielding: bool,
    /// The clips in a step, if the task is training.
    pub batch: Option<u64>,
    /// Whether it has done a step under this lease.
    pub warm: bool,
    /// The mean loss of each epoch so far, if the task is training.
    pub losses: Vec<f32>,
    /// Recent steps, and the seconds that they took.
    window: (f64, f64),
}

impl Reading {
    pub fn steps_per_second(&self) -> Option<f64> {
        Some(self.window.0 / self.window.1).filter(|rate| rate.is_normal())
    }
}

impl Gauge {
    pub fn read(&self) -> Reading {
        self.lock().clone()
    }

    pub fn ask_to_yield(&self) {
        self.lock().yielding = true;
    }

    /// The task got somewhere, though by no whole step.
    pub fn pulse(&self) {
        self.lock().pulse += 1;
    }

    /// The task has done `steps` in all, whose time says nothing of how fast this worker computes.
    pub fn reach(&self, steps: u64) {
        self.lock().steps_done = steps;
        self.pulse();
    }

    /// Training goes on from `step`, with this many clips in each.
    pub fn start_training(&self, step: u64, batch: u64) {
        let mut reading = self.lock();
        (reading.steps_done, reading.batch) = (step, Some(batch));
    }

    pub fn show_losses(&self, losses: &[f32]) {
        losses[..losses.len().min(MOST_LOSSES)].clone_into(&mut self.lock().losses);
    }

    /// The task did `steps` more. The first are not timed: they pay for memory and for compiling kernels.
    pub fn advance(&self, steps: u64, took: Duration) {
        let mut reading = self.lock();
        reading.steps_done += steps;
        reading.pulse += 1;
        if std::mem::replace(&mut reading.warm, true) {
            let fade = (-took.div_duration_f64(RATE_WINDOW)).exp();
            let (recent, seconds) = reading.window;
            reading.window = (recent * fade + steps as f64, seconds * fade + took.as_secs_f64());
        }
    }

    fn lock(&self) -> MutexGuard<'_, Reading> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
