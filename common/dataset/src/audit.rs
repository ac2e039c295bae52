//! Which of a dataset's audits speaks of an ensemble, and what its answers are.

use tutti_core::Draws;
use tutti_store::{Dataset, Draw, TrainingSet};

use crate::classes::key;
use crate::{Error, Fault, Place};

/// A fingerprint of the clips that were not trained on, whatever their order, paths and labels.
pub fn population(dataset: &Dataset, trained_on: &[bool]) -> u64 {
    let fresh = dataset.clips.iter().zip(trained_on).filter(|(_, trained_on)| !**trained_on);
    let ids = fresh.map(|(clip, _)| dataset.id(clip));
    ids.map(|id| Draws::new(id.recording).at(id.first).bits()).fold(0, u64::wrapping_add)
}

/// The index of the draw from `population` to measure by, and how many of its clips lack an answer.
///
/// That is the largest of those that are furthest answered. What the answers say plays no part, or the choice
/// would spoil the interval.
pub fn best_draw(dataset: &Dataset, population: u64) -> Option<(usize, usize)> {
    let answered = dataset.audits.answered();
    let draws = dataset.audits.draws.iter().enumerate().filter(|(_, draw)| draw.population == population);
    let open = draws.map(|(index, draw)| {
        (index, draw.clips.iter().filter(|clip| !answered.contains_key(clip)).count(), draw.clips.len())
    });
    let best = open.min_by(|&(_, a, of_a), &(_, b, of_b)| (a * of_b).cmp(&(b * of_a)).then(of_b.cmp(&of_a)));
    best.map(|(index, open, _)| (index, open))
}

/// For each clip of `draw`, its answer as an index into `training.classes`, unless it is unsure or has none.
pub fn audit_classes(
    dataset: &Dataset,
    draw: &Draw,
    training: &TrainingSet,
) -> Result<Vec<Option<u16>>, Error> {
    let (answered, known) =
        (dataset.audits.answered(), Vec::from_iter(training.classes.iter().map(|class| key(class))));
    let class = |clip| {
        let Some(&Some(label)) = answered.get(clip) else { return Ok(None) };
        let index = known.iter().position(|known| *known == key(label)).ok_or_else(|| {
            let (label, known) = (label.into(), training.classes.clone());
            Place::new(&dataset.source).error(Fault::AuditedAsUnknown { clip: *clip, label, known })
        })?;
        Ok(Some(index as u16))
    };
    draw.clips.iter().map(class).collect()
}
