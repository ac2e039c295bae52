//! Runs an ensemble's members over clips.

use burn::tensor::activation::softmax;
use burn::tensor::{Device, Tensor};
use rayon::prelude::*;
use tutti_core::{EMBEDDING_LEN, FRAMES, FREQUENCIES, Precision, SPECTROGRAM_LEN};
use tutti_store::Member;

use crate::layers::{FEATURES, LAST};
use crate::parameters::{self, read, upload};
use crate::trunk::InferenceTrunks;
use crate::{Engine, Error, head};

/// Clips whose spectrograms and features are in memory at once.
const CLIPS_AT_ONCE: usize = 64;

/// Members, ready to run.
pub struct Predictor {
    device: Device,
    trunks: InferenceTrunks,
    /// On the CPU, whatever the engine: they are too small to be worth a GPU's launches.
    heads: Vec<Tensor<1>>,
}

/// What the members make of some clips.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Predicted {
    /// As `[clip][member][class]`.
    pub probabilities: Vec<f32>,
    /// As `[clip][EMBEDDING_LEN]`: member 0's layer-18 output, averaged over time.
    pub embeddings: Vec<f32>,
}

impl Predictor {
    /// Checks the members, which must share their classes, and lays out their weights for the engine.
    pub fn new(engine: &Engine, members: &[Member], precision: Precision) -> Result<Self, Error> {
        engine.check(precision)?;
        let classes = parameters::classes(&members.first().ok_or(Error::Empty("members"))?.weights);
        members.iter().try_for_each(|member| parameters::check_member(member, classes))?;
        let head = |Member { weights, .. }: &Member| {
            upload(weights.head.clone(), [weights.head.len()], &Device::flex())
        };
        Ok(Self {
            device: engine.device.clone(),
            trunks: InferenceTrunks::new(engine, members, precision),
            heads: members.iter().map(head).collect(),
        })
    }

    /// Runs every member over `clips` clips. `spectrogram` writes a clip's [`SPECTROGRAM_LEN`] values, and
    /// is called once for each, from several threads at once.
    ///
    /// A clip's result depends neither on the other clips nor on the number of threads.
    pub fn predict(
        &self,
        clips: usize,
        spectrogram: &(dyn Fn(usize, &mut [f32]) + Sync),
    ) -> Result<Predicted, Error> {
        let mut predicted = Predicted::default();
        for first in (0..clips).step_by(CLIPS_AT_ONCE) {
            let clips = CLIPS_AT_ONCE.min(clips - first);
            let mut values = vec![0.0; clips * SPECTROGRAM_LEN];
            values.par_chunks_mut(SPECTROGRAM_LEN).enumerate().try_for_each(|(clip, out)| {
                spectrogram(first + clip, out);
                Error::unless_finite("a clip's spectrogram is", out)
            })?;
            let spectrograms = upload(values, [clips, FRAMES, FREQUENCIES], &self.device);
            let features = read(self.trunks.forward(spectrograms))?;
            let clip =
                |clip| self.classify(|member| &features[(member * clips + clip) * FEATURES..][..FEATURES]);
            for one in (0..clips).into_par_iter().map(clip).collect::<Result<Vec<_>, _>>()? {
                predicted.probabilities.extend(one.probabilities);
                predicted.embeddings.extend(one.embeddings);
            }
        }
        Error::unless_finite("a member's output is", &predicted.probabilities)?;
        Error::unless_finite("a member's output is", &predicted.embeddings)?;
        Ok(predicted)
    }

    /// Takes one clip alone, because the order of a matrix product's sums depends on its shape.
    fn classify<'a>(&self, features_of: impl Fn(usize) -> &'a [f32]) -> Result<Predicted, Error> {
        let features = |member| upload(features_of(member).to_vec(), [1, FEATURES], &Device::flex());
        let logits = self.heads.iter().enumerate().map(|(n, head)| head::logits(features(n), head.clone()));
        Ok(Predicted {
            probabilities: read(softmax(Tensor::cat(logits.collect(), 0), 1))?,
            embeddings: read(features(0).reshape([LAST.rows, EMBEDDING_LEN]).mean_dim(0))?,
        })
    }
}
