//! Log-mel spectra, exactly as VGGish hears them.

use std::f64::consts::TAU;
use std::sync::Arc;

use realfft::{RealFftPlanner, RealToComplex};
use tutti_core::{SAMPLE_RATE, summarise};

use crate::FULL_SCALE;

/// Samples in a frame: 25 ms at 16 kHz.
const WINDOW: usize = 400;
/// Samples from one frame to the next.
const HOP: usize = 160;
const TRANSFORM: usize = WINDOW.next_power_of_two();
/// The lower edge of the first band and the upper edge of the last, at 16 kHz. They scale with the rate.
const HERTZ: [f64; 2] = [125.0, 7500.0];
/// Keeps the logarithm of silence finite.
const OFFSET: f32 = 0.01;

/// Computes log-mel spectra. Make one and share it between threads.
pub struct LogMel {
    fft: Arc<dyn RealToComplex<f32>>,
    /// A periodic Hann window, which also brings 16-bit samples into [-1, 1].
    window: Vec<f32>,
    bands: Bands,
}

/// Each mel band's first bin, and its weights from there on.
pub(crate) struct Bands(Vec<(usize, Vec<f32>)>);

impl Bands {
    /// For a transform of so many samples.
    pub fn new(transform: usize) -> Self {
        let mel = |hertz: f64| 1127.0 * (hertz / 700.0).ln_1p();
        let ([low, high], bin_hertz) = (HERTZ.map(mel), f64::from(SAMPLE_RATE) / transform as f64);
        let spacing = (high - low) / (LogMel::BANDS + 1) as f64;
        let band = |band: usize| {
            let centre = low + spacing * (band + 1) as f64;
            let weight = |bin: usize| 1.0 - (mel(bin as f64 * bin_hertz) - centre).abs() / spacing;
            let bins = (0..=transform / 2).filter(|&bin| weight(bin) > 0.0);
            (bins.clone().next().unwrap_or(0), bins.map(|bin| weight(bin) as f32).collect())
        };
        Self((0..LogMel::BANDS).map(band).collect())
    }

    /// Each band's sum of one frame's magnitudes.
    pub fn of(&self, frame: &[f32]) -> impl Iterator<Item = f32> {
        self.0
            .iter()
            .map(|(first, weights)| weights.iter().zip(&frame[*first..]).map(|(w, bin)| w * bin).sum())
    }
}

impl Default for LogMel {
    fn default() -> Self {
        let hann = |n| (0.5 - 0.5 * (TAU * n as f64 / WINDOW as f64).cos()) as f32 / FULL_SCALE;
        Self {
            fft: RealFftPlanner::new().plan_fft_forward(TRANSFORM),
            window: (0..WINDOW).map(hann).collect(),
            bands: Bands::new(TRANSFORM),
        }
    }
}

impl LogMel {
    /// Values in a frame.
    pub const BANDS: usize = 64;

    /// Every whole frame of `samples`, as `[frame][BANDS]`. If those are under `least`, silence follows.
    pub fn compute(&self, samples: &[i16], least: usize) -> Vec<f32> {
        let frames = ((samples.len() + HOP).saturating_sub(WINDOW) / HOP).max(least);
        let (mut spectrum, mut scratch) = (self.fft.make_output_vec(), self.fft.make_scratch_vec());
        let mut out = Vec::with_capacity(frames * Self::BANDS);
        for heard in (0..frames).map(|frame| samples.get(frame * HOP..).unwrap_or_default()) {
            let mut frame = [0.0; TRANSFORM];
            for ((value, weight), &sample) in frame.iter_mut().zip(&self.window).zip(heard) {
                *value = weight * f32::from(sample);
            }
            self.fft
                .process_with_scratch(&mut frame, &mut spectrum, &mut scratch)
                .expect("the plan sized the buffers");
            frame.iter_mut().zip(&spectrum).for_each(|(magnitude, bin)| *magnitude = bin.norm_sqr().sqrt());
            out.extend(self.bands.of(&frame).map(|band| (band + OFFSET).ln()));
        }
        out
    }

    /// Each band's mean and deviation over some frames, then the same of how far it moves from one to the next.
    pub fn statistics(frames: &[f32]) -> Vec<f32> {
        let moves: Vec<_> =
            frames.iter().zip(&frames[Self::BANDS..]).map(|(was, is)| (is - was).abs()).collect();
        [frames, &moves].map(|frames| summarise(frames, Self::BANDS)).concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistics_are_of_the_bands_and_of_their_moves() {
        let frames = [[1.0; LogMel::BANDS], [5.0; LogMel::BANDS]].concat();
        let expected = [3.0, 2.0, 4.0, 0.0].map(|value| [value; LogMel::BANDS]);
        assert_eq!(LogMel::statistics(&frames), expected.concat());
    }
}
