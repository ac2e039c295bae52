//! From any sample rate to the model's, as a stream, with no shift in time.

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler as _, WindowFunction};
use tutti_core::SAMPLE_RATE;

use crate::quantise;

/// The least length of the anti-aliasing filter, in samples at the lower rate. It keeps the response flat
/// to 95% of the lower Nyquist frequency.
const FILTER_LEN: usize = 512;

/// Turns mono floats at one rate into 16-bit samples at [`SAMPLE_RATE`].
pub(crate) struct Resampler {
    /// Absent when the rates are equal.
    filter: Option<Fft<f32>>,
    rate: u32,
    block: Vec<f32>,
    /// Output samples still to drop, to undo the filter's delay.
    delay: usize,
    taken: u64,
    given: u64,
}

impl Resampler {
    /// `rate` must not be zero.
    pub fn new(rate: u32) -> Self {
        let filter = (rate != SAMPLE_RATE).then(|| {
            let (from, to) = (rate as usize, SAMPLE_RATE as usize);
            let common = num_integer::gcd(from, to);
            // The delay is half a block, so an even count makes it whole samples at both rates.
            let periods = FILTER_LEN.div_ceil(from.min(to) / common).next_power_of_two().max(2);
            let block = periods * (from / common);
            Fft::new_custom(from, to, block, 1, 1, WindowFunction::BlackmanHarris2, FixedSync::Both)
                .expect("rates and block are positive")
        });
        let (block, delay) = filter.as_ref().map_or((0, 0), |f| (f.output_frames_max(), f.output_delay()));
        Self { filter, rate, block: vec![0.0; block], delay, taken: 0, given: 0 }
    }

    /// Appends to `out` what the whole blocks at the start of `input` give. Returns how many samples it took.
    pub fn push(&mut self, input: &[f32], out: &mut Vec<i16>) -> usize {
        let Some(filter) = &mut self.filter else {
            out.extend(input.iter().copied().map(quantise));
            return input.len();
        };
        let blocks = input.chunks_exact(filter.input_frames_next());
        let taken = input.len() - blocks.remainder().len();
        for block in blocks {
            let len = self.block.len();
            let from = InterleavedSlice::new(block, 1, block.len()).expect("one channel");
            let mut to = InterleavedSlice::new_mut(&mut self.block[..], 1, len).expect("one channel");
            filter.process_into_buffer(&from, &mut to, None).expect("the filter sized the blocks");
            let fresh = &self.block[std::mem::take(&mut self.delay)..];
            out.extend(fresh.iter().copied().map(quantise));
            self.given += fresh.len() as u64;
        }
        self.taken += taken as u64;
        taken
    }

    /// Takes the last of the input, and appends all that is left to give.
    pub fn finish(&mut self, input: &[f32], out: &mut Vec<i16>) {
        let mut rest = input[self.push(input, out)..].to_vec();
        let Some(filter) = &self.filter else { return };
        let (taken, rate) = (self.taken + rest.len() as u64, u64::from(self.rate));
        let owed = (taken * u64::from(SAMPLE_RATE) + rate / 2) / rate - self.given;
        let end = out.len() + owed as usize;
        rest.resize(2 * filter.input_frames_next(), 0.0);
        self.push(&rest, out);
        out.truncate(end);
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    const RATES: [u32; 10] = [8_000, 11_025, 12_345, 16_000, 22_050, 32_000, 44_100, 48_000, 96_000, 384_000];

    fn tone(hertz: f64, rate: u32) -> Vec<f32> {
        (0..rate).map(|i| (0.9 * (TAU * hertz * f64::from(i) / f64::from(rate)).sin()) as f32).collect()
    }

    fn resample(input: &[f32], rate: u32) -> Vec<i16> {
        let (mut resampler, mut out) = (Resampler::new(rate), Vec::new());
        let taken = resampler.push(&input[..input.len() / 3], &mut out);
        resampler.finish(&input[taken..], &mut out);
        out
    }

    #[test]
    fn tone_keeps_its_level_and_phase() {
        for rate in RATES {
            for hertz in [440.0, 0.94 * f64::from(rate.min(SAMPLE_RATE)) / 2.0] {
                let (found, expected) = (resample(&tone(hertz, rate), rate), tone(hertz, SAMPLE_RATE));
                assert_eq!(found.len(), expected.len());
                let worst = (2000..14_000).map(|i| found[i].abs_diff(quantise(expected[i]))).max().unwrap();
                assert!(worst <= 1, "{hertz} Hz at {rate}: off by {worst}");
            }
        }
    }

    #[test]
    fn tone_above_the_new_nyquist_frequency_vanishes() {
        for rate in RATES.into_iter().filter(|&rate| rate > SAMPLE_RATE) {
            for hertz in [8_020.0, 9_000.0, 0.49 * f64::from(rate)] {
                let found = resample(&tone(hertz, rate), rate);
                assert!(found[2000..14_000].iter().all(|&sample| sample == 0), "{hertz} Hz at {rate}");
            }
        }
    }

    #[test]
    fn length_is_the_nearest_whole_number_of_samples() {
        for rate in RATES {
            for len in [0, 1, 5, 511, 512, 1763, 1764, 1765, 9999] {
                let expected = (len as f64 * 16_000.0 / f64::from(rate)).round() as usize;
                assert_eq!(resample(&vec![0.1; len], rate).len(), expected, "{len} samples at {rate}");
            }
        }
    }
}
