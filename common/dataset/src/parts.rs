//! Where clips lie in shards.

use std::collections::HashMap;

use tutti_core::{CLIP_SAMPLES, Digest};
use tutti_store::{Clip, Dataset, Part, Span, Store};

use crate::Error;

/// The most clips in a part. A shard of very short or overlapping clips could hold millions, whose
/// predictions would be one task's and one object.
const PART_CLIPS: usize = 2048;

/// The shard that holds all of a clip, and where.
pub(crate) fn locate(dataset: &Dataset, clip: &Clip) -> (Digest, Span) {
    let piece = dataset.file(clip).recording.piece(clip.first).expect("a dataset's clips are stored");
    let into = (clip.first - piece.first) as u32;
    (
        piece.shard,
        Span { offset: piece.span.offset + into, len: (piece.span.len - into).min(CLIP_SAMPLES as u32) },
    )
}

/// Orders the clips by shard, then by place in it, and stores the parts that `earlier` has not.
pub(crate) async fn store_parts(
    store: &Store,
    dataset: &mut Dataset,
    earlier: Option<&Dataset>,
) -> Result<(), Error> {
    let (mut clips, mut ranks) = (std::mem::take(&mut dataset.clips), HashMap::new());
    clips.sort_by_cached_key(|clip| {
        let ((shard, span), next) = (locate(dataset, clip), ranks.len());
        (*ranks.entry(shard).or_insert(next), span.offset)
    });
    dataset.clips = clips;

    let stored = earlier.into_iter().flat_map(|earlier| parts(earlier).into_iter().zip(&earlier.parts));
    let start = |part: &Part| (part.shard, part.spans[0].offset);
    let stored: HashMap<_, _> = stored.map(|(part, &(digest, _))| (start(&part), (part, digest))).collect();
    dataset.parts.clear();
    for part in parts(dataset) {
        let digest = match stored.get(&start(&part)) {
            Some((same, digest)) if *same == part => *digest,
            _ => store.put(&part).await?,
        };
        dataset.parts.push((digest, part.spans.len() as u32));
    }
    Ok(())
}

fn parts(dataset: &Dataset) -> Vec<Part> {
    let mut parts = Vec::<Part>::new();
    for (shard, span) in dataset.clips.iter().map(|clip| locate(dataset, clip)) {
        match parts.last_mut() {
            Some(part) if part.shard == shard && part.spans.len() < PART_CLIPS => part.spans.push(span),
            _ => parts.push(Part { shard, spans: vec![span] }),
        }
    }
    parts
}
