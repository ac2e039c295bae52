//! A plan is a pure function from a job's spec and the results so far to its next tasks, or its outcome.
//!
//! Plans are written straight through, as if every task had finished, and so they compose. The [`Planner`]
//! notes what they ask for, and hands out only the first phase that lacks a result.

mod forest;
mod run;
mod study;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};

use tutti_core::{Digest, MemberSpec, Precision, Task, TaskKey};

pub use self::run::{Counted, RunOutcome};
pub use self::study::ArmOutcome;
use crate::job::{Extraction, JobSpec, Work};

/// The unit of work is one member's inference on one clip. Training on a clip takes about this many.
pub const TRAINING_WORK: u64 = 4;

/// Fetching and decoding this many bytes of audio takes about one unit.
const BYTES_IN_A_UNIT: u64 = 100_000;

/// A task, and how long it is.
#[derive(Clone, Debug)]
pub struct Planned {
    /// Its name.
    pub key: TaskKey,
    /// What to do.
    pub task: Task,
    /// How many steps a worker counts through.
    pub steps: u64,
    /// The work in each of them.
    pub step_work: u64,
}

/// Tasks that can run side by side, and must all finish before the job goes on.
#[derive(Debug)]
pub struct Stage {
    /// What they do, for people.
    pub name: &'static str,
    /// Each of them once, those that have finished too.
    pub tasks: Vec<Planned>,
    /// The work that is left in the stages after this one.
    pub later_work: u64,
}

/// What a finished job made.
#[derive(Debug, Default)]
pub struct Outcome {
    /// One for each of [`JobSpec::runs`].
    pub runs: Vec<RunOutcome>,
    /// In a study, what was measured besides with each of them.
    pub arms: Vec<ArmOutcome>,
    /// Of a preparation, what each batch gave.
    pub packed: Vec<Digest>,
    /// Of an extraction, each part's features, dataset by dataset.
    pub features: Vec<Digest>,
    /// Of a forest's run, the results for each input.
    pub classified: Vec<Counted>,
}

/// The job's outcome, or else the first stage that lacks a result.
pub fn advance(spec: &JobSpec, mut result: impl FnMut(TaskKey) -> Option<Digest>) -> Result<Outcome, Stage> {
    let (numerics, precision) = (spec.numerics, spec.precision);
    let mut planner =
        Planner { result: &mut result, numerics, precision, known: HashMap::new(), phases: BTreeMap::new() };
    let mut outcome = Outcome::default();
    match &spec.work {
        Work::Run(_) | Work::Retrain(_) => {
            outcome.runs.extend(spec.runs().iter().map(|run| planner.run(run)))
        }
        Work::Prepare(preparation) => {
            outcome.packed.extend(preparation.batches.iter().map(|&(batch, files, bytes)| {
                let work = bytes.div_ceil(files.max(1)) / BYTES_IN_A_UNIT + 1;
                planner.ask(Phase::Preparing, Task::Prepare { batch }, files, work)
            }))
        }
        Work::Extraction(Extraction { extractor, inputs }) => {
            outcome.features.extend(inputs.iter().flat_map(|input| planner.features(*extractor, input)))
        }
        Work::Forest(run) => {
            outcome.classified.extend(run.inputs.iter().map(|input| planner.forest(&run.trees, input)))
        }
        Work::Study(study) => {
            (outcome.runs, outcome.arms) = study.arms.iter().map(|arm| planner.arm(arm)).unzip()
        }
    }
    let mut open =
        planner.phases.into_iter().filter_map(|(phase, asked)| Some((phase, asked.tasks, asked.left?)));
    match open.next() {
        None => Ok(outcome),
        Some((phase, tasks, _)) => {
            let later_work = open.map(|(.., left)| left).fold(0, u64::saturating_add);
            Err(Stage { name: phase.name(), tasks, later_work })
        }
    }
}

/// When a task runs. Its inputs must be the results of earlier phases.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Preparing,
    Training,
    Refereeing,
    Extracting,
    Predicting,
    Counting,
    Retraining,
    Scoring,
}

impl Phase {
    fn name(self) -> &'static str {
        match self {
            Self::Preparing => "preparing",
            Self::Training => "training",
            Self::Refereeing => "fitting the referee",
            Self::Extracting => "computing features",
            Self::Predicting => "predicting",
            Self::Counting => "counting votes",
            Self::Retraining => "retraining",
            Self::Scoring => "scoring",
        }
    }
}

struct Planner<'a> {
    result: &'a mut dyn FnMut(TaskKey) -> Option<Digest>,
    numerics: u32,
    precision: Option<Precision>,
    /// What has been given for each task so far.
    known: HashMap<TaskKey, Digest>,
    phases: BTreeMap<Phase, Asked>,
}

#[derive(Default)]
struct Asked {
    tasks: Vec<Planned>,
    /// The work in those that have no result, if there are any.
    left: Option<u64>,
}

/// A stored training set, and the number of clips in it.
type Clips = (Digest, u64);

impl Planner<'_> {
    /// The result of `task`. If it has none yet, its key stands in: whatever is built on that lies in a later
    /// phase, so it counts toward the time left and is never handed out.
    fn ask(&mut self, phase: Phase, task: Task, steps: u64, step_work: u64) -> Digest {
        let (key, asked) = (task.key(self.numerics), self.phases.entry(phase).or_default());
        *self.known.entry(key).or_insert_with(|| {
            asked.tasks.push(Planned { key, task, steps, step_work });
            (self.result)(key).unwrap_or_else(|| {
                asked.left = Some(asked.left.unwrap_or(0).saturating_add(steps.saturating_mul(step_work)));
                key.0
            })
        })
    }

    fn train(
        &mut self,
        phase: Phase,
        (training, clips): Clips,
        member: MemberSpec,
        from: Option<Digest>,
    ) -> Digest {
        let (steps, batch) = (member.recipe.steps(clips), member.recipe.batch_of(clips));
        self.ask(phase, Task::Train { training, member, from }, steps, batch * TRAINING_WORK)
    }

    /// Asks for a task that reads a dataset's predictions once.
    fn count(&mut self, task: Task, parts: usize) -> Digest {
        self.ask(Phase::Counting, task, parts as u64, 1)
    }

    /// Trains a network that no ensemble keeps, and gives its score on `test`.
    fn trial(
        &mut self,
        training: Clips,
        member: MemberSpec,
        from: Option<Digest>,
        (set, clips): Clips,
    ) -> Digest {
        let member = self.train(Phase::Retraining, training, member, from);
        self.ask(Phase::Scoring, Task::Score { member, set, precision: self.precision }, clips, 1)
    }
}
