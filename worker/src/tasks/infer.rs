//! Running all the members over the clips of one shard.

use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, TryStreamExt};
use tutti_audio::Spectrogram;
use tutti_core::{Digest, Precision};
use tutti_nets::Predictor;
use tutti_proto::v1::{self, outcome::Kind};
use tutti_store::{Member, Part, Predictions, Shard};

use super::clips::cut;
use super::{Failure, compute};
use crate::lane::Held;

/// Clips between two looks at the gauge.
const CLIPS_AT_ONCE: usize = 32;

/// Members that are ready to run. A job's many parts all need the same ones.
pub(super) struct Loaded {
    members: Vec<Digest>,
    precision: Precision,
    predictor: Arc<Predictor>,
}

pub(super) async fn run(
    lease: &Held<'_>,
    members: &[Digest],
    part: Digest,
    precision: Precision,
    kept: &mut Option<Loaded>,
) -> Result<(), Failure> {
    let store = &lease.lane.worker.cached;
    let audio = async {
        let part: Part = store.get(part).await?;
        Ok((store.get::<Shard>(part.shard).await?, part.spans))
    };
    let (predictor, (shard, spans)) = tokio::try_join!(load(lease, members, precision, kept), audio)?;
    spans.iter().try_for_each(|&span| cut(&shard, span).map(drop))?;

    let (gauge, members) = (lease.gauge.clone(), members.len());
    let predictions = compute(move || {
        let (spectrogram, mut probabilities, mut embeddings) = (Spectrogram::new(), Vec::new(), Vec::new());
        for spans in spans.chunks(CLIPS_AT_ONCE) {
            if gauge.read().yielding {
                return Ok(None);
            }
            let began = Instant::now();
            let hear = |clip: usize, out: &mut [f32]| {
                spectrogram.compute_pcm(shard.slice(spans[clip]).unwrap_or(&[]), out)
            };
            let predicted = predictor.predict(spans.len(), &hear)?;
            probabilities.extend(predicted.probabilities);
            embeddings.extend(predicted.embeddings);
            gauge.advance(spans.len() as u64, began.elapsed());
        }
        let classes = probabilities.len() / (members * spans.len()).max(1);
        Ok(Some(Predictions { members, classes, probabilities, embeddings }))
    });
    match predictions.await? {
        Some(predictions) => lease.deliver(&predictions, Kind::Finished).await.map(drop),
        None => Ok(lease.report(Kind::Released(v1::Empty {})).await?),
    }
}

async fn load(
    lease: &Held<'_>,
    digests: &[Digest],
    precision: Precision,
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
