//! From any sample rate to another, as a stream, with no shift in time.
//!
//! Overlapping blocks are transformed, and their spectra tapered, cut or padded, and transformed back at the new
//! length. The taper is real and even, so two blocks go through at once as the two parts of a complex one.

use std::sync::Arc;

use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use crate::quantise;

/// Resampling is flat to this share of the lower Nyquist frequency, and nothing from there up is passed.
pub const FLAT: f64 = 0.94;
/// The taper's slope is a Gaussian, which is cut this many deviations out: at 5 parts in a million.
const DEVIATIONS: f64 = 4.4;
/// The length of that filter, in samples at the lower rate, to where it is under one part in ten million.
const FILTER_LEN: usize = 448;
/// The least length of a block, in the same units. Longer ones overlap less, but leave the processor's cache.
const BLOCK_LEN: usize = 2048;

/// Turns mono floats at one rate into 16-bit samples at another.
pub(crate) struct Resampler {
    /// Append to it, and then call `push` or `finish`. What is already there must stay.
    pub input: Vec<f32>,
    /// Absent when the rates are equal.
    filter: Option<Filter>,
}

impl Resampler {
    /// Neither rate may be zero.
    pub fn new(from: u32, to: u32) -> Self {
        let filter = (from != to).then(|| Filter::new(from as usize, to as usize));
        Self {
            input: vec![0.0; filter.as_ref().map_or(0, |filter| filter.overlap * filter.period[0])],
            filter,
        }
    }

    /// Appends to `out` what the input gives so far, leaving out its last `spared` samples.
    pub fn push(&mut self, spared: usize, out: &mut Vec<i16>) {
        let input = &self.input[..self.input.len().saturating_sub(spared)];
        let taken = match &mut self.filter {
            Some(filter) => filter.run(input, out),
            None => {
                out.extend(input.iter().copied().map(quantise));
                input.len()
            }
        };
        self.input.drain(..taken);
    }

    /// Appends all that is left to give, but for the input's last `spared` samples.
    pub fn finish(&mut self, spared: usize, out: &mut Vec<i16>) {
        self.input.truncate(self.input.len().saturating_sub(spared));
        let Some(filter) = &self.filter else { return self.push(0, out) };
        let [from, to] = filter.period;
        let end = out.len() + ((self.input.len() * to + from / 2) / from).saturating_sub(filter.start);
        let pairs = self.input.len().div_ceil(2 * filter.hop * from);
        self.input.resize((pairs * 2 * filter.hop + filter.overlap) * from, 0.0);
        self.push(0, out);
        out.truncate(end);
    }
}

struct Filter {
    /// The fewest samples of the input, and of the output, that last equally long. Blocks are whole periods.
    period: [usize; 2],
    /// The periods from one block to the next, and those that the two share.
    hop: usize,
    overlap: usize,
    /// The next block's first sample of output that is wanted. Zeros come before the first block's.
    start: usize,
    /// The gain at each bin up to the lower Nyquist frequency, with the transforms' scale.
    gains: Vec<f32>,
    /// For the input, and for the output.
    transforms: [Arc<dyn Fft<f32>>; 2],
    blocks: [Vec<Complex32>; 2],
    scratch: Vec<Complex32>,
}

impl Filter {
    fn new(from: usize, to: usize) -> Self {
        let period = [from, to].map(|rate| rate / num_integer::gcd(from, to));
        let shorter = period[0].min(period[1]);
        let overlap = FILTER_LEN.div_ceil(shorter);
        let periods = BLOCK_LEN.div_ceil(shorter).next_power_of_two().max(2);
        let [before, after] = period.map(|period| periods * period);
        let mut planner = FftPlanner::new();
        let transforms = [planner.plan_fft_forward(before), planner.plan_fft_inverse(after)];
        let scratch = transforms[0].get_inplace_scratch_len().max(transforms[1].get_inplace_scratch_len());
        Self {
            period,
            hop: periods - overlap,
            overlap,
            start: overlap * period[1],
            gains: taper(before.min(after) / 2).map(|gain| (gain / before as f64) as f32).collect(),
            transforms,
            blocks: [before, after].map(|len| vec![Complex32::ZERO; len]),
            scratch: vec![Complex32::ZERO; scratch],
        }
    }

