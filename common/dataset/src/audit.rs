//! Which of a dataset's audits speaks of an ensemble, and what its answers are.

use std::collections::BTreeSet;

use tutti_core::Draws;
use tutti_store::{Choices, Dataset, Draw, Named, Question, TrainingSet};

use crate::classes::key;

/// The same for these classes in any order and spelling.
pub fn choices(classes: &[String]) -> Choices {
    let keys = BTreeSet::from_iter(classes.iter().map(|class| key(class)));
    Choices(keys.iter().fold(Draws::new(0), |draws, key| draws.of(key)).bits() as u32)
}

/// A fingerprint of the clips that were not trained on, whatever their order, paths and labels.
pub fn population(dataset: &Dataset<impl Named>, trained_on: &[bool]) -> u64 {
    let fresh = dataset.clips.iter().zip(trained_on).filter(|(_, trained_on)| !**trained_on);
    let ids = fresh.map(|(clip, _)| dataset.id(clip));
    ids.map(|id| Draws::new(id.recording).at(id.first).bits()).fold(0, u64::wrapping_add)
}

/// The index of the draw from `population` to measure by, and how many of its clips lack an answer.
///
/// That is the largest of those that are furthest answered. What the answers say plays no part, or the choice
/// would spoil the interval.
pub fn best_draw(dataset: &Dataset<impl Named>, population: u64, choices: Choices) -> Option<(usize, usize)> {
    let answered = dataset.replies(&Question::Audit(choices));
    let draws = dataset.audits.draws.iter().enumerate();
    let draws = draws.filter(|(_, draw)| (draw.population, draw.choices) == (population, choices));
    let open = draws.map(|(index, draw)| {
        (index, draw.clips.iter().filter(|clip| !answered.contains_key(clip)).count(), draw.clips.len())
    });
    let best = open.min_by(|&(_, a, of_a), &(_, b, of_b)| (a * of_b).cmp(&(b * of_a)).then(of_b.cmp(&of_a)));
    best.map(|(index, open, _)| (index, open))
}

/// For each clip of `draw`, its answer as an index into `training.classes`, unless it is unsure or has none.
pub fn audit_classes(dataset: &Dataset<impl Named>, draw: &Draw, training: &TrainingSet) -> Vec<Option<u16>> {
    let answered = dataset.replies(&Question::Audit(draw.choices));
    let known = Vec::from_iter(training.classes.iter().map(|class| key(class)));
    let class = |clip| {
        let label = key(answered.get(clip)?.class()?);
        known.iter().position(|known| *known == label).map(|index| index as u16)
    };
    draw.clips.iter().map(class).collect()
}

/// How many questions all the audits have had answered, and how many they ask.
pub fn audit_progress(dataset: &Dataset) -> (usize, usize) {
    let asked = BTreeSet::from_iter(dataset.audits.draws.iter().map(|draw| draw.choices));
    let answered = asked.into_iter().map(|choices| dataset.replies(&Question::Audit(choices)).len()).sum();
    (answered, dataset.audits.drawn().values().map(BTreeSet::len).sum())
}
