//! Computing the features of the clips of one shard.

use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;
use tutti_audio::LogMel;
use tutti_core::{Digest, EMBEDDING_LEN, Extractor, summarise};
use tutti_methods::learning::Features;
use tutti_nets::Vggish;

use super::{Failure, Kept, compute, infer};
use crate::held::Held;

/// Clips between two looks at whether to yield.
const SPECTRA_AT_ONCE: usize = 256;

type Rows = Result<Vec<Vec<f32>>, tutti_nets::Error>;

pub(super) async fn run(
    lease: &Held<'_>,
    extractor: Extractor,
    part: Digest,
    kept: &mut Kept,
) -> Result<(), Failure> {
    let features = match extractor {
        Extractor::LogMel => {
            extract(lease, part, SPECTRA_AT_ONCE, |mel, clips| {
                Ok(clips.par_iter().map(|samples| LogMel::statistics(&mel.compute(samples, 1))).collect())
            })
            .await?
        }
        Extractor::Vggish(weights) => {
            let vggish = load(lease, weights, &mut kept.vggish).await?;
            // A clip has two patches.
            extract(lease, part, vggish.patches_in_a_call() / 2, move |mel, clips| embed(&vggish, mel, clips))
                .await?
        }
        Extractor::Embeddings(member, precision) => {
            let predictions =
                infer::over(lease, &[member], None, part, Some(precision), &mut kept.ensemble).await?;
            predictions.map(|predictions| Features::new(EMBEDDING_LEN, predictions.embeddings))
        }
        Extractor::Table => return Err(Failure::Inconsistent("a table's features are not computed")),
    };
    lease.finish_or_release(features).await
}

/// The rows for a part's clips, `at_once` at a time, unless it is asked to yield first.
async fn extract(
    lease: &Held<'_>,
    part: Digest,
    at_once: usize,
    rows: impl Fn(&LogMel, &[&[i16]]) -> Rows + Send + 'static,
) -> Result<Option<Features>, Failure> {
    let ((shard, spans), gauge) = (infer::audio(lease, part).await?, lease.gauge.clone());
    compute(move || {
        let (mel, mut all) = (LogMel::default(), Vec::new());
        for spans in spans.chunks(at_once) {
            if gauge.read().yielding {
                return Ok(None);
            }
            let began = Instant::now();
            all.extend(rows(&mel, &Vec::from_iter(spans.iter().filter_map(|&span| shard.slice(span))))?);
            gauge.advance(spans.len() as u64, began.elapsed());
        }
        Ok(Some(Features::new(all.first().map_or(1, Vec::len), all.concat())))
    })
    .await
}

fn embed(vggish: &Vggish, mel: &LogMel, clips: &[&[i16]]) -> Rows {
    const PATCH: usize = Vggish::FRAMES * LogMel::BANDS;
    let whole_patches = |samples: &&[i16]| {
        let mut frames = mel.compute(samples, Vggish::FRAMES);
        frames.truncate(frames.len() / PATCH * PATCH);
        frames
    };
    let clips: Vec<_> = clips.par_iter().map(whole_patches).collect();
    let patches = clips.concat();
    let embeddings = vggish.embed(&patches)?;
    let (width, mut rest) = (embeddings.len() / (patches.len() / PATCH), &embeddings[..]);
    let row =
        |clip: &Vec<f32>| summarise(rest.split_off(..clip.len() / PATCH * width).unwrap_or_default(), width);
    Ok(clips.iter().map(row).collect())
}

async fn load(
    lease: &Held<'_>,
    digest: Digest,
    kept: &mut Option<(Digest, Arc<Vggish>)>,
) -> Result<Arc<Vggish>, Failure> {
    if let Some(same) = kept.take().filter(|(kept, _)| *kept == digest) {
        return Ok(kept.insert(same).1.clone());
    }
    let (weights, engine) = (lease.lane.worker.cached.get(digest).await?, lease.lane.engine.clone());
    lease.gauge.pulse();
    let vggish = Arc::new(compute(move || Vggish::new(&engine, weights)).await?);
    Ok(kept.insert((digest, vggish)).1.clone())
}

#[cfg(test)]
mod tests {
    use tutti_core::{DeviceChoice, Draws};
    use tutti_nets::Engine;

    use super::*;

    #[test]
    fn each_clip_s_row_summarises_its_own_whole_patches_and_a_short_clip_has_one() {
        let weights = concat!(env!("CARGO_MANIFEST_DIR"), "/nets/tests/vggish/weights.pth");
        let (weights, engine) = (Vggish::read_weights(weights.as_ref()), Engine::open(DeviceChoice::Cpu));
        let (vggish, mel) = (Vggish::new(&engine.unwrap(), weights.unwrap()).unwrap(), LogMel::default());
        let mut draws = Draws::new(0);
        let noise = Vec::from_iter((0..70_000).map(|at| (draws.between(-0.4, 0.4) * at as f32) as i16));
        let clips = [&noise[..32_000], &noise[32_000..38_000], &noise[38_000..]];
        let rows = embed(&vggish, &mel, &clips).unwrap();
        for (at, patches) in [2, 1, 2].into_iter().enumerate() {
            let frames = &mel.compute(clips[at], Vggish::FRAMES)[..patches * Vggish::FRAMES * LogMel::BANDS];
            let expected = summarise(&vggish.embed(frames).unwrap(), 16);
            let same = |(a, b): (&f32, &f32)| (a - b).abs() < 1e-4;
            assert!(rows[at].len() == 32 && rows[at].iter().zip(&expected).all(same), "{at}: {rows:?}");
        }
    }
}
