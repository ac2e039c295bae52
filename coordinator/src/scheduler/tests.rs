//! The scheduler, driven by hand on a virtual clock.

use std::num::NonZeroU32;
use std::time::Duration;

use tutti_core::{Digest, Extractor, Precision, Recipe, Task};
use tutti_proto::v1::JobState;

use super::leases::STALL;
use super::placement::{AVOIDANCE, RESERVATION, TURN};
use super::*;
use crate::job::{Input, JobSpec, Members, Preparation, Purpose, Run, Training, Trees, Version, Work};
use crate::ledger::{Checkpoint, End};

/// A member has this many steps.
pub(super) const STEPS: u64 = 1010;

pub(super) fn spec(name: &str, members: u32) -> JobSpec {
    let version = |name: &str| Version { name: name.into(), digest: Digest::of(name.as_bytes()) };
    let [epochs, batch] = [100, 10].map(|count| NonZeroU32::new(count).unwrap());
    let recipe = Recipe { epochs, batch, seed: 0, precision: Precision::F32 };
    let training = Training {
        dataset: version(name),
        set: Digest::of(name.as_bytes()),
        clips: 100,
        recipe,
        parent: None,
    };
    let parts = vec![(Digest::of(b"part 0"), 50), (Digest::of(b"part 1"), 20)];
    let inputs = vec![Input::new(Purpose::Calibrate, version("held"), parts)];
    let run = Run { ensemble: name.parse().unwrap(), members: Members::Train(training, members), inputs };
    JobSpec { work: Work::Run(run), precision: Some(Precision::F32), numerics: 1 }
}

pub(super) fn worker(name: &str) -> WorkerInfo {
    let (id, place, device) = (WorkerId(name.into()), name.into(), "cpu".into());
    WorkerInfo { id, place, device, embedded: false, numerics: 1, precisions: vec![Precision::F32] }
}

fn checkpoint(step: u64) -> Checkpoint {
    Checkpoint { step, digest: Digest::of(&step.to_le_bytes()) }
}

fn failure(fault: Fault) -> Outcome {
    Outcome::Failed(fault, "it broke".into(), vec!["last words".into()])
}

struct Bench {
    scheduler: Scheduler,
    now: Time,
}

impl Bench {
    fn new(standing: bool) -> Self {
        let now = Duration::from_secs(1000);
        Self { scheduler: Scheduler::new(Ledger::default(), standing, now), now }
    }

    fn submit(&mut self, name: &str, members: u32, priority: i32) -> JobId {
        self.scheduler.on_submit(spec(name, members), priority, self.now)
    }

    fn acquire(&mut self, worker: &WorkerInfo) -> Option<Lease> {
        self.scheduler.on_acquire(worker, self.now);
        self.scheduler.lease_of(&worker.id)
    }

    fn report(&mut self, worker: &WorkerInfo, lease: &Lease, outcome: Outcome) -> Verdict {
        self.scheduler.on_report(worker, lease.id, outcome, self.now)
    }

    fn verdict(&self, worker: &WorkerInfo, lease: &Lease) -> Verdict {
        self.scheduler.verdict(&worker.id, lease.id)
    }

    /// Lets time pass, while the `alive` call at each tick and get nowhere.
    fn wait(&mut self, time: Duration, alive: &[&WorkerInfo]) {
        for _ in 0..time.div_duration_f64(TICK) as u32 {
            self.now += TICK;
            for worker in alive {
                self.scheduler.on_acquire(worker, self.now);
            }
            self.scheduler.on_tick(self.now);
        }
    }

    fn beat(&mut self, worker: &WorkerInfo, lease: &Lease, steps_done: u64, steps_per_second: f64) {
        let beat = Beat { steps_done, steps_per_second: Some(steps_per_second), pulse: steps_done };
        self.scheduler.on_heartbeat(worker, lease.id, beat, self.now);
    }

    /// Has `worker` finish all that it is given, and lists that.
    fn work_off(&mut self, worker: &WorkerInfo) -> Vec<Task> {
        std::iter::from_fn(|| {
            let lease = self.acquire(worker)?;
            self.report(worker, &lease, Outcome::Finished(lease.id.task.0));
            Some(lease.task)
        })
        .collect()
    }

    fn restart(&mut self) {
        self.scheduler = Scheduler::new(self.scheduler.ledger.clone(), self.scheduler.standing, self.now);
    }

