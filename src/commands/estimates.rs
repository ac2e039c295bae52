//! Estimates, for the terminal.

use std::collections::BTreeSet;

use tutti_core::settings::Settings;
use tutti_methods::{CalibrationPoint, ClassScore, DatasetEstimate, Estimates, Estimator};
use tutti_proto::v1;

use crate::error::{Error, Result};
use crate::print::{self, count, table};

/// The most classes that are named for a dataset.
const CLASSES_SHOWN: usize = 4;

pub fn of(result: &v1::JobResult) -> Result<Estimates> {
    parse(&result.estimates_json)
}

pub fn parse(json: &str) -> Result<Estimates> {
    serde_json::from_str(json).map_err(|cause| Error::failure(format!("bad estimates: {cause}")))
}

/// Prints the calibration and the estimates. `footer` follows them, except in JSON.
pub fn show(settings: &Settings, result: &v1::JobResult, footer: &str) -> Result<()> {
    let name = result.ensemble.as_ref().map_or("", |ensemble| &ensemble.name);
    let text = match settings.json {
        true => result.estimates_json.clone(),
        false => format!("{}\n{footer}", describe(Some(name), &of(result)?)),
    };
    print::to_stdout(format!("{}\n", text.trim_end()).as_bytes())
}

/// [`show`], for an ensemble that is not Tutti's.
pub fn show_foreign(settings: &Settings, estimates: &Estimates) -> Result<()> {
    let json = serde_json::to_value(estimates).map_err(Error::failure)?;
    print::result(settings, &json, &describe(None, estimates))
}

/// Fails if an estimate is under `least`.
pub fn check(estimates: &Estimates, least: Option<f64>) -> Result<()> {
    let Some(least) = least else { return Ok(()) };
    let under = estimates.datasets.iter().filter(|dataset| dataset.estimate < least);
    let under: Vec<_> = under.map(|dataset| format!("{} at {:.4}", dataset.name, dataset.estimate)).collect();
    match under.is_empty() {
        true => Ok(()),
        false => Err(Error::Below(format!("estimated under {least}: {}", under.join(", ")))),
    }
}

fn describe(name: Option<&str>, estimates: &Estimates) -> String {
    let (members, classes) = (count(estimates.members, "member"), estimates.classes.join(", "));
    let mut text = format!("{}: {members}, classes {classes}\n\n", name.unwrap_or("the ensemble"));
    text += &calibration(estimates);
    text += &format!("\n{}", by_class(estimates));
    if estimates.datasets.is_empty() {
        return text;
    }

    let headline = |dataset: &DatasetEstimate| {
        let truth = match dataset.labelled {
            some if 0 < some && some < dataset.clips => format!("{} of {some}", known(dataset.accuracy)),
            _ => known(dataset.accuracy),
        };
        let truth = truth + &dataset.baseline.map(|it| format!(" ({})", percent(it))).unwrap_or_default();
        let [estimate, vote] = [dataset.estimate, dataset.vote_estimate].map(percent);
        let mix = class_mix(&estimates.classes, &dataset.class_mix);
        [dataset.name.clone(), dataset.clips.to_string(), estimate, span(dataset.range), truth, vote, mix]
    };
    let is_labelled = estimates.datasets.iter().any(|dataset| dataset.labelled > 0);
    let truth = if is_labelled { "true accuracy (commonest label)" } else { "true accuracy" };
    let heading = ["dataset", "clips", "estimate", "range", truth, "vote estimate", "estimated class mix"];
    text += &format!("\n{}", table(heading, estimates.datasets.iter().map(headline)));

    let mut others: BTreeSet<_> =
        estimates.datasets.iter().flat_map(|dataset| dataset.estimates.keys()).collect();
    others.remove(&estimates.estimator);
    let heading =
        Vec::from_iter(["by others".into()].into_iter().chain(others.iter().map(ToString::to_string)));
    let by_others = |dataset: &DatasetEstimate| {
        let figures = others.iter().map(|other| known(dataset.estimates.get(other).copied().flatten()));
        Vec::from_iter([dataset.name.clone()].into_iter().chain(figures))
    };
    text += &format!("\n{}\n", table(heading, estimates.datasets.iter().map(by_others)));
    text += &match (estimates.estimator, estimates.calibration.referee_weight) {
        (Estimator::Blend, Some(weight)) => format!(
            "the estimate weighs agreement with the referee (RAQ) by {weight:.2}, and among the members (SAQ) by {:.2}",
            1.0 - weight
        ),
        (estimator, _) => format!("the estimate is {estimator}'s"),
    };
    text += "\nits range is not a confidence interval: that takes an audit\n";
    for dataset in &estimates.datasets {
        text.extend(remarks(name, dataset).iter().map(|remark| format!("{}: {remark}\n", dataset.name)));
    }
    text
}

