//! A clip's label: its source's, unless an answer to a queue says otherwise.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use indexmap::IndexMap;
use tutti_core::ClipId;
use tutti_store::{Answer, Clip, Dataset, Label, Origin, Question, Reply};

use crate::classes::{self, MAX_CLASSES, key};
use crate::sheets::{self, Filled, Stated};
use crate::{Error, Fault, Place};

/// The answer of a listener who cannot tell, unless a class has that name.
pub const UNSURE: &str = "unsure";

/// Gives a dataset its clips, each with its source's class, and works out their labels and its classes.
pub(crate) fn set_clips(dataset: &mut Dataset, clips: Vec<(Clip, Option<&str>)>) -> Result<(), Error> {
    let from_source: BTreeSet<&str> = clips.iter().filter_map(|(_, class)| *class).collect();
    let mut spellings: HashMap<_, _> = from_source.into_iter().map(|class| (key(class), class)).collect();
    let mut latest = HashMap::new();
    for answer in dataset.imported.iter().filter(|answer| answer.question == Question::Queue) {
        let class = answer.reply.class().map(|class| *spellings.entry(key(class)).or_insert(class));
        latest.insert(answer.clip, class);
    }

    let (mut labels, mut overruled) = (Vec::new(), Vec::new());
    for (clip, source) in &clips {
        let id = dataset.id(clip);
        labels.push(match latest.get(&id) {
            Some(&Some(class)) if Some(class) != *source => {
                overruled.extend(source.map(|source| (id, source.to_owned())));
                Some((class, Origin::Queue))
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

/// A reply, as tables and pages show it.
pub fn reply_in_words(reply: &Reply) -> &str {
    match reply {
        Reply::Class(class) => class,
        Reply::Unsure => UNSURE,
        Reply::Withdrawn => "",
    }
}

/// The next version of a dataset: with these answers at the end of its history.
pub fn with_answers(mut dataset: Dataset, answers: Vec<Answer>) -> Result<Dataset, Error> {
    let names = dataset.overruled.iter().map(|(_, class)| class).chain(&dataset.classes);
    let names: BTreeSet<_> = names.cloned().collect();
    let from_source = source_classes(&dataset).into_iter();
    let clips = from_source.map(|(clip, class)| (clip, class.and_then(|class| Some(&**names.get(class)?))));
    let clips = clips.collect();
    for answer in answers {
        match answer.question {
            Question::Audit => dataset.audits.answers.push(answer),
            Question::Queue | Question::Has(_) => dataset.imported.push(answer),
        }
    }
    set_clips(&mut dataset, clips).map(|()| dataset)
}

/// Adds those of a source's queue labels that differ from what the source said before. So an edit to it holds, and
/// reading it again unedited does not undo a later answer.
pub(crate) fn take_queued(dataset: &mut Dataset, queued: Vec<Answer>) {
    let earlier = dataset.imported.iter().filter(|answer| answer.from_source);
    let earlier: HashMap<_, _> = earlier.map(|answer| (answer.clip, answer.reply.clone())).collect();
    // A table that was joined from several may have an empty row for a clip, and a filled one.
    let mut now = IndexMap::new();
    for answer in queued {
        if answer.reply != Reply::Withdrawn || !now.contains_key(&answer.clip) {
            now.insert(answer.clip, answer);
        }
    }
    let is_new = |answer: &Answer| *earlier.get(&answer.clip).unwrap_or(&Reply::Withdrawn) != answer.reply;
    dataset.imported.extend(now.into_values().filter(is_new));
}

/// The answer in a row of a queue that is read as a source. `exported` rows have only classes, of any name.
pub(crate) fn queued(clip: ClipId, class: Option<String>, exported: bool) -> Answer {
    let reply = match class {
        Some(class) if exported || key(&class) != UNSURE => Reply::Class(class),
        Some(_) => Reply::Unsure,
        None => Reply::Withdrawn,
    };
    Answer { clip, question: Question::Queue, reply, from_source: true }
}

/// For each clip, every label that holds, with its origin: its source's, a queue's that overrules that, and an
/// audit's.
pub fn all_labels(dataset: &Dataset) -> Vec<Vec<(&str, &'static str)>> {
    let audited = dataset.replies(&Question::Audit);
    let labels = |(clip, source): (Clip, Option<_>)| {
        let queue = clip.label.filter(|label| label.origin == Origin::Queue);
        let queue = queue.map(|label| dataset.classes[usize::from(label.class)].as_str());
        let audit = audited.get(&dataset.id(&clip)).map(|reply| reply_in_words(reply));
        let all = [(source, "source"), (queue, "queue"), (audit, "audit")];
        all.into_iter().filter_map(|(label, origin)| Some((label?, origin))).collect()
    };
    source_classes(dataset).into_iter().map(labels).collect()
}

/// Adds the labels of a filled-in queue or audit, all or none. Gives the new version, and how many changed.
///
/// A label must be "unsure", or one of the dataset's classes or of `known`, unless there are none at all.
pub fn import_labels(dataset: &Dataset, file: &Path, known: &[String]) -> Result<(Dataset, usize), Error> {
    let filled = sheets::read(file)?;
    // Of two spellings the later stays, which is the dataset's.
    let names = known.iter().chain(dataset.overruled.iter().map(|(_, class)| class)).chain(&dataset.classes);
    let mut spellings: HashMap<_, _> = names.map(|name| (key(name), name.clone())).collect();
    if spellings.is_empty() {
        let typed = filled.iter().map(|row| row.label.as_str()).filter(|label| key(label) != UNSURE);
        spellings = classes::spellings(typed).into_values().map(|name| (key(&name), name)).collect();
    }

    let from_source: HashMap<_, _> =
        source_classes(dataset).into_iter().map(|(clip, class)| (dataset.id(&clip), class)).collect();
    let (drawn, queued, audited) =
        (dataset.audits.drawn(), dataset.replies(&Question::Queue), dataset.replies(&Question::Audit));
    let (mut answers, mut seen) = (Vec::new(), HashMap::new());
    for Filled { place, clip, label, stated } in filled {
        let source = *from_source.get(&clip).ok_or_else(|| place.error(Fault::UnknownClip(clip)))?;
        let reply = match spellings.get(&key(&label)) {
            Some(class) => Reply::Class(class.clone()),
            None if key(&label) == UNSURE => Reply::Unsure,
            None => {
                let known = spellings.values().cloned().collect::<BTreeSet<_>>().into_iter().collect();
                return Err(place.error(Fault::UnknownLabel { label, known }));
            }
        };
        let is_sources = source.is_some() && reply.class() == source;
        let (question, holds) = match stated {
            // An exported row, as it was written.
            Some(Stated::Source) if is_sources => continue,
            Some(Stated::Audit) if !drawn.contains(&clip) => return Err(place.error(Fault::NotDrawn(clip))),
            Some(Stated::Audit) | None if drawn.contains(&clip) => (Question::Audit, audited.get(&clip)),
            _ => (Question::Queue, queued.get(&clip)),
        };
        let is_new = match holds {
            Some(holds) => holds.class().map(key) != reply.class().map(key),
            None => question == Question::Audit || !is_sources,
        };
        match seen.insert((clip, question.clone()), (reply.clone(), place.clone())) {
            Some((other, other_place)) if other != reply => {
                let [class, other] = [&reply, &other].map(|reply| reply_in_words(reply).into());
                let at = dataset.rate.seconds(clip.first);
                return Err(place.error(Fault::TwoClasses { at, class, other, other_place }));
            }
            None if is_new => answers.push(Answer { clip, question, reply, from_source: false }),
            _ => {}
        }
    }
    let changed = answers.len();
    Ok((with_answers(dataset.clone(), answers)?, changed))
}