    fn state(&self, job: JobId) -> JobState {
        self.scheduler.job_view(job).unwrap().state()
    }

    fn waiting(&self, job: JobId) -> String {
        self.scheduler.job_view(job).unwrap().progress.unwrap().waiting.unwrap()
    }
}

#[test]
fn a_job_trains_then_infers_then_tallies_and_names_its_ensemble() {
    let mut bench = Bench::new(true);
    let job = bench.submit("songs", 2, 0);
    let kinds: Vec<_> =
        bench.work_off(&worker("a")).iter().map(|task| task.to_string()[..5].to_owned()).collect();
    assert_eq!(kinds, ["train", "train", "fit t", "infer", "infer", "tally"]);
    assert_eq!(bench.state(job), JobState::Finished);
    let ensemble = &bench.scheduler.ledger.ensembles[&"songs".parse().unwrap()];
    assert_eq!((ensemble.members.len(), ensemble.calibration[0].dataset.name.as_str()), (2, "held"));
}

#[test]
fn finished_work_is_never_done_again() {
    let (mut bench, a) = (Bench::new(true), worker("a"));
    let first = bench.submit("songs", 21, 0);
    bench.work_off(&a);
    assert_eq!(bench.submit("songs", 21, 0), first);
    assert_eq!((bench.state(first), bench.work_off(&a).len()), (JobState::Finished, 0));
    bench.submit("songs", 25, 0);
    let tasks = bench.work_off(&a);
    assert_eq!(Vec::from_iter(tasks.iter().filter_map(Task::member)), [21, 22, 23, 24]);
    assert!(!tasks.iter().any(|task| matches!(task, Task::Referee { .. })));
}

#[test]
fn result_from_an_expired_lease_is_ignored() {
    let (mut bench, a, b) = (Bench::new(true), worker("a"), worker("b"));
    bench.submit("songs", 1, 0);
    let stale = bench.acquire(&a).unwrap();
    bench.report(&a, &stale, Outcome::Checkpointed(checkpoint(7)));
    bench.wait(TERM + TICK, &[&b]);
    let fresh = bench.acquire(&b).unwrap();
    assert_eq!((fresh.id.attempt, fresh.checkpoint), (2, Some(checkpoint(7))));
    for outcome in [Outcome::Checkpointed(checkpoint(9)), Outcome::Finished(Digest::of(b"late"))] {
        assert_eq!(bench.report(&a, &stale, outcome), Verdict::Stop);
    }
    assert!(bench.scheduler.ledger.results.is_empty());
    assert_eq!(bench.acquire(&b), Some(fresh));
}

#[test]
fn a_call_that_arrives_after_its_worker_has_left_takes_no_task() {
    let (mut bench, [a, unheard, heir]) = (Bench::new(true), ["a", "unheard", "heir"].map(worker));
    let job = bench.submit("songs", 1, 0);
    let lease = bench.acquire(&a).unwrap();
    [&a, &unheard].iter().for_each(|gone| bench.scheduler.on_leave(&gone.id, bench.now));
    bench.wait(TICK, &[]);

    bench.beat(&a, &lease, 1, 1.0);
    assert!(!bench.scheduler.on_delivery(&a, lease.id, bench.now));
    assert_eq!(bench.report(&a, &lease, Outcome::Released), Verdict::Stop);
    assert_eq!([bench.acquire(&a), bench.acquire(&unheard)], [None, None]);
    assert_eq!(bench.acquire(&heir).unwrap().task, lease.task);
    bench.wait(TERM + TICK, &[&heir]);
    assert!(bench.scheduler.job_status(job).unwrap().failures.is_empty());
    assert!(bench.scheduler.departed.is_empty());
}

#[test]
fn the_last_two_checkpoints_are_kept_and_a_damaged_one_gives_way() {
    let (mut bench, a) = (Bench::new(true), worker("a"));
    bench.submit("songs", 1, 0);
    let lease = bench.acquire(&a).unwrap();
    for step in [1, 2, 3, 2] {
        bench.report(&a, &lease, Outcome::Checkpointed(checkpoint(step)));
    }
    assert_eq!(bench.scheduler.ledger.doomed, [checkpoint(1).digest].into());
    bench.report(&a, &lease, Outcome::DamagedCheckpoint);
    assert_eq!(bench.acquire(&a).unwrap().checkpoint, Some(checkpoint(2)));
    bench.work_off(&a);
    assert_eq!(bench.scheduler.ledger.doomed, [1, 2, 3].map(|step| checkpoint(step).digest).into());
}

