//! The whole job in one command, on the user's audio or on synthetic audio.

use std::path::{Path, PathBuf};

use serde_json::Value;
use tracing::info;
use tutti_proto::{required, v1};

use super::{ensemble, estimates, work};
use crate::args::{Queue, Run, Training};
use crate::datasets;
use crate::error::{Error, Result};
use crate::follow::follow;
use crate::outputs::Folder;
use crate::session::Session;
use crate::tables::Voted;

const SYNTHETIC: &str = "These sets are synthetic: singing and accompaniment that Tutti made up. The networks \
    are real but barely trained, so the figures show how Tutti works, not how well.";

pub async fn run(session: &mut Session, arguments: Run) -> Result<()> {
    let Run { train, name, ensemble, estimate, out, training, queue, rtq, fail_below, detach } = arguments;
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
    let id = work::submit(session, v1::JobRequest { estimate, rtq_trials: rtq.trials(), ..request }).await?;
    let Some(result) = work::outcome(session, &id, detach).await? else { return Ok(()) };
    write(session, &result, &out, queue, None).await?;
    estimates::check(&estimates::of(&result)?, fail_below)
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
    let queue = Queue { length: 20, strategy: Default::default(), include_labelled: true };
    let id = work::submit(session, request).await?;
    let mut result = follow(session, &id).await?;
    let mut json: Value = serde_json::from_str(&result.estimates_json).map_err(Error::failure)?;
    json["notice"] = SYNTHETIC.into();
    result.estimates_json = format!("{json:#}");
    write(session, &result, &out, queue, Some(SYNTHETIC)).await
}

/// Writes all of a job's results to `out`, and prints its estimates.
async fn write(
    session: &mut Session,
    result: &v1::JobResult,
    out: &Folder,
    queue: Queue,
    notice: Option<&str>,
) -> Result<()> {
    let training = ensemble::training_set(session, required(result.ensemble.as_ref(), "ensemble")?).await?;
    let (classes, seed) = (&training.classes, session.settings.seed);

    out.write("estimates.json", format!("{}\n", result.estimates_json).into()).await?;
    for predicted in &result.datasets {
        let voted = Voted::read(session, predicted).await?;
        out.write_table(&format!("{}.predictions.csv", voted.name), voted.predictions(classes)?).await?;
        let table = voted.queue(classes, &voted.chosen(&training, queue, seed))?;
        out.write_table(&format!("{}.queue.csv", voted.name), table).await?;
    }

    out.write("report.html", tutti_web::report(&session.store, result, notice).await?.into()).await?;

    info!("wrote report.html, estimates.json, predictions and queues to {}", out.location);
    estimates::show(&session.settings, result, notice.unwrap_or_default())
}
