//! The plan of one ensemble over some datasets.

use std::sync::Arc;

use tutti_audio::SHIFTS;
use tutti_core::{Digest, Draws, Labels, MemberSpec, Recipe, Task};

use super::{Phase, Planner};
use crate::job::{Ensemble, Input, Members, Purpose, Rtq, Run, Tallied};

/// What a finished [`Run`] made.
#[derive(Debug)]
pub struct RunOutcome {
    /// The ensemble, with the run's labelled sets in its calibration.
    pub ensemble: Ensemble,
    /// One for each input.
    pub inputs: Vec<Counted>,
}

/// The results for one [`Input`]. Its purpose decides which there are.
#[derive(Debug)]
pub struct Counted {
    /// The predictions for each of its parts.
    pub predictions: Vec<Digest>,
    /// The vote on each clip.
    pub votes: Option<Digest>,
    /// Its tally.
    pub tallied: Option<Tallied>,
    /// What its audit shows.
    pub audit: Option<Digest>,
    /// The score of each of RTQ's trials.
    pub rtq: Vec<Digest>,
}

impl Planner<'_> {
    pub(super) fn run(&mut self, run: &Run) -> RunOutcome {
        let mut ensemble = match &run.members {
            Members::Of(ensemble) => ensemble.clone(),
            Members::Train(training, count) => {
                let (set, recipe) = ((training.set, training.clips), training.recipe);
                let members = (0..*count).map(|index| {
                    self.train(Phase::Training, set, MemberSpec { recipe, index }, training.start(index))
                });
                let members = members.collect();
                let referee =
                    self.ask(Phase::Refereeing, Task::Referee { training: training.set }, training.clips, 1);
                Ensemble { members, referee, training: training.clone(), calibration: Vec::new() }
            }
        };
        let inputs: Vec<_> = run.inputs.iter().map(|input| self.input(&ensemble, input)).collect();
        let added = run.inputs.iter().zip(&inputs).filter(|(input, _)| input.purpose == Purpose::Calibrate);
        ensemble.calibrate(added.filter_map(|(_, counted)| counted.tallied.clone()));
        RunOutcome { ensemble, inputs }
    }

    fn input(&mut self, ensemble: &Ensemble, input: &Input) -> Counted {
        let (members, referee): (Arc<[Digest]>, _) = (ensemble.members.as_slice().into(), ensemble.referee);
        let infer = |&(part, clips): &(Digest, u32)| {
            let task = Task::Infer { members: members.clone(), referee, part, precision: self.precision };
            self.ask(Phase::Predicting, task, clips.into(), members.len() as u64)
        };
        let predictions: Vec<_> = input.parts.iter().map(infer).collect();
        let shifts =
            input.shifted.into_iter().flat_map(|set| SHIFTS.map(|shift| (set, shift.name.to_owned())));
        let shift = |((set, clips), shift): ((Digest, u64), String)| {
            let task = Task::Shift {
                members: members.clone(),
                referee,
                set,
                shift: shift.clone(),
                precision: self.precision,
            };
            (shift, self.ask(Phase::Predicting, task, clips, members.len() as u64))
        };
        let shifted = shifts.map(shift).collect();
        let (training, dataset, parts) = (ensemble.training.set, input.dataset.digest, predictions.len());

        let votes = matches!(input.purpose, Purpose::Estimate | Purpose::Predict)
            .then(|| self.count(Task::Vote { predictions: predictions.clone() }, parts));
        let tallied = matches!(input.purpose, Purpose::Calibrate | Purpose::Estimate).then(|| {
            let tally =
                self.count(Task::Tally { training, dataset, predictions: predictions.clone() }, parts);
            Tallied { dataset: input.dataset.clone(), tally, shifted }
        });
        let rtq = input.rtq.map(|rtq| self.rtq(ensemble, dataset, &predictions, rtq)).unwrap_or_default();
        let audit = self.audit(training, input, &predictions);
        Counted { predictions, votes, tallied, audit, rtq }
    }

    pub(super) fn audit(
        &mut self,
        training: Digest,
        input: &Input,
        predictions: &[Digest],
    ) -> Option<Digest> {
        let (dataset, draw) = (input.dataset.digest, input.audit?);
        Some(self.count(
            Task::Audit { training, dataset, predictions: predictions.into(), draw },
            predictions.len(),
        ))
    }

    /// In each trial a member labels the dataset, and a new network that has learnt from those labels is
    /// scored on the ensemble's training set.
    fn rtq(&mut self, ensemble: &Ensemble, dataset: Digest, predictions: &[Digest], rtq: Rtq) -> Vec<Digest> {
        let training = &ensemble.training;
        // With the ensemble's own seed, a new network would start from the same weights as its teacher.
        let recipe =
            Recipe { seed: Draws::new(training.recipe.seed).of("rtq").bits(), ..training.full_recipe() };
        let trial = |index| {
            let labels = Labels::Guesses { member: index % ensemble.members.len() as u32 };
            let task =
                Task::Label { training: training.set, dataset, predictions: predictions.to_vec(), labels };
            let guessed = (self.count(task, predictions.len()), rtq.clips);
            self.trial(guessed, MemberSpec { recipe, index }, None, (training.set, training.clips))
        };
        (0..rtq.trials).map(trial).collect()
    }
}
