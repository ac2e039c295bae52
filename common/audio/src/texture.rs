//! What a clip sounds like, in the few hundred numbers that the referee judges by.
//!
//! Networks learn from raw magnitudes, and so from level and timbre above all. Nearly half of these numbers ignore
//! the level, so the referee's mistakes are often not theirs. A stored referee has a weight for each, so any change to
//! them is a new version of its format.

use std::f32::consts::{PI, TAU};

use nalgebra::{DMatrix, DMatrixView, DVector};
use tutti_core::{FRAMES, FREQUENCIES};

use crate::mel::{Bands, LogMel};

const BANDS: usize = LogMel::BANDS;
/// The edges of the ranges of modulation, in cycles a clip.
const RATES: [usize; 6] = [1, 2, 4, 8, 16, 32];
/// The edges of the ranges of cepstral coefficients, from the broadest shapes of the spectrum to its finest.
const SCALES: [usize; 9] = [0, 1, 2, 4, 7, 12, 20, 30, 40];
/// The edges of the ranges of mel bands.
const REGISTERS: [usize; 9] = [0, 8, 16, 24, 32, 40, 48, 56, BANDS];
/// So many cepstral coefficients after the first are followed through the clip, each by so many cosines.
const COURSE: (usize, usize) = (12, 6);
/// The edges of the ranges of bins whose partials are measured.
const PARTIALS: [usize; 10] = [12, 32, 64, 128, 192, 256, 384, 512, 768, FREQUENCIES - AROUND];
/// A partial is what stands out from this many bins on either side.
const AROUND: usize = 8;
/// Partials are compared with themselves so many bins up and so many frames on.
const LAGS: [(usize, usize); 8] = [(0, 1), (0, 2), (0, 4), (0, 8), (0, 16), (1, 0), (2, 0), (4, 0)];
/// Keeps silence from dividing by zero.
const TINY: f32 = 1e-9;

/// Describes spectrograms. Make one and share it between threads.
pub struct Texture {
    bands: Bands,
    /// `[coefficient, band]`: the orthonormal cosine transform.
    cosines: DMatrix<f32>,
    /// `[frame, cycles]`: the two parts of the Fourier transform over time.
    waves: [DMatrix<f32>; 2],
}

impl Default for Texture {
    fn default() -> Self {
        let cosine = |coefficient: usize, band: usize| {
            let scale = (if coefficient == 0 { 1.0 } else { 2.0 } / BANDS as f32).sqrt();
            scale * (PI * coefficient as f32 * (band as f32 + 0.5) / BANDS as f32).cos()
        };
        let wave = |part: fn(f32) -> f32| {
            let turn = |frame: usize, cycles: usize| (frame * cycles % FRAMES) as f32 / FRAMES as f32;
            DMatrix::from_fn(FRAMES, RATES[RATES.len() - 1], |frame, cycles| part(TAU * turn(frame, cycles)))
        };
        Self {
            bands: Bands::new(2 * FREQUENCIES),
            cosines: DMatrix::from_fn(SCALES[SCALES.len() - 1], BANDS, cosine),
            waves: [f32::cos, f32::sin].map(wave),
        }
    }
}

impl Texture {
    /// The numbers in a description.
    pub const LEN: usize = 4 * BANDS
        + (RATES.len() - 1) * (SCALES.len() - 1 + REGISTERS.len() - 1)
        + COURSE.0 * COURSE.1
        + (PARTIALS.len() - 1) * (1 + LAGS.len());

    /// Describes what [`Spectrogram`](crate::Spectrogram) made of a clip. Every number is finite.
    pub fn of(&self, spectrogram: &[f32]) -> Vec<f32> {
        let frames = spectrogram.chunks_exact(FREQUENCIES);
        let mel = DMatrix::from_vec(BANDS, FRAMES, frames.flat_map(|frame| self.bands.of(frame)).collect());
        let level = root_mean_square(mel.as_slice()) + TINY;
        // The offsets under the logarithms set how far down detail counts.
        let relative = mel.map(|band| (band / level + 0.03).ln());
        let cepstra = &self.cosines * &relative;
        [
            LogMel::statistics(mel.map(|band| (band + 0.1).ln()).as_slice()),
            self.modulation(&cepstra, &SCALES, 1e-4),
            self.modulation(&relative, &REGISTERS, 1e-3),
            course(&cepstra, &mel),
            partials(spectrogram),
        ]
        .concat()
    }

    /// How strongly each range of rows swells and fades at each range of rates.
    fn modulation(&self, rows: &DMatrix<f32>, edges: &[usize], floor: f32) -> Vec<f32> {
        let [real, imaginary] = self.waves.each_ref().map(|wave| (rows * wave).map(|part| part * part));
        let power = &(real + imaginary);
        let cell = |rates: &[usize], rows: &[usize]| {
            (power.view_range(rows[0]..rows[1], rates[0]..rates[1]).mean() + floor).ln()
        };
        RATES.windows(2).flat_map(|rates| edges.windows(2).map(move |rows| cell(rates, rows))).collect()
    }
}

