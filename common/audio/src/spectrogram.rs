//! The network's input: unscaled magnitudes of a clip's short-time Fourier transform.

use std::f64::consts::TAU;
use std::sync::Arc;

use realfft::{RealFftPlanner, RealToComplex};
use tutti_core::{CLIP_SAMPLES, FRAMES, FREQUENCIES, SPECTROGRAM_LEN};

use crate::FULL_SCALE;

/// Samples in a frame.
const WINDOW: usize = 2 * FREQUENCIES;
/// Samples from one frame to the next.
const HOP: usize = 512;
/// Zeros on each side of a clip.
const PADDING: usize = 896;

const _: () = assert!((FRAMES - 1) * HOP + WINDOW == CLIP_SAMPLES + 2 * PADDING);

/// Computes spectrograms. Make one and share it between threads.
#[derive(Clone)]
pub struct Spectrogram {
    fft: Arc<dyn RealToComplex<f32>>,
    /// A symmetric Hamming window.
    window: Vec<f32>,
}

impl Default for Spectrogram {
    fn default() -> Self {
        Self::new()
    }
}

impl Spectrogram {
    /// Plans the transform for this processor.
    pub fn new() -> Self {
        let hamming = |n| (0.54 - 0.46 * (TAU * n as f64 / (WINDOW - 1) as f64).cos()) as f32;
        Self {
            fft: RealFftPlanner::new().plan_fft_forward(WINDOW),
            window: (0..WINDOW).map(hamming).collect(),
        }
    }

    /// Fills `out`, `[FRAMES, FREQUENCIES]`, from a clip in [-1, 1]. Silence follows a short one.
    ///
    /// # Panics
    /// If there are more than [`CLIP_SAMPLES`] samples, or `out` is not [`SPECTROGRAM_LEN`] long.
    pub fn compute(&self, samples: &[f32], out: &mut [f32]) {
        self.transform(samples, |sample| sample, out);
    }

    /// [`compute`](Self::compute) for the 16-bit samples that shards hold.
    pub fn compute_pcm(&self, samples: &[i16], out: &mut [f32]) {
        self.transform(samples, |sample| f32::from(sample) / FULL_SCALE, out);
    }

    fn transform<T: Copy>(&self, samples: &[T], to_float: impl Fn(T) -> f32, out: &mut [f32]) {
        assert!(samples.len() <= CLIP_SAMPLES, "{} samples are more than a clip", samples.len());
        assert_eq!(out.len(), SPECTROGRAM_LEN);
        let mut frame = [0.0; WINDOW];
        let (mut spectrum, mut scratch) = (self.fft.make_output_vec(), self.fft.make_scratch_vec());
        for (index, row) in out.chunks_exact_mut(FREQUENCIES).enumerate() {
            let Some(heard) = samples.get((index * HOP).saturating_sub(PADDING)..) else {
                row.fill(0.0);
                continue;
            };
            let lead = PADDING.saturating_sub(index * HOP);
            let end = WINDOW.min(lead + heard.len());
            frame[..lead].fill(0.0);
            frame[end..].fill(0.0);
            for ((value, weight), &sample) in frame[lead..].iter_mut().zip(&self.window[lead..]).zip(heard) {
                *value = weight * to_float(sample);
            }
            self.fft
                .process_with_scratch(&mut frame, &mut spectrum, &mut scratch)
                .expect("the plan sized the buffers");
            // `norm` would call hypot, which does not vectorise; these magnitudes are far from overflow.
            for (magnitude, bin) in row.iter_mut().zip(&spectrum) {
                *magnitude = bin.norm_sqr().sqrt();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tutti_core::{Draws, SAMPLE_RATE};

    use super::*;

    /// A tone of 220 (c + 1) Hz at amplitude 0.3, plus uniform noise at 0.05.
    fn clip(c: u64) -> Vec<f32> {
        let sample = |i: u64| {
            let noise = (Draws::new((c << 32) + i).bits() >> 40) as f64 / f64::from(1 << 23) - 1.0;
            let tone = (TAU * 220.0 * (c + 1) as f64 * i as f64 / f64::from(SAMPLE_RATE)).sin();
            (0.3 * tone + 0.05 * noise) as f32
        };
        (0..CLIP_SAMPLES as u64).map(sample).collect()
    }

    fn spectrogram(samples: &[f32]) -> Vec<f32> {
        let mut out = vec![f32::NAN; SPECTROGRAM_LEN];
        Spectrogram::new().compute(samples, &mut out);
        out
    }

    /// The expected values are PyTorch's, in float64.
    #[test]
    fn magnitudes_match_the_reference() {
        for (c, expected) in (0..).zip([66860.808343, 67251.681897, 67576.367825, 67529.729773]) {
            let sum: f64 = spectrogram(&clip(c)).into_iter().map(f64::from).sum();
            assert!((sum / expected - 1.0).abs() < 1e-6, "clip {c}: {sum}");
        }
        let first = spectrogram(&clip(0));
        for (frame, expected) in [
            (0, [3.29367335, 100.82127630, 1.08628593]),
            (31, [0.38777989, 162.78983218, 0.48951575]),
            (62, [3.19382222, 101.31771463, 0.10183708]),
        ] {
            for (bin, expected) in [0, 28, 1023].into_iter().zip(expected) {
                let found = f64::from(first[frame * FREQUENCIES + bin]);
                assert!((found - expected).abs() < 5e-5, "frame {frame}, bin {bin}: {found}");
            }
        }
    }

    #[test]
    fn short_clip_is_followed_by_silence() {
        for len in [0, 1, 128, 1151, 1152, 9000, CLIP_SAMPLES - 1] {
            let mut padded = clip(1);
            padded[len..].fill(0.0);
            assert!(spectrogram(&padded[..len]) == spectrogram(&padded), "{len} samples");
        }
    }

    #[test]
    fn pcm_gives_what_its_floats_give() {
        let pcm: Vec<i16> = clip(2).iter().map(|x| (x * FULL_SCALE) as i16).collect();
        let floats: Vec<f32> = pcm.iter().map(|&x| f32::from(x) / 32_768.0).collect();
        let mut out = vec![0.0; SPECTROGRAM_LEN];
        Spectrogram::new().compute_pcm(&pcm, &mut out);
        assert!(out == spectrogram(&floats));
    }
}
