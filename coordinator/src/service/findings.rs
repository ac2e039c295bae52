//! What a finished study found.

use tonic::Status;
use tutti_methods::study::{Finding, Findings, Measured, Retrained, Retraining};
use tutti_methods::{Estimator, Tally};
use tutti_store::{Score, Store};

use super::results::{estimates, read_all, rtq};
use crate::job::{Arm, Study};
use crate::plan::{ArmOutcome, Outcome, RunOutcome};

pub(super) async fn of(store: &Store, study: &Study, outcome: &Outcome) -> Result<Findings, Status> {
    let mut ensembles = Vec::new();
    for ((arm, ran), measured) in study.arms.iter().zip(&outcome.runs).zip(&outcome.arms) {
        let (tests, trains): (Vec<_>, Vec<_>) = measured.sweeps.iter().copied().unzip();
        ensembles.push(Finding::new(
            datasets(store, arm, ran).await?,
            &read_all(store, &tests).await?,
            &read_all(store, &Vec::from_iter(trains.into_iter().flatten())).await?,
            retraining(store, arm, measured).await?,
        ));
    }
    Ok(Findings { name: study.name.to_string(), ensembles })
}

async fn datasets(store: &Store, arm: &Arm, ran: &RunOutcome) -> Result<Vec<Measured>, Status> {
    // Sets that the user has added to the ensemble's calibration would give the default more than one set.
    let one_set = &ran.ensemble.calibration[..1];
    // Each quality is set against an accuracy, so it must be of the same clips.
    let tests = arm.datasets.iter().map(|set| set.test).collect();
    let estimates = estimates(store, (&arm.run, ran), one_set, tests, Tally::of_labelled).await?;
    let mut datasets = Vec::new();
    for (set, found) in arm.datasets.iter().zip(estimates.datasets) {
        let truth = found.accuracy.zip(found.vote_accuracy);
        let (accuracy, vote_accuracy) = truth.expect("a study's datasets are checked for labels");
        datasets.push(Measured {
            name: set.name.clone(),
            role: set.role,
            clips: found.labelled,
            accuracy,
            vote_accuracy,
            mcq: found.qualities[&Estimator::Mcq],
            eaq: found.qualities[&Estimator::Eaq],
            rtq: rtq(store, &ran.inputs[set.test].rtq).await?,
            estimate: found.estimate,
        });
    }
    Ok(datasets)
}

async fn retraining(store: &Store, arm: &Arm, measured: &ArmOutcome) -> Result<Vec<Retraining>, Status> {
    let mut experiments = Vec::new();
    for (experiment, retrained) in arm.retraining.iter().zip(&measured.retraining) {
        let mut points = Vec::new();
        for point in retrained {
            let accuracies = read_all(store, &point.scores).await?.iter().map(Score::accuracy).collect();
            points.push(Retrained { strategy: point.strategy, labels: point.labels, accuracies });
        }
        experiments.push(Retraining {
            dataset: experiment.dataset.clone(),
            clips: experiment.test.1,
            points,
        });
    }
    Ok(experiments)
}
