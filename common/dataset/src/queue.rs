//! Which of a dataset's clips a queue offers.

use std::collections::HashSet;

use tutti_core::Queue;
use tutti_store::{Dataset, Named, Question, TrainingSet, Votes};

use crate::{Topic, trained_on};

/// The indices of the clips to label, in order. A clip that was trained on has a label, wherever that came from,
/// and one that a listener was unsure of has been heard.
///
/// A queue shows the vote, and its labels are trained on, so it leaves an audit's clips alone.
pub fn queue(
    dataset: &Dataset<impl Named>,
    votes: &Votes,
    training: &TrainingSet,
    queue: Queue,
    include_labelled: bool,
) -> Vec<usize> {
    let drawn: HashSet<_, foldhash::fast::RandomState> = dataset.audits.drawn().into_keys().collect();
    let trained_on = trained_on(dataset, training);
    let mut answered = dataset.replies(&Question::Queue);
    if let Topic::Sound(sound) = Topic::of_forest(training.classes.clone()) {
        answered.extend(dataset.replies(&Question::Has(sound)));
    }
    let offered = dataset.clips.iter().enumerate().filter(|&(index, clip)| {
        (include_labelled
            || clip.label.is_none() && !trained_on[index] && !answered.contains_key(&dataset.id(clip)))
            && !drawn.contains(&dataset.id(clip))
    });
    votes.queue(queue, offered.map(|(index, _)| index), |index| dataset.clips[index].file)
}
