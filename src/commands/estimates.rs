//! A job's estimates, for the terminal.

use tutti_core::settings::Settings;
use tutti_methods::{Estimates, Estimator};
use tutti_proto::v1;

use crate::error::{Error, Result};
use crate::print::{self, count, table};

pub fn of(result: &v1::JobResult) -> Result<Estimates> {
    serde_json::from_str(&result.estimates_json)
        .map_err(|cause| Error::failure(format!("bad estimates: {cause}")))
}

/// Prints the calibration and the estimates. `footer` follows them, except in JSON.
pub fn show(settings: &Settings, result: &v1::JobResult, footer: &str) -> Result<()> {
    let name = result.ensemble.as_ref().map_or("", |ensemble| &ensemble.name);
    let text = match settings.json {
        true => result.estimates_json.clone(),
        false => format!("{}\n{footer}", describe(name, &of(result)?)),
    };
    print::to_stdout(format!("{}\n", text.trim_end()).as_bytes())
}

fn describe(name: &str, estimates: &Estimates) -> String {
    let mut text = format!(
        "{name}: {}, classes {}\n\n",
        count(estimates.members, "member"),
        estimates.classes.join(", ")
    );
    text += &table(
        ["calibrated on", "clips", "accuracy", "vote accuracy", "MCQ", "EAQ"],
        estimates.calibration.points.iter().map(|point| {
            let [mcq, eaq] = [Estimator::Mcq, Estimator::Eaq]
                .map(|estimator| format!("{:.3}", point.qualities[&estimator]));
            [
                point.name.clone(),
                point.clips.to_string(),
                percent(point.accuracy),
                percent(point.vote_accuracy),
                mcq,
                eaq,
            ]
        }),
    );
    if estimates.datasets.is_empty() {
        return text;
    }
    let known = |share: Option<f64>| share.map_or_else(|| "-".into(), percent);
    text += "\n";
    text += &table(
        ["dataset", "clips", "estimate", "true accuracy", "range", "by MCQ", "by EAQ"],
        estimates.datasets.iter().map(|dataset| {
            let range = dataset.range.map(percent).join(" to ");
            let [mcq, eaq] =
                [Estimator::Mcq, Estimator::Eaq].map(|estimator| known(dataset.estimates[&estimator]));
            [
                dataset.name.clone(),
                dataset.clips.to_string(),
                percent(dataset.estimate),
                match dataset.labelled {
                    some if 0 < some && some < dataset.clips => {
                        format!("{} of {some}", known(dataset.accuracy))
                    }
                    _ => known(dataset.accuracy),
                },
                range,
                mcq,
                eaq,
            ]
        }),
    );
    for dataset in estimates.datasets.iter().filter(|dataset| dataset.trained_on > 0) {
        text += &format!(
            "{}: left out {} that the ensemble trained on\n",
            dataset.name,
            count(dataset.trained_on as usize, "clip")
        );
    }
    for dataset in estimates.datasets.iter().filter(|dataset| dataset.calibrated_on) {
        text += &format!(
            "{}: the ensemble is calibrated on it, so its estimate rests on its labels\n",
            dataset.name
        );
    }
    text
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}
