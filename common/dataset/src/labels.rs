//! A clip's label: its source's, unless one that was imported later says otherwise.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use tutti_core::ClipId;
use tutti_store::{Clip, Dataset, Imported, Label, Origin};

use crate::classes::{self, MAX_CLASSES, key};
use crate::table::{Row, Table};
use crate::{Error, Fault, Place};

/// Gives a dataset its clips, each with its source's class, and works out their labels and its classes.
pub(crate) fn set_clips(dataset: &mut Dataset, clips: Vec<(Clip, Option<&str>)>) -> Result<(), Error> {
    let from_source: BTreeSet<&str> = clips.iter().filter_map(|(_, class)| *class).collect();
    let mut spellings: HashMap<_, _> = from_source.into_iter().map(|class| (key(class), class)).collect();
    let mut latest = HashMap::new();
    for Imported { clip, class, origin } in &dataset.imported {
        latest.insert(*clip, (*spellings.entry(key(class)).or_insert(class), *origin));
    }

    let (mut labels, mut overruled) = (Vec::new(), Vec::new());
    for (clip, source) in &clips {
        let id = dataset.id(clip);
        labels.push(match latest.get(&id) {
            Some(&(class, origin)) if Some(class) != *source => {
                overruled.extend(source.map(|source| (id, source.to_owned())));
                Some((class, origin))
            }
            _ => source.map(|class| (class, Origin::Source)),
        });
    }
    let names = Vec::from_iter(labels.iter().flatten().map(|&(class, _)| class).collect::<BTreeSet<_>>());
    if names.len() > MAX_CLASSES {
        return Err(Place::new(&dataset.source).error(Fault::TooManyClasses(MAX_CLASSES)));
    }
    let label = |(class, origin)| Label { class: names.partition_point(|&name| name < class) as u16, origin };
    let labelled =
        clips.iter().zip(labels).map(|((clip, _), found)| Clip { label: found.map(label), ..*clip });
    dataset.clips = labelled.collect();
    dataset.classes = names.into_iter().map(String::from).collect();
    overruled.sort();
    dataset.overruled = overruled;
    Ok(())
}

/// Each clip with its source's class: what [`set_clips`] was given.
pub(crate) fn source_classes(dataset: &Dataset) -> Vec<(Clip, Option<&str>)> {
    let overruled: HashMap<_, _> =
        dataset.overruled.iter().map(|(id, class)| (*id, class.as_str())).collect();
    let class = |clip: &Clip| match clip.label? {
        Label { class, origin: Origin::Source } => Some(dataset.classes[usize::from(class)].as_str()),
        _ => overruled.get(&dataset.id(clip)).copied(),
    };
    dataset.clips.iter().map(|clip| (*clip, class(clip))).collect()
}

/// Adds the labels of a filled-in queue, all or none. Gives the new version, and how many labels changed.
///
/// A label must be one of the dataset's classes or of `known`, unless there are none at all.
pub fn import_labels(dataset: &Dataset, file: &Path, known: &[String]) -> Result<(Dataset, usize), Error> {
    let answers = answers(file)?;
    // Of two spellings the later stays, which is the dataset's.
    let names = known.iter().chain(dataset.overruled.iter().map(|(_, class)| class)).chain(&dataset.classes);
    let mut spellings: HashMap<_, _> = names.map(|name| (key(name), name.clone())).collect();
    if spellings.is_empty() {
        let typed = classes::spellings(answers.iter().map(|answer| answer.label.as_str()));
        spellings = typed.into_values().map(|name| (key(&name), name)).collect();
    }

    let class_of = |clip: &Clip| clip.label.map(|label| &dataset.classes[usize::from(label.class)]);
    let current: HashMap<_, _> =
        dataset.clips.iter().map(|clip| (dataset.id(clip), class_of(clip))).collect();
    let (mut next, mut answered) = (dataset.clone(), HashMap::new());
    for Answer { place, clip, label } in answers {
        let now = current.get(&clip).ok_or_else(|| place.error(Fault::UnknownClip(clip)))?;
        let Some(class) = spellings.get(&key(&label)) else {
            let known = spellings.values().cloned().collect::<BTreeSet<_>>().into_iter().collect();
            return Err(place.error(Fault::UnknownLabel { label, known }));
        };
        match answered.insert(clip, (class, place.clone())) {
            Some((other, other_place)) if other != class => {
                let (at, class, other) = (tutti_core::seconds(clip.first), class.clone(), other.clone());
                return Err(place.error(Fault::TwoClasses { at, class, other, other_place }));
            }
            None if *now != Some(class) => {
                next.imported.push(Imported { clip, class: class.clone(), origin: Origin::Queue });
            }
            _ => {}
        }
    }
    set_clips(&mut next, source_classes(dataset))?;
    let changed = next.imported.len() - dataset.imported.len();
    Ok((next, changed))
}

struct Answer {
    place: Place,
    clip: ClipId,
    label: String,
}

/// The rows of a queue that have a label.
fn answers(file: &Path) -> Result<Vec<Answer>, Error> {
    let rows = Table::open(file, &["clip", "label"])?.rows(["clip", "label"])?;
    let answer = |Row { place, cells: [clip, label] }| {
        let parse = || match classes::named(&label)? {
            Some(_) if clip.is_empty() => Err(Fault::Missing("clip")),
            Some(label) => Ok(Some((clip.parse().map_err(Fault::NotClipId)?, label))),
            None => Ok(None),
        };
        let parsed = parse().map_err(|fault| place.error(fault)).transpose()?;
        Some(parsed.map(|(clip, label)| Answer { place, clip, label }))
    };
    rows.into_iter().filter_map(answer).collect()
}
