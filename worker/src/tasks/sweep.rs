//! Counting the votes on a dataset for every size of ensemble.

use tutti_methods::study::Sweep;

use super::Failure;
use super::voted::{Heard, Voted};
use crate::held::Held;

pub(super) async fn run(lease: &Held<'_>, voted: &Voted<'_>) -> Result<(), Failure> {
    let truth = voted.truth()?;
    let mut sweep = Sweep::default();
    let add = |clip: Heard| {
        if let Some(label) = truth[clip.index] {
            sweep.add(clip.probabilities, voted.training.classes.len(), label);
        }
    };
    voted.each_clip(lease, add).await?;
    lease.finish(&sweep).await
}
