//! Decoding some files of a source in a bucket into shards.

use tutti_core::Digest;
use tutti_dataset::{Progress, pack_batch};

use super::Failure;
use crate::Worker;
use crate::held::Held;

pub(super) async fn run(lease: &Held<'_>, batch: Digest) -> Result<(), Failure> {
    let (Worker { store, scratch, instance_credentials, .. }, gauge) = (&*lease.lane.worker, &lease.gauge);
    let (progress, pulse) = (|told: Progress| gauge.reach(told.done), || gauge.pulse());
    let batch = store.get(batch).await?;
    let packed = match pack_batch(store, &batch, *instance_credentials, scratch, &progress, &pulse).await {
        Err(tutti_dataset::Error::Store(error)) => return Err(error.into()),
        packed => packed.map_err(Failure::Source)?,
    };
    lease.finish(&packed).await
}
