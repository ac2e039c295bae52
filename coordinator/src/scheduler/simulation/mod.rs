//! Seeded fault schedules, run through the real scheduler and journal on a virtual clock.
//!
//! `TUTTI_TEST_SCHEDULES=10000` sets how many are run, and `TUTTI_TEST_SEED` the first, so that one that
//! failed can be run alone. A schedule is some time of faults, then calm, in which every job must finish.

mod actor;
mod checks;
mod faults;
mod host;
mod store;

use std::collections::BTreeMap;
use std::time::Duration;

use tutti_core::Draws;

use self::actor::Actor;
use self::checks::Truth;
use self::host::{Call, Host, Objects, Reply, Request};
use self::store::Faulty;
use super::leases::STALL;
use super::tests::{spec, worker};
use super::{TICK, Time, WorkerInfo};
use crate::job::JobSpec;
use crate::ledger::{End, Event};

const QUICK_SHARE: u64 = 500;

enum Message {
    Call(Call),
    Answer(u64, Reply),
}

/// What the schedules have brought about, to show that none of it has been left out.
#[derive(Debug, Default)]
struct Tally {
    checks: u64,
    seen: BTreeMap<&'static str, u64>,
}

impl Tally {
    const EXPECTED: usize = 10;

    fn count(&mut self, what: &'static str, times: u64) {
        if times > 0 {
            *self.seen.entry(what).or_default() += times;
        }
    }

    fn count_event(&mut self, event: &Event) {
        let what = match event {
            Event::Claimed(_) => "starts",
            Event::Released(_) => "releases",
            Event::CheckpointDropped(_) => "damaged checkpoints",
            Event::Failed(failure, ..) if failure.error.contains("silent") => "lost workers",
            Event::Failed(failure, ..) if failure.error.contains("no progress") => "hung workers",
            Event::Failed(_, jobs, _) if jobs.len() > 1 => "failures of shared tasks",
            Event::Ended(_, End::Failed(_)) => "failed jobs",
            Event::Ended(_, End::Cancelled) => "cancelled jobs",
            _ => return,
        };
        self.count(what, 1);
    }
}

struct World {
    draws: Draws,
    now: Time,
    standing: bool,
    /// Whether workers and the network go wrong too. If not, nothing may cost a retry.
    harsh: bool,
    /// The chance that a message is lost, and that it is late, and that it is repeated.
    loss: f32,
    store: Faulty,
    store_back: Time,
    objects: Objects,
    /// Every coordinator that has started. Those that have stopped are `None`.
    hosts: Vec<Option<Host>>,
    /// No coordinator starts until then.
    restart: Time,
    actors: Vec<Actor>,
    /// Each with the time at which it arrives.
    network: Vec<(Time, Message)>,
    /// Numbers calls and coordinators.
    serial: u64,
    /// Jobs that clients may ask for. Those on one dataset share tasks.
    specs: Vec<JobSpec>,
    truth: Truth,
    tally: Tally,
}

impl World {
    fn new(seed: u64, tally: Tally) -> Self {
        let mut draws = Draws::new(seed).of("world");
        let specs = ["songs", "songs", "birds"].map(|name| spec(name, 1 + draws.below(4) as u32)).into();
        let mut world = Self {
            now: Duration::from_secs(1000),
            standing: draws.below(4) > 0,
            harsh: draws.below(4) > 0,
            loss: 0.0,
            store: Faulty::new(draws.of("store")),
            store_back: Time::ZERO,
            objects: Objects::new(),
            hosts: Vec::new(),
            restart: Time::ZERO,
            actors: Vec::new(),
            network: Vec::new(),
            serial: 0,
            specs,
            truth: Truth::default(),
            tally,
            draws,
        };
        world.start_host();
        (0..=world.draws.below(4)).for_each(|_| world.join());
        world
    }

