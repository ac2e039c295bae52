//! `tutti retrain`.

use clap::Args;
use serde_json::json;
use tutti_core::Name;
use tutti_core::settings::Settings;
use tutti_methods::{DatasetEstimate, Estimates};
use tutti_proto::{required, v1, words};

use super::estimates::{self, percent, span};
use super::{ensemble, work};
use crate::args::{Detach, Recipe};
use crate::datasets;
use crate::error::Result;
use crate::print::{self, table};
use crate::session::Session;

#[derive(Args)]
#[command(mut_arg("members", |arg| arg.help("Networks in the ensemble [default: as before]")))]
#[command(mut_arg("epochs", |arg| arg.help("Passes over the training set [default: as before, or a quarter if warm]")))]
#[command(mut_arg("batch", |arg| arg.help("Clips in a step [default: as before]")))]
#[command(mut_arg("seed", |arg| arg.help("The root of all randomness [default: as before]")))]
pub struct Arguments {
    /// The ensemble
    name: Name,
    /// The datasets whose labels join its training set
    #[arg(long, value_name = "DATASET", num_args = 1.., required = true)]
    with: Vec<String>,
    /// What to call the new ensemble
    #[arg(long = "as", value_name = "NEW")]
    new: Name,
    /// Go on from the old members' weights, in place of starting from scratch
    #[arg(long)]
    warm: bool,
    /// More datasets on which to compare the two
    #[arg(long, value_name = "DATASET", num_args = 1..)]
    estimate: Vec<String>,
    #[command(flatten)]
    recipe: Recipe,
    #[command(flatten)]
    detach: Detach,
}

pub async fn retrain(session: &mut Session, arguments: Arguments) -> Result<()> {
    let Arguments { name, with, new, warm, estimate, recipe, detach } = arguments;
    let Recipe { members, epochs, batch, seed } = recipe;
    let parent = work::using(session, &name, detach).await?.ensemble;
    let datasets = datasets::resolve_all(session, &with).await?;
    let request = v1::JobRequest {
        ensemble: new.to_string(),
        retrain: Some(v1::Retrain { parent, datasets, warm, members, epochs, batch, seed }),
        estimate: datasets::resolve_all(session, &estimate).await?,
        ..Default::default()
    };
    work::submit_and_show(session, request, detach).await
}

/// Prints the old ensemble's figures beside the new one's.
pub fn show(settings: &Settings, result: &v1::JobResult, before: &str) -> Result<()> {
    let (before, after) = (estimates::parse(before)?, estimates::of(result)?);
    let new = required(result.ensemble.as_ref(), "ensemble")?;
    let parent = required(new.parent.as_ref(), "parent")?;
    let text = format!(
        "{}: {}\n{}\n\n{}\nBoth are measured on the clips that neither trained on.",
        new.name,
        words::recipe(new)?,
        words::descent(parent),
        table(["dataset", "clips", "figure", &parent.name, &new.name], rows(&before, &after)),
    );
    let json = json!({
        "name": new.name,
        "parent": ensemble::parent_json(parent),
        "before": before,
        "after": after,
    });
    print::result(settings, &json, &text)
}

fn rows(before: &Estimates, after: &Estimates) -> Vec<[String; 5]> {
    let mut rows = Vec::new();
    for new in &after.calibration.points {
        for old in before.calibration.points.iter().filter(|old| old.name == new.name) {
            let [old, now] = [old.accuracy, new.accuracy].map(percent);
            rows.push([new.name.clone(), new.clips.to_string(), "true accuracy".into(), old, now]);
        }
    }
    for (old, new) in before.datasets.iter().zip(&after.datasets) {
        let mut row = |figure: &str, clips: u64, of: fn(&DatasetEstimate) -> Option<String>| {
            let both = of(old).zip(of(new));
            rows.extend(
                both.map(|(old, now)| [new.name.clone(), clips.to_string(), figure.into(), old, now]),
            );
        };
        row("estimate", new.clips, |it| Some(format!("{} ({})", percent(it.estimate), span(it.range))));
        row("true accuracy", new.labelled, |it| it.accuracy.map(percent));
        row("audit", new.clips, |it| {
            it.audit.map(|audit| format!("{} ({})", percent(audit.accuracy), span(audit.interval)))
        });
    }
    rows
}
