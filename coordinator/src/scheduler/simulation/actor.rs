//! A worker's lease loop, with a counter for a network.

use std::collections::VecDeque;

use tutti_core::{Digest, Draws, LeaseId};

use super::host::{Objects, Reply, Request};
use crate::ledger::Checkpoint;
use crate::scheduler::tests::STEPS;
use crate::scheduler::{Beat, Fault, Lease, Outcome, TICK, Time, Verdict, WorkerInfo};

const CHECKPOINT_EVERY: u64 = STEPS / 4;

/// A worker has up to two calls open: one of its loop, and a heartbeat.
#[derive(Clone, Copy, Default)]
pub struct Line {
    pub open: Option<u64>,
    next_call: Time,
}

pub struct Actor {
    pub info: WorkerInfo,
    /// Steps in a tick.
    speed: u64,
    /// The coordinator that it is connected to.
    pub host: usize,
    pub lines: [Line; 2],
    run: Option<Run>,
    pub draining: bool,
    pub gone: bool,
    /// It fails every task.
    pub broken: bool,
    /// It makes no call and no step until then.
    pub frozen_until: Time,
    /// Whether anything has been done to it that may fairly cost a retry.
    pub harmed: bool,
}

struct Run {
    lease: Lease,
    step: u64,
    saved: u64,
    pulse: u64,
    yielding: bool,
    hung: bool,
    /// What it has yet to have acknowledged, in order.
    reports: VecDeque<Outcome>,
    ended: bool,
}

impl Run {
    fn end(&mut self, outcome: Outcome) {
        if !std::mem::replace(&mut self.ended, true) {
            self.reports.push_back(outcome);
        }
    }

    fn save(&mut self) {
        if std::mem::replace(&mut self.saved, self.step) < self.step {
            let digest = digest(self.lease.id, self.step);
            self.reports.push_back(Outcome::Checkpointed(Checkpoint { step: self.step, digest }));
        }
    }
}

/// The same for every attempt at a task.
fn digest(lease: LeaseId, number: u64) -> Digest {
    Digest::of(&[&lease.task.0.0[..], &number.to_le_bytes()].concat())
}

fn failure(fault: Fault) -> Outcome {
    Outcome::Failed(fault, format!("{fault:?}"), Vec::new())
}

impl Actor {
    pub fn new(info: WorkerInfo, host: usize, draws: &mut Draws) -> Self {
        Self {
            info,
            speed: [10, 25, 25, 50][draws.below(4)],
            host,
            lines: Default::default(),
            run: None,
            draining: false,
            gone: false,
            broken: false,
            frozen_until: Time::ZERO,
            harmed: false,
        }
    }

    pub fn fail(&mut self, fault: Fault) {
        self.harmed |= fault != Fault::Store;
        self.run.iter_mut().for_each(|run| run.end(failure(fault)));
    }

    /// It goes on beating.
    pub fn hang(&mut self) {
        self.harmed = true;
        self.run.iter_mut().for_each(|run| run.hung = true);
    }

    /// Computes for one tick.
    pub fn work(&mut self) {
        let Some(run) = self.run.as_mut().filter(|run| !run.ended && !run.hung) else { return };
        // It waits for one checkpoint before it takes the next.
        if run.reports.len() > 1 {
            return;
        }
        let trains = run.lease.task.member().is_some();
        (run.step, run.pulse) = (run.step + self.speed, run.pulse + 1);
        if self.broken {
            run.end(failure(Fault::Attempt));
        } else if run.step >= if trains { STEPS } else { 50 } {
            // Results differ between attempts, as they may between devices, so that a second one would show.
            run.end(Outcome::Finished(digest(run.lease.id, u64::MAX - u64::from(run.lease.id.attempt))));
        } else if trains && (run.yielding || self.draining) {
            run.save();
            run.end(Outcome::Released);
        } else if trains && run.step >= run.saved + CHECKPOINT_EVERY {
            run.save();
        }
    }

    /// The call that is due on `line`.
    pub fn request(&mut self, line: usize, objects: &mut Objects, now: Time) -> Option<Request> {
        if self.lines[line].open.is_some() || now < self.lines[line].next_call {
            return None;
        }
        let info = || self.info.clone();
        match (line, &self.run) {
            (0, None) if self.draining => {
                self.gone = true;
                Some(Request::Leave(info()))
            }
            (0, None) => Some(Request::Acquire(info())),
            (0, Some(run)) => {
                let outcome = run.reports.front()?.clone();
                if let Outcome::Checkpointed(Checkpoint { digest, .. }) | Outcome::Finished(digest) = outcome
                {
                    objects.insert(digest, true);
                }
                Some(Request::Report(info(), run.lease.id, outcome))
            }
            (_, run) => run.as_ref().map(|run| {
                let steps_per_second = (run.pulse > 1).then(|| self.speed as f64 / TICK.as_secs_f64());
                let beat = Beat { steps_done: run.step, steps_per_second, pulse: run.pulse };
                Request::Heartbeat(info(), run.lease.id, beat)
            }),
        }
    }

    pub fn hear(&mut self, line: usize, reply: Reply, objects: &Objects, now: Time) {
        let wait = match (line, reply, &mut self.run) {
            (0, Reply::Grant(Some(lease)), _) => {
                let step = lease.checkpoint.map_or(0, |saved| saved.step);
                let damaged = lease.checkpoint.is_some_and(|saved| objects.get(&saved.digest) != Some(&true));
                let (yielding, hung, reports, ended) = Default::default();
                let mut run =
                    Run { lease: *lease, step, saved: step, pulse: 0, yielding, hung, reports, ended };
                if damaged {
                    run.end(Outcome::DamagedCheckpoint);
                }
                self.run = Some(run);
                0
            }
            (0, Reply::Ruling(_), Some(run)) if run.ended && run.reports.len() == 1 => return self.stop(),
            (0, Reply::Ruling(_), Some(run)) => {
                run.reports.pop_front();
                0
            }
            (_, Reply::Ruling(Verdict::Stop), _) => return self.stop(),
            (_, Reply::Ruling(verdict), Some(run)) => {
                run.yielding |= verdict == Verdict::Yield;
                3
            }
            _ => 2,
        };
        self.lines[line] = Line { open: None, next_call: now + TICK * wait };
    }

    fn stop(&mut self) {
        (self.run, self.lines) = Default::default();
    }
}
