//! Messages in words, as both the terminal and the pages show them.

use tutti_core::Recipe;

use crate::{Malformed, required, v1};

/// An ensemble's size and recipe.
pub fn recipe(ensemble: &v1::Ensemble) -> Result<String, Malformed> {
    if let Some(trees) = &ensemble.trees {
        return Ok(format!(
            "{} on {}, seed {}",
            count(ensemble.size(), "tree"),
            trees.extractor()?,
            trees.seed
        ));
    }
    let Recipe { epochs, batch, seed, precision } = required(ensemble.recipe, "recipe")?.try_into()?;
    let (members, epochs) = (count(ensemble.members.len(), "member"), count(epochs.get() as usize, "epoch"));
    Ok(format!("{members}, {epochs}, batch {batch}, seed {seed}, {precision}"))
}

/// What a retrained ensemble came from.
pub fn descent(parent: &v1::Parent) -> String {
    let with = Vec::from_iter(parent.datasets.iter().map(|version| version.name.as_str())).join(", ");
    let (labels, start) =
        (count(parent.labels as usize, "new label"), if parent.warm { "warm" } else { "from scratch" });
    format!("{} retrained {start}, with {labels} of {with}", parent.name)
}

/// How many labels a forest has of each of its `classes`.
pub fn labels(classes: &[String], labelled: &v1::Labelled) -> String {
    Vec::from_iter(classes.iter().zip(&labelled.clips).map(|(class, clips)| format!("{class} {clips}")))
        .join(", ")
}

/// How far a job has got, or why it failed.
pub fn progress(job: &v1::Job) -> String {
    let Some(progress) = &job.progress else { return job.error().into() };
    let outlook =
        progress.waiting.clone().or(progress.seconds_left.map(|left| format!("{} left", rough_time(left))));
    format!(
        "{} {:.0}%{}",
        progress.stage,
        progress.share * 100.0,
        outlook.map_or_else(String::new, |text| format!(", {text}"))
    )
}

/// Such as "1 clip" or "2 clips".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A length of time, no more exactly than a forecast deserves.
pub fn rough_time(seconds: f64) -> String {
    match seconds {
        ..90.0 => format!("{:.0} s", seconds.ceil()),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.1} h", seconds / 3600.0),
        _ => format!("{:.1} days", seconds / 86_400.0),
    }
}
