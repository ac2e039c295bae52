//! Counting the votes on a dataset for every size of ensemble.

use tutti_methods::study::Sweep;
use tutti_proto::v1::outcome::Kind;

use super::Failure;
use super::voted::{Heard, Voted};
use crate::lane::Held;

pub(super) async fn run(lease: &Held<'_>, voted: &Voted<'_>) -> Result<(), Failure> {
    let truth = voted.truth()?;
    let mut sweep = Sweep::default();
    let add = |clip: Heard| {
        if let Some(label) = truth[clip.index] {
            sweep.add(clip.probabilities, voted.training.classes.len(), label);
        }
    };
    voted.each_clip(lease, add).await?;
    lease.deliver(&sweep, Kind::Finished).await.map(drop)
}
