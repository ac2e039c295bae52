//! `tutti ensemble`.

use futures::TryStreamExt;
use serde_json::{Value, json};
use tutti_core::{Name, Recipe};
use tutti_proto::words::{descent, recipe};
use tutti_proto::{digests, is_a_forest, parse, required, unknown, v1};
use tutti_store::{Member, TrainingSet};

use super::forest;
use crate::args::EnsembleCommand;
use crate::datasets::Company;
use crate::error::{Error, Result};
use crate::outputs::Folder;
use crate::print::{self, count, table};
use crate::session::Session;

pub async fn perform(session: &mut Session, command: EnsembleCommand) -> Result<()> {
    match command {
        EnsembleCommand::List => list(session).await,
        EnsembleCommand::Show { name } => show(session, &name).await,
        EnsembleCommand::Export { name, dir } => export(session, &name, &dir).await,
        EnsembleCommand::Remove { name } => {
            session
                .call(async |mut client| {
                    client.remove_ensemble(v1::EnsembleRef { name: name.to_string() }).await
                })
                .await?;
            let text = format!("removed the ensemble {name}; `tutti gc` frees its space");
            print::result(&session.settings, &json!({ "removed": name }), &text)
        }
    }
}

/// From here on, sources are read at its rate.
pub async fn find(session: &mut Session, name: &Name) -> Result<v1::Ensemble> {
    let ensembles = session.catalog().await?.ensembles;
    let found = ensembles.iter().find(|ensemble| ensemble.name == name.as_str()).cloned();
    let found = found.ok_or_else(|| {
        unknown("ensemble", name.as_str(), ensembles.iter().map(|ensemble| &*ensemble.name))
    })?;
    session.company = Some(Company::Ensemble(parse(&found.training)?));
    Ok(found)
}

/// [`find`], for what a forest cannot do.
pub async fn networks(session: &mut Session, name: &Name) -> Result<v1::Ensemble> {
    let ensemble = find(session, name).await?;
    if ensemble.trees.is_some() { Err(is_a_forest(name.as_str()).into()) } else { Ok(ensemble) }
}

pub async fn training_set(session: &Session, ensemble: &v1::Ensemble) -> Result<TrainingSet> {
    Ok(session.store.get(parse(&ensemble.training)?).await?)
}

pub fn parent_json(parent: &v1::Parent) -> Value {
    let v1::Parent { name, members, warm, datasets, labels } = parent;
    let datasets = Vec::from_iter(datasets.iter().map(|it| json!({ "name": it.name, "version": it.digest })));
    json!({ "name": name, "members": members, "warm": warm, "datasets": datasets, "labels": labels })
}

/// An ensemble as JSON, and as a row under [`HEADING`].
async fn summary(session: &Session, ensemble: &v1::Ensemble) -> Result<(Value, [String; 5])> {
    let set = training_set(session, ensemble).await?;
    let trained_on = &required(ensemble.trained_on.as_ref(), "trained_on")?.name;
    let calibration: Vec<_> = ensemble.calibration.iter().map(|version| version.name.as_str()).collect();
    let json = json!({
        "name": ensemble.name,
        "classes": set.classes,
        "trained_on": trained_on,
        "clips": set.examples.len(),
        "rate": set.rate,
        "recipe": ensemble.recipe.map(Recipe::try_from).transpose()?,
        "trees": ensemble.trees.as_ref().map(forest::json).transpose()?,
        "members": ensemble.members,
        "referee": ensemble.referee,
        "calibration": calibration,
        "parent": ensemble.parent.as_ref().map(parent_json),
    });
    let trained_on = ensemble.parent.as_ref().map_or_else(|| trained_on.clone(), descent);
    let trained_on = format!("{trained_on} ({} at {} Hz)", count(set.examples.len(), "clip"), set.rate);
    Ok((
        json,
        [
            ensemble.name.clone(),
            recipe(ensemble)?,
            trained_on,
            set.classes.join(", "),
            calibration.join(", "),
        ],
    ))
}

const HEADING: [&str; 5] = ["ensemble", "recipe", "trained on", "classes", "calibrated on"];

async fn list(session: &mut Session) -> Result<()> {
    let ensembles = session.catalog().await?.ensembles;
    let summaries =
        futures::future::try_join_all(ensembles.iter().map(|ensemble| summary(session, ensemble))).await?;
    let (json, rows): (Vec<_>, Vec<_>) = summaries.into_iter().unzip();
    print::result(&session.settings, &json.into(), &table(HEADING, rows))
}

async fn show(session: &mut Session, name: &Name) -> Result<()> {
    let ensemble = find(session, name).await?;
    let (json, row) = summary(session, &ensemble).await?;
    let members =
        ensemble.members.iter().enumerate().map(|(index, digest)| [index.to_string(), digest.clone()]);
    let members = members.chain(ensemble.referee.iter().map(|digest| ["referee".into(), digest.clone()]));
    let members = if ensemble.trees.is_some() { String::new() } else { table(["member", "digest"], members) };
    print::result(&session.settings, &json, &format!("{}\n{members}", table(HEADING, [row])))
}

async fn export(session: &mut Session, name: &Name, dir: &str) -> Result<()> {
    let ensemble = find(session, name).await?;
    let (out, set) = (Folder::open(&session.settings, dir).await?, training_set(session, &ensemble).await?);
    let classes = &set.classes;
    let file_of = |index: usize| format!("member-{index:02}.safetensors");
    let surplus = file_of(ensemble.members.len());
    if out.read(&surplus).await?.is_some() {
        let dir = &out.location;
        return Err(Error::mistake(format!(
            "{dir} has {surplus}, of a larger ensemble, and the two would mix"
        )));
    }
    let (mut members, mut files) =
        (session.store.get_each::<Member>(&digests(&ensemble.members)?), Vec::new());
    while let Some(member) = members.try_next().await? {
        let file = file_of(files.len());
        out.write(&file, tutti_nets::to_safetensors(&member, classes)?).await?;
        files.push(file);
    }
    let labels =
        set.examples.iter().map(|example| (example.clip, classes[usize::from(example.class)].as_str()));
    let mut csv = Vec::new();
    tutti_report::write_trained_on(&mut csv, labels).map_err(Error::failure)?;
    out.write("trained-on.csv", csv).await?;
    let members = if files.is_empty() { String::new() } else { count(files.len(), "member") + " and " };
    let text = format!("wrote {members}trained-on.csv to {}", out.location);
    print::result(
        &session.settings,
        &json!({ "out": out.location.to_string(), "files": files, "classes": classes }),
        &text,
    )
}
