//! All that outlives a coordinator, as a fold over the events in its journal.
//!
//! Events are stored for ever, in postcard: any change, even a variant at the end, is a new version of the record.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use tutti_core::{Digest, LeaseId, Name, TaskKey};
use tutti_store::Answer;

use crate::job::{Ensemble, JobId, JobSpec, Trees, Work};

/// The newest checkpoint, and one to fall back on.
const CHECKPOINTS_KEPT: usize = 2;
/// The failed attempts that a job remembers: its latest.
const FAILURES_KEPT: usize = 100;

/// A coordinator's durable state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// The last coordinator to start, unless it has resigned.
    pub claim: Option<Claim>,
    /// The current version of each dataset.
    pub datasets: BTreeMap<Name, Digest>,
    /// The last version of each removed dataset that had imported labels, which are never lost.
    pub removed: BTreeMap<Name, Digest>,
    /// The ensembles of networks.
    pub ensembles: BTreeMap<Name, Ensemble>,
    /// Those of trees. No name is in both.
    pub forests: BTreeMap<Name, Trees>,
    /// The jobs, ended ones too.
    pub jobs: BTreeMap<JobId, Job>,
    /// The first result that was accepted for each task.
    pub results: BTreeMap<TaskKey, Digest>,
    /// The tasks that have been granted and have no result.
    pub unfinished: BTreeMap<TaskKey, Attempts>,
    /// Objects that are to be deleted. Nothing may come to depend on one.
    pub doomed: BTreeSet<Digest>,
    /// The queues and audits that are open for labelling, by their ids.
    pub desks: BTreeMap<String, Opened>,
    /// For each dataset, the answers that are not in its current version yet, oldest first.
    pub answers: BTreeMap<Name, Vec<Answer>>,
}

/// A queue or an audit that is open for labelling.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opened {
    /// The ensemble whose votes chose its clips.
    pub ensemble: Name,
    /// The dataset that they belong to.
    pub dataset: Name,
    /// Whether it is an audit.
    pub audit: bool,
    /// The stored list of them.
    pub list: Digest,
}

impl Opened {
    /// The id of a desk, which stays when its list is replaced.
    pub fn id(ensemble: &Name, dataset: &Name, audit: bool) -> String {
        Digest::of(format!("{ensemble}/{dataset}/{audit}").as_bytes()).short()
    }
}

/// Where a coordinator can be found. It holds no secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    /// The name of its machine.
    pub host: String,
    /// Its address, seen from that machine.
    pub local_address: String,
    /// Its address, seen from others. An embedded coordinator has none.
    pub address: Option<String>,
    /// The fingerprint of its certificate.
    pub fingerprint: String,
}

/// A job, as it was submitted and as it ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// What it does.
    pub spec: JobSpec,
    /// On what terms it was last started.
    pub terms: Terms,
    /// How it ended, if it has.
    pub end: Option<End>,
    /// Its failed attempts, oldest first.
    pub failures: Vec<FailedAttempt>,
}

impl Job {
    /// The dataset whose audio it has finished decoding. It is forgotten when that dataset next changes.
    pub fn prepared(&self) -> Option<&Name> {
        match (&self.spec.work, &self.end) {
            (Work::Prepare(preparation), Some(End::Finished)) => Some(&preparation.dataset),
            _ => None,
        }
    }
}

/// How a job is run, which has no bearing on its result.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// Higher is served first.
    pub priority: i32,
    /// Whether a standing coordinator runs it while nobody watches.
    pub outlives_client: bool,
    /// When it was started, in seconds since 1970.
    pub submitted: u64,
}

/// How a job ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum End {
    /// Every task has a result.
    Finished,
    /// A task cannot be done, for this reason.
    Failed(String),
    /// Someone stopped it.
    Cancelled,
}

/// What is known of an attempt that went wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedAttempt {
    /// The task, in words.
    pub title: String,
    /// Which attempt.
    pub lease: LeaseId,
    /// Who made it.
    pub worker: WorkerId,
    /// What went wrong.
    pub error: String,
    /// The worker's last log lines.
    pub log: Vec<String>,
}

/// Unique to each start of each worker.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorkerId(pub String);

impl fmt::Display for WorkerId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// The history of an unfinished task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempts {
    /// The number of the latest.
    pub latest: u32,
    /// Who is making it, if it is still open.
    pub holder: Option<Holder>,
    /// Its last checkpoints, oldest first.
    pub checkpoints: Vec<Checkpoint>,
    /// How much of its retry budget it has used since it last got anywhere.
    pub spent: u32,
    /// The worker on which it last failed.
    pub failed_on: Option<WorkerId>,
}

/// The worker that holds a lease.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    /// Its id.
    pub worker: WorkerId,
    /// Whether it lives inside a command, and so does not outlast its coordinator.
    pub embedded: bool,
}

/// A stored state of a task.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Steps done.
    pub step: u64,
    /// The stored object.
    pub digest: Digest,
}

