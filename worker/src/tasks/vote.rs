//! Taking the vote on each clip of a dataset.

use futures::TryStreamExt;
use tutti_core::Digest;
use tutti_methods::Vote;
use tutti_proto::v1::outcome::Kind;
use tutti_store::{Predictions, Votes};

use super::Failure;
use crate::lane::Held;

pub(super) async fn run(lease: &Held<'_>, parts: &[Digest]) -> Result<(), Failure> {
    let (mut parts, mut votes) = (lease.lane.worker.store.get_each::<Predictions>(parts), Vec::new());
    while let Some(part) = parts.try_next().await? {
        votes.extend(part.clips().map(|probabilities| Vote::of(probabilities, part.classes)));
        lease.gauge.pulse();
    }
    lease.deliver(&Votes(votes), Kind::Finished).await.map(drop)
}
