//! Forests and their jobs, for the terminal.

use serde_json::{Value, json};
use tutti_core::settings::Settings;
use tutti_dataset::Topic;
use tutti_methods::Audit;
use tutti_proto::{required, v1};

use super::estimates::{percent, span};
use crate::error::{Error, Result};
use crate::print::{self, table};

/// The sound that an ensemble of these classes asks after, if it is a forest that does.
pub fn sound(ensemble: &v1::Ensemble, classes: &[String]) -> Option<String> {
    match Topic::of_forest(classes.into()) {
        Topic::Sound(sound) if ensemble.trees.is_some() => Some(sound),
        _ => None,
    }
}

pub fn json(trees: &v1::Trees) -> Result<Value> {
    let v1::Trees { forest, count, seed, examples, .. } = trees;
    let features = trees.extractor()?.to_string();
    Ok(json!({ "forest": forest, "count": count, "features": features, "seed": seed, "examples": examples }))
}

/// Prints what the audits of a forest's job show. A job that only computed features has nothing to show.
pub fn show(settings: &Settings, result: &v1::JobResult) -> Result<()> {
    let (mut datasets, mut rows) = (Vec::new(), Vec::new());
    for predicted in result.datasets.iter().filter(|predicted| predicted.audit_json.is_some()) {
        let name = &required(predicted.dataset.as_ref(), "dataset")?.name;
        let audit: Option<Audit> = serde_json::from_str(predicted.audit_json()).map_err(Error::failure)?;
        datasets.push(json!({ "name": name, "audit": audit }));
        let figures = audit.map_or_else(
            || vec!["all unsure".into()],
            |audit| {
                let [clips, unsure] = [audit.clips, audit.unsure].map(|clips| clips.to_string());
                let [vote, tree] =
                    [(audit.vote_accuracy, audit.vote_interval), (audit.accuracy, audit.interval)]
                        .map(|(share, interval)| format!("{} ({})", percent(share), span(interval)));
                vec![clips, unsure, vote, tree]
            },
        );
        rows.push([vec![name.clone()], figures].concat());
    }
    let heading = ["dataset", "audited", "unsure", "vote accuracy (95% confidence)", "accuracy of one tree"];
    let text = if rows.is_empty() { "the job has finished".into() } else { table(heading, rows) };
    let members = result.ensemble.as_ref().map(v1::Ensemble::size);
    print::result(settings, &json!({ "members": members, "datasets": datasets }), &text)
}