/// A change to the [`Ledger`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// A coordinator started.
    Claimed(Claim),
    /// The coordinator stopped of its own accord.
    Resigned,
    /// A name was given to a version of a dataset.
    DatasetNamed(Name, Digest),
    /// A dataset lost its name. The flag says that it has imported labels.
    DatasetRemoved(Name, bool),
    /// A name was given to an ensemble.
    EnsembleNamed(Name, Ensemble),
    /// An ensemble lost its name.
    EnsembleRemoved(Name),
    /// A new job started.
    Submitted(JobId, JobSpec, Terms),
    /// A known job started again.
    Resumed(JobId, Terms),
    /// A job ended.
    Ended(JobId, End),
    /// A lease began.
    Granted(LeaseId, Holder),
    /// The task's holder stored a checkpoint.
    Checkpointed(TaskKey, Checkpoint),
    /// The task's newest checkpoint turned out to be unreadable.
    CheckpointDropped(TaskKey),
    /// A lease ended without fault.
    Released(TaskKey),
    /// A lease ended in failure. These jobs wanted the task, which has now spent this much of its budget.
    Failed(FailedAttempt, Vec<JobId>, u32),
    /// A lease ended with this result.
    Finished(TaskKey, Digest),
    /// Jobs, and the results and histories of tasks, that nothing needs any more.
    Forgotten(Vec<JobId>, Vec<TaskKey>),
    /// These objects are about to be deleted.
    Doomed(Vec<Digest>),
    /// These objects have been.
    Deleted(Vec<Digest>),
    /// A queue or an audit was opened for labelling.
    DeskOpened(Opened),
    /// Someone answered a question on a clip of this dataset.
    Answered(Name, Answer),
    /// A dataset has a new version, which has this many of its oldest waiting answers.
    Folded(Name, Digest, usize),
    /// A name that no networks have was given to a forest.
    ForestNamed(Name, Trees),
}

impl Ledger {
    /// Takes in the next event.
    pub fn apply(&mut self, event: Event) {
        match event {
            Event::Claimed(claim) => self.claim = Some(claim),
            Event::Resigned => self.claim = None,
            Event::DatasetNamed(name, digest) => {
                self.datasets.insert(name, digest);
            }
            Event::DatasetRemoved(name, has_imported_labels) => {
                self.desks.retain(|_, desk| desk.dataset != name);
                let last = self.datasets.remove(&name).filter(|_| has_imported_labels);
                self.removed.extend(last.map(|digest| (name, digest)));
            }
            Event::EnsembleNamed(name, ensemble) => {
                self.forests.remove(&name);
                self.ensembles.insert(name, ensemble);
            }
            Event::ForestNamed(name, trees) => {
                self.forests.insert(name, trees);
            }
            Event::EnsembleRemoved(name) => {
                self.desks.retain(|_, desk| desk.ensemble != name);
                self.ensembles.remove(&name);
                self.forests.remove(&name);
            }
            Event::Submitted(id, spec, terms) => {
                self.jobs.insert(id, Job { spec, terms, end: None, failures: Vec::new() });
            }
            Event::Resumed(id, terms) => {
                self.jobs.entry(id).and_modify(|job| (job.terms, job.end) = (terms, None));
            }
            Event::Ended(id, end) => {
                self.jobs.entry(id).and_modify(|job| job.end = Some(end));
            }
            Event::Granted(lease, holder) => {
                let attempts = self.attempts(lease.task);
                (attempts.latest, attempts.holder) = (lease.attempt, Some(holder));
            }
            Event::Checkpointed(task, checkpoint) => {
                let attempts = self.attempts(task);
                (attempts.spent, attempts.failed_on) = (0, None);
                attempts.checkpoints.push(checkpoint);
                if attempts.checkpoints.len() > CHECKPOINTS_KEPT {
                    let oldest = attempts.checkpoints.remove(0);
                    self.doom([oldest]);
                }
            }
            Event::CheckpointDropped(task) => {
                let newest = self.attempts(task).checkpoints.pop();
                self.doom(newest);
            }
            Event::Released(task) => self.attempts(task).holder = None,
            Event::Failed(failure, jobs, spent) => {
                let attempts = self.attempts(failure.lease.task);
                (attempts.holder, attempts.spent, attempts.failed_on) =
                    (None, spent, Some(failure.worker.clone()));
                for id in jobs {
                    self.jobs.entry(id).and_modify(|job| {
                        job.failures.push(failure.clone());
                        job.failures.drain(..job.failures.len().saturating_sub(FAILURES_KEPT));
                    });
                }
            }
            Event::Finished(task, result) => {
                self.results.insert(task, result);
                self.drop_history(task);
            }
            Event::Forgotten(jobs, tasks) => {
                for id in jobs {
                    self.jobs.remove(&id);
                }
                for task in tasks {
                    self.results.remove(&task);
                    self.drop_history(task);
                }
            }
            Event::Doomed(digests) => self.doomed.extend(digests),
            Event::Deleted(digests) => {
                for digest in digests {
                    self.doomed.remove(&digest);
                }
            }
            Event::DeskOpened(desk) => {
                self.desks.insert(Opened::id(&desk.ensemble, &desk.dataset, desk.audit), desk);
            }
            Event::Answered(dataset, answer) => self.answers.entry(dataset).or_default().push(answer),
            Event::Folded(name, digest, answers) => {
                self.answers.entry(name.clone()).and_modify(|waiting| drop(waiting.drain(..answers)));
                self.answers.retain(|_, waiting| !waiting.is_empty());
                self.datasets.insert(name, digest);
            }
        }
    }

    /// The checkpoint that the next attempt at `task` goes on from.
    pub fn checkpoint(&self, task: TaskKey) -> Option<Checkpoint> {
        self.unfinished.get(&task)?.checkpoints.last().copied()
    }

    fn attempts(&mut self, task: TaskKey) -> &mut Attempts {
        self.unfinished.entry(task).or_default()
    }

    fn drop_history(&mut self, task: TaskKey) {
        let attempts = self.unfinished.remove(&task).unwrap_or_default();
        self.doom(attempts.checkpoints);
    }

    fn doom(&mut self, checkpoints: impl IntoIterator<Item = Checkpoint>) {
        self.doomed.extend(checkpoints.into_iter().map(|checkpoint| checkpoint.digest));
    }
}
