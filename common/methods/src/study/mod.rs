//! The paper's experiments: from what was measured with each ensemble to [`Findings`].
//!
//! Every figure is a share, an error too: 0.019 is 1.9 points.

mod choice;
mod fit;
mod sweep;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use tutti_core::Strategy;

pub use self::choice::{Choice, Setting};
pub use self::fit::{Estimated, Fit, Method};
pub use self::sweep::Sweep;
use crate::estimator::default_k;

/// What a dataset is to an ensemble.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The ensemble was trained on its training split. Its test split is the *one set*.
    Own,
    /// Another that lines are fitted to.
    Other,
    /// It takes part in no fit and no choice, and is only estimated.
    Unseen,
}

/// An ensemble on a dataset's test split.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measured {
    /// The dataset's name.
    pub name: String,
    /// What it is to the ensemble.
    pub role: Role,
    /// Its labelled clips that were not trained on.
    pub clips: u64,
    /// The mean accuracy of a member.
    pub accuracy: f64,
    /// The accuracy of the majority vote.
    pub vote_accuracy: f64,
    /// R(k), at the default k.
    pub mcq: f64,
    /// Its EAQ.
    pub eaq: f64,
    /// Its RTQ, if that was measured.
    pub rtq: Option<f64>,
    /// What Tutti estimates by default, knowing only the one set.
    pub estimate: f64,
}

/// What a study found. Serialised, this is `study.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Findings {
    /// The study's name.
    pub name: String,
    /// One for each ensemble.
    pub ensembles: Vec<Finding>,
}

/// What a study found with one ensemble.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The dataset that it was trained on.
    pub name: String,
    /// How many members it has.
    pub members: usize,
    /// How many bins MCQ counts.
    pub k: usize,
    /// Every dataset, in the study's order.
    pub datasets: Vec<Measured>,
    /// How well each method estimates them.
    pub fits: Vec<Fit>,
    /// MCQ's error against k and against the number of members.
    pub choice: Choice,
    /// Its experiments of queue against random.
    pub retraining: Vec<Retraining>,
}

/// Accuracy after adding labels from one dataset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retraining {
    /// That dataset.
    pub dataset: String,
    /// The clips that every network is scored on.
    pub clips: u64,
    /// Strategy by strategy, with the number of labels rising from none.
    pub points: Vec<Retrained>,
}

/// The networks that were trained with one number of added labels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retrained {
    /// How the clips were chosen.
    pub strategy: Strategy,
    /// How many.
    pub labels: u32,
    /// The accuracy in each trial.
    pub accuracies: Vec<f64>,
}

impl Retrained {
    /// The mean over trials.
    pub fn accuracy(&self) -> f64 {
        mean(self.accuracies.iter().copied()).unwrap_or_default()
    }

    /// The standard error of that mean, if there are two trials or more.
    pub fn standard_error(&self) -> Option<f64> {
        let (trials, accuracy) = (self.accuracies.len() as f64, self.accuracy());
        let squares: f64 = self.accuracies.iter().map(|trial| (trial - accuracy).powi(2)).sum();
        (trials > 1.0).then(|| (squares / (trials - 1.0) / trials).sqrt())
    }
}

impl Finding {
    /// Runs the experiments of one ensemble. `tests` has the sweep of each of `datasets`, and `trains` those of
    /// the training splits on which k and the number of members are chosen.
    ///
    /// # Panics
    /// Unless one of `datasets` is the ensemble's own, and every sweep has a clip and the same members.
    pub fn new(
        datasets: Vec<Measured>,
        tests: &[Sweep],
        trains: &[Sweep],
        retraining: Vec<Retraining>,
    ) -> Self {
        let own = datasets.iter().find(|set| set.role == Role::Own).expect("an ensemble has its own dataset");
        let (name, members) = (own.name.clone(), tests[0].members());
        let roles: Vec<_> = datasets.iter().map(|set| set.role).collect();
        let choice = Choice::new(&roles, tests, trains);

        let by = |method, quality: fn(&Measured) -> Option<f64>| {
            let points =
                datasets.iter().map(|set| Some([quality(set)?, set.accuracy])).collect::<Option<Vec<_>>>()?;
            Some(Fit::new(method, &roles, &points))
        };
        let chosen = choice.chosen.map(|(members, k)| {
            let points = Vec::from_iter(tests.iter().map(|sweep| sweep.point(members, k)));
            Fit::new(Method::ChosenMcq, &roles, &points)
        });
        let fits = [
            by(Method::Mcq, |set| Some(set.mcq)),
            by(Method::Eaq, |set| Some(set.eaq)),
            by(Method::Rtq, |set| set.rtq),
            chosen,
            by(Method::Default, |set| Some(set.estimate)),
        ];
        let fits = fits.into_iter().flatten().collect();
        Self { name, members, k: default_k(members), datasets, fits, choice, retraining }
    }
}

/// The mean of `values`, if there are any.
fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0_u32), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}
