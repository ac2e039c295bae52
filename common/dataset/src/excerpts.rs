//! Stretches of stored recordings, for people to listen to.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use tutti_core::{CLIP_SAMPLES, Digest};
use tutti_store::{Damage, Error, Piece, Shard, Span, Store};

/// Each has up to 17 MB.
const SHARDS_KEPT: usize = 8;

/// A clip, with what comes before and after it.
pub struct Excerpt {
    /// At its dataset's rate.
    pub samples: Vec<i16>,
    /// Where the clip lies in them.
    pub clip: Range<usize>,
}

/// Reads samples from a store, and keeps the shards that it read last.
pub struct Excerpts {
    store: Store,
    recent: Mutex<VecDeque<(Digest, Arc<Shard>)>>,
}

impl Excerpts {
    /// It has read nothing yet.
    pub fn new(store: Store) -> Self {
        Self { store, recent: Mutex::default() }
    }

    /// The clip that starts at `first` of the recording in `pieces`, and up to `context` samples on each side,
    /// as far as those are stored.
    pub async fn read(&self, pieces: &[Piece], first: u64, context: u64) -> Result<Excerpt, Error> {
        let stored = stored_around(pieces, first);
        let clip_end = stored.end.min(first + CLIP_SAMPLES as u64);
        let (start, end) =
            (stored.start.max(first.saturating_sub(context)), stored.end.min(clip_end + context));
        let (mut read, mut at) = (Vec::new(), start);
        while at < end {
            let piece = pieces[pieces.partition_point(|piece| piece.first <= at) - 1];
            let into = at - piece.first;
            let len = u64::from(piece.span.len).saturating_sub(into).min(end - at);
            let (shard, span) = (
                self.shard(piece.shard).await?,
                Span { offset: piece.span.offset + into as u32, len: len as u32 },
            );
            let found = shard.slice(span).filter(|found| !found.is_empty());
            read.extend(found.ok_or_else(|| Damage::Malformed.to::<Shard>(piece.shard))?);
            at += len;
        }
        Ok(Excerpt { samples: read, clip: (first - start) as usize..(clip_end - start) as usize })
    }

    async fn shard(&self, digest: Digest) -> Result<Arc<Shard>, Error> {
        let kept = self.recent().iter().find(|(kept, _)| *kept == digest).map(|(_, shard)| shard.clone());
        let shard = match kept {
            Some(shard) => shard,
            None => Arc::new(self.store.get(digest).await?),
        };
        let mut recent = self.recent();
        recent.retain(|(kept, _)| *kept != digest);
        recent.push_front((digest, shard.clone()));
        recent.truncate(SHARDS_KEPT);
        Ok(shard)
    }

    fn recent(&self) -> MutexGuard<'_, VecDeque<(Digest, Arc<Shard>)>> {
        self.recent.lock().expect("no panic can happen under this lock")
    }
}

/// The unbroken run of stored samples that holds `sample`.
fn stored_around(pieces: &[Piece], sample: u64) -> Range<u64> {
    let mut runs = pieces.chunk_by(|piece, next| piece.end() >= next.first);
    let run = runs.rfind(|run| run[0].first <= sample).expect("a clip lies in a piece");
    run[0].first..run[run.len() - 1].end()
}
