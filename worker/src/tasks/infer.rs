//! Running all the members over the clips of one shard.

use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, TryStreamExt};
use tutti_audio::Spectrogram;
use tutti_core::{Digest, Precision};
use tutti_nets::{Predicted, Predictor};
use tutti_store::{Member, Part, Predictions, Shard, Span};

use super::clips::cut;
use super::referee::Calls;
use super::{Failure, compute};
use crate::gauge::Gauge;
use crate::held::Held;

/// Members that are ready to run. A job's many parts all need the same ones.
pub(super) struct Loaded {
    members: Vec<Digest>,
    precision: Option<Precision>,
    predictor: Arc<Predictor>,
}

/// The predictions, unless it is asked to yield first.
pub(super) async fn over(
    lease: &Held<'_>,
    members: &[Digest],
    referee: Option<Digest>,
    part: Digest,
    precision: Option<Precision>,
    kept: &mut Option<Loaded>,
) -> Result<Option<Predictions>, Failure> {
    let (predictor, (shard, spans)) =
        tokio::try_join!(load(lease, members, precision, kept), audio(lease, part))?;
    let calls = match referee {
        Some(referee) => Some(Calls::new(lease, referee, spans.len()).await?),
        None => None,
    };
    let (gauge, members) = (lease.gauge.clone(), members.len());
    compute(move || {
        let (spectrogram, mut probabilities, mut embeddings) = (Spectrogram::new(), Vec::new(), Vec::new());
        let hear = |clip: usize, out: &mut [f32]| {
            spectrogram.compute_pcm(shard.slice(spans[clip]).unwrap_or(&[]), out);
            calls.iter().for_each(|calls| calls.hear(clip, out));
        };
        let whole = predict(&predictor, &gauge, spans.len(), &hear, |_, predicted| {
            probabilities.extend(predicted.probabilities);
            embeddings.extend(predicted.embeddings);
        })?;
        let classes = probabilities.len() / (members * spans.len()).max(1);
        let calls = calls.iter().flat_map(|calls| (0..spans.len()).map(|clip| calls.of(clip))).collect();
        Ok(whole.then_some(Predictions { members, classes, probabilities, embeddings, calls }))
    })
    .await
}

/// A part's shard, and its clips, which all lie in that.
pub(super) async fn audio(lease: &Held<'_>, part: Digest) -> Result<(Shard, Vec<Span>), Failure> {
    let store = &lease.lane.worker.cached;
    let Part { shard, spans } = store.get(part).await?;
    let shard = store.get(shard).await?;
    spans.iter().try_for_each(|&span| cut(&shard, span).map(drop))?;
    Ok((shard, spans))
}

/// Runs the members over `clips` clips, and hands `take` each batch with the index of its first clip. Says
/// whether it got to the end before it was asked to yield.
pub(super) fn predict(
    predictor: &Predictor,
    gauge: &Gauge,
    clips: usize,
    hear: &(dyn Fn(usize, &mut [f32]) + Sync),
    mut take: impl FnMut(usize, Predicted),
) -> Result<bool, tutti_nets::Error> {
    for first in (0..clips).step_by(predictor.clips_in_a_call()) {
        if gauge.read().yielding {
            return Ok(false);
        }
        let (began, count) = (Instant::now(), predictor.clips_in_a_call().min(clips - first));
        take(first, predictor.predict(count, &|clip, out| hear(first + clip, out))?);
        gauge.advance(count as u64, began.elapsed());
    }
    Ok(true)
}

pub(super) async fn load(
    lease: &Held<'_>,
    digests: &[Digest],
    precision: Option<Precision>,
    kept: &mut Option<Loaded>,
) -> Result<Arc<Predictor>, Failure> {
    kept.take_if(|loaded| loaded.members != digests || loaded.precision != precision);
    if let Some(loaded) = kept {
        return Ok(loaded.predictor.clone());
    }
    let members: Vec<Member> =
        lease.lane.worker.cached.get_each(digests).inspect(|_| lease.gauge.pulse()).try_collect().await?;
    let engine = lease.lane.engine.clone();
    let predictor = Arc::new(compute(move || Predictor::new(&engine, &members, precision)).await?);
    *kept = Some(Loaded { members: digests.to_vec(), precision, predictor: predictor.clone() });
    Ok(predictor)
}
