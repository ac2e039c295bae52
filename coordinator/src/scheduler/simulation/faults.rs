//! What is done to a simulated cluster.

use object_store::ObjectStoreExt;

use super::World;
use super::host::Request;
use super::store::at_once;
use crate::scheduler::Fault;

impl World {
    pub(super) fn act_as_a_client(&mut self) {
        let (spec, latest) = (self.draws.below(self.specs.len()), self.hosts.len() - 1);
        let host = if self.chance(0.9) { latest } else { self.draws.below(self.hosts.len()) };
        let (priority, act) = (self.draws.below(3) as i32, self.draws.below(100));
        let spec = || self.specs[spec].clone();
        match act {
            0..4 => self.call(host, Request::Submit(spec().into(), priority)),
            4 => self.call(host, Request::Cancel(spec().id())),
            5 => self.call(host, Request::Resume(spec().id())),
            6..18 => {
                let job = spec().id();
                self.on_host(host, |host, now| host.watch(job, act > 7, now));
            }
            // Looking must not panic, whatever the state.
            18 => {
                let job = spec().id();
                self.on_host(host, |host, _| drop((host.scheduler.status(), host.scheduler.job_status(job))));
            }
            _ => {}
        }
    }

    pub(super) fn inject_a_fault(&mut self) {
        let (latest, soon) = (self.hosts.len() - 1, self.within(12));
        let at = self.draws.below(self.actors.len());
        match self.draws.below(if self.harsh { 16 } else { 10 }) {
            0 => {
                self.stop_host(latest);
                self.restart = soon;
            }
            // The one that it replaces goes on.
            1 => self.start_host(),
            2 => self.hosts[latest].iter_mut().for_each(|host| host.paused_until = soon),
            3 => self.store_back = if self.chance(0.02) { self.within(600) } else { soon },
            4 => self.damage_a_checkpoint(),
            5 => self.damage_the_snapshots(),
            6 => self.actors[at].draining = true,
            7 => self.actors[at].fail(Fault::Store),
            8 | 9 => self.join(),
            10 => (self.actors[at].gone, self.actors[at].harmed) = (true, true),
            11 => (self.actors[at].frozen_until, self.actors[at].harmed) = (soon, true),
            12 if self.chance(0.3) => self.actors[at].hang(),
            13 if self.chance(0.3) => self.actors[at].fail(Fault::Task),
            14 => (self.actors[at].broken, self.actors[at].harmed) = (true, true),
            _ => self.actors[at].fail(Fault::Attempt),
        }
    }

    fn damage_a_checkpoint(&mut self) {
        for checkpoint in self.truth.ledger.unfinished.values().flat_map(|attempts| &attempts.checkpoints) {
            if self.draws.below(2) == 0 {
                self.objects.insert(checkpoint.digest, false);
            }
        }
    }

    fn damage_the_snapshots(&mut self) {
        let store = &self.store.inner;
        let listed =
            at_once(object_store::ObjectStore::list_with_delimiter(store, Some(&"snapshots".into())));
        for snapshot in listed.unwrap().objects {
            at_once(store.put(&snapshot.location, "junk".into())).unwrap();
        }
    }
}