    /// Appends what each whole pair of blocks gives. Returns how many samples of `input` are done with.
    fn run(&mut self, input: &[f32], out: &mut Vec<i16>) -> usize {
        let [before, after] = &mut self.blocks;
        let (hop, margin) = (self.hop * self.period[0], self.overlap * self.period[1] / 2);
        let (mut taken, bins) = (0, self.gains.len());
        while let Some(pair) = input.get(taken..taken + hop + before.len()) {
            for (both, (&first, &second)) in before.iter_mut().zip(pair.iter().zip(&pair[hop..])) {
                *both = Complex32::new(first, second);
            }
            self.transforms[0].process_with_scratch(before, &mut self.scratch);
            let negative = after.len() + 1 - bins;
            for (new, (old, gain)) in after.iter_mut().zip(before.iter().zip(&self.gains)) {
                *new = old * gain;
            }
            after[bins..negative].fill(Complex32::ZERO);
            for (new, (old, gain)) in after.iter_mut().rev().zip(before.iter().rev().zip(&self.gains[1..])) {
                *new = old * gain;
            }
            self.transforms[1].process_with_scratch(after, &mut self.scratch);
            // A block's ends have wrapped round into each other.
            let end = margin + self.hop * self.period[1];
            out.extend(after[self.start..end].iter().map(|both| quantise(both.re)));
            out.extend(after[margin..end].iter().map(|both| quantise(both.im)));
            (self.start, taken) = (margin, taken + 2 * hop);
        }
        taken
    }
}

/// The gain at each of the `bins` below the Nyquist frequency.
fn taper(bins: usize) -> impl Iterator<Item = f64> {
    let steps = ((1.0 - FLAT) * bins as f64) as usize;
    let slope = (0..steps).map(move |step| {
        let deviations = DEVIATIONS * ((2 * step + 1) as f64 / steps as f64 - 1.0);
        (-0.5 * deviations * deviations).exp()
    });
    let total: f64 = slope.clone().sum();
    let falling = slope.scan(1.0, move |gain, step| {
        *gain -= step / total;
        Some(*gain)
    });
    std::iter::repeat_n(1.0, bins - steps).chain(falling)
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use tutti_core::SAMPLE_RATE;

    use super::*;

    const RATES: [u32; 10] = [8_000, 11_025, 12_345, 16_000, 22_050, 32_000, 44_100, 48_000, 96_000, 384_000];

    fn tone(hertz: f64, rate: u32) -> Vec<f32> {
        (0..rate).map(|i| (0.9 * (TAU * hertz * f64::from(i) / f64::from(rate)).sin()) as f32).collect()
    }

    /// The input comes in pieces, and is followed by samples that are to be spared.
    fn resample(input: &[f32], from: u32, to: u32) -> Vec<i16> {
        let (mut resampler, mut out) = (Resampler::new(from, to), Vec::new());
        for piece in [input, &[1.0; 700]].concat().chunks(1000) {
            resampler.input.extend(piece);
            resampler.push(700, &mut out);
        }
        resampler.finish(700, &mut out);
        out
    }

    fn pairs() -> impl Iterator<Item = (u32, u32)> {
        RATES.into_iter().flat_map(|from| [4_000, SAMPLE_RATE, 22_050, 250_000].map(|to| (from, to)))
    }

    /// All of a second but its ends, where a tone's start and stop have every frequency.
    fn middle(samples: &[i16]) -> std::ops::Range<usize> {
        samples.len() / 8..samples.len() * 7 / 8
    }

    #[test]
    fn tone_keeps_its_level_and_phase() {
        for (from, to) in pairs() {
            for hertz in [440.0, 0.94 * f64::from(from.min(to)) / 2.0] {
                let (found, expected) = (resample(&tone(hertz, from), from, to), tone(hertz, to));
                assert_eq!(found.len(), expected.len());
                let worst = middle(&found).map(|i| found[i].abs_diff(quantise(expected[i]))).max().unwrap();
                assert!(worst <= 1, "{hertz} Hz from {from} to {to}: off by {worst}");
            }
        }
    }

    #[test]
    fn tone_above_the_new_nyquist_frequency_vanishes() {
        for (from, to) in pairs().filter(|(from, to)| from > to) {
            for hertz in [0.5001 * f64::from(to), 0.5625 * f64::from(to), 0.49 * f64::from(from)] {
                let found = resample(&tone(hertz, from), from, to);
                assert!(middle(&found).all(|i| found[i] == 0), "{hertz} Hz from {from} to {to}");
            }
        }
    }

    #[test]
    fn click_rings_alike_wherever_it_falls_among_the_blocks() {
        let click = |periods: usize| {
            let mut input = vec![0.0; 441 * 40];
            input[441 * periods] = 1.9;
            let mut found = resample(&input, 44_100, SAMPLE_RATE);
            found.rotate_left(160 * (periods - 2));
            found
        };
        let first = click(2);
        assert!(first[320] > 20_000);
        for periods in 3..38 {
            assert!(click(periods).iter().zip(&first).all(|(a, b)| a.abs_diff(*b) <= 1), "{periods}");
        }
    }

    #[test]
    fn length_is_the_nearest_whole_number_of_samples() {
        for rate in RATES {
            for len in [0, 1, 5, 511, 512, 10_142, 10_143, 10_144, 11_466, 12_789, 30_000] {
                let expected = (len as f64 * 16_000.0 / f64::from(rate)).round() as usize;
                assert_eq!(resample(&vec![0.1; len], rate, SAMPLE_RATE).len(), expected, "{len} at {rate}");
            }
        }
    }
}
