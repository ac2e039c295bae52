//! What finished jobs found, as clients are given it.

use std::convert::identity;

use futures::TryStreamExt;
use futures::future::try_join_all;
use tonic::Status;
use tutti_core::{Digest, Name};
use tutti_methods::{Estimates, Evidence, Tally};
use tutti_proto::{texts, v1};
use tutti_store::{Audited, Format, Score, Store, TrainingSet};

use super::clients::no_such_job;
use super::{Service, findings};
use crate::error::store_status;
use crate::job::{Ensemble, ForestRun, Input, JobId, JobSpec, Purpose, Run, Tallied, Trees, Version, Work};
use crate::plan::{self, Counted, RunOutcome};

pub(super) async fn finished(service: &Service, id: JobId) -> Result<(JobSpec, plan::Outcome), Status> {
    let found = service.shell.read(|scheduler| {
        let ledger = scheduler.ledger();
        let spec = &ledger.jobs.get(&id).ok_or_else(|| no_such_job(id))?.spec;
        let outcome = plan::advance(spec, |key| ledger.results.get(&key).copied());
        let outcome =
            outcome.map_err(|_| Status::failed_precondition(format!("job {id} has not finished")))?;
        Ok::<_, Status>((spec.clone(), outcome))
    });
    found.await?
}

pub(super) async fn of_job(service: &Service, id: JobId) -> Result<v1::JobResult, Status> {
    let (spec, outcome) = finished(service, id).await?;
    match &spec.work {
        Work::Run(run) => of_run(&service.store, run, &outcome.runs[0]).await,
        Work::Retrain(retrain) => {
            let before = of_run(&service.store, &retrain.before, &outcome.runs[0]).await?;
            let after = of_run(&service.store, &retrain.after, &outcome.runs[1]).await?;
            Ok(v1::JobResult { before_json: Some(before.estimates_json), ..after })
        }
        Work::Prepare(_) => Ok(v1::JobResult { packed: texts(&outcome.packed), ..Default::default() }),
        Work::Extraction(_) => Ok(v1::JobResult { features: texts(&outcome.features), ..Default::default() }),
        Work::Forest(run) => of_forest(&service.store, run, &outcome.classified).await,
        Work::Study(study) => {
            let findings = findings::of(&service.store, study, &outcome).await?;
            let json = serde_json::to_string_pretty(&findings).expect("findings are plain data");
            Ok(v1::JobResult { findings_json: Some(json), ..Default::default() })
        }
    }
}

async fn of_run(store: &Store, run: &Run, ran: &RunOutcome) -> Result<v1::JobResult, Status> {
    let estimated = (0..run.inputs.len()).filter(|&input| run.inputs[input].purpose == Purpose::Estimate);
    let estimates =
        estimates(store, (run, ran), &ran.ensemble.calibration, estimated.collect(), identity).await?;
    let datasets = run.inputs.iter().zip(&ran.inputs).filter_map(predicted);
    Ok(v1::JobResult {
        ensemble: Some(ensemble(&run.ensemble, &ran.ensemble)),
        datasets: datasets.collect(),
        estimates_json: serde_json::to_string_pretty(&estimates).expect("estimates are plain data"),
        rtq_trials: run.inputs.iter().find_map(|input| input.rtq).map_or(0, |rtq| rtq.trials),
        ..Default::default()
    })
}

async fn of_forest(store: &Store, run: &ForestRun, classified: &[Counted]) -> Result<v1::JobResult, Status> {
    let mut datasets = Vec::new();
    for (input, counted) in run.inputs.iter().zip(classified) {
        let audit = read_all::<Audited>(store, counted.audit.as_slice()).await?.pop();
        let audit_json = audit.map(|audit| serde_json::to_string(&audit).expect("an audit is plain data"));
        datasets.extend(predicted((input, counted)).map(|it| v1::Predicted { audit_json, ..it }));
    }
    Ok(v1::JobResult { ensemble: Some(forest(&run.ensemble, &run.trees)), datasets, ..Default::default() })
}

fn predicted((input, counted): (&Input, &Counted)) -> Option<v1::Predicted> {
    Some(v1::Predicted {
        votes: counted.votes?.to_string(),
        dataset: Some(version(&input.dataset)),
        predictions: texts(&counted.predictions),
        audit_json: None,
    })
}

