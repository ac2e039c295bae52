//! Counting the members' votes on a dataset.

use tutti_methods::Tally;

use super::Failure;
use super::voted::{Heard, Voted};
use crate::held::Held;

pub(super) async fn run(lease: &Held<'_>, voted: &Voted<'_>) -> Result<(), Failure> {
    let (classes, truth, mut tally) = (voted.training.classes.len(), voted.truth()?, None);
    let add = |clip: Heard| {
        let tally = tally.get_or_insert_with(|| Tally::new(clip.probabilities.len() / classes, classes));
        tally.add_called(clip.probabilities, clip.call, truth[clip.index]);
        tally.hear(clip.embedding, truth[clip.index].is_some());
    };
    let left_out = voted.each_clip(lease, add).await?;
    let mut tally = tally.ok_or(Failure::Inconsistent("every clip was trained on"))?;
    (0..left_out).for_each(|_| tally.leave_out());
    lease.finish(&tally).await
}
