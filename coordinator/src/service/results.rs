//! What finished jobs found, as clients are given it.

use tonic::Status;
use tutti_core::Name;
use tutti_methods::Tally;
use tutti_proto::{texts, v1};
use tutti_store::{Store, TrainingSet};

use super::Service;
use super::clients::no_such_job;
use crate::error::store_status;
use crate::job::{Ensemble, JobId, Purpose, Tallied, Version};
use crate::plan;

pub(super) async fn of_job(service: &Service, id: JobId) -> Result<v1::JobResult, Status> {
    let found = service.shell.read(|scheduler| {
        let ledger = scheduler.ledger();
        let spec = &ledger.jobs.get(&id).ok_or_else(|| no_such_job(id))?.spec;
        let outcome = plan::advance(spec, |key| ledger.results.get(&key).copied());
        let outcome =
            outcome.map_err(|_| Status::failed_precondition(format!("job {id} has not finished")))?;
        Ok::<_, Status>((spec.clone(), outcome))
    });
    let (spec, outcome) = found.await??;

    let store = &service.store;
    let set: TrainingSet = store.get(outcome.ensemble.training.set).await.map_err(store_status)?;
    let calibration = tallies(store, &outcome.ensemble.calibration).await?;
    let estimates =
        tutti_methods::estimate(&set.classes, &calibration, &tallies(store, &outcome.estimated).await?)
            .map_err(|error| Status::failed_precondition(error.to_string()))?;

    let predicted =
        spec.inputs.iter().zip(&outcome.predictions).filter(|(input, _)| input.purpose != Purpose::Calibrate);
    let datasets = predicted.map(|(input, predictions)| v1::Predicted {
        dataset: Some(version(&input.dataset)),
        predictions: texts(predictions),
    });
    Ok(v1::JobResult {
        ensemble: Some(ensemble(&spec.ensemble, &outcome.ensemble)),
        datasets: datasets.collect(),
        estimates_json: serde_json::to_string_pretty(&estimates).expect("estimates are plain data"),
    })
}

async fn tallies(store: &Store, sets: &[Tallied]) -> Result<Vec<(String, Tally)>, Status> {
    let read = sets.iter().map(|set| async { Ok((set.dataset.name.clone(), store.get(set.tally).await?)) });
    futures::future::try_join_all(read).await.map_err(store_status)
}

pub(super) fn ensemble(name: &Name, ensemble: &Ensemble) -> v1::Ensemble {
    v1::Ensemble {
        name: name.to_string(),
        trained_on: Some(version(&ensemble.training.dataset)),
        training: ensemble.training.set.to_string(),
        recipe: Some(ensemble.training.recipe.into()),
        members: texts(&ensemble.members),
        calibration: ensemble.calibration.iter().map(|set| version(&set.dataset)).collect(),
    }
}

fn version(version: &Version) -> v1::Version {
    v1::Version { name: version.name.clone(), digest: version.digest.to_string() }
}
