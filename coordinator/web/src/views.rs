//! The pages that only show: everything at a glance, one job, and a report.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::Html;
use tutti_proto::{v1, words};

use crate::guard::Refusal;
use crate::{Current, Upstream};

/// The most finished jobs, and the most reports of an ensemble, that are listed.
const LATEST: usize = 10;
/// The most jobs whose curves the overview draws.
const PLOTTED: usize = 4;

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    /// Those that have not finished, then the latest that have.
    jobs: Vec<v1::Job>,
    workers: Vec<v1::WorkerStatus>,
    /// The title and the chart of each job that is training.
    charts: Vec<(String, String)>,
    ensembles: Vec<Listed>,
    desks: Vec<v1::Desk>,
}

struct Listed {
    name: String,
    recipe: String,
    trained_on: String,
    reports: Vec<v1::Job>,
}

#[derive(Template)]
#[template(path = "job.html")]
struct Job {
    status: v1::Status,
    chart: Option<String>,
}

pub(crate) async fn overview(State(current): State<Current>) -> Result<Html<String>, Refusal> {
    let upstream = current.get();
    let v1::Status { mut jobs, workers, .. } = status(&upstream, "").await?;
    let v1::Overview { ensembles, desks } =
        upstream.connection.views().get_overview(v1::Empty {}).await?.into_inner();
    let is_finished = |job: &v1::Job| job.state() == v1::JobState::Finished;
    jobs.reverse();
    jobs.sort_by_key(|job| (is_finished(job), job.state() != v1::JobState::Running));
    jobs.truncate(jobs.partition_point(|job| !is_finished(job)) + LATEST);

    let mut charts = Vec::new();
    for job in jobs.iter().filter(|job| job.state() == v1::JobState::Running).take(PLOTTED) {
        charts.extend(chart(&upstream, &job.id).await?.map(|chart| (job.title.clone(), chart)));
    }
    let list = |v1::Reported { ensemble, mut jobs }| {
        let ensemble: v1::Ensemble = tutti_proto::required(ensemble, "ensemble")?;
        let source = ensemble.trained_on.as_ref().map(|version| version.name.clone());
        let trained_on = ensemble.parent.as_ref().map(words::descent).or(source).unwrap_or_default();
        jobs.truncate(LATEST);
        Ok(Listed { recipe: words::recipe(&ensemble)?, name: ensemble.name, trained_on, reports: jobs })
    };
    let ensembles = ensembles.into_iter().map(list).collect::<Result<_, Refusal>>()?;
    Ok(Html(Overview { jobs, workers, charts, ensembles, desks }.to_string()))
}

pub(crate) async fn job(
    State(current): State<Current>,
    Path(id): Path<String>,
) -> Result<Html<String>, Refusal> {
    let upstream = current.get();
    Ok(Html(Job { status: status(&upstream, &id).await?, chart: chart(&upstream, &id).await? }.to_string()))
}

pub(crate) async fn report(
    State(current): State<Current>,
    Path(id): Path<String>,
) -> Result<Html<String>, Refusal> {
    let Upstream { connection, store } = current.get();
    let result = connection.coordinator().get_result(v1::JobRef { id }).await?.into_inner();
    Ok(Html(crate::report(&store, &result, None).await?))
}

async fn status(upstream: &Upstream, job: &str) -> Result<v1::Status, Refusal> {
    Ok(upstream.connection.coordinator().get_status(v1::JobRef { id: job.into() }).await?.into_inner())
}

async fn chart(upstream: &Upstream, job: &str) -> Result<Option<String>, Refusal> {
    let curves = upstream.connection.views().get_curves(v1::JobRef { id: job.into() }).await?.into_inner();
    let losses = Vec::from_iter(curves.curves.into_iter().map(|curve| curve.losses));
    Ok(tutti_report::learning_curves(&losses))
}
