//! Runs an ensemble's members over clips.

use std::panic::resume_unwind;

use burn::tensor::activation::softmax;
use burn::tensor::{Device, Tensor, TensorData};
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
    /// Checks the members, which must share their classes, and lays out their weights for the engine. With no
    /// `precision`, it computes in whatever way is fastest there.
    pub fn new(
        engine: &Engine,
        members: &[Member],
        precision: impl Into<Option<Precision>>,
    ) -> Result<Self, Error> {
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
        // While a GPU runs one chunk, the host queues the one after and classifies the one before. The reading
        // has a thread of its own, so that it is queued before that next chunk and need not wait for it.
        let (mut running, mut finished) = (None, None);
        for first in (0..clips + 2 * self.clips_at_once).step_by(self.clips_at_once) {
            (running, finished) = std::thread::scope(|scope| {
                let reading = running.take().map(|features| scope.spawn(|| fetch(features)));
                let count = self.clips_at_once.min(clips.saturating_sub(first));
                let queued =
                    (count > 0).then(|| self.queue(count, &|clip, out| spectrogram(first + clip, out)));
                finished.iter().try_for_each(|features| self.classify_all(features, &mut predicted))?;
                let read = reading.map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
                Ok::<_, Error>((queued.transpose()?, read.transpose()?))
            })?;
        }
        Error::unless_finite("a member's output is", &predicted.probabilities)?;
        Error::unless_finite("a member's output is", &predicted.embeddings)?;
        Ok(predicted)
    }

    /// Starts the trunks on a chunk of clips.
    fn queue(
        &self,
        clips: usize,
        spectrogram: &(dyn Fn(usize, &mut [f32]) + Sync),
    ) -> Result<Tensor<3>, Error> {
        let values = feed::spectrograms(Vec::new(), clips, spectrogram)?;
        let features = self.trunks.forward(upload(values, [clips, FRAMES, FREQUENCIES], &self.device));
        self.device.flush().map(|()| features).map_err(Error::unreadable)
    }

    /// Adds what the heads make of `[member][clip][FEATURES]`.
    fn classify_all(&self, features: &TensorData, predicted: &mut Predicted) -> Result<(), Error> {
        let features = features.as_slice::<f32>().map_err(Error::unreadable)?;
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

/// Waits for a tensor and brings it to the host, which Burn would put off until its values are used.
fn fetch(features: Tensor<3>) -> Result<TensorData, Error> {
    let data = features.try_into_data().map_err(Error::unreadable)?;
    data.as_slice::<f32>().map_err(Error::unreadable)?;
    Ok(data)
}
