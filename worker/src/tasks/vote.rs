//! Taking the vote on each clip of a dataset.

use futures::TryStreamExt;
use tutti_core::Digest;
use tutti_store::{Predictions, Votes};

use super::Failure;
use crate::held::Held;

pub(super) async fn run(lease: &Held<'_>, parts: &[Digest]) -> Result<(), Failure> {
    let (mut parts, mut votes) = (lease.lane.worker.store.get_each::<Predictions>(parts), Votes::default());
    while let Some(part) = parts.try_next().await? {
        part.embedded_clips().for_each(|(clip, embedding)| votes.add(clip, part.classes, embedding));
        lease.gauge.pulse();
    }
    lease.finish(&votes).await
}
