//! Measuring a device's rates, with the code that tasks run, on noise.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use tutti_audio::Spectrogram;
use tutti_core::{CLIP_SAMPLES, Digest, Draws, MemberSpec, Precision, Recipe};
use tutti_nets::{Engine, Error, Examples, Predictor, Trainer};
use tutti_store::Member;

/// Batches in the training set.
const BATCHES: usize = 4;
/// Samples from the start of one clip of the noise to the start of the next.
const HOP: usize = 7;

/// What to measure.
#[derive(Clone, Copy, Debug)]
pub struct Bench {
    /// What to compute in, unless that is left to the engine.
    pub precision: Option<Precision>,
    /// Clips in a training step.
    pub batch: NonZeroU32,
    /// Members that each clip goes through in inference.
    pub members: NonZeroU32,
    /// The least time for which each rate is measured, after warming up.
    pub time: Duration,
}

impl Bench {
    /// Clips a second that one member trains on.
    pub fn training(&self, engine: &Engine) -> Result<f64, Error> {
        let noise = Noise::new(BATCHES * self.batch.get() as usize);
        let mut trainer = self.trainer(engine)?;
        self.rate(usize::MAX, |steps| {
            (0..steps).try_for_each(|_| trainer.step(&noise))?;
            trainer.settle().map(|()| steps * self.batch.get() as usize)
        })
    }

    /// Clips a second that go through one member, spectrograms included.
    pub fn inference(&self, engine: &Engine) -> Result<f64, Error> {
        let untrained = self.trainer(engine)?.checkpoint()?;
        let statistics = vec![1.0; untrained.statistics.len()];
        let members = vec![
            Member { weights: untrained.weights, statistics, losses: Vec::new() };
            self.members.get() as usize
        ];
        let (noise, predictor) = (Noise::new(0), Predictor::new(engine, &members, self.precision)?);
        self.rate(predictor.clips_in_a_call(), |clips| {
            predictor.predict(clips, &|clip, out| noise.spectrogram(clip, out)).map(|_| clips * members.len())
        })
    }

    fn trainer(&self, engine: &Engine) -> Result<Trainer, Error> {
        let precision = engine.precision(self.precision);
        let recipe = Recipe { epochs: NonZeroU32::MAX, batch: self.batch, seed: 0, precision };
        Trainer::new(engine, MemberSpec { recipe, index: 0 }, 2)
    }

    /// Clips a second, where `work` does a portion of some size, and gives its clips. The portion doubles,
    /// up to `most`, until it takes a fifth of the time, and that is the warming up.
    fn rate(&self, most: usize, mut work: impl FnMut(usize) -> Result<usize, Error>) -> Result<f64, Error> {
        // The first call pays for memory and for compiling kernels.
        let (mut portion, mut began) = (1, work(1).map(|_| Instant::now())?);
        while portion < most && work(portion).map(|_| began.elapsed())? < self.time / 5 {
            (portion, began) = (most.min(2 * portion), Instant::now());
        }
        let (began, mut clips) = (Instant::now(), 0);
        while clips == 0 || began.elapsed() < self.time {
            clips += work(portion)?;
        }
        Ok(clips as f64 / began.elapsed().as_secs_f64())
    }
}

struct Noise {
    count: usize,
    samples: Vec<i16>,
    spectrogram: Spectrogram,
}

impl Noise {
    fn new(count: usize) -> Self {
        let mut draws = Draws::new(0);
        let samples = (0..2 * CLIP_SAMPLES).map(|_| draws.between(-3000.0, 3000.0) as i16).collect();
        Self { count, samples, spectrogram: Spectrogram::new() }
    }
}

impl Examples for Noise {
    fn count(&self) -> usize {
        self.count
    }

    fn classes(&self) -> usize {
        2
    }

    fn class(&self, index: usize) -> usize {
        index % 2
    }

    fn spectrogram(&self, index: usize, out: &mut [f32]) {
        self.spectrogram.compute_pcm(&self.samples[index * HOP % CLIP_SAMPLES..][..CLIP_SAMPLES], out);
    }

    fn digest(&self) -> Option<Digest> {
        Some(Digest::of(format!("{} clips of noise", self.count).as_bytes()))
    }
}