#[test]
fn a_failed_task_goes_to_another_worker_and_fails_its_job_at_the_third_try() {
    let (mut bench, a, b, c) = (Bench::new(true), worker("a"), worker("b"), worker("c"));
    bench.wait(TICK, &[&a, &b, &c]);
    let job = bench.submit("songs", 1, 0);
    for (next, other) in [(&a, &b), (&b, &a), (&c, &b)] {
        assert_eq!((bench.state(job), bench.acquire(other)), (JobState::Running, None));
        let lease = bench.acquire(next).unwrap();
        bench.beat(next, &lease, 1, 1.0);
        bench.report(next, &lease, failure(Fault::Attempt));
    }
    assert_eq!(bench.state(job), JobState::Failed);
    let failures = bench.scheduler.job_status(job).unwrap().failures;
    assert_eq!((failures.len(), failures[2].log[0].as_str()), (3, "last words"));
    assert!(bench.scheduler.ledger.ensembles.is_empty());
}

#[test]
fn a_member_that_diverges_fails_its_job_at_once() {
    let (mut bench, a) = (Bench::new(true), worker("a"));
    let job = bench.submit("songs", 3, 0);
    let lease = bench.acquire(&a).unwrap();
    bench.report(&a, &lease, failure(Fault::Task));
    let end = End::Failed("could not train member 0: it broke".into());
    assert_eq!((&bench.scheduler.ledger.jobs[&job].end, bench.scheduler.tasks.len()), (&Some(end), 0));
}

#[test]
fn a_worker_that_fails_everything_is_set_aside_and_a_store_outage_costs_no_retry() {
    let (mut bench, a) = (Bench::new(true), worker("a"));
    let job = bench.submit("songs", 1, 0);
    for _ in 0..3 {
        let lease = bench.acquire(&a).unwrap();
        bench.report(&a, &lease, failure(Fault::Store));
    }
    assert_eq!((bench.acquire(&a), bench.state(job)), (None, JobState::Running));
    assert!(bench.waiting(job).contains("set aside"));
    bench.wait(Duration::from_secs(30), &[&a]);
    let lease = bench.acquire(&a).unwrap();
    assert_eq!(bench.scheduler.ledger.unfinished[&lease.id.task].spent, 0);
}

#[test]
fn a_worker_that_beats_but_gets_nowhere_loses_its_lease() {
    let (mut bench, a, b) = (Bench::new(true), worker("a"), worker("b"));
    bench.submit("songs", 1, 0);
    let lease = bench.acquire(&a).unwrap();
    bench.wait(STALL, &[&a, &b]);
    assert_eq!(bench.verdict(&a, &lease), Verdict::Continue);
    bench.wait(TICK, &[&a, &b]);
    assert_eq!(
        (bench.verdict(&a, &lease), bench.acquire(&b).unwrap().id.task),
        (Verdict::Stop, lease.id.task)
    );
}

#[test]
fn a_lease_survives_a_restart_or_a_pause_of_the_coordinator() {
    let (mut bench, a) = (Bench::new(true), worker("a"));
    bench.submit("songs", 2, 0);
    let lease = bench.acquire(&a).unwrap();
    bench.now += TERM * 10;
    bench.wait(TERM, &[]);
    bench.restart();
    bench.wait(TERM, &[]);
    assert_eq!(bench.acquire(&a), Some(lease));
}

#[test]
fn an_embedded_coordinator_runs_only_watched_jobs_and_frees_its_predecessors_leases() {
    let embedded = |name| WorkerInfo { embedded: true, place: "laptop/cpu".into(), ..worker(name) };
    let (mut bench, a, b, c) = (Bench::new(false), embedded("a"), embedded("b"), embedded("c"));
    let job = bench.submit("songs", 2, 0);
    assert_eq!((bench.acquire(&a), bench.state(job)), (None, JobState::Interrupted));
    bench.scheduler.on_watch(job, bench.now);
    let first = bench.acquire(&a).unwrap();
    assert_eq!(bench.acquire(&b), None, "it would share a's cores");

    bench.restart();
    bench.scheduler.on_watch(job, bench.now);
    let second = bench.acquire(&c).unwrap();
    assert_eq!(second.id.task, first.id.task);
    bench.scheduler.on_unwatch(job, bench.now);
    assert_eq!(bench.verdict(&c, &second), Verdict::Yield);
}