/// The estimates for some of a run's inputs, which must be ones that it tallied. `clips` picks what is
/// estimated of each.
pub(super) async fn estimates(
    store: &Store,
    (run, ran): (&Run, &RunOutcome),
    calibration: &[Tallied],
    inputs: Vec<usize>,
    clips: fn(Tally) -> Tally,
) -> Result<Estimates, Status> {
    let calibration = calibration.iter().map(|set| {
        let measured = run
            .inputs
            .iter()
            .position(|input| input.dataset.digest == set.dataset.digest && input.rtq.is_some());
        evidence(store, set, measured.map_or(&[], |input| &ran.inputs[input].rtq), None)
    });
    let estimated = inputs.into_iter().filter_map(|input| {
        let counted = &ran.inputs[input];
        Some(evidence(store, counted.tallied.as_ref()?, &counted.rtq, counted.audit))
    });
    let (calibration, estimated) = (try_join_all(calibration), try_join_all(estimated));
    let (calibration, estimated) = tokio::try_join!(calibration, estimated)?;
    let estimated =
        Vec::from_iter(estimated.into_iter().map(|set| Evidence { tally: clips(set.tally), ..set }));
    let set: TrainingSet = store.get(ran.ensemble.training.set).await.map_err(store_status)?;
    tutti_methods::estimate(&set.classes, &calibration, &estimated)
        .map_err(|error| Status::failed_precondition(error.to_string()))
}

async fn evidence(
    store: &Store,
    set: &Tallied,
    scores: &[Digest],
    audit: Option<Digest>,
) -> Result<Evidence, Status> {
    let (shifts, shifted): (Vec<_>, Vec<_>) = set.shifted.iter().cloned().unzip();
    Ok(Evidence {
        name: set.dataset.name.clone(),
        tally: store.get(set.tally).await.map_err(store_status)?,
        shifted: shifts.into_iter().zip(read_all(store, &shifted).await?).collect(),
        rtq: rtq(store, scores).await?,
        audit: read_all(store, audit.as_slice()).await?.pop().and_then(|Audited(audit)| audit),
    })
}

pub(super) async fn read_all<T: Format + Send + 'static>(
    store: &Store,
    digests: &[Digest],
) -> Result<Vec<T>, Status> {
    store.get_each(digests).try_collect().await.map_err(store_status)
}

/// The mean accuracy of RTQ's trials, if there were any.
pub(super) async fn rtq(store: &Store, scores: &[Digest]) -> Result<Option<f64>, Status> {
    let scores: Vec<Score> = read_all(store, scores).await?;
    Ok((!scores.is_empty()).then(|| scores.iter().map(Score::accuracy).sum::<f64>() / scores.len() as f64))
}

pub(super) fn ensemble(name: &Name, ensemble: &Ensemble) -> v1::Ensemble {
    v1::Ensemble {
        name: name.to_string(),
        trained_on: Some(version(&ensemble.training.dataset)),
        training: ensemble.training.set.to_string(),
        recipe: Some(ensemble.training.recipe.into()),
        members: texts(&ensemble.members),
        calibration: ensemble.calibration.iter().map(|set| version(&set.dataset)).collect(),
        parent: ensemble.training.parent.as_ref().map(|parent| v1::Parent {
            name: parent.name.clone(),
            members: texts(&parent.members),
            warm: parent.warm.is_some(),
            datasets: parent.datasets.iter().map(version).collect(),
            labels: parent.labels,
        }),
        trees: None,
        referee: Some(ensemble.referee.to_string()),
    }
}

pub(super) fn forest(name: &Name, trees: &Trees) -> v1::Ensemble {
    v1::Ensemble {
        name: name.to_string(),
        trained_on: Some(version(&trees.dataset)),
        training: trees.set.to_string(),
        trees: Some(v1::Trees {
            forest: trees.forest.to_string(),
            count: tutti_methods::learning::TREES as u32,
            extractor: Some(trees.extractor.into()),
            seed: trees.seed,
            examples: trees.examples.clone(),
        }),
        ..Default::default()
    }
}

fn version(version: &Version) -> v1::Version {
    v1::Version { name: version.name.clone(), digest: version.digest.to_string() }
}
