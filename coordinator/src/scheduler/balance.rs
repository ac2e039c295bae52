//! Moves a job's members between devices so that they end together: 21 on 9 take 21/9 of a training, not 3.
//!
//! No schedule ends before the `k` longest members could on the `k` fastest devices, for any `k`, and the
//! best one ends exactly then. Every hand-over costs time, so members stay where they are until some `k` of
//! them are about to push that bound back. Then the worst placed of those changes places with the best placed
//! of the others.

use std::collections::BTreeMap;

use tutti_core::TaskKey;

use super::Scheduler;
use super::state::Worker;
use crate::job::JobId;
use crate::ledger::WorkerId;

/// How many seconds ahead a round looks.
const FORESIGHT: f64 = 0.5;
/// About how many seconds a device loses when its member changes.
const HAND_OVER: f64 = 1.0;
/// A member is expected to stay this many times as long as it did before.
const NEXT_STAY: f64 = 4.0;
/// Rates that differ by less than this factor may differ only by noise.
const WORTH_MOVING: f64 = 1.03;
/// A device of an unknown kind is taken to be this much faster than any other, so that it is tried.
const HOPE: f64 = 1.25;
/// For how many seconds after a beat its member is taken to have gone on.
const BEAT_AGE: f64 = 1.5;

/// A worker or a place in the queue, with the member that is there, if any.
struct Seat {
    worker: Option<WorkerId>,
    /// Work a second.
    speed: f64,
    member: Option<TaskKey>,
    /// The member's work.
    left: f64,
    /// For how many seconds its lease has run, or infinity.
    stay: f64,
    /// Whether it must stay as it is for now.
    pinned: bool,
}

impl Seat {
    fn left_ahead(&self) -> f64 {
        (self.left - self.speed * FORESIGHT).max(0.0)
    }
}

impl Scheduler {
    pub(super) fn balance(&mut self, job: JobId) {
        if !self.jobs[&job].running.first().is_some_and(|key| self.tasks[key].can_yield()) {
            return;
        }
        let mut seats = self.seats(job);
        let mut speeds: Vec<f64> = seats.iter().map(|seat| seat.speed).collect();
        speeds.sort_by(|a, b| b.total_cmp(a));
        seats.sort_by(|a, b| b.left.total_cmp(&a.left));
        let end = bounds(seats.iter().map(|seat| seat.left), &speeds).fold(0.0, f64::max);
        while let Some((behind, ahead)) = best_swap(&mut seats, &speeds, end) {
            let [behind, ahead] = seats.get_disjoint_mut([behind, ahead]).expect("they are two seats");
            std::mem::swap(&mut behind.member, &mut ahead.member);
            std::mem::swap(&mut behind.left, &mut ahead.left);
            for seat in [behind, ahead] {
                seat.pinned = true;
                if let (Some(worker), Some(member)) = (&seat.worker, seat.member) {
                    self.reserve(worker.clone(), member);
                }
            }
        }
    }

