//! Prometheus metrics. docs/operations.md lists them.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tutti_proto::v1;

use crate::ledger::Event;

type Label = [(&'static str, String); 1];

/// What has happened since this coordinator started.
pub(crate) struct Metrics {
    leases: Family<[(&'static str, &'static str); 1], Counter>,
    deleted: Counter,
    journal_seconds: Histogram,
}

impl Metrics {
    pub fn new() -> Self {
        let journal_seconds = Histogram::new(exponential_buckets(0.001, 4.0, 9));
        Self { leases: Family::default(), deleted: Counter::default(), journal_seconds }
    }

    pub fn count(&self, event: &Event) {
        let kind = match event {
            Event::Granted(..) => "granted",
            Event::Checkpointed(..) => "checkpointed",
            Event::Released(..) => "released",
            Event::Failed(..) => "failed",
            Event::Finished(..) => "finished",
            Event::Deleted(objects) => {
                self.deleted.inc_by(objects.len() as u64);
                return;
            }
            _ => return,
        };
        self.leases.get_or_create(&[("event", kind)]).inc();
    }

    pub fn time_journal(&self, took: Duration) {
        self.journal_seconds.observe(took.as_secs_f64());
    }

    /// The OpenMetrics text. Gauges are made afresh from `status`, so that none outlives its job or worker.
    pub fn encode(&self, status: &v1::Status, unstored_events: u64) -> String {
        let mut registry = Registry::with_prefix("tutti");
        registry.register("lease_events", "What has happened to leases", self.leases.clone());
        registry.register("deleted_objects", "Checkpoints and garbage deleted", self.deleted.clone());
        registry.register("journal_write_seconds", "Time to store a record", self.journal_seconds.clone());
        let mut gauge = |name, help, value: u64| {
            let gauge = Gauge::<i64>::default();
            gauge.set(value as i64);
            registry.register(name, help, gauge);
        };
        gauge("journal_unstored_events", "Events that wait for the store", unstored_events);
        gauge("workers", "Workers present", status.workers.len() as u64);

        let mut gauges = |name, help, label, values: &mut dyn Iterator<Item = (String, f64)>| {
            let family = Family::<Label, Gauge<f64, AtomicU64>>::default();
            for (key, value) in values {
                family.get_or_create(&[(label, key)]).inc_by(value);
            }
            registry.register(name, help, family);
        };
        gauges(
            "jobs",
            "Jobs in each state",
            "state",
            &mut status.jobs.iter().map(|job| (job.state().word(), 1.0)),
        );
        let open = || status.jobs.iter().filter_map(|job| Some((job.id.clone(), job.progress.as_ref()?)));
        let mut tasks = open().map(|(id, progress)| (id, f64::from(progress.tasks - progress.tasks_done)));
        gauges("job_tasks_left", "Unfinished tasks in a job's current stage", "job_id", &mut tasks);
        let mut seconds = open().filter_map(|(id, progress)| Some((id, progress.seconds_left?)));
        gauges("job_seconds_left", "A job's forecast", "job_id", &mut seconds);
        let mut rates =
            status.workers.iter().filter_map(|worker| Some((worker.id.clone(), worker.clips_per_second?)));
        gauges("worker_clips_per_second", "A worker's measured training rate", "worker", &mut rates);

        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}
