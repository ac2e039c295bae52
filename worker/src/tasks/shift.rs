//! Running all the members over labelled clips that have gone through a synthetic shift.

use tutti_audio::{SHIFTS, Spectrogram};
use tutti_core::{Digest, Draws, EMBEDDING_LEN, Precision};
use tutti_methods::Tally;
use tutti_nets::Examples;

use super::referee::Calls;
use super::{Failure, Kept, compute, infer};
use crate::held::Held;

pub(super) async fn run(
    lease: &Held<'_>,
    members: &[Digest],
    referee: Digest,
    set: Digest,
    shift: &str,
    precision: Option<Precision>,
    kept: &mut Kept,
) -> Result<(), Failure> {
    let shift = SHIFTS.into_iter().find(|known| known.name == shift);
    let shift = shift.ok_or(Failure::Inconsistent("there is no such shift"))?;
    let clips = lease.lane.clips.load(lease, set, &mut kept.clips).await?;
    let predictor = infer::load(lease, members, precision, &mut kept.ensemble).await?;
    let calls = Calls::new(lease, referee, clips.count()).await?;
    let (gauge, members) = (lease.gauge.clone(), members.len());
    let tally = compute(move || {
        let (spectrogram, classes) = (Spectrogram::new(), clips.classes());
        let hear = |clip: usize, out: &mut [f32]| {
            let id = clips.id(clip);
            spectrogram
                .compute_pcm(&shift.apply(&Draws::new(id.recording).at(id.first), &clips.samples(clip)), out);
            calls.hear(clip, out);
        };
        let mut tally = Tally::new(members, classes);
        let whole = infer::predict(&predictor, &gauge, clips.count(), &hear, |first, predicted| {
            let rows = predicted.probabilities.chunks_exact(members * classes);
            for (clip, (probabilities, embedding)) in
                (first..).zip(rows.zip(predicted.embeddings.chunks_exact(EMBEDDING_LEN)))
            {
                tally.add_called(probabilities, Some(calls.of(clip)), Some(clips.class(clip) as u16));
                tally.hear(embedding, true);
            }
        })?;
        Ok(whole.then_some(tally))
    });
    lease.finish_or_release(tally.await?).await
}
