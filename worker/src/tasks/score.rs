//! Running one member over labelled clips, and counting those that it gets right.

use tutti_core::{Digest, Precision};
use tutti_methods::Vote;
use tutti_nets::Examples;
use tutti_store::Score;

use super::{Failure, Kept, compute, infer};
use crate::held::Held;

pub(super) async fn run(
    lease: &Held<'_>,
    member: Digest,
    set: Digest,
    precision: Option<Precision>,
    kept: &mut Kept,
) -> Result<(), Failure> {
    let clips = lease.lane.clips.load(lease, set, &mut kept.clips).await?;
    let predictor = infer::load(lease, &[member], precision, &mut kept.ensemble).await?;
    let gauge = lease.gauge.clone();
    let score = compute(move || {
        let (mut right, classes) = (0, clips.classes());
        let hear = |clip: usize, out: &mut [f32]| clips.spectrogram(clip, out);
        let whole = infer::predict(&predictor, &gauge, clips.count(), &hear, |first, predicted| {
            let guesses =
                predicted.probabilities.chunks_exact(classes).map(|row| Vote::of(row, classes).class);
            right += (first..)
                .zip(guesses)
                .filter(|&(clip, guess)| clips.class(clip) == usize::from(guess))
                .count();
        })?;
        Ok(whole.then_some(Score { right: right as u64, clips: clips.count() as u64 }))
    });
    lease.finish_or_release(score.await?).await
}
