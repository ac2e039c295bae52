//! A plan is a pure function from a job's spec and the results so far to its next tasks, or its outcome.

use std::sync::Arc;

use tutti_core::{Digest, MemberSpec, Task, TaskKey};

use crate::job::{Ensemble, Input, JobSpec, Members, Purpose, Tallied};

/// The unit of work is one member's inference on one clip. Training on a clip takes about this many.
pub const TRAINING_WORK: u64 = 4;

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
    /// All of them, those that have finished too.
    pub tasks: Vec<Planned>,
    /// The work of the stages after this one.
    pub later_work: u64,
}

/// What a finished job made.
#[derive(Debug)]
pub struct Outcome {
    /// The ensemble, with the job's labelled sets in its calibration.
    pub ensemble: Ensemble,
    /// For each input, the predictions for each of its parts.
    pub predictions: Vec<Vec<Digest>>,
    /// The inputs that were to be estimated.
    pub estimated: Vec<Tallied>,
}

/// The job's outcome, or else the first stage that lacks a result.
pub fn advance(spec: &JobSpec, mut result: impl FnMut(TaskKey) -> Option<Digest>) -> Result<Outcome, Stage> {
    let planned =
        |task: Task, steps, step_work| Planned { key: task.key(spec.numerics), task, steps, step_work };
    let mut finish = |name, tasks: Vec<Planned>, later_work| {
        let results: Vec<Digest> = tasks.iter().filter_map(|planned| result(planned.key)).collect();
        if results.len() == tasks.len() { Ok(results) } else { Err(Stage { name, tasks, later_work }) }
    };
    let parts = || spec.inputs.iter().flat_map(|input| &input.parts);

    let mut ensemble = match &spec.members {
        Members::Of(ensemble) => ensemble.clone(),
        Members::Train(training, count) => {
            let (recipe, clips) = (training.recipe, training.clips);
            let train = |index| {
                let task = Task::Train { training: training.set, member: MemberSpec { recipe, index } };
                planned(task, recipe.steps(clips), recipe.batch_of(clips) * TRAINING_WORK)
            };
            let inference = parts().map(|&(_, clips)| u64::from(clips) * u64::from(*count)).sum();
            let members = finish("training", (0..*count).map(train).collect(), inference)?;
            Ensemble { training: training.clone(), members, calibration: Vec::new() }
        }
    };

    let members: Arc<[Digest]> = ensemble.members.as_slice().into();
    let infer = |&(part, clips): &(Digest, u32)| {
        let task = Task::Infer { members: members.clone(), part, precision: spec.precision };
        planned(task, clips.into(), members.len() as u64)
    };
    let mut inferred = finish("predicting", parts().map(infer).collect(), 0)?.into_iter();
    let of_input = |input: &Input| inferred.by_ref().take(input.parts.len()).collect();
    let predictions: Vec<Vec<Digest>> = spec.inputs.iter().map(of_input).collect();

    let counted =
        || spec.inputs.iter().zip(&predictions).filter(|(input, _)| input.purpose != Purpose::Predict);
    let tally = |(input, predictions): (&Input, &Vec<Digest>)| {
        let (training, dataset) = (ensemble.training.set, input.dataset.digest);
        planned(
            Task::Tally { training, dataset, predictions: predictions.clone() },
            predictions.len() as u64,
            1,
        )
    };
    let tallies = finish("counting votes", counted().map(tally).collect(), 0)?;
    let tallied = |purpose| {
        let sets = counted().zip(&tallies).filter(move |((input, _), _)| input.purpose == purpose);
        sets.map(|((input, _), &tally)| Tallied { dataset: input.dataset.clone(), tally })
    };
    ensemble.calibrate(tallied(Purpose::Calibrate));
    let estimated = tallied(Purpose::Estimate).collect();
    Ok(Outcome { ensemble, predictions, estimated })
}
