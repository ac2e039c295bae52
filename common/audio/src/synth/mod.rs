//! Synthetic music, with or without a singer, for trying Tutti with no data.

mod band;
mod voice;

use tutti_core::{CLIP_SAMPLES, Draws, SAMPLE_RATE};

use crate::quantise;

const RATE: f32 = SAMPLE_RATE as f32;

/// How a set of clips departs from the clean studio mix, which is the default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shift {
    /// The voice is quieter by up to this many decibels.
    pub voice_drop: f32,
    /// The lead instrument takes on up to this much of a singer's brightness and vibrato, from 0 to 1.
    pub mimicry: f32,
    /// A hall reverberates at up to this level, where 1 equals the direct sound.
    pub reverberation: f32,
    /// White noise of up to this level is added, where 1 equals the band.
    pub noise: f32,
}

/// One clip: chords, bass, drums and mostly a lead instrument, and a voice over them if `singing`.
///
/// The same draws give the same band either way.
pub fn synthesise(draws: &Draws, singing: bool, shift: &Shift) -> Vec<i16> {
    let (song, mut desk) = (Song::new(draws.of("song")), draws.of("mix"));
    let mut mix = vec![0.0; CLIP_SAMPLES];
    add(&mut mix, &band::chords(&song, draws.of("chords")), desk.between(0.4, 0.8));
    add(&mut mix, &band::bass(&song, draws.of("bass")), desk.between(0.3, 0.7));
    add(&mut mix, &band::drums(&song, draws.of("drums")), desk.between(0.2, 0.5));
    let mimicry = desk.between(0.0, shift.mimicry);
    add(&mut mix, &band::lead(&song, mimicry, draws.of("lead")), desk.between(-0.2, 0.9).max(0.0));
    let voice_level = desk.between(0.7, 1.6) * 10f32.powf(-desk.between(0.0, shift.voice_drop) / 20.0);
    if singing {
        add(&mut mix, &voice::sing(&song, draws.of("voice")), voice_level);
    }
    if shift.reverberation > 0.0 {
        let (hall, level) = (reverberation(&mix), desk.between(0.0, shift.reverberation) * rms(&mix));
        add(&mut mix, &hall, level);
    }
    let mut hiss = draws.of("noise");
    let noise: Vec<f32> = mix.iter().map(|_| hiss.between(-1.0, 1.0)).collect();
    add(&mut mix, &noise, 0.01 + desk.between(0.0, shift.noise));
    // Both classes are equally loud, so that a network has to listen.
    let gain = desk.between(0.07, 0.11) / rms(&mix);
    mix.iter().map(|sample| quantise(sample * gain)).collect()
}

/// What all the parts agree on.
struct Song {
    /// The MIDI number of the key's lowest tonic that the bass plays.
    tonic: f32,
    scale: [u8; 7],
    /// Samples in a beat.
    beat: usize,
    /// The scale degree of each chord's root. A chord lasts two beats.
    roots: [usize; 4],
}

impl Song {
    fn new(mut draws: Draws) -> Self {
        Self {
            tonic: draws.between(31.0, 41.0),
            scale: [[0, 2, 4, 5, 7, 9, 11], [0, 2, 3, 5, 7, 8, 10]][draws.below(2)],
            beat: (RATE * 60.0 / draws.between(80.0, 150.0)) as usize,
            roots: std::array::from_fn(|_| [0, 0, 1, 3, 4, 5][draws.below(6)]),
        }
    }

    /// Cycles a sample of a degree of the scale, counted up from the tonic.
    fn pitch(&self, degree: usize) -> f32 {
        let midi = self.tonic + f32::from(self.scale[degree % 7]) + 12.0 * (degree / 7) as f32;
        440.0 / RATE * ((midi - 69.0) / 12.0).exp2()
    }

    /// The root of the chord at a sample.
    fn root(&self, sample: usize) -> usize {
        self.roots[sample / (2 * self.beat) % self.roots.len()]
    }

