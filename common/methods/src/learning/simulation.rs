//! The loop on labelled clips, whose labels answer it, beside random sampling and a forest that has every label.

use rayon::prelude::*;
use serde::Serialize;
use tutti_core::Draws;

use super::split::{FOLDS, split};
use super::{Features, Forest, Labelled, Learner};
use crate::vote::first_largest;

/// What is to be learnt.
#[derive(Clone, Debug)]
pub struct Problem<'a> {
    /// What to call it.
    pub name: String,
    /// The classes.
    pub classes: Vec<String>,
    /// The class whose F-measure counts. Without one, it is the mean over the classes.
    pub positive: Option<u16>,
    /// A row for each clip.
    pub features: &'a Features,
    /// The rows whose class is known.
    pub labelled: Vec<Labelled>,
    /// Each row's group. A group is never split.
    pub groups: &'a [usize],
    /// The labels that the loop starts from.
    pub start: Start,
}

/// The labels that a simulated loop has before its first question.
#[derive(Clone, Debug)]
pub enum Start {
    /// A random clip of each of these classes.
    OneOf(Vec<u16>),
    /// These, which are none of those to be split.
    Examples(Vec<Labelled>),
}

/// How much to simulate.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    /// The questions in a trial, unless its pool runs out.
    pub queries: usize,
    /// Each five trials share a test set, and each of them validates on another fold.
    pub trials: usize,
    /// The root of all randomness.
    pub seed: u64,
}

/// A class that cannot be in both a test set and a pool.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "{class:?} is too rare to simulate: it labels {clips} of the clips, and both the test set and the pool need \
     some, from different recordings or groups"
)]
pub struct TooFew {
    class: String,
    clips: usize,
}

/// What the trials found. F-measures are on the test sets.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Simulation {
    /// What was learnt.
    pub name: String,
    /// Its classes.
    pub classes: Vec<String>,
    /// The class whose F-measure and share are given. Without one, the F-measure is the mean over the classes.
    pub positive: Option<String>,
    /// The labelled clips of each class.
    pub clips: Vec<usize>,
    /// The labels before the first question.
    pub start: usize,
    /// Asking about the least confident clip.
    pub active: Curve,
    /// Asking about any clip.
    pub random: Curve,
    /// The mean F-measure with every label of the pool.
    pub reference: f64,
    /// The mean number of those.
    pub reference_labels: usize,
    /// The number of answers at which the active loop did best on the validation folds.
    pub best: usize,
    /// Each trial.
    pub trials: Vec<Trial>,
}

/// Means over the trials, after no answer, one answer, and so on.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Curve {
    /// It is 0 until there is a forest.
    pub f_measure: Vec<f64>,
    /// The share of the answers that were positive.
    pub positives: Vec<Option<f64>>,
}

/// One run of each loop. Clips are given by their rows, so that another program can repeat it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Trial {
    /// The clips that it is tested on.
    pub test: Vec<usize>,
    /// Those that are labelled at the start.
    pub start: Vec<usize>,
    /// Those that can be asked about.
    pub pool: Vec<usize>,
    /// The active loop.
    pub active: Asked,
    /// The random one.
    pub random: Asked,
    /// The F-measure with every label of the pool.
    pub reference: f64,
}

/// What one loop asked, and how it did after no answer, one answer, and so on.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Asked {
    /// In order.
    pub rows: Vec<usize>,
    /// On the test set.
    pub f_measure: Vec<f64>,
    /// The same on the validation fold.
    pub validation: Vec<f64>,
}

/// Runs the trials.
///
/// # Panics
/// If there are none.
pub fn simulate(problem: &Problem, setup: Setup) -> Result<Simulation, TooFew> {
    let stages = (0..setup.trials).map(|trial| Stage::new(problem, setup.seed, trial));
    let stages = stages.collect::<Result<Vec<_>, _>>()?;
    let queries = stages.iter().map(|stage| stage.pool.len()).fold(setup.queries, usize::min);
    let trials: Vec<_> = stages.par_iter().map(|stage| stage.run(queries)).collect();

    let mean = |of: &dyn Fn(&Trial) -> f64| trials.iter().map(of).sum::<f64>() / trials.len() as f64;
    let mut is_positive = vec![false; problem.features.rows()];
    problem.labelled.iter().for_each(|&(row, class)| is_positive[row] = Some(class) == problem.positive);
    let curve = |asked: fn(&Trial) -> &Asked| {
        let share = |answers: usize| {
            mean(&|trial| asked(trial).rows[..answers].iter().filter(|&&row| is_positive[row]).count() as f64)
                / answers as f64
        };
        Curve {
            f_measure: (0..=queries).map(|answers| mean(&|trial| asked(trial).f_measure[answers])).collect(),
            positives: (0..=queries)
                .map(|n| (n > 0 && problem.positive.is_some()).then(|| share(n)))
                .collect(),
        }
    };
    Ok(Simulation {
        name: problem.name.clone(),
        classes: problem.classes.clone(),
        positive: problem.positive.map(|class| problem.classes[usize::from(class)].clone()),
        clips: (0..problem.classes.len() as u16).map(|class| count(&problem.labelled, class)).collect(),
        start: trials[0].start.len(),
        active: curve(|trial| &trial.active),
        random: curve(|trial| &trial.random),
        reference: mean(&|trial| trial.reference),
        reference_labels: mean(&|trial| (trial.start.len() + trial.pool.len()) as f64).round() as usize,
        best: first_largest((0..=queries).map(|answers| mean(&|trial| trial.active.validation[answers]))),
        trials,
    })
}

