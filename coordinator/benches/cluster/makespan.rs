//! The real scheduler on a virtual clock, against the best pre-emptive schedule.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::Serialize;
use tutti_coordinator::job::{self, JobSpec, Members, Training, Version, Work};
use tutti_coordinator::ledger::{Checkpoint, Ledger, WorkerId};
use tutti_coordinator::scheduler::{Beat, Lease, Outcome, Scheduler, TICK, Time, Verdict, WorkerInfo};
use tutti_core::{Digest, Draws, Precision, Recipe};

/// The clock's grain, and the time that a call takes.
const MOMENT: Duration = Duration::from_millis(25);
const BEAT: Duration = Duration::from_secs(1);
/// Reported rates are off by up to this share.
const NOISE: f32 = 0.02;
const STEPS: u32 = 100_000;

/// Nine devices' speeds, against the fastest.
pub const MIXES: [(&str, [f64; 9]); 5] = [
    ("equal", [1.0; 9]),
    ("nearly equal", [1.0, 0.98, 0.96, 0.95, 0.93, 0.91, 0.9, 0.88, 0.85]),
    ("three generations", [0.3, 0.3, 0.3, 0.55, 0.55, 0.55, 1.0, 1.0, 1.0]),
    ("one fast", [0.25, 0.25, 0.25, 0.25, 1.0, 0.25, 0.25, 0.25, 0.25]),
    ("all different", [0.4, 1.0, 0.1, 0.7, 0.2, 0.9, 0.5, 0.8, 0.3]),
];

/// A training on one mix of devices, none of which the scheduler has timed before.
#[derive(Clone, Copy, Serialize)]
pub struct Case {
    pub members: u32,
    /// For one member on the fastest device.
    pub training_seconds: f64,
    /// Half to store a checkpoint and release the lease, and half to fetch one and begin.
    pub hand_over_seconds: f64,
}

/// How it went.
#[derive(Serialize)]
pub struct Makespan {
    /// By what share it took longer than the best schedule, in which hand-overs are free.
    pub excess: f64,
    pub hand_overs: u32,
}

/// A job that trains `members` and their referee, and does nothing else.
pub fn training_job(members: u32) -> JobSpec {
    let [epochs, batch] = [STEPS - 1, 1].map(|count| NonZeroU32::new(count).expect("it is not zero"));
    let recipe = Recipe { epochs, batch, seed: 0, precision: Precision::F32 };
    let set = Digest::of(b"songs");
    let training = Training {
        dataset: Version { name: "songs".into(), digest: set },
        set,
        clips: 1,
        recipe,
        parent: None,
    };
    let ensemble = "songs".parse().expect("it is a name");
    let run = job::Run { ensemble, members: Members::Train(training, members), inputs: Vec::new() };
    JobSpec { work: Work::Run(run), precision: Some(Precision::F32), numerics: 1 }
}

struct Device {
    info: WorkerInfo,
    steps_per_second: f64,
    run: Option<Run>,
}

struct Run {
    lease: Lease,
    steps: f64,
    /// When it has loaded its member.
    begins: Time,
    /// When what it has stopped to store is stored.
    ends: Option<Time>,
    next_beat: Time,
}

impl Case {
    /// Runs it on devices of these speeds.
    pub fn run(self, speeds: &[f64]) -> Makespan {
        let (mut now, mut draws) = (Time::ZERO, Draws::new(0));
        let mut scheduler = Scheduler::new(Ledger::default(), true, now);
        let device = |(at, speed): (usize, &f64)| {
            let (id, place, device) = (WorkerId(at.to_string()), at.to_string(), format!("kind {speed}"));
            let info = WorkerInfo {
                id,
                place,
                device,
                embedded: false,
                numerics: 1,
                precisions: vec![Precision::F32],
            };
            scheduler.on_acquire(&info, now);
            Device { info, steps_per_second: speed * f64::from(STEPS) / self.training_seconds, run: None }
        };
        let mut devices: Vec<_> = speeds.iter().enumerate().map(device).collect();
        scheduler.on_submit(training_job(self.members), 0, now);
        let (half, mut leases) = (Duration::from_secs_f64(self.hand_over_seconds / 2.0), 0);
        while scheduler.ledger().results.len() < self.members as usize {
            now += MOMENT;
            for device in &mut devices {
                leases += u32::from(device.advance(&mut scheduler, half, &mut draws, now));
            }
            if now.as_millis().is_multiple_of(TICK.as_millis()) {
                scheduler.on_tick(now);
                scheduler.poll_effects();
            }
        }
        Makespan { excess: now.as_secs_f64() / self.best(speeds) - 1.0, hand_overs: leases - self.members }
    }

    /// Equal members can all end together, on as many of the fastest devices as there are members.
    fn best(self, speeds: &[f64]) -> f64 {
        let mut speeds = speeds.to_vec();
        speeds.sort_by(|a, b| b.total_cmp(a));
        f64::from(self.members) * self.training_seconds
            / speeds.iter().take(self.members as usize).sum::<f64>()
    }
}

impl Device {
    /// Lets a moment pass. Says whether it took up a lease.
    fn advance(&mut self, scheduler: &mut Scheduler, half: Duration, draws: &mut Draws, now: Time) -> bool {
        let Self { info, steps_per_second, run: held } = self;
        let Some(run) = held else {
            scheduler.on_acquire(info, now);
            *held = scheduler.lease_of(&info.id).filter(|lease| lease.task.member().is_some()).map(|lease| {
                let steps = lease.checkpoint.map_or(0.0, |saved| saved.step as f64);
                Run { lease, steps, begins: now + half, ends: None, next_beat: now }
            });
            return held.is_some();
        };
        let (id, step) = (run.lease.id, run.steps as u64);
        if now >= run.next_beat {
            let noise = f64::from(draws.between(1.0 - NOISE, 1.0 + NOISE));
            let rate = (now > run.begins + 2 * MOMENT).then_some(*steps_per_second * noise);
            scheduler.on_heartbeat(
                info,
                id,
                Beat { steps_done: step, steps_per_second: rate, pulse: step },
                now,
            );
            run.next_beat = now + BEAT;
        }
        match run.ends {
            None if now > run.begins => {
                run.steps += *steps_per_second * MOMENT.as_secs_f64();
                let stops = run.steps >= STEPS.into() || scheduler.verdict(&info.id, id) == Verdict::Yield;
                run.ends = stops.then_some(now + half);
            }
            Some(ends) if now >= ends => {
                let digest = Digest::of(format!("{} {step}", id.task).as_bytes());
                if step >= STEPS.into() {
                    scheduler.on_report(info, id, Outcome::Finished(digest), now);
                } else {
                    scheduler.on_report(info, id, Outcome::Checkpointed(Checkpoint { step, digest }), now);
                    scheduler.on_report(info, id, Outcome::Released, now);
                }
                *held = None;
            }
            _ => {}
        }
        false
    }
}
