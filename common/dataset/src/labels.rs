//! A clip's label: its source's, unless one that was imported later says otherwise.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use tutti_core::ClipId;
use tutti_store::{Clip, Dataset, Imported, Label, Origin};

use crate::classes::{self, MAX_CLASSES, key};
use crate::table::{Row, Table};
use crate::{Error, Fault, Place};

/// The answer of a listener who cannot tell, unless a class has that name.
pub const UNSURE: &str = "unsure";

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

/// Adds the labels of a filled-in queue or audit, all or none. Gives the new version, and how many changed.
///
/// A label must be one of the dataset's classes or of `known`, unless there are none at all. "unsure" answers
/// an audit, and leaves a queue's clip as it is.
pub fn import_labels(dataset: &Dataset, file: &Path, known: &[String]) -> Result<(Dataset, usize), Error> {
    let answers = answers(file)?;
    // Of two spellings the later stays, which is the dataset's.
    let names = known.iter().chain(dataset.overruled.iter().map(|(_, class)| class)).chain(&dataset.classes);
    let mut spellings: HashMap<_, _> = names.map(|name| (key(name), name.clone())).collect();
    if spellings.is_empty() {
        let typed = answers.iter().map(|answer| answer.label.as_str()).filter(|label| key(label) != UNSURE);
        spellings = classes::spellings(typed).into_values().map(|name| (key(&name), name)).collect();
    }

    let class_of = |clip: &Clip| clip.label.map(|label| dataset.classes[usize::from(label.class)].as_str());
    let current: HashMap<_, _> =
        dataset.clips.iter().map(|clip| (dataset.id(clip), class_of(clip))).collect();
    let (drawn, audited) = (dataset.audits.drawn(), dataset.audits.answered());
    let (mut next, mut answered) = (dataset.clone(), HashMap::new());
    for Answer { place, clip, label, blind } in answers {
        let now = *current.get(&clip).ok_or_else(|| place.error(Fault::UnknownClip(clip)))?;
        let class = spellings.get(&key(&label)).map(String::as_str);
        if class.is_none() && key(&label) != UNSURE {
            let known = spellings.values().cloned().collect::<BTreeSet<_>>().into_iter().collect();
            return Err(place.error(Fault::UnknownLabel { label, known }));
        }
        let audits = blind.unwrap_or(drawn.contains(&clip));
        if audits && !drawn.contains(&clip) {
            return Err(place.error(Fault::NotDrawn(clip)));
        }
        match (answered.insert((clip, audits), (class, place.clone())), class) {
            (Some((other, other_place)), _) if other != class => {
                let [class, other] = [class, other].map(|class| class.unwrap_or(UNSURE).into());
                let at = dataset.rate.seconds(clip.first);
                return Err(place.error(Fault::TwoClasses { at, class, other, other_place }));
            }
            (None, _) if audits && audited.get(&clip) != Some(&class) => {
                next.audits.answers.push((clip, class.map(String::from)));
            }
            (None, Some(name)) if !audits && now != class => {
                next.imported.push(Imported { clip, class: name.into(), origin: Origin::Queue });
            }
            _ => {}
        }
    }
    set_clips(&mut next, source_classes(dataset))?;
    let labels = |dataset: &Dataset| dataset.imported.len() + dataset.audits.answers.len();
    let changed = labels(&next) - labels(dataset);
    Ok((next, changed))
}

struct Answer {
    place: Place,
    clip: ClipId,
    label: String,
    /// Whether it answers an audit, if its row shows that. One that shows the ensemble's guess does not.
    blind: Option<bool>,
}

/// The rows of a queue or an audit that have a label.
fn answers(file: &Path) -> Result<Vec<Answer>, Error> {
    let rows = Table::open(file, &["clip", "label"])?.rows(["clip", "label", "origin", "predicted"])?;
    let answer = |Row { place, cells: [clip, label, origin, guess] }| {
        let parse = || match classes::named(&label)? {
            Some(_) if clip.is_empty() => Err(Fault::Missing("clip")),
            Some(label) => Ok(Some((clip.parse().map_err(Fault::NotClipId)?, label))),
            None => Ok(None),
        };
        let blind = match key(&origin).as_str() {
            "audit" => Some(true),
            "source" | "queue" => Some(false),
            _ => (!guess.is_empty()).then_some(false),
        };
        let parsed = parse().map_err(|fault| place.error(fault)).transpose()?;
        Some(parsed.map(|(clip, label)| Answer { place, clip, label, blind }))
    };
    rows.into_iter().filter_map(answer).collect()
}