fn count(labelled: &[Labelled], class: u16) -> usize {
    labelled.iter().filter(|&&(_, other)| other == class).count()
}

fn rows(labelled: &[Labelled]) -> Vec<usize> {
    labelled.iter().map(|&(row, _)| row).collect()
}

/// A trial that is ready to run.
struct Stage<'a> {
    learner: Learner<'a>,
    positive: Option<u16>,
    test: Vec<Labelled>,
    validation: Vec<Labelled>,
    start: Vec<Labelled>,
    /// In the order in which the random loop asks.
    pool: Vec<Labelled>,
}

impl<'a> Stage<'a> {
    fn new(problem: &Problem<'a>, seed: u64, trial: usize) -> Result<Self, TooFew> {
        let (classes, root) = (problem.classes.len(), Draws::new(seed));
        let (test, mut folds) =
            split(&problem.labelled, problem.groups, classes, root.of("split").at((trial / FOLDS) as u64));
        let validation = std::mem::take(&mut folds[trial % FOLDS]);
        let (mut pool, mut draws) = (folds.concat(), root.of("trial").at(trial as u64));
        if let Some(class) =
            (0..classes as u16).find(|&class| count(&pool, class).min(count(&test, class)) == 0)
        {
            let clips = count(&problem.labelled, class);
            return Err(TooFew { class: problem.classes[usize::from(class)].clone(), clips });
        }
        draws.shuffle(&mut pool);
        let start = match &problem.start {
            Start::Examples(examples) => examples.clone(),
            Start::OneOf(classes) => {
                let take =
                    |&wanted: &u16| Some(pool.remove(pool.iter().position(|&(_, class)| class == wanted)?));
                classes.iter().filter_map(take).collect()
            }
        };
        // Taking the first of a rare class has left none of it at the front.
        draws.shuffle(&mut pool);
        let learner = Learner { features: problem.features, classes, seed: draws.bits() };
        Ok(Self { learner, positive: problem.positive, test, validation, start, pool })
    }

    fn run(&self, queries: usize) -> Trial {
        let active = self.ask(queries, |labelled, pool| {
            let turn = self.learner.turn(labelled, &rows(pool));
            (turn.forest, pool.iter().position(|(row, _)| Some(row) == turn.order.first()).unwrap_or(0))
        });
        let random = self.ask(queries, |labelled, _| (self.learner.fit(labelled), 0));
        let whole = self.learner.fit(&[&self.start[..], &self.pool].concat());
        let reference = self.f_measure(whole.as_ref(), &self.test);
        Trial {
            test: rows(&self.test),
            start: rows(&self.start),
            pool: rows(&self.pool),
            active,
            random,
            reference,
        }
    }

    /// `turn` gives the forest for some labels, and the place in the pool of the clip to ask about.
    fn ask(
        &self,
        queries: usize,
        turn: impl Fn(&[Labelled], &[Labelled]) -> (Option<Forest>, usize),
    ) -> Asked {
        let (mut labelled, mut pool, mut asked) = (self.start.clone(), self.pool.clone(), Asked::default());
        loop {
            let (forest, next) = turn(&labelled, &pool);
            asked.f_measure.push(self.f_measure(forest.as_ref(), &self.test));
            asked.validation.push(self.f_measure(forest.as_ref(), &self.validation));
            if asked.rows.len() == queries {
                return asked;
            }
            asked.rows.push(pool[next].0);
            labelled.push(pool.remove(next));
        }
    }

    fn f_measure(&self, forest: Option<&Forest>, clips: &[Labelled]) -> f64 {
        let Some(forest) = forest else { return 0.0 };
        let sums = forest.sums(self.learner.features, &rows(clips));
        let guesses = sums.chunks_exact(forest.classes()).map(|sums| first_largest(sums.iter()));
        f_measure(clips.iter().map(|&(_, class)| class.into()).zip(guesses), forest.classes(), self.positive)
    }
}

/// From each clip's class and the guess at it. A class that is neither present nor guessed scores 0.
fn f_measure(clips: impl Iterator<Item = (usize, usize)>, classes: usize, positive: Option<u16>) -> f64 {
    let (mut right, mut named) = (vec![0_u32; classes], vec![0_u32; classes]);
    for (class, guess) in clips {
        right[class] += u32::from(class == guess);
        named[class] += 1;
        named[guess] += 1;
    }
    let of = |class: usize| 2.0 * f64::from(right[class]) / f64::from(named[class].max(1));
    positive.map_or_else(|| (0..classes).map(of).sum::<f64>() / classes as f64, |class| of(class.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn f_measure_is_of_the_positive_class_or_the_mean_of_all() {
        // For class 1, precision is 1/3 and recall 1/2. For class 0, they are 3/4 and 3/5.
        let clips = [(1, 1), (1, 0), (0, 1), (0, 1), (0, 0), (0, 0), (0, 0)];
        assert_eq!(f_measure(clips.into_iter(), 2, Some(1)), 0.4);
        assert_eq!(f_measure(clips.into_iter(), 2, None), (0.4 + 2.0 / 3.0) / 2.0);
    }
}