#[test]
fn a_new_job_takes_the_only_worker_unless_its_priority_is_lower() {
    for (priority, verdict) in [(-1, Verdict::Continue), (0, Verdict::Yield), (1, Verdict::Yield)] {
        let (mut bench, a) = (Bench::new(true), worker("a"));
        bench.submit("long", 21, 0);
        let lease = bench.acquire(&a).unwrap();
        bench.beat(&a, &lease, 5, 0.1);
        bench.wait(Duration::from_secs(100), &[&a]);
        assert_eq!(bench.verdict(&a, &lease), Verdict::Continue, "a lone worker does not take turns");
        let short = bench.submit("short", 1, priority);
        bench.wait(Duration::from_secs(2), &[&a]);
        assert_eq!(bench.verdict(&a, &lease), verdict);
        bench.report(&a, &lease, Outcome::Released);
        assert_eq!(bench.acquire(&a).unwrap().job == short, verdict == Verdict::Yield);
    }
}

/// A fast worker whose member is nearly done, and a slow one whose member has just begun.
fn unequal() -> (Bench, [(WorkerInfo, Lease); 2]) {
    let (mut bench, fast, slow) = (Bench::new(true), worker("fast"), worker("slow"));
    bench.submit("songs", 2, 0);
    let (ahead, behind) = (bench.acquire(&fast).unwrap(), bench.acquire(&slow).unwrap());
    bench.beat(&fast, &ahead, STEPS * 9 / 10, 10.0);
    bench.beat(&slow, &behind, STEPS / 10, 2.0);
    bench.wait(Duration::from_secs(3), &[&fast, &slow]);
    (bench, [(fast, ahead), (slow, behind)])
}

#[test]
fn a_member_that_would_end_late_gets_the_fastest_worker() {
    let (mut bench, [(fast, ahead), (slow, behind)]) = unequal();
    assert_eq!([bench.verdict(&fast, &ahead), bench.verdict(&slow, &behind)], [Verdict::Yield; 2]);
    bench.report(&fast, &ahead, Outcome::Released);
    assert_eq!(bench.acquire(&fast), None, "it waits for the one that is behind");
    bench.report(&slow, &behind, Outcome::Released);
    assert_eq!(
        [&fast, &slow].map(|worker| bench.acquire(worker).unwrap().id.task),
        [behind.id.task, ahead.id.task]
    );
}

#[test]
fn a_worker_does_not_wait_long_for_a_member_whose_holder_hangs() {
    let (mut bench, [(fast, ahead), (slow, _)]) = unequal();
    bench.report(&fast, &ahead, Outcome::Released);
    assert_eq!(bench.acquire(&fast), None);
    bench.wait(RESERVATION, &[&fast, &slow]);
    assert_eq!(bench.acquire(&fast).unwrap().id.task, ahead.id.task);
}

#[test]
fn equal_jobs_halve_the_workers_and_take_turns_on_the_odd_one() {
    let (mut bench, workers) = (Bench::new(true), ["a", "b", "c", "d", "e"].map(worker));
    let (first, mut shares) = (bench.submit("first", 21, 0), Vec::new());
    bench.wait(TICK, &workers.each_ref());
    bench.submit("second", 21, 0);
    for _ in 0..4 * TURN.as_secs() {
        bench.wait(Duration::from_secs(1), &workers.each_ref());
        for worker in &workers {
            let lease = bench.acquire(worker).unwrap();
            if bench.verdict(worker, &lease) == Verdict::Yield {
                bench.report(worker, &lease, Outcome::Released);
            }
        }
        shares.push(bench.scheduler.jobs[&first].running.len());
    }
    shares.dedup();
    assert_eq!(shares, [2, 3, 2, 3]);
}

#[test]
fn a_broken_machine_does_not_fail_a_job_that_a_busy_worker_can_do() {
    let (mut bench, good, broken) = (Bench::new(true), worker("good"), ["a", "b", "c", "d"].map(worker));
    let job = bench.submit("songs", 2, 0);
    bench.acquire(&good).unwrap();
    while let Some((worker, lease)) = broken.iter().find_map(|worker| Some((worker, bench.acquire(worker)?)))
    {
        bench.report(worker, &lease, failure(Fault::Attempt));
    }
    bench.work_off(&good);
    assert_eq!(bench.state(job), JobState::Finished);
}