    /// The workers that `job` has or may take, then its members that wait.
    fn seats(&self, job: JobId) -> Vec<Seat> {
        let measured = self.able(job).filter_map(|worker| Some((&worker.info.device, worker.rate?)));
        let kinds: BTreeMap<&String, f64> = measured.collect();
        let Some(fastest) = kinds.values().copied().reduce(f64::max) else { return Vec::new() };
        let seat = |worker: &Worker| {
            let task = worker.bound_for().map(|key| &self.tasks[&key]);
            let ours = task.filter(|task| task.jobs.contains(&job));
            let outranked = |rival: &JobId| self.priority(*rival) < self.priority(job);
            if ours.is_none()
                && task.is_some_and(|task| !(task.can_yield() && task.jobs.iter().all(outranked)))
            {
                return None;
            }
            let speed = worker.rate.or(kinds.get(&worker.info.device).copied()).unwrap_or(fastest * HOPE);
            // A member that has just come stays until it has been timed here, so that every move gains
            // something.
            let settled = worker.lease.as_ref().filter(|held| held.timed && !held.yielding);
            let age = settled.map_or(0.0, |held| self.now.saturating_sub(held.moved).as_secs_f64());
            let left =
                ours.map_or(0.0, |task| (task.work_left() as f64 - speed * age.min(BEAT_AGE)).max(0.0));
            let ending = ours.is_some() && left < speed * (FORESIGHT + HAND_OVER);
            let in_transit = worker.next.is_some() || worker.lease.is_some() && settled.is_none();
            Some(Seat {
                worker: Some(worker.info.id.clone()),
                speed,
                member: ours.map(|task| task.planned.key),
                left,
                stay: settled.map_or(f64::INFINITY, |held| (self.now - held.granted).as_secs_f64()),
                pinned: ending || in_transit || worker.strikes > 0,
            })
        };
        let job_state = &self.jobs[&job];
        let keys = job_state.waiting.iter().map(|rank| &rank.key).chain(&job_state.running);
        let queued = keys.map(|key| &self.tasks[key]).filter(|task| {
            let leaving = |holder| self.workers[holder].bound_for() != Some(task.planned.key);
            task.reserved.is_none() && task.holder.as_ref().is_none_or(leaving)
        });
        let queued = queued.map(|task| Seat {
            worker: None,
            speed: 0.0,
            member: Some(task.planned.key),
            left: task.work_left() as f64,
            stay: f64::INFINITY,
            pinned: task.holder.is_some(),
        });
        self.able(job).filter_map(seat).chain(queued).collect()
    }
}

/// For each `k`, the seconds that the first `k` amounts of work take at the first `k` speeds.
fn bounds(work: impl Iterator<Item = f64>, speeds: &[f64]) -> impl Iterator<Item = f64> {
    work.zip(speeds).scan((0.0, 0.0), |(all_work, all_speed), (work, speed)| {
        (*all_work, *all_speed) = (*all_work + work, *all_speed + speed);
        Some(*all_work / *all_speed)
    })
}

/// Two seats whose members must change places for all to be done in `end` seconds: the slower, then the
/// faster.
fn best_swap(seats: &mut [Seat], speeds: &[f64], end: f64) -> Option<(usize, usize)> {
    seats.sort_by(|a, b| b.left_ahead().total_cmp(&a.left_ahead()));
    let speed = |at: usize| seats[at].speed;
    let free = |at: usize| Some(at).filter(|&at| !seats[at].pinned);
    // Of those that are about as fast, the member with least left gives way.
    let mut fastest_after: Vec<Option<usize>> = vec![None; seats.len()];
    for at in (1..seats.len()).rev() {
        let is_faster =
            |&at: &usize| fastest_after[at].is_none_or(|best| speed(at) > speed(best) * WORTH_MOVING);
        fastest_after[at - 1] = free(at).filter(is_faster).or(fastest_after[at]);
    }
    let mut slowest = None;
    let members = seats.iter().take_while(|seat| seat.left_ahead() > 0.0);
    let swaps = bounds(members.map(Seat::left_ahead), speeds).enumerate().filter_map(|(at, bound)| {
        slowest = slowest.into_iter().chain(free(at)).min_by(|&a, &b| speed(a).total_cmp(&speed(b)));
        let (behind, ahead) = (slowest?, fastest_after[at]?);
        let (slow, fast) = (speed(behind), speed(ahead));
        // A move must pay for itself by the end, and before the next is likely, or noise could cause any
        // number.
        let time = end.min(NEXT_STAY * seats[behind].stay.min(seats[ahead].stay));
        let gains = fast > slow * WORTH_MOVING && (fast - slow) * time > (fast + slow) * HAND_OVER;
        (gains && speeds[at] > 0.0 && bound + FORESIGHT > end).then_some((behind, ahead))
    });
    // The largest group first, so that the member that gives way is not itself about to be late.
    swaps.last()
}
