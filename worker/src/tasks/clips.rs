//! Clips, as the networks read them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, Weak};

use futures::TryStreamExt;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tutti_audio::Spectrogram;
use tutti_core::{ClipId, Digest};
use tutti_nets::Examples;
use tutti_store::{Shard, Span, TrainingSet};

use super::Failure;
use super::samples::Samples;
use crate::held::Held;

/// A training set's samples. They take a quarter of the room of its spectrograms, which are cheap to redo.
pub(super) struct Clips {
    digest: Digest,
    set: TrainingSet,
    samples: Samples,
    /// Where each example lies in `samples`.
    ranges: Vec<Range<usize>>,
    spectrogram: Spectrogram,
}

/// The training sets that a process's lanes hold, so that each is held once.
#[derive(Default)]
pub(crate) struct SharedClips(Mutex<Vec<Weak<Clips>>>);

impl SharedClips {
    /// Puts the training set that `digest` names in `kept`, dropping any other before it loads.
    pub(super) async fn load(
        &self,
        lease: &Held<'_>,
        digest: Digest,
        kept: &mut Option<Arc<Clips>>,
    ) -> Result<Arc<Clips>, Failure> {
        kept.take_if(|clips| clips.digest != digest);
        let mut held = self.0.lock().await;
        held.retain(|clips| clips.strong_count() > 0);
        let clips = match held.iter().filter_map(Weak::upgrade).find(|clips| clips.digest == digest) {
            Some(clips) => clips,
            None => {
                let clips = Arc::new(Clips::load(lease, digest).await?);
                held.push(Arc::downgrade(&clips));
                clips
            }
        };
        Ok(kept.insert(clips).clone())
    }
}

impl Clips {
    async fn load(lease: &Held<'_>, digest: Digest) -> Result<Self, Failure> {
        let store = &lease.lane.worker.cached;
        let set: TrainingSet = store.get(digest).await?;
        let mut by_shard = vec![Vec::new(); set.shards.len()];
        for (index, example) in set.examples.iter().enumerate() {
            by_shard
                .get_mut(example.shard as usize)
                .ok_or(Failure::Inconsistent("a clip has no shard"))?
                .push(index);
        }
        let folder = &lease.lane.worker.scratch;
        let no_room = |cause| Failure::Scratch { folder: folder.clone(), cause };
        let count = set.examples.iter().map(|example| example.span.len as usize).sum();
        let mut samples = Samples::new(count, folder).map_err(no_room)?;
        let (mut ranges, mut next) = (vec![0..0; set.examples.len()], 0);
        let mut shards = store.get_each::<Shard>(&set.shards);
        for indices in by_shard {
            let (shard, mut places) = (shards.try_next().await?.unwrap_or_default(), Vec::new());
            for index in indices {
                let span = set.examples[index].span;
                ranges[index] = next..next + cut(&shard, span)?.len();
                places.push((next, span));
                next = ranges[index].end;
            }
            let writing = spawn_blocking(move || {
                let write = |(first, span)| samples.write(first, shard.slice(span).unwrap_or_default());
                places.into_iter().try_for_each(write).map(|()| samples)
            });
            samples = writing.await.map_err(|crash| Failure::Crashed(crash.to_string()))?.map_err(no_room)?;
            lease.gauge.pulse();
        }
        Ok(Self { digest, set, samples, ranges, spectrogram: Spectrogram::new() })
    }

    pub fn id(&self, index: usize) -> ClipId {
        self.set.examples[index].clip
    }

    pub fn samples(&self, index: usize) -> Cow<'_, [i16]> {
        // The disk has failed under a file that this process wrote. The panic fails the attempt.
        self.samples.read(self.ranges[index].clone()).expect("cannot read the training set back")
    }
}

pub(super) fn cut(shard: &Shard, span: Span) -> Result<&[i16], Failure> {
    shard.slice(span).ok_or(Failure::Inconsistent("a clip lies outside its shard"))
}

impl Examples for Clips {
    fn count(&self) -> usize {
        self.ranges.len()
    }

    fn classes(&self) -> usize {
        self.set.classes.len()
    }

    fn class(&self, index: usize) -> usize {
        self.set.examples[index].class.into()
    }

    fn digest(&self) -> Option<Digest> {
        Some(self.digest)
    }

    fn spectrogram(&self, index: usize, out: &mut [f32]) {
        self.spectrogram.compute_pcm(&self.samples(index), out);
    }
}
