//! What is to be learnt, from the flags or else from the labels at hand.

use tracing::info;
use tutti_dataset::{Known, Topic};
use tutti_methods::learning::{Labelled, MAX_CLASSES};

use super::Arguments;
use crate::error::{Error, Result};

/// The topics. `earlier` is that of the forest that has the name already.
pub fn choose(
    arguments: &Arguments,
    known: &Known,
    examples: &[Known],
    earlier: Option<Topic>,
) -> Result<Vec<Topic>> {
    let each = || std::iter::once(known).chain(examples);
    let classes = Topic::of_classes(each().flat_map(Known::classes));
    let sounds = Topic::of_classes(each().flat_map(Known::sounds));
    let name = arguments.name.as_str();
    let each_of = |sounds: Topic| sounds.classes().into_iter().map(Topic::Sound).collect();
    let (is_class, count) = (classes.class(name).is_some(), classes.classes().len());
    let topics = match earlier {
        _ if !arguments.sounds.is_empty() => each_of(Topic::of_classes(arguments.sounds.clone())),
        // Of two spellings the first stays, which is the dataset's.
        _ if !arguments.classes.is_empty() => {
            let asked = Topic::of_classes(arguments.classes.clone());
            if let Some(other) = classes.classes().into_iter().find(|class| asked.class(class).is_none()) {
                return Err(Error::mistake(format!(
                    "some clips are labelled {other:?}, which --classes lacks; add it, or ask yes or no with --sounds"
                )));
            }
            vec![Topic::of_classes([classes.classes(), asked.classes()].concat())]
        }
        Some(Topic::Classes(earlier)) => vec![Topic::of_classes([classes.classes(), earlier].concat())],
        Some(sound) => vec![sound],
        None if is_class && count == 2 => vec![classes],
        None if is_class || sounds.class(name).is_some() || examples.iter().any(Known::is_empty) => {
            vec![Topic::Sound(name.into())]
        }
        None if count > 1 => {
            info!(
                "no label is called {name:?}, so it learns the classes that there are; --sounds asks after a new sound"
            );
            vec![classes]
        }
        None if arguments.simulate && !sounds.classes().is_empty() => {
            return Err(Error::mistake(format!(
                "no label is called {name:?}; give one of these as NAME, or several with --sounds: {}",
                sounds.classes().join(", ")
            )));
        }
        None => vec![Topic::Sound(name.into())],
    };
    let unfit =
        |topic: &Topic| Some(topic.classes().len()).filter(|count| !(2..=MAX_CLASSES).contains(count));
    if let Some(count) = topics.iter().find_map(unfit) {
        return Err(Error::mistake(format!("a forest tells 2 to {MAX_CLASSES} classes apart, not {count}")));
    }
    for set in examples.chunks(1) {
        if set[0].is_empty() && topics.len() > 1 {
            return Err(Error::mistake(
                "for several sounds, put the examples of each in a subfolder of its name",
            ));
        }
        if topics.iter().all(|topic| Known::examples(set, topic, name, 0).is_empty()) {
            return Err(Error::mistake(format!(
                "no example is known to be of {}; put them in subfolders of those names",
                topics.iter().flat_map(Topic::classes).collect::<Vec<_>>().join(", ")
            )));
        }
    }
    Ok(topics)
}

/// The class that is looked for: the sound, the class that the forest is named after, or the rarer of two.
pub fn positive(topic: &Topic, name: &str, labelled: &[Labelled]) -> Option<u16> {
    let clips = |class: &u16| labelled.iter().filter(|(_, other)| other == class).count();
    let rarer = || (0..2).min_by_key(clips);
    topic.namesake(name).or_else(rarer).filter(|_| topic.classes().len() == 2)
}
