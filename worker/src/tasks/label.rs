//! Making a training set from a dataset's clips, with a member's guesses or with a queue's answers.

use tutti_core::Labels;
use tutti_methods::Vote;
use tutti_store::Votes;

use super::Failure;
use super::voted::{Heard, Voted};
use crate::held::Held;

pub(super) async fn run(lease: &Held<'_>, voted: &Voted<'_>, labels: Labels) -> Result<(), Failure> {
    let (training, dataset) = (&voted.training, &lease.lane.worker.store.dataset(voted.version).await?);
    let classes = training.classes.len();
    let set = match labels {
        Labels::Guesses { member } => {
            let mut votes = Vec::new();
            let guess = |Heard { index: clip, probabilities, .. }: Heard| {
                let row = probabilities.chunks_exact(classes).nth(member as usize);
                votes.extend(row.map(|row| (clip, Vote::of(row, classes))));
            };
            voted.each_clip(lease, guess).await?;
            let guesses = votes.iter().map(|&(clip, vote)| (clip, vote.class));
            tutti_dataset::with_examples(&training.emptied(), dataset, guesses)
        }
        Labels::Answers(queue) => {
            let (truth, mut votes, mut pool) = (voted.truth()?, Votes::default(), Vec::new());
            let offer = |Heard { index: clip, probabilities, embedding, .. }: Heard| {
                if let Some(class) = truth[clip] {
                    votes.add(probabilities, classes, embedding);
                    pool.push((clip, class));
                }
            };
            voted.each_clip(lease, offer).await?;
            let queue = votes.queue(queue, 0..pool.len(), |at| dataset.clips[pool[at].0].file);
            let answers = queue.iter().map(|&at| pool[at]);
            tutti_dataset::with_examples(training, dataset, answers)
        }
    };
    if set.examples.is_empty() {
        return Err(Failure::Inconsistent("there is no clip to label"));
    }
    lease.finish(&set).await
}