#[test]
fn a_failed_task_does_not_wait_long_for_another_worker() {
    let (mut bench, a, busy) = (Bench::new(true), worker("a"), worker("busy"));
    bench.submit("songs", 2, 0);
    let (lease, _) = (bench.acquire(&a).unwrap(), bench.acquire(&busy));
    bench.report(&a, &lease, failure(Fault::Attempt));
    assert_eq!(bench.acquire(&a), None);
    bench.wait(AVOIDANCE, &[&a, &busy]);
    assert_eq!(bench.acquire(&a).unwrap().id.task, lease.id.task);
}

#[test]
fn a_coordinator_that_keeps_pausing_still_notices_a_dead_worker() {
    let (mut bench, a) = (Bench::new(true), worker("a"));
    bench.submit("songs", 1, 0);
    let lease = bench.acquire(&a).unwrap();
    for _ in 0..10 {
        bench.now += TERM;
        bench.wait(TERM / 6, &[]);
    }
    assert_eq!(bench.verdict(&a, &lease), Verdict::Stop);
}

#[test]
fn a_worker_whose_result_waits_for_the_store_is_not_stuck() {
    let (mut bench, a) = (Bench::new(true), worker("a"));
    bench.submit("songs", 1, 0);
    let lease = bench.acquire(&a).unwrap();
    for _ in 0..3 {
        bench.wait(STALL / 2, &[&a]);
        assert!(bench.scheduler.on_delivery(&a, lease.id, bench.now));
    }
}

#[test]
fn a_waiting_job_says_why() {
    let mut bench = Bench::new(true);
    let job = bench.submit("songs", 1, 0);
    assert_eq!(bench.waiting(job), "no worker has joined");
    assert_eq!(bench.acquire(&WorkerInfo { precisions: vec![Precision::Bf16], ..worker("a") }), None);
    assert_eq!(bench.waiting(job), "no worker can compute in f32");
}

#[test]
fn a_cancelled_job_keeps_its_checkpoint_for_when_it_is_resumed() {
    let (mut bench, a) = (Bench::new(true), worker("a"));
    let job = bench.submit("songs", 1, 0);
    let lease = bench.acquire(&a).unwrap();
    bench.scheduler.on_cancel(job, bench.now);
    assert_eq!(bench.report(&a, &lease, Outcome::Checkpointed(checkpoint(7))), Verdict::Yield);
    bench.report(&a, &lease, Outcome::Released);
    assert_eq!((bench.acquire(&a), bench.state(job)), (None, JobState::Cancelled));
    bench.scheduler.on_resume(job, bench.now);
    assert_eq!(bench.acquire(&a).unwrap().checkpoint, Some(checkpoint(7)));
}

#[test]
fn a_forest_that_took_the_name_of_a_training_is_kept_under_another() {
    let (mut bench, digest) = (Bench::new(true), Digest::of(b""));
    bench.submit("songs", 1, 0);
    let (dataset, extractor) = (Version { name: "d".into(), digest }, Extractor::LogMel);
    let trees = Trees { forest: digest, set: digest, dataset, examples: Vec::new(), extractor, seed: 0 };
    bench.scheduler.record(Event::ForestNamed("songs".parse().unwrap(), trees.clone()));
    bench.work_off(&worker("a"));
    assert_eq!(bench.scheduler.ledger.forests, [("songs.1".parse().unwrap(), trees)].into());
}

#[test]
fn what_an_open_preparation_stored_before_a_restart_is_spared() {
    let (mut bench, worker) = (Bench::new(true), worker("a"));
    let preparation = Preparation { dataset: "d".parse().unwrap(), batches: vec![(Digest::of(b""), 1, 1)] };
    let began = bench.now;
    bench.scheduler.on_submit(JobSpec { work: Work::Prepare(preparation), ..spec("d", 1) }, 0, began);
    let lease = bench.acquire(&worker).unwrap();
    bench.now += Duration::from_secs(60);
    bench.restart();
    assert_eq!(bench.scheduler.storing_since(), Some(began));
    bench.report(&worker, &lease, Outcome::Finished(Digest::of(b"packed")));
    assert_eq!(bench.scheduler.storing_since(), None);
}
