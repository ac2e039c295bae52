//! Getting clips' spectrograms to the device.

use std::sync::Arc;

use burn::tensor::{Int, Tensor, TensorData};
use rayon::prelude::*;
use tutti_core::{Digest, FRAMES, FREQUENCIES, SPECTROGRAM_LEN};

use crate::parameters::{read, upload};
use crate::{Engine, Error};

/// A training set, in the same order every time.
pub trait Examples: Sync {
    /// How many clips it has.
    fn count(&self) -> usize;
    /// How many classes it has.
    fn classes(&self) -> usize;
    /// A clip's class.
    fn class(&self, index: usize) -> usize;
    /// Writes a clip's spectrogram: [`SPECTROGRAM_LEN`] values. Called from several threads at once.
    fn spectrogram(&self, index: usize, out: &mut [f32]);
    /// A name for exactly these clips. With one, the members on a GPU share their spectrograms there.
    fn digest(&self) -> Option<Digest> {
        None
    }
}

/// Where a member's batches come from.
pub enum Feed {
    /// They are gathered on the device, from all the spectrograms.
    Resident(Arc<Tensor<2>>),
    /// They are computed when they are needed. On a CPU each takes over the memory of the one before, since
    /// new memory costs a page fault every 4 KiB.
    Streamed(Option<Box<Tensor<3>>>),
}

impl Feed {
    pub fn new(engine: &Engine, examples: &dyn Examples) -> Result<Self, Error> {
        Ok(engine.resident_spectrograms(examples)?.map_or(Self::Streamed(None), Self::Resident))
    }

    /// `[chosen, FRAMES, FREQUENCIES]`.
    pub fn batch(
        &mut self,
        engine: &Engine,
        examples: &dyn Examples,
        chosen: &[usize],
    ) -> Result<Tensor<3>, Error> {
        let shape = [chosen.len(), FRAMES, FREQUENCIES];
        match self {
            Self::Resident(all) => {
                let chosen =
                    TensorData::new(chosen.iter().map(|&clip| clip as i32).collect(), [chosen.len()]);
                Ok(Tensor::clone(all)
                    .select(0, Tensor::<1, Int>::from_data(chosen, &engine.device))
                    .reshape(shape))
            }
            Self::Streamed(last) => {
                let spare = last.take().map(|last| read(*last)).transpose()?.unwrap_or_default();
                let values =
                    spectrograms(spare, chosen.len(), &|n, out| examples.spectrogram(chosen[n], out))?;
                let batch = upload(values, shape, &engine.device);
                *last = (!engine.is_gpu()).then(|| Box::new(batch.clone()));
                Ok(batch)
            }
        }
    }
}

/// Has `write` put so many clips' spectrograms in `values`, on every thread.
pub fn spectrograms(
    mut values: Vec<f32>,
    clips: usize,
    write: &(dyn Fn(usize, &mut [f32]) + Sync),
) -> Result<Vec<f32>, Error> {
    values.resize(clips * SPECTROGRAM_LEN, 0.0);
    values.par_chunks_mut(SPECTROGRAM_LEN).enumerate().try_for_each(|(clip, out)| {
        write(clip, out);
        Error::unless_finite("a clip's spectrogram is", out)
    })?;
    Ok(values)
}
