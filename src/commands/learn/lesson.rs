//! `tutti learn`, when it makes forests.

use serde_json::{Map, Value, json};
use tonic::Streaming;
use tracing::{info, warn};
use tutti_core::Name;
use tutti_dataset::Topic;
use tutti_proto::{Connection, is_transient, name_is_taken, stopped, v1, words};

use super::Arguments;
use super::material::Sources;
use crate::commands::pages::{self, Opening};
use crate::error::{Error, Result};
use crate::print::{self, table};
use crate::session::Session;
use crate::signals::stop_awaited;

pub async fn run(session: &mut Session, arguments: &Arguments) -> Result<()> {
    arguments.opening.check(session)?;
    let request = prepare(session, arguments).await?;
    let live = v1::Lesson { live: (!arguments.fit).then(|| arguments.name.to_string()), ..request.clone() };
    let (learnt, updates) = begin(session, &live).await?;
    let Some(desk) = &learnt.desk else {
        if !arguments.fit {
            info!("every clip has a label, so there is nothing to ask");
        }
        show(session, &request, &learnt)?;
        return match request.topics.iter().zip(&learnt.topics).find(|(_, labelled)| !labelled.fitted) {
            Some((topic, _)) => Err(Error::mistake(unfitted(topic))),
            None => Ok(()),
        };
    };
    ask(session, &arguments.opening, desk, &live, updates).await?;

    // The refit for the last answer may have been cut short.
    let (learnt, _) = begin(session, &request).await?;
    for (topic, labelled) in request.topics.iter().zip(&learnt.topics) {
        let (name, labels) = (&topic.ensemble, words::labels(&topic.classes, labelled));
        match labelled.fitted {
            true => {
                info!("{name} has learnt from {labels}; `tutti predict` runs it, and this command goes on")
            }
            false => warn!("{}, and has {labels}", unfitted(topic)),
        }
    }
    Ok(())
}

fn unfitted(topic: &v1::Topic) -> String {
    format!("{} needs labels of two classes", topic.ensemble)
}

/// Has the forests fitted and named. A live lesson lasts as long as its updates are kept.
async fn begin(session: &mut Session, lesson: &v1::Lesson) -> Result<(v1::Learnt, Streaming<v1::Learnt>)> {
    let begin = async |to: Connection| {
        let mut updates = to.coordinator().learn(lesson.clone()).await?;
        let first = updates.get_mut().message().await?.ok_or_else(stopped)?;
        Ok(updates.map(|updates| (first, updates)))
    };
    session.call_on(begin).await
}

/// Keeps the lesson's page working until Ctrl-C, whatever becomes of the coordinator.
async fn ask(
    session: &mut Session,
    opening: &Opening,
    desk: &str,
    lesson: &v1::Lesson,
    mut updates: Streaming<v1::Learnt>,
) -> Result<()> {
    let mut outlast = async |session: &mut Session| {
        let broken = loop {
            match updates.message().await {
                Ok(Some(_)) => {}
                Ok(None) => break stopped(),
                Err(status) if is_transient(&status) => break status,
                Err(status) => return Err(status.into()),
            }
        };
        session.recover(&broken).await?;
        updates = begin(session, lesson).await?.1;
        Ok(())
    };
    let stop = stop_awaited();
    pages::serve_across(session, opening, &tutti_web::desk_path(desk), &mut outlast).await?;
    if !opening.share {
        return Ok(());
    }
    info!("the page works until Ctrl-C");
    let follow = async {
        loop {
            outlast(session).await?;
        }
    };
    tokio::select! {
        () = stop => Ok(()),
        lost = follow => lost,
    }
}

/// Reads the sources and has their features computed.
async fn prepare(session: &mut Session, arguments: &Arguments) -> Result<v1::Lesson> {
    let several = Topic::of_classes(arguments.sounds.clone()).classes();
    let names = match several.len() {
        0 | 1 => vec![arguments.name.clone()],
        _ => several
            .iter()
            .map(|sound| format!("{}-{sound}", arguments.name).parse())
            .collect::<Result<Vec<Name>, _>>()?,
    };
    let mut earlier = session.catalog().await?.ensembles;
    earlier.retain(|ensemble| names.iter().any(|name| name.as_str() == ensemble.name));
    if let Some(networks) = earlier.iter().find(|ensemble| ensemble.trees.is_none()) {
        return Err(name_is_taken(&networks.name, "networks").into());
    }
    let sources = Sources::read(session, arguments, &earlier).await?;
    let (job, _) = sources.extract(session).await?;
    let topic =
        |(name, topic): (&Name, &Topic)| v1::Topic { ensemble: name.to_string(), classes: topic.classes() };
    let before = earlier.first().and_then(|forest| Some(forest.trees.as_ref()?.seed));
    let seed = arguments.seed.or(before).unwrap_or(session.settings.seed);
    Ok(v1::Lesson { job, topics: names.iter().zip(&sources.topics).map(topic).collect(), seed, live: None })
}

fn show(session: &Session, request: &v1::Lesson, learnt: &v1::Learnt) -> Result<()> {
    let (mut forests, mut rows) = (Vec::new(), Vec::new());
    for (v1::Topic { ensemble, classes }, labelled) in request.topics.iter().zip(&learnt.topics) {
        let v1::Labelled { clips, unlabelled, fitted } = labelled;
        let labels: Map<_, _> =
            classes.iter().cloned().zip(clips.iter().map(|&clips| Value::from(clips))).collect();
        forests
            .push(json!({ "name": ensemble, "labels": labels, "unlabelled": unlabelled, "fitted": fitted }));
        rows.push([ensemble.clone(), words::labels(classes, labelled), unlabelled.to_string()]);
    }
    print::result(
        &session.settings,
        &json!({ "forests": forests }),
        &table(["forest", "labels", "unlabelled"], rows),
    )
}
