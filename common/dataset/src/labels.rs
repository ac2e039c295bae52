//! A clip's label: its source's, unless an answer to a queue says otherwise.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use tutti_core::ClipId;
use tutti_store::{Answer, Clip, Dataset, Label, NO, Named, Origin, Question, Reply, YES};

use crate::classes::{MAX_CLASSES, key};
use crate::sheets::Stated;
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
pub(crate) fn source_classes(
    dataset: &Dataset<impl Named>,
) -> impl Iterator<Item = (Clip, Option<&str>)> + Clone {
    let overruled: HashMap<_, _> =
        dataset.overruled.iter().map(|(id, class)| (*id, class.as_str())).collect();
    let class = move |clip: &Clip| match clip.label? {
        Label { class, origin: Origin::Source } => Some(dataset.classes[usize::from(class)].as_str()),
        _ => overruled.get(&dataset.id(clip)).copied(),
    };
    dataset.clips.iter().map(move |clip| (*clip, class(clip)))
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
    let from_source = source_classes(&dataset);
    let clips = from_source.map(|(clip, class)| (clip, class.and_then(|class| Some(&**names.get(class)?))));
    let clips = clips.collect();
    for answer in answers {
        match answer.question {
            Question::Audit(_) => dataset.audits.answers.push(answer),
            Question::Queue | Question::Has(_) => dataset.imported.push(answer),
        }
    }
    set_clips(&mut dataset, clips).map(|()| dataset)
}

/// Adds those of a source's answers that differ from what the source said before. So an edit to it holds, and
/// reading it again unedited does not undo a later answer.
pub(crate) fn take_queued(dataset: &mut Dataset, queued: Vec<Answer>) {
    let asked = |answer: &Answer| (answer.clip, answer.question.clone());
    let earlier = dataset.imported.iter().filter(|answer| answer.from_source);
    let earlier: HashMap<_, _> = earlier.map(|answer| (asked(answer), answer.reply.clone())).collect();
    // A table that was joined from several may have an empty row for a clip, and a filled one.
    let mut now = IndexMap::new();
    for answer in queued {
        if answer.reply != Reply::Withdrawn || !now.contains_key(&asked(&answer)) {
            now.insert(asked(&answer), answer);
        }
    }
    let is_new = |answer: &Answer| *earlier.get(&asked(answer)).unwrap_or(&Reply::Withdrawn) != answer.reply;
    dataset.imported.extend(now.into_values().filter(is_new));
}

/// The answer in a row of a queue or an export that is read as a source.
pub(crate) fn queued(clip: ClipId, origin: &str, label: Option<String>) -> Result<Answer, Fault> {
    let question = match Stated::of(origin) {
        Some(Stated::Asked(question)) => question,
        _ => Question::Queue,
    };
    let reply = match label {
        None => Reply::Withdrawn,
        Some(label) if question != Question::Queue => yes_or_no(label)?,
        // An export has a queue's classes only, so there "unsure" is the name of one.
        Some(label) if origin.is_empty() && key(&label) == UNSURE => Reply::Unsure,
        Some(class) => Reply::Class(class),
    };
    Ok(Answer { clip, question, reply, from_source: true })
}

pub(crate) fn yes_or_no(label: String) -> Result<Reply, Fault> {
    match key(&label).as_str() {
        class @ (YES | NO) => Ok(Reply::Class(class.into())),
        UNSURE => Ok(Reply::Unsure),
        _ => Err(Fault::UnknownLabel { label, known: vec![YES.into(), NO.into()] }),
    }
}

/// For each clip, every label that holds: its source's, a queue's that overrules that, its audits', and whether it
/// has each sound that it was asked about.
pub fn all_labels(dataset: &Dataset) -> Vec<Vec<(&str, Stated)>> {
    let mut others = HashMap::<_, Vec<_>>::new();
    for Answer { clip, question, reply, .. } in dataset.history().filter(|it| it.question != Question::Queue)
    {
        let (own, origin) = (others.entry(*clip).or_default(), Stated::Asked(question.clone()));
        own.retain(|(_, other)| *other != origin);
        own.extend((*reply != Reply::Withdrawn).then(|| (reply_in_words(reply), origin)));
    }
    let labels = |(clip, source): (Clip, Option<_>)| {
        let queue = clip.label.filter(|label| label.origin == Origin::Queue);
        let queue =
            queue.map(|label| (&*dataset.classes[usize::from(label.class)], Stated::Asked(Question::Queue)));
        let others = others.get(&dataset.id(&clip)).into_iter().flatten().cloned();
        source.map(|class| (class, Stated::Source)).into_iter().chain(queue).chain(others).collect()
    };
    source_classes(dataset).map(labels).collect()
}
