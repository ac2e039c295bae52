//! The plan of one ensemble's share of a study.

use tutti_core::{Digest, Draws, Labels, MemberSpec, Queue, Strategy, Task};

use super::{Phase, Planner, RunOutcome};
use crate::job::{Arm, Retraining};

/// What a finished [`Arm`] measured, beyond its run.
#[derive(Debug)]
pub struct ArmOutcome {
    /// For each of its datasets, the sweep of the test split, and of the training split if that was run over.
    pub sweeps: Vec<(Digest, Option<Digest>)>,
    /// For each of its retraining experiments, every strategy at every number of labels, from none.
    pub retraining: Vec<Vec<Retrained>>,
}

/// Networks that were trained with one number of added labels.
#[derive(Debug)]
pub struct Retrained {
    /// How the clips were chosen.
    pub strategy: Strategy,
    /// How many.
    pub labels: u32,
    /// The score of each trial.
    pub scores: Vec<Digest>,
}

impl Planner<'_> {
    pub(super) fn arm(&mut self, arm: &Arm) -> (RunOutcome, ArmOutcome) {
        let ran = self.run(&arm.run);
        let mut sweep = |input: usize| {
            let (training, dataset) = (ran.ensemble.training.set, arm.run.inputs[input].dataset.digest);
            let predictions = &ran.inputs[input].predictions;
            self.count(Task::Sweep { training, dataset, predictions: predictions.clone() }, predictions.len())
        };
        let sweeps = arm.datasets.iter().map(|set| (sweep(set.test), set.train.map(&mut sweep))).collect();
        let retraining =
            arm.retraining.iter().map(|experiment| self.retraining(arm, &ran, experiment)).collect();
        (ran, ArmOutcome { sweeps, retraining })
    }

    /// Trial n is member n trained again, from the same first weights or from its last, so that only the labels
    /// differ. With no labels added it is that very member.
    fn retraining(&mut self, arm: &Arm, ran: &RunOutcome, experiment: &Retraining) -> Vec<Retrained> {
        let (training, predictions) = (&ran.ensemble.training, &ran.inputs[experiment.pool].predictions);
        let dataset = arm.run.inputs[experiment.pool].dataset.digest;
        let mut trial = |strategy, clips, index: u32| {
            let (before, member) =
                ((training.set, training.clips), MemberSpec { recipe: training.recipe, index });
            let from = experiment.warm.then(|| self.train(Phase::Training, before, member, None));
            if clips == 0 {
                return self.trial(before, member, None, experiment.test);
            }
            let seed = match strategy {
                Strategy::Random => {
                    Draws::new(training.recipe.seed).of("random queue").at(index.into()).bits()
                }
                _ => 0,
            };
            let labels = Labels::Answers(Queue { strategy, clips, seed });
            let task =
                Task::Label { training: training.set, dataset, predictions: predictions.clone(), labels };
            let set = (self.count(task, predictions.len()), training.clips + u64::from(clips));
            let recipe = if experiment.warm { training.recipe.warm() } else { training.recipe };
            self.trial(set, MemberSpec { recipe, index }, from, experiment.test)
        };
        let mut points = Vec::new();
        for &strategy in &experiment.strategies {
            for &labels in [0].iter().chain(&experiment.labels) {
                let scores = (0..experiment.trials).map(|index| trial(strategy, labels, index)).collect();
                points.push(Retrained { strategy, labels, scores });
            }
        }
        points
    }
}
