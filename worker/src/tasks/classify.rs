//! Running a forest over the features of one shard's clips.

use tutti_core::Digest;
use tutti_methods::learning::{Features, Forest, TREES};
use tutti_store::Predictions;

use super::{Failure, compute};
use crate::held::Held;

pub(super) async fn run(lease: &Held<'_>, forest: Digest, features: Digest) -> Result<(), Failure> {
    let store = &lease.lane.worker.store;
    let (forest, features): (Forest, Features) = tokio::try_join!(store.get(forest), store.get(features))?;
    if forest.width() != features.width() {
        return Err(Failure::Inconsistent("the forest learnt from another number of features"));
    }
    let predictions = compute(move || {
        let probabilities = forest.probabilities(&features, &Vec::from_iter(0..features.rows()));
        let embeddings = features.values().into();
        Ok(Predictions {
            members: TREES,
            classes: forest.classes(),
            probabilities,
            embeddings,
            calls: Vec::new(),
        })
    });
    lease.finish(&predictions.await?).await
}
