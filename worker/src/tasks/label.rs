//! Making a training set from a dataset's clips, with a member's guesses or with a queue's answers.

use tutti_core::{Draws, Labels, Strategy};
use tutti_methods::Vote;
use tutti_proto::v1::outcome::Kind;

use super::Failure;
use super::voted::{Heard, Voted};
use crate::lane::Held;

pub(super) async fn run(lease: &Held<'_>, voted: &Voted<'_>, labels: Labels) -> Result<(), Failure> {
    let Voted { training, dataset, truth, .. } = voted;
    let (classes, mut votes) = (training.classes.len(), Vec::new());
    let set = match labels {
        Labels::Guesses { member } => {
            let guess = |Heard { index: clip, probabilities, .. }: Heard| {
                let row = probabilities.chunks_exact(classes).nth(member as usize);
                votes.extend(row.map(|row| (clip, Vote::of(row, classes))));
            };
            voted.each_clip(lease, guess).await?;
            let guesses = votes.iter().map(|&(clip, vote)| (clip, vote.class));
            tutti_dataset::with_examples(&training.emptied(), dataset, guesses)
        }
        Labels::Answers { strategy, clips, seed } => {
            let offer = |Heard { index: clip, probabilities, .. }: Heard| {
                votes.extend(truth[clip].map(|_| (clip, Vote::of(probabilities, classes))));
            };
            voted.each_clip(lease, offer).await?;
            let queue = match strategy {
                Strategy::Bins => tutti_methods::queue(votes.into_iter(), clips as usize),
                // The order does not depend on the length, so a longer queue starts with a shorter one.
                Strategy::Random => {
                    Draws::new(seed).shuffle(&mut votes);
                    votes.iter().take(clips as usize).map(|&(clip, _)| clip).collect()
                }
            };
            let answers = queue.into_iter().filter_map(|clip| Some((clip, truth[clip]?)));
            tutti_dataset::with_examples(training, dataset, answers)
        }
    };
    if set.examples.is_empty() {
        return Err(Failure::Inconsistent("there is no clip to label"));
    }
    lease.deliver(&set, Kind::Finished).await.map(drop)
}