/// How the spectrum's shape changes from the start of the sound to its end. Time runs by loudness, so it matters
/// neither where in the clip the sound lies nor how long it lasts.
fn course(cepstra: &DMatrix<f32>, mel: &DMatrix<f32>) -> Vec<f32> {
    let loudness = mel.as_slice().chunks_exact(BANDS).map(|frame| root_mean_square(frame).powf(0.7));
    let mut shares = DVector::from_iterator(FRAMES, loudness);
    shares /= shares.sum() + TINY;
    let weight = |frame: usize, half_cycles: usize| {
        let time = shares.rows(0, frame).sum() + shares[frame] / 2.0;
        shares[frame] * (PI * half_cycles as f32 * time).cos()
    };
    (cepstra.rows(1, COURSE.0) * DMatrix::from_fn(FRAMES, COURSE.1, weight)).data.into()
}

/// For each range of bins: how much of it is partials, then how steady and how wide those are.
fn partials(spectrogram: &[f32]) -> Vec<f32> {
    let level = root_mean_square(spectrogram) + TINY;
    let roots = Vec::from_iter(spectrogram.iter().map(|magnitude| (magnitude / level).sqrt()));
    // Sums reach across frames only from bins that no range has.
    let mut peaks = roots.clone();
    for offset in 0..=2 * AROUND {
        let neighbours = peaks[AROUND..].iter_mut().zip(&roots[offset..]);
        neighbours.for_each(|(peak, root)| *peak -= root * (1.0 / (2 * AROUND + 1) as f32));
    }
    let [roots, peaks] = [&roots, &peaks].map(|values| DMatrixView::from_slice(values, FREQUENCIES, FRAMES));
    let range = |edges: &[usize]| {
        let (roots, peaks) = (roots.rows_range(edges[0]..edges[1]), peaks.rows_range(edges[0]..edges[1]));
        let power = peaks.dot(&peaks) + 1e-3;
        let likeness = LAGS.map(|(up, on)| {
            let shape = (peaks.nrows() - up, FRAMES - on);
            peaks.view((0, 0), shape).dot(&peaks.view((up, on), shape)) / power
        });
        [(power / (roots.dot(&roots) + 1e-2)).ln()].into_iter().chain(likeness)
    };
    PARTIALS.windows(2).flat_map(range).collect()
}

fn root_mean_square(values: &[f32]) -> f32 {
    let values = DMatrixView::from_slice(values, values.len(), 1);
    (values.dot(&values) / values.len() as f32).sqrt()
}

#[cfg(test)]
mod tests {
    use tutti_core::{CLIP_SAMPLES, SAMPLE_RATE, SPECTROGRAM_LEN};

    use super::*;
    use crate::Spectrogram;

    /// Of a clip given as a function of seconds.
    fn texture(sample: impl Fn(f64) -> f64) -> Vec<f32> {
        let samples = (0..CLIP_SAMPLES).map(|at| sample(at as f64 / f64::from(SAMPLE_RATE)) as f32);
        let mut spectrogram = vec![0.0; SPECTROGRAM_LEN];
        Spectrogram::new().compute(&Vec::from_iter(samples), &mut spectrogram);
        Texture::default().of(&spectrogram)
    }

    /// The clip of `tests/texture.py`: a swelling tone with vibrato, over a sweep.
    fn song(seconds: f64) -> f64 {
        let wave = |cycles: f64| (std::f64::consts::TAU * cycles).sin();
        let voice = wave(440.0 * seconds + wave(5.0 * seconds)) * (1.0 + wave(1.5 * seconds));
        0.2 * voice + 0.1 * wave(1990.0 * seconds * seconds)
    }

    fn furthest(a: &[f32], b: &[f32]) -> f32 {
        assert_eq!(a.len(), b.len());
        a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
    }

    #[test]
    fn texture_is_scipys() {
        let expected = include_str!("../tests/texture.txt").split_whitespace().map(|it| it.parse().unwrap());
        let off = furthest(&texture(song), &Vec::from_iter(expected));
        assert!(off < 1e-3, "{off}");
    }

    #[test]
    fn only_the_bands_own_statistics_hear_the_level() {
        let [loud, soft] = [1.0, 0.01].map(|gain| texture(|seconds| gain * song(seconds)));
        assert!(furthest(&loud[4 * BANDS..], &soft[4 * BANDS..]) < 1e-3);
        assert!(furthest(&loud[..BANDS], &soft[..BANDS]) > 3.0);
    }

    #[test]
    fn silence_a_click_and_full_scale_are_finite() {
        let clips: [fn(f64) -> f64; 3] = [|_| 0.0, |seconds| f64::from(seconds == 1.0) / 32_768.0, |_| -1.0];
        for found in clips.map(texture) {
            assert!(found.len() == Texture::LEN && found.iter().all(|value| value.is_finite()), "{found:?}");
        }
    }
}
