//! Counting the members' votes on a dataset.

use futures::TryStreamExt;
use tutti_core::Digest;
use tutti_methods::Tally;
use tutti_proto::v1::outcome::Kind;
use tutti_store::{Dataset, Predictions, TrainingSet};

use super::Failure;
use crate::lane::Held;

pub(super) async fn run(
    lease: &Held<'_>,
    training: Digest,
    dataset: Digest,
    parts: &[Digest],
) -> Result<(), Failure> {
    let store = &lease.lane.worker.store;
    let (set, dataset) = tokio::try_join!(store.get::<TrainingSet>(training), store.get::<Dataset>(dataset))?;
    let (truth, trained_on) =
        (tutti_dataset::truth(&dataset, &set)?, tutti_dataset::trained_on(&dataset, &set));
    let mut clips = truth.into_iter().zip(trained_on);

    let (mut tally, mut counted) = (None, 0);
    let mut parts = store.get_each::<Predictions>(parts);
    while let Some(part) = parts.try_next().await? {
        let (members, tally) =
            tally.get_or_insert_with(|| (part.members, Tally::new(part.members, part.classes)));
        if (part.members, part.classes) != (*members, set.classes.len()) {
            return Err(Failure::Inconsistent("predictions come from another ensemble"));
        }
        counted += part.clips().len();
        for (probabilities, (label, trained_on)) in part.clips().zip(&mut clips) {
            if trained_on { tally.leave_out() } else { tally.add(probabilities, label) }
        }
        lease.gauge.pulse();
    }
    match tally.filter(|_| counted == dataset.clips.len()) {
        Some((_, tally)) => lease.deliver(&tally, Kind::Finished).await.map(drop),
        None => Err(Failure::Inconsistent("the predictions are not one for each clip")),
    }
}