fn calibration(estimates: &Estimates) -> String {
    let points = &estimates.calibration.points;
    let qualities = [Estimator::Raq, Estimator::Saq, Estimator::Mcq, Estimator::Eaq];
    let qualities = Vec::from_iter(
        qualities.iter().filter(|it| points.iter().all(|point| point.qualities.contains_key(it))),
    );
    let referee = estimates.calibration.referee_weight.map(|_| "referee's");
    let heading = ["calibrated on", "clips", "accuracy", "vote's"]
        .into_iter()
        .chain(referee)
        .chain(["commonest label"]);
    let heading = heading.map(String::from).chain(qualities.iter().map(ToString::to_string));
    let row = |point: &CalibrationPoint| {
        let mut row = vec![point.name.clone(), point.clips.to_string()];
        row.extend([point.accuracy, point.vote_accuracy].map(percent));
        row.extend(referee.map(|_| known(point.referee_accuracy)));
        row.push(percent(point.baseline));
        row.extend(qualities.iter().map(|quality| format!("{:.3}", point.qualities[quality])));
        row
    };
    table(Vec::from_iter(heading), points.iter().map(row))
}

fn by_class(estimates: &Estimates) -> String {
    let class = if estimates.classes.len() > CLASSES_SHOWN { "worst classes" } else { "class" };
    let row = |ClassScore { set, class, precision, recall }| {
        [set.into(), class.into(), known(precision), known(recall)]
    };
    table(
        ["the vote on", class, "precision", "recall"],
        estimates.class_scores(CLASSES_SHOWN).into_iter().map(row),
    )
}

/// What a reader must know of a dataset's estimate.
fn remarks(ensemble: Option<&str>, dataset: &DatasetEstimate) -> Vec<String> {
    let mut remarks = Vec::new();
    if let Some(audit) = &dataset.audit {
        remarks.push(format!(
            "its audit of {} finds {}, with 95% confidence {}; for the vote, {} and {}",
            count(audit.clips as usize, "clip"),
            percent(audit.accuracy),
            span(audit.interval),
            percent(audit.vote_accuracy),
            span(audit.vote_interval),
        ));
        if audit.unsure > 0 {
            remarks.push(format!(
                "unsure or unanswered, and so counted both ways: {}",
                count(audit.unsure as usize, "clip")
            ));
        }
    }
    if !dataset.unlike.is_empty() {
        let advice = match ensemble {
            _ if dataset.audit.is_some() => "go by its audit".into(),
            Some(ensemble) => format!("check the estimate with `tutti audit {ensemble} {}`", dataset.name),
            None => "check the estimate by labelling a random sample".into(),
        };
        let ways = Vec::from_iter(dataset.unlike.iter().map(ToString::to_string)).join(", and ");
        remarks.push(format!("unlike anything calibrated on: {ways}; {advice}"));
    }
    if dataset.trained_on > 0 {
        remarks.push(format!(
            "left out {} that the ensemble trained on",
            count(dataset.trained_on as usize, "clip")
        ));
    }
    if dataset.calibrated_on {
        remarks.push("the ensemble is calibrated on it, so its estimate rests on its labels".into());
    }
    remarks
}

/// The commonest classes first, so that the first share is the accuracy of always answering with one class.
fn class_mix(classes: &[String], shares: &[f64]) -> String {
    let mut mix: Vec<_> = classes.iter().zip(shares).collect();
    mix.sort_by(|a, b| b.1.total_cmp(a.1));
    let shown =
        mix.iter().take(CLASSES_SHOWN).map(|(class, share)| format!("{class} {:.0}%", 100.0 * **share));
    Vec::from_iter(shown.chain((mix.len() > CLASSES_SHOWN).then(|| "...".into()))).join(", ")
}

pub fn span(ends: [f64; 2]) -> String {
    ends.map(percent).join(" to ")
}

fn known(share: Option<f64>) -> String {
    share.map_or_else(|| "-".into(), percent)
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}
