//! The whole job in one command, on the user's audio or on synthetic audio.

use std::path::{Path, PathBuf};

use futures::TryStreamExt;
use serde_json::Value;
use tracing::info;
use tutti_proto::{digests, required, v1};
use tutti_report::Report;
use tutti_store::Member;

use super::{estimates, work};
use crate::args::{Detach, Queue, Run, Training};
use crate::datasets;
use crate::error::{Error, Result};
use crate::outputs::Folder;
use crate::session::Session;
use crate::tables::Voted;

const SYNTHETIC: &str = "These sets are synthetic: singing and accompaniment that Tutti made up. The networks \
    are real but barely trained, so the figures show how Tutti works, not how well.";

pub async fn run(session: &mut Session, arguments: Run) -> Result<()> {
    let Run { train, name, ensemble, estimate, out, training, queue, detach } = arguments;
    work::check(session, detach)?;
    let out = Folder::open(&session.settings, &out).await?;
    let request = match (ensemble, train) {
        (Some(ensemble), _) => work::using(session, &ensemble, detach).await?,
        (None, train) => {
            let training = work::training(session, &train.unwrap_or_default(), &training).await?;
            let ensemble = name.map_or_else(|| training.dataset.clone(), |name| name.to_string());
            v1::JobRequest { ensemble, training: Some(training), ..Default::default() }
        }
    };
    let estimate = datasets::resolve_all(session, &estimate).await?;
    carry_out(session, v1::JobRequest { estimate, ..request }, detach, &out, queue, None).await
}

pub async fn demo(session: &mut Session, folder: &Path) -> Result<()> {
    let out = Folder::open(&session.settings, &folder.to_string_lossy()).await?;
    info!("synthesising singing and accompaniment in {}", folder.join("audio").display());
    let sets = tutti_dataset::write_demo(&folder.join("audio"))?;
    let named = |path: &PathBuf| {
        format!("demo-{}={}", path.file_name().unwrap_or_default().display(), path.display())
    };
    let validation = Training { validation: Some(named(&sets.validation)), ..Training::default() };
    let training = work::training(session, &named(&sets.train), &validation).await?;
    let request = v1::JobRequest {
        ensemble: "demo".into(),
        training: Some(v1::Training { members: 5, epochs: 8, batch: 16, ..training }),
        estimate: datasets::resolve_all(session, &sets.shifted.iter().map(named).collect::<Vec<_>>()).await?,
        ..Default::default()
    };
    // The sets have labels, to show the true accuracy, and an empty queue would show nothing.
    let queue = Queue { length: 20, include_labelled: true };
    carry_out(session, request, Detach::default(), &out, queue, Some(SYNTHETIC)).await
}

async fn carry_out(
    session: &mut Session,
    request: v1::JobRequest,
    detach: Detach,
    out: &Folder,
    queue: Queue,
    notice: Option<&str>,
) -> Result<()> {
    let id = work::submit(session, request).await?;
    let Some(mut result) = work::outcome(session, &id, detach).await? else { return Ok(()) };
    if let Some(notice) = notice {
        let mut json: Value = serde_json::from_str(&result.estimates_json).map_err(Error::failure)?;
        json["notice"] = notice.into();
        result.estimates_json = format!("{json:#}");
    }
    let estimates = estimates::of(&result)?;
    let classes = &estimates.classes;

    out.write("estimates.json", format!("{}\n", result.estimates_json).into()).await?;
    for predicted in &result.datasets {
        let voted = Voted::read(&session.store, predicted).await?;
        out.write_table(&format!("{}.predictions.csv", voted.name), voted.predictions(classes)?).await?;
        out.write_table(&format!("{}.queue.csv", voted.name), voted.queue(classes, queue)?.0).await?;
    }

    let ensemble = required(result.ensemble.as_ref(), "ensemble")?;
    let members = session.store.get_each::<Member>(&digests(&ensemble.members)?);
    let losses: Vec<_> = members.map_ok(|member| member.losses).try_collect().await?;
    let provenance = &provenance(ensemble, &result.datasets)?;
    let report =
        Report { ensemble: &ensemble.name, estimates: &estimates, losses: &losses, provenance, notice };
    out.write("report.html", tutti_report::html(&report).into()).await?;

    info!("wrote report.html, estimates.json, predictions and queues to {}", out.location);
    estimates::show(&session.settings, &result, notice.unwrap_or_default())
}

fn provenance(ensemble: &v1::Ensemble, estimated: &[v1::Predicted]) -> Result<Vec<(String, String)>> {
    let recipe = format!("SCNN-18, {}", super::ensemble::recipe(ensemble)?);
    let mut rows = vec![("Tutti".into(), env!("CARGO_PKG_VERSION").into()), ("Recipe".into(), recipe)];
    let datasets = (ensemble.trained_on.iter().map(|version| ("Trained on", version)))
        .chain(ensemble.calibration.iter().map(|version| ("Calibrated on", version)))
        .chain(
            estimated.iter().flat_map(|predicted| &predicted.dataset).map(|version| ("Estimated", version)),
        );
    rows.extend(
        datasets.map(|(role, version)| {
            (role.into(), format!("{}, version {:.12}", version.name, version.digest))
        }),
    );
    Ok(rows)
}