    fn run(mut self) -> Tally {
        self.store.state().flakiness = [0.0, 0.05, 0.3][self.draws.below(3)];
        self.loss = if self.harsh { [0.0, 0.02, 0.1][self.draws.below(3)] } else { 0.0 };
        let fault_rate = self.draws.between(0.02, 0.2);
        for _ in 0..40 + self.draws.below(240) {
            self.act_as_a_client();
            if self.chance(fault_rate) {
                self.inject_a_fault();
            }
            self.pass_a_tick();
        }

        (self.store.state().flakiness, self.loss) = (0.0, 0.0);
        self.actors.iter_mut().for_each(|actor| actor.draining |= actor.broken);
        self.join();
        // Time for an outage to end and a hung worker to be noticed, and for the slowest to do all the work.
        let deadline = self.now + STALL * 4;
        while !self.ask_for_every_job() {
            assert!(
                self.now < deadline,
                "the jobs do not finish: {:#?}",
                self.hosts.last().unwrap().as_ref().map(|host| &host.scheduler)
            );
            self.pass_a_tick();
        }
        self.tally.count("puts stored, then reported as failed", self.store.state().stored_but_failed);
        self.tally
    }

    /// Says whether they have all finished.
    fn ask_for_every_job(&mut self) -> bool {
        let (latest, mut finished) = (self.hosts.len() - 1, true);
        for at in 0..self.specs.len() {
            let mut jobs = self.truth.ledger.jobs.iter();
            match jobs.find(|(_, job)| job.spec == self.specs[at]).map(|(&id, job)| (id, job.end.clone())) {
                Some((_, Some(End::Finished))) => continue,
                Some((id, None)) => self.on_host(latest, |host, now| host.watch(id, true, now)),
                _ if self.chance(0.1) => self.call(latest, Request::Submit(self.specs[at].clone().into(), 0)),
                _ => {}
            }
            finished = false;
        }
        finished
    }

    fn pass_a_tick(&mut self) {
        self.now += TICK;
        self.store.state().away = self.now < self.store_back;
        if self.hosts.last().is_none_or(Option::is_none) && self.restart <= self.now {
            self.start_host();
        }
        for at in 0..self.actors.len() {
            self.run_actor(at);
        }
        // A coordinator that wakes from a pause may look at its clock before it reads its sockets.
        let calls_first = self.chance(0.5);
        if calls_first {
            self.deliver();
        }
        (0..self.hosts.len()).for_each(|index| self.run_host(index));
        if !calls_first {
            self.deliver();
        }
        if self.chance(0.2) {
            self.store.land_late_puts();
            self.check(None);
        }
    }

    fn run_actor(&mut self, at: usize) {
        if self.actors[at].gone || self.now < self.actors[at].frozen_until {
            return;
        }
        self.actors[at].work();
        for line in 0..2 {
            if let Some(request) = self.actors[at].request(line, &mut self.objects, self.now) {
                self.actors[at].lines[line].open = Some(self.serial + 1);
                self.call(self.actors[at].host, request);
            }
        }
    }

    fn run_host(&mut self, index: usize) {
        if self.hosts[index].as_ref().is_none_or(|host| self.now < host.paused_until) {
            return;
        }
        self.on_host(index, Host::tick);
        let [writes, snapshot, check_fence, sweeps] = [0.9, 0.2, 0.1, 0.1].map(|chance| self.chance(chance));
        let Some(host) = &mut self.hosts[index] else { return };
        if sweeps && self.store_back <= self.now {
            host.sweep(&mut self.objects);
        }
        if writes && !host.write(&self.store, snapshot, check_fence) {
            self.tally.count("replaced coordinators that went on", 1);
            self.stop_host(index);
        }
        self.check(Some(index));
        for (call, reply) in self.hosts[index].as_mut().map(Host::answers).unwrap_or_default() {
            self.truth.check_answer(&call.request, &reply);
            self.send(call.id, Message::Answer(call.id, reply));
        }
    }

    /// Does something to a coordinator, if it is running.
    fn on_host(&mut self, index: usize, act: impl FnOnce(&mut Host, Time)) {
        if let Some(host) = self.hosts[index].as_mut().filter(|host| host.paused_until <= self.now) {
            act(host, self.now);
            self.check(Some(index));
        }
    }

    fn start_host(&mut self) {
        self.serial += 1;
        let Some(replayed) = Host::replay(&self.store, self.serial) else { return };
        (0..self.hosts.len()).for_each(|index| self.run_host(index));
        let host = Host::claim(&self.store, replayed, self.truth.history.len(), self.standing, self.now);
        self.hosts.extend(host.map(Some));
        self.check(Some(self.hosts.len() - 1));
    }

