//! Sets of labelled clips whose classes are an ensemble's, whichever dataset the clips come from.

use std::collections::BTreeSet;

use tutti_store::{Dataset, Example, TrainingSet};

use crate::parts::locate;
use crate::{Error, check_calibration, truth};

/// `set` with more examples: clips of `dataset` by index, each with an index into the set's classes.
pub fn with_examples(
    set: &TrainingSet,
    dataset: &Dataset,
    labelled: impl Iterator<Item = (usize, u16)> + Clone,
) -> TrainingSet {
    let added = labelled.clone().map(|(clip, _)| locate(dataset, &dataset.clips[clip]).0);
    let shards = Vec::from_iter(added.chain(set.shards.iter().copied()).collect::<BTreeSet<_>>());
    let index = |shard| shards.partition_point(|&other| other < shard) as u32;
    let old = set.examples.iter().map(|old| Example { shard: index(set.shards[old.shard as usize]), ..*old });
    let new = labelled.map(|(clip, class)| {
        let clip = &dataset.clips[clip];
        let (shard, span) = locate(dataset, clip);
        Example { clip: dataset.id(clip), shard: index(shard), span, class }
    });
    let mut examples: Vec<_> = old.chain(new).collect();
    examples.sort_by_key(|example| example.clip);
    TrainingSet { classes: set.classes.clone(), rate: set.rate, shards, examples }
}

/// The clips that have their source's label, to test networks that were trained on `training`. Of more than
/// `most`, that many are taken, evenly over the recordings.
pub fn test_set(dataset: &Dataset, training: &TrainingSet, most: usize) -> Result<TrainingSet, Error> {
    check_calibration(dataset, training)?;
    let truth = truth(dataset, training)?;
    let mut labelled: Vec<_> =
        truth.into_iter().enumerate().filter_map(|(clip, class)| Some((clip, class?))).collect();
    labelled.sort_by_cached_key(|&(clip, _)| dataset.id(&dataset.clips[clip]));
    let taken = most.min(labelled.len());
    let labelled = (0..taken).map(|index| labelled[index * labelled.len() / taken]);
    Ok(with_examples(&training.emptied(), dataset, labelled))
}
