//! Fitting an ensemble's referee, and having it call the clips that the members hear.

use std::sync::atomic::{AtomicU16, Ordering};

use rayon::prelude::*;
use tutti_audio::Texture;
use tutti_core::{Digest, SPECTROGRAM_LEN};
use tutti_methods::{Moments, Referee};
use tutti_nets::Examples;

use super::{Failure, Kept, compute};
use crate::held::Held;

/// Clips between two looks at whether to yield. It is fixed, so that the sums do not depend on the threads.
const AT_ONCE: usize = 512;

pub(super) async fn run(lease: &Held<'_>, training: Digest, kept: &mut Kept) -> Result<(), Failure> {
    let (clips, gauge) =
        (lease.lane.clips.load(lease, training, &mut kept.clips).await?, lease.gauge.clone());
    let fitted = compute(move || {
        let (texture, mut moments) = (Texture::default(), Moments::new(Texture::LEN, clips.classes()));
        let describe = |spectrogram: &mut Vec<f32>, clip| {
            clips.spectrogram(clip, spectrogram);
            (texture.of(spectrogram), clips.class(clip))
        };
        for first in (0..clips.count()).step_by(AT_ONCE) {
            if gauge.read().yielding {
                return Ok(None);
            }
            let some = first..clips.count().min(first + AT_ONCE);
            let described = some.clone().into_par_iter().map_init(|| vec![0.0; SPECTROGRAM_LEN], describe);
            moments.add(&described.collect::<Vec<_>>());
            gauge.reach(some.end as u64);
        }
        Ok(Some(moments.fit().ok_or(Failure::Inconsistent("the training set has no clips"))))
    });
    lease.finish_or_release(fitted.await?.transpose()?).await
}

/// A referee's calls on some clips, made from several threads as their spectrograms go by.
pub(super) struct Calls {
    referee: Referee,
    texture: Texture,
    calls: Vec<AtomicU16>,
}

impl Calls {
    pub async fn new(lease: &Held<'_>, referee: Digest, clips: usize) -> Result<Self, Failure> {
        let referee = lease.lane.worker.cached.get(referee).await?;
        Ok(Self { referee, texture: Texture::default(), calls: (0..clips).map(|_| 0.into()).collect() })
    }

    pub fn hear(&self, clip: usize, spectrogram: &[f32]) {
        self.calls[clip].store(self.referee.call(&self.texture.of(spectrogram)), Ordering::Relaxed);
    }

    /// The call on a clip that has been heard.
    pub fn of(&self, clip: usize) -> u16 {
        self.calls[clip].load(Ordering::Relaxed)
    }
}
