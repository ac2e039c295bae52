//! The sets of examples that a forest learns from: those of the flags, and those that have taught it before.

use tracing::{info, warn};
use tutti_core::Name;
use tutti_dataset::{Known, Topic};
use tutti_proto::v1;
use tutti_store::Dataset;

use super::Arguments;
use crate::datasets;
use crate::error::{Error, Result};
use crate::session::Session;

pub type Set = (Name, Dataset);

/// Those of the flags, for learning on `clips`.
pub async fn given(session: &mut Session, arguments: &Arguments, clips: &Name) -> Result<Vec<Set>> {
    let mut sets = Vec::new();
    for given in &arguments.examples {
        let name = resolve(session, &arguments.name, given).await?;
        if name == *clips {
            return Err(Error::mistake(format!(
                "{name} cannot be its own examples; its labels count anyway"
            )));
        }
        sets.push((name.clone(), datasets::current(session, &name).await?));
    }
    Ok(sets)
}

/// The datasets other than `clips` that taught `forest` what it `was` about, and speak of one of the `topics`.
pub async fn inherited(
    session: &mut Session,
    (forest, was): &(&v1::Ensemble, Topic),
    topics: &[Topic],
    clips: &Name,
) -> Result<Vec<Set>> {
    let (catalog, own, mut sets) = (session.catalog().await?, &forest.name, Vec::new());
    let positive = |topic: &Topic| Some(topic.classes().swap_remove(topic.namesake(own)?.into()));
    let keeps_positives = matches!(topics, [topic] if positive(topic) == positive(was));
    let examples = forest.trees.iter().flat_map(|trees| &trees.examples).map(|name| (name, false));
    for (name, was_asked) in examples.chain(forest.trained_on.iter().map(|on| (&on.name, true))) {
        let name: Name = name.parse()?;
        let Ok(digest) = datasets::find(&catalog, &name) else {
            warn!("{own} no longer learns from {name}, which has been removed");
            continue;
        };
        if name == *clips && was_asked {
            continue;
        }
        let dataset = datasets::load(session, name.as_str(), digest).await?;
        let known = Known::of(&dataset);
        let speaks_of = |topic: &Topic| !known.labelled(topic).is_empty();
        // Examples without any label are all positives. Clips that were only there to be asked about are not.
        let are_positives = known.is_empty() && !was_asked;
        if name == *clips {
            if are_positives {
                return Err(Error::mistake(format!(
                    "{name} is {own}'s positives, so it has nothing to ask about"
                )));
            }
        } else if are_positives && keeps_positives || topics.iter().any(speaks_of) {
            if was_asked {
                info!("{own} goes on from the labels of {name}");
            }
            sets.push((name, dataset));
        } else if are_positives || speaks_of(was) {
            warn!("{own} no longer learns from {name}, which is about {}", was.classes().join(" / "));
        }
    }
    Ok(sets)
}

/// A path is read as FOREST-examples, with a number after it if another source has that name.
async fn resolve(session: &mut Session, forest: &Name, given: &str) -> Result<Name> {
    let catalog = session.catalog().await?;
    let is_named = catalog.datasets.iter().any(|dataset| dataset.name == given);
    if is_named || !std::path::Path::new(given).exists() {
        return datasets::resolve(session, given).await;
    }
    let (stem, mut free) = (format!("{forest}-examples"), None);
    for number in 1..=catalog.datasets.len() + 1 {
        let name: Name = if number == 1 { stem.parse()? } else { format!("{stem}-{number}").parse()? };
        match datasets::find(&catalog, &name) {
            Ok(digest) if datasets::is_same_source(&session.store.roster(digest).await?.source, given) => {
                free = Some(name);
                break;
            }
            Ok(_) => {}
            Err(_) => free = free.or(Some(name)),
        }
    }
    let name = free.expect("there are more numbers than datasets");
    datasets::add(session, &name, given, None).await.map(|_| name)
}