    fn stop_host(&mut self, index: usize) {
        for (_, call, _) in self.hosts[index].take().into_iter().flat_map(|host| host.withheld) {
            self.break_off(call.id, 1);
        }
    }

    fn join(&mut self) {
        let mut info = worker(&format!("w{}", self.actors.len()));
        if !self.standing {
            info = WorkerInfo { embedded: true, place: format!("cpu{}", self.draws.below(3)), ..info };
        }
        info.device = format!("kind {}", self.draws.below(3));
        self.actors.push(Actor::new(info, self.hosts.len() - 1, &mut self.draws));
    }

    fn chance(&mut self, chance: f32) -> bool {
        self.draws.between(0.0, 1.0) < chance
    }

    /// A moment up to this many seconds from now.
    fn within(&mut self, seconds: usize) -> Time {
        self.now + TICK * self.draws.below(4 * seconds) as u32
    }

    fn call(&mut self, host: usize, request: Request) {
        self.serial += 1;
        let call = Call { id: self.serial, host, request };
        if self.chance(self.loss) {
            let late = self.within(15);
            self.network.push((late, Message::Call(call.clone())));
        }
        self.send(call.id, Message::Call(call));
    }

    fn send(&mut self, call: u64, message: Message) {
        let [lost, late] = [self.loss; 2].map(|chance| self.chance(chance));
        if lost || late {
            let is_caller = |actor: &&mut Actor| actor.lines.iter().any(|line| line.open == Some(call));
            self.actors.iter_mut().filter(is_caller).for_each(|actor| actor.harmed = true);
        }
        if lost {
            return self.break_off(call, 5);
        }
        let arrives = if late { self.within(8) } else { self.now };
        self.network.push((arrives, message));
    }

    /// Has a call fail within this many seconds.
    fn break_off(&mut self, call: u64, seconds: usize) {
        let noticed = self.within(seconds);
        self.network.push((noticed, Message::Answer(call, Reply::Broken)));
    }

    fn deliver(&mut self) {
        let mut due: Vec<_> = self.network.extract_if(.., |(arrives, _)| *arrives <= self.now).collect();
        self.draws.shuffle(&mut due);
        for (_, message) in due {
            match message {
                Message::Call(call) => match &mut self.hosts[call.host] {
                    None => self.break_off(call.id, 1),
                    // Its caller gives up, but the call is still there when it wakes.
                    Some(host) if self.now < host.paused_until => {
                        let (id, wakes) = (call.id, host.paused_until);
                        self.network.push((wakes, Message::Call(call)));
                        self.break_off(id, 4);
                    }
                    Some(host) => {
                        let index = call.host;
                        host.serve(call, &self.objects, self.now < self.store_back, self.now);
                        self.check(Some(index));
                    }
                },
                Message::Answer(id, reply) => {
                    let caller = self.actors.iter_mut().find_map(|actor| {
                        Some((actor.lines.iter().position(|line| line.open == Some(id))?, actor))
                    });
                    if let Some((line, actor)) = caller {
                        if matches!(reply, Reply::Broken) {
                            actor.host = self.hosts.len() - 1;
                        }
                        actor.hear(line, reply, &self.objects, self.now);
                    }
                }
            }
        }
    }
}

#[test]
fn fault_schedules_break_no_invariant_and_every_job_finishes() {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let first = setting("TUTTI_TEST_SEED").unwrap_or_default();
    let schedules = setting("TUTTI_TEST_SCHEDULES").unwrap_or(QUICK_SHARE);
    let tally = (first..first + schedules).fold(Tally::default(), |tally, seed| {
        std::panic::catch_unwind(|| World::new(seed, tally).run())
            .unwrap_or_else(|_| panic!("repeat this with TUTTI_TEST_SEED={seed} TUTTI_TEST_SCHEDULES=1"))
    });
    println!("{schedules} schedules: {tally:#?}");
    assert!(schedules < QUICK_SHARE || tally.seen.len() == Tally::EXPECTED, "some fault never came about");
}
