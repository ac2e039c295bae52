//! The commands that submit one job, or steer one.

use serde_json::json;
use tracing::info;
use tutti_core::Name;
use tutti_dataset::Stated;
use tutti_proto::{required, v1};
use tutti_store::Question;

use super::export::{self, Questions, Target};
use super::{ensemble, estimates, forest};
use crate::args::{Detach, Estimate, JobCommand, Listing, Queue, Training};
use crate::error::{Error, Result};
use crate::follow::follow;
use crate::outputs::Sheet;
use crate::session::Session;
use crate::tables::Voted;
use crate::{datasets, print};

pub async fn train(
    session: &mut Session,
    name: &Name,
    train: &str,
    arguments: &Training,
    detach: Detach,
) -> Result<()> {
    check(session, detach)?;
    let training = Some(training(session, train, arguments).await?);
    submit_and_show(
        session,
        v1::JobRequest { ensemble: name.to_string(), training, ..Default::default() },
        detach,
    )
    .await
}

pub async fn calibrate(
    session: &mut Session,
    name: &Name,
    arguments: &[String],
    detach: Detach,
) -> Result<()> {
    let request = using(session, name, detach).await?;
    let calibrate = datasets::resolve_all(session, arguments).await?;
    submit_and_show(session, v1::JobRequest { calibrate, ..request }, detach).await
}

pub async fn uncalibrate(session: &mut Session, name: Name, datasets: Vec<String>) -> Result<()> {
    let request = v1::Uncalibration { ensemble: name.to_string(), datasets };
    session.call(async |mut client| client.uncalibrate(request.clone()).await).await?;
    submit_and_show(
        session,
        v1::JobRequest { ensemble: request.ensemble, ..Default::default() },
        Detach::default(),
    )
    .await
}

pub async fn estimate(session: &mut Session, arguments: Estimate) -> Result<()> {
    let Estimate { name, datasets, rtq, fail_below, detach, .. } = arguments;
    let name = name.expect("without --predictions, an ensemble is required");
    let request = match fail_below {
        Some(_) => using(session, &name, detach).await?,
        None => using_either(session, &name, detach).await?,
    };
    let estimate = datasets::resolve_all(session, &datasets).await?;
    let id = submit(session, v1::JobRequest { estimate, rtq_trials: rtq.trials(), ..request }).await?;
    let Some(result) = outcome(session, &id, detach).await? else { return Ok(()) };
    if result.estimates_json.is_empty() {
        return forest::show(&session.settings, &result);
    }
    estimates::show(&session.settings, &result, "")?;
    estimates::check(&estimates::of(&result)?, fail_below)
}

/// Has the ensemble of `request` vote on a dataset's clips.
pub async fn vote(
    session: &mut Session,
    request: v1::JobRequest,
    dataset: &str,
) -> Result<(v1::JobResult, Voted)> {
    let predict = vec![datasets::resolve(session, dataset).await?.to_string()];
    let id = submit(session, v1::JobRequest { predict, ..request }).await?;
    let result = follow(session, &id).await?;
    let voted = Voted::read(session, required(result.datasets.first(), "datasets")?).await?;
    Ok((result, voted))
}

pub async fn predict(session: &mut Session, listing: &Listing) -> Result<()> {
    let request = using_either(session, &listing.name, Detach::default()).await?;
    let sheet = Sheet::open(&session.settings, listing.out.as_deref()).await?;
    let (result, voted) = vote(session, request, &listing.dataset).await?;
    let training = ensemble::training_set(session, required(result.ensemble.as_ref(), "ensemble")?).await?;
    sheet.write(&session.settings, voted.predictions(&training.classes)?, voted.dataset.clips.len()).await
}

pub async fn queue(
    session: &mut Session,
    listing: &Listing,
    queue: Queue,
    export: &export::Arguments,
) -> Result<()> {
    let request = using_either(session, &listing.name, Detach::default()).await?;
    let target = Target::open(&session.settings, listing, export).await?;
    let (result, voted) = vote(session, request, &listing.dataset).await?;
    let training = ensemble::training_set(session, required(result.ensemble.as_ref(), "ensemble")?).await?;
    let (clips, classes) = (&voted.chosen(&training, queue, session.settings.seed), &training.classes);
    let table = voted.queue(classes, clips)?;
    target
        .write(
            session,
            Questions {
                version: voted.version,
                clips,
                classes,
                origin: Stated::Asked(Question::Queue),
                votes: Some(&voted.votes),
                table,
            },
        )
        .await
}

