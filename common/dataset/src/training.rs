//! A dataset as something to train on, or to check an ensemble against.

use std::collections::{HashMap, HashSet};

use tutti_core::{CLIP_SAMPLES, ClipId};
use tutti_store::{Clip, Dataset, Named, Origin, TrainingSet};

use crate::classes::key;
use crate::labels::source_classes;
use crate::{Error, Fault, Place, location, with_examples};

/// The labelled clips, from the source and from queues. Equal for the same audio and labels in the same shards.
pub fn training_set(dataset: &Dataset) -> Result<TrainingSet, Error> {
    check_classes(dataset)?;
    let (shards, examples) = Default::default();
    let empty = TrainingSet { classes: dataset.classes.clone(), rate: dataset.rate, shards, examples };
    let labelled =
        dataset.clips.iter().enumerate().filter_map(|(index, clip)| Some((index, clip.label?.class)));
    Ok(with_examples(&empty, dataset, labelled))
}

/// Refuses a dataset with fewer than two classes.
pub(crate) fn check_classes(dataset: &Dataset) -> Result<(), Error> {
    match &dataset.classes[..] {
        [] => Err(Place::new(&dataset.source).error(Fault::NoLabels)),
        [only] => Err(Place::new(&dataset.source).error(Fault::OneClass(only.clone()))),
        _ => Ok(()),
    }
}

/// Refuses a dataset with no labels that can measure accuracy.
pub(crate) fn check_source_labels(dataset: &Dataset) -> Result<(), Error> {
    if dataset.clips.iter().any(|clip| source_class(clip).is_some()) {
        return Ok(());
    }
    let fault = if dataset.classes.is_empty() { Fault::NoLabels } else { Fault::OnlyQueueLabels };
    Err(Place::new(&dataset.source).error(fault))
}

/// A clip's class, if its label is its source's.
pub(crate) fn source_class(clip: &Clip) -> Option<usize> {
    clip.label.filter(|label| label.origin == Origin::Source).map(|label| label.class.into())
}

/// Refuses a dataset that an ensemble would hear at the wrong speed.
pub fn check_rate(dataset: &Dataset<impl Named>, training: &TrainingSet) -> Result<(), Error> {
    if dataset.rate == training.rate {
        return Ok(());
    }
    Err(Place::new(&dataset.source).error(Fault::OtherRate { found: dataset.rate, wanted: training.rate }))
}

/// For each clip, its source's label as an index into `training.classes`.
///
/// A queue's label plays no part, even where it corrects the source's: the clips that get a second look are
/// the disputed ones, so counting them anew, or leaving them out, would flatter the ensemble.
pub fn truth(dataset: &Dataset<impl Named>, training: &TrainingSet) -> Result<Vec<Option<u16>>, Error> {
    in_classes_of(training, dataset, source_classes(dataset))
}

/// `training` with every labelled clip of `dataset`, whose label replaces any that the clip had.
pub fn with_labels(training: &TrainingSet, dataset: &Dataset) -> Result<TrainingSet, Error> {
    let named = |clip: &Clip| (*clip, clip.label.map(|label| &*dataset.classes[usize::from(label.class)]));
    let classes = in_classes_of(training, dataset, dataset.clips.iter().map(named))?;
    let labelled = classes.iter().enumerate().filter_map(|(clip, class)| Some((clip, (*class)?)));
    let replaced: HashSet<_> = labelled.clone().map(|(clip, _)| dataset.id(&dataset.clips[clip])).collect();
    let mut kept = training.clone();
    kept.examples.retain(|example| !replaced.contains(&example.clip));
    Ok(with_examples(&kept, dataset, labelled))
}

/// Each clip's class by name, as an index into `training.classes`.
fn in_classes_of<'a>(
    training: &TrainingSet,
    dataset: &Dataset<impl Named>,
    clips: impl IntoIterator<Item = (Clip, Option<&'a str>)>,
) -> Result<Vec<Option<u16>>, Error> {
    check_rate(dataset, training)?;
    let known: Vec<_> = training.classes.iter().map(|class| key(class)).collect();
    let mut indices = HashMap::with_hasher(foldhash::fast::RandomState::default());
    let index = |(clip, class): (Clip, Option<_>)| {
        let Some(class) = class else { return Ok(None) };
        let index = indices.entry(class).or_insert_with(|| {
            let class = key(class);
            known.iter().position(|known| *known == class)
        });
        let index = index.ok_or_else(|| {
            let (class, known) = (class.into(), training.classes.clone());
            Place::new(location(dataset, &clip)).error(Fault::UnknownClass { class, known })
        })?;
        Ok(Some(index as u16))
    };
    clips.into_iter().map(index).collect()
}

/// For each clip, whether it shares samples with a training clip.
pub fn trained_on(dataset: &Dataset<impl Named>, training: &TrainingSet) -> Vec<bool> {
    let reach = CLIP_SAMPLES as u64 - 1;
    let overlaps = |id: ClipId| {
        let (from, to) = (
            ClipId { first: id.first.saturating_sub(reach), ..id },
            ClipId { first: id.first + reach, ..id },
        );
        let next = training.examples.partition_point(|example| example.clip < from);
        training.examples.get(next).is_some_and(|example| example.clip <= to)
    };
    dataset.clips.iter().map(|clip| overlaps(dataset.id(clip))).collect()
}

/// Checks that a dataset can validate or calibrate an ensemble: it has source labels, all of known classes,
/// and none of them on a clip that was trained on.
pub fn check_calibration(dataset: &Dataset, training: &TrainingSet) -> Result<(), Error> {
    check_source_labels(dataset)?;
    let clips =
        dataset.clips.iter().zip(truth(dataset, training)?.into_iter().zip(trained_on(dataset, training)));
    let leaked: Vec<_> = clips.filter(|(_, (label, trained))| *trained && label.is_some()).collect();
    let Some((first, _)) = leaked.first() else { return Ok(()) };
    let here = leaked.iter().filter(|(clip, _)| clip.file == first.file).count();
    Err(Place::new(location(dataset, first)).error(Fault::TrainedOn { clips: leaked.len(), here }))
}
