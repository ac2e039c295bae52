//! The sets of examples that a forest learns from. None is ever dropped, unless its dataset is removed.

use std::sync::Arc;

use tracing::{info, warn};
use tutti_core::Name;
use tutti_dataset::{Known, Topic};
use tutti_proto::v1;
use tutti_store::Dataset;

use super::Arguments;
use crate::datasets;
use crate::error::{Error, Result};
use crate::session::Session;

/// The examples for learning on `clips`: all that the `earlier` forest learnt from, then those of the flags.
pub async fn read(
    session: &mut Session,
    arguments: &Arguments,
    clips: &Name,
    earlier: Option<(&v1::Ensemble, &Topic)>,
) -> Result<Vec<(Name, Arc<Dataset>)>> {
    let mut names = match earlier {
        Some((forest, topic)) => learnt_from(session, forest, topic, clips).await?,
        None => Vec::new(),
    };
    for given in &arguments.examples {
        let name = resolve(session, &arguments.name, given).await?;
        if name == *clips {
            return Err(Error::mistake(format!(
                "{name} cannot be its own examples; its labels count anyway"
            )));
        }
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let mut sets = Vec::new();
    for name in names {
        let dataset = datasets::current(session, &name).await?;
        sets.push((name, dataset));
    }
    Ok(sets)
}

/// The datasets other than `clips` that have taught `forest`.
async fn learnt_from(
    session: &mut Session,
    forest: &v1::Ensemble,
    topic: &Topic,
    clips: &Name,
) -> Result<Vec<Name>> {
    let (catalog, mut names) = (session.catalog().await?, Vec::new());
    let examples = forest.trees.iter().flat_map(|trees| &trees.examples).map(|name| (name, false));
    for (name, was_asked) in examples.chain(forest.trained_on.iter().map(|on| (&on.name, true))) {
        let name: Name = name.parse()?;
        if name == *clips {
            continue;
        }
        let Ok(digest) = datasets::find(&catalog, &name) else {
            warn!("{} no longer learns from {name}, which has been removed", forest.name);
            continue;
        };
        if was_asked {
            // As examples, clips without any label would all be taken for positives.
            if Known::of(&*session.dataset(digest).await?).labelled(topic).is_empty() {
                continue;
            }
            info!("{} goes on from the labels of {name}", forest.name);
        }
        names.push(name);
    }
    Ok(names)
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
            Ok(digest) if datasets::is_same_source(&session.dataset(digest).await?.source, given) => {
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