    /// A tune that fills a clip and wanders over an octave from `lowest`: each note's samples and pitch.
    fn tune(&self, lowest: usize, draws: &mut Draws) -> Vec<(std::ops::Range<usize>, f32)> {
        let (mut notes, mut start, mut step) = (Vec::new(), 0, draws.below(8));
        while start < CLIP_SAMPLES {
            let end = CLIP_SAMPLES.min(start + self.beat * (1 + draws.below(3)) / 2);
            notes.push((start..end, self.pitch(lowest + step)));
            (start, step) = (end, (step + draws.below(5)).saturating_sub(2).min(7));
        }
        notes
    }
}

/// Adds `part` to `mix` at a root-mean-square `level`.
pub(crate) fn add(mix: &mut [f32], part: &[f32], level: f32) {
    let gain = level / rms(part);
    mix.iter_mut().zip(part).for_each(|(sum, sample)| *sum += gain * sample);
}

pub(crate) fn rms(samples: &[f32]) -> f32 {
    (samples.iter().map(|sample| sample * sample).sum::<f32>() / samples.len() as f32).sqrt().max(1e-9)
}

/// A sine of `phase` in cycles, to a thousandth, by arithmetic that vectorises. `phase` is not negative.
fn sine(phase: f32) -> f32 {
    let x = 1.0 - 2.0 * (phase - phase as i32 as f32);
    let parabola = 4.0 * x * (1.0 - x.abs());
    parabola * (0.775 + 0.225 * parabola.abs())
}

/// The echoes of `dry` in a hall where they take about a second and a half to die: parallel comb filters.
pub(crate) fn reverberation(dry: &[f32]) -> Vec<f32> {
    let mut wet = vec![0.0; dry.len()];
    for delay in [475, 593, 659, 701, 823, 907] {
        let (feedback, mut echoes) = (0.001f32.powf(delay as f32 / (1.5 * RATE)), vec![0.0; dry.len()]);
        for i in delay..dry.len() {
            echoes[i] = feedback * (dry[i - delay] + echoes[i - delay]);
            wet[i] += echoes[i];
        }
    }
    wet
}

#[cfg(test)]
mod tests {
    use tutti_core::{FREQUENCIES, SPECTROGRAM_LEN};

    use super::*;
    use crate::Spectrogram;

    /// The sum of a clip's magnitudes from 2.4 to 3.4 kHz, where a trained voice rings.
    fn ring(samples: &[i16]) -> f32 {
        let mut out = vec![0.0; SPECTROGRAM_LEN];
        Spectrogram::new().compute_pcm(samples, &mut out);
        out.chunks(FREQUENCIES).flat_map(|row| &row[307..435]).sum()
    }

    #[test]
    fn voice_shows_in_the_spectrogram_and_less_when_shifted() {
        let contrast = |shift: Shift| {
            let total =
                |singing| (0..12).map(|n| ring(&synthesise(&Draws::new(n), singing, &shift))).sum::<f32>();
            total(true) / total(false)
        };
        let clean = contrast(Shift::default());
        assert!(clean > 2.0, "{clean}");
        for shift in [
            Shift { voice_drop: 20.0, ..Shift::default() },
            Shift { mimicry: 1.0, ..Shift::default() },
            Shift { noise: 1.0, ..Shift::default() },
        ] {
            assert!(contrast(shift) < 0.8 * clean, "{shift:?}");
        }
    }

    #[test]
    fn clips_follow_their_draws_and_do_not_clip() {
        let shift = Shift { voice_drop: 6.0, mimicry: 0.5, reverberation: 0.5, noise: 0.1 };
        let clip = |seed| synthesise(&Draws::new(seed), seed % 2 == 0, &shift);
        assert!(clip(1) == clip(1) && clip(1) != clip(3));
        for peak in (0..20).map(|seed| clip(seed).into_iter().map(i16::unsigned_abs).max().unwrap()) {
            assert!((3_000..32_767).contains(&peak), "{peak}");
        }
    }
}
