//! Runs an ensemble's members over clips.

use burn::tensor::activation::softmax;
use burn::tensor::{Device, Tensor};
use rayon::prelude::*;
use tutti_core::{EMBEDDING_LEN, FRAMES, FREQUENCIES, Precision};
use tutti_store::Member;

use crate::layers::{FEATURES, LAST};
use crate::parameters::{self, flat, read, upload};
use crate::trunk::InferenceTrunks;
use crate::{Engine, Error, feed, head};

/// Clips in a call of `predict` that keep a CPU busy, and a GPU, whose first and last chunks overlap nothing.
const CLIPS_IN_A_CALL: [usize; 2] = [32, 4096];

/// Members, ready to run.
pub struct Predictor {
    device: Device,
    trunks: InferenceTrunks,
    clips_at_once: usize,
    clips_in_a_call: usize,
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
        let classes = parameters::classes(&members.first().ok_or(Error::Empty("members"))?.weights);
        members.iter().try_for_each(|member| parameters::check_member(member, classes))?;
        let head = |member: &Member| flat(&member.weights.head, &Device::flex());
        let (trunks, clips_at_once) = InferenceTrunks::new(engine, members, precision)?;
        Ok(Self {
            device: engine.device.clone(),
            trunks,
            clips_at_once,
            clips_in_a_call: CLIPS_IN_A_CALL[usize::from(engine.is_gpu())],
            heads: members.iter().map(head).collect(),
        })
    }

    /// How many clips to give [`predict`](Self::predict), so that it is efficient and soon returns.
    pub fn clips_in_a_call(&self) -> usize {
        self.clips_in_a_call
    }

    /// Runs every member over `clips` clips. `spectrogram` writes a clip's `SPECTROGRAM_LEN` values, and
    /// is called once for each, from several threads at once.
    ///
    /// A clip's result depends neither on the other clips nor on the number of threads.
    pub fn predict(
        &self,
        clips: usize,
        spectrogram: &(dyn Fn(usize, &mut [f32]) + Sync),
    ) -> Result<Predicted, Error> {
        let mut predicted = Predicted::default();
        // While a GPU runs one chunk, the host classifies the one before and then prepares the one after.
        let mut running = None;
        for first in (0..clips).step_by(self.clips_at_once) {
            let clips = self.clips_at_once.min(clips - first);
            let values = feed::spectrograms(Vec::new(), clips, &|clip, out| spectrogram(first + clip, out))?;
            let finished = running.take().map(read).transpose()?;
            running = Some(self.trunks.forward(upload(values, [clips, FRAMES, FREQUENCIES], &self.device)));
            self.device.flush().map_err(Error::unreadable)?;
            self.classify_all(&finished.unwrap_or_default(), &mut predicted)?;
        }
        self.classify_all(&running.map(read).transpose()?.unwrap_or_default(), &mut predicted)?;
        Error::unless_finite("a member's output is", &predicted.probabilities)?;
        Error::unless_finite("a member's output is", &predicted.embeddings)?;
        Ok(predicted)
    }

    /// Adds what the heads make of `[member][clip][FEATURES]`.
    fn classify_all(&self, features: &[f32], predicted: &mut Predicted) -> Result<(), Error> {
        let clips = features.len() / (self.heads.len() * FEATURES);
        let clip = |clip| self.classify(|member| &features[(member * clips + clip) * FEATURES..][..FEATURES]);
        for one in (0..clips).into_par_iter().map(clip).collect::<Result<Vec<_>, _>>()? {
            predicted.probabilities.extend(one.probabilities);
            predicted.embeddings.extend(one.embeddings);
        }
        Ok(())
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