pub async fn job(session: &mut Session, command: JobCommand) -> Result<()> {
    let (id, detach) = match command {
        JobCommand::Watch { job } => (job, Detach::default()),
        JobCommand::Resume { job: id, detach } => {
            check(session, detach)?;
            session.call(async |mut client| client.resume(v1::JobRef { id: id.clone() }).await).await?;
            (id, detach)
        }
        JobCommand::Cancel { job: id } => {
            session.call(async |mut client| client.cancel(v1::JobRef { id: id.clone() }).await).await?;
            return super::status::status(session, Some(id)).await;
        }
    };
    show(session, &id, detach).await
}

/// Refuses, before any work, to leave a job where nothing would run it.
pub fn check(session: &Session, Detach { detach }: Detach) -> Result<()> {
    match detach && !session.is_standing() {
        true => Err(Error::mistake(
            "--detach needs a standing coordinator: start `tutti coordinator`, and a worker",
        )),
        false => Ok(()),
    }
}

/// The start of a request for an ensemble of networks that must exist.
pub async fn using(session: &mut Session, name: &Name, detach: Detach) -> Result<v1::JobRequest> {
    check(session, detach)?;
    Ok(v1::JobRequest { ensemble: ensemble::networks(session, name).await?.name, ..Default::default() })
}

/// [`using`], for what a forest can do too.
pub async fn using_either(session: &mut Session, name: &Name, detach: Detach) -> Result<v1::JobRequest> {
    check(session, detach)?;
    Ok(v1::JobRequest { ensemble: ensemble::find(session, name).await?.name, ..Default::default() })
}

/// What to train on, with the recipe of the settings.
pub async fn training(session: &mut Session, train: &str, arguments: &Training) -> Result<v1::Training> {
    let name = datasets::resolve(session, train).await?;
    let dataset = name.to_string();
    session.company = Some(datasets::Company::Training(name));
    let validation = datasets::resolve_all(session, arguments.validation.as_slice()).await?.pop();
    let settings = &session.settings;
    let (members, epochs, batch) = (settings.members.get(), settings.epochs.get(), settings.batch.get());
    Ok(v1::Training { dataset, validation, members, epochs, batch, seed: settings.seed })
}

/// Starts a job with the precision and priority of the settings, and gives its id.
pub async fn submit(session: &mut Session, request: v1::JobRequest) -> Result<String> {
    let asked = session.settings.precision;
    let devices = session.devices()?;
    let request = v1::JobRequest {
        precision: v1::Precision::field(asked),
        fallback_precision: v1::Precision::field(
            devices.iter().map(|device| device.engine.fastest_precision()).min(),
        ),
        priority: session.settings.priority,
        versions: session
            .versions
            .iter()
            .map(|(name, digest)| (name.to_string(), digest.to_string()))
            .collect(),
        ..request
    };
    let submitted = session.call(async |mut client| client.submit(request.clone()).await).await?;
    submitted.notes.iter().for_each(|note| info!(job = %submitted.id, "{note}"));
    Ok(submitted.id)
}

/// The job's result; or, if the user does not want to wait, nothing, with its id printed.
pub async fn outcome(
    session: &mut Session,
    id: &str,
    Detach { detach }: Detach,
) -> Result<Option<v1::JobResult>> {
    if detach {
        info!("`tutti job watch {id}` follows the job");
        return print::result(&session.settings, &json!({ "job": id }), id).map(|()| None);
    }
    follow(session, id).await.map(Some)
}

pub async fn submit_and_show(session: &mut Session, request: v1::JobRequest, detach: Detach) -> Result<()> {
    let id = submit(session, request).await?;
    show(session, &id, detach).await
}

async fn show(session: &mut Session, id: &str, detach: Detach) -> Result<()> {
    let Some(result) = outcome(session, id, detach).await? else { return Ok(()) };
    if !result.packed.is_empty() {
        let text = "the audio is decoded; the command that started this job makes the dataset of it";
        return print::result(&session.settings, &json!({ "job": id }), text);
    }
    match (&result.findings_json, &result.before_json) {
        (Some(findings), _) => super::study::show(&session.settings, findings, &Default::default()),
        (None, Some(before)) => super::retrain::show(&session.settings, &result, before),
        (None, None) if result.estimates_json.is_empty() => forest::show(&session.settings, &result),
        (None, None) => estimates::show(&session.settings, &result, ""),
    }
}
