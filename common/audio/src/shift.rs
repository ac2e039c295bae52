//! Synthetic shifts: changes to how a clip sounds that leave its class as it was.

use std::f32::consts::TAU;

use tutti_core::{CLIP_SAMPLES, Draws, SAMPLE_RATE};

use crate::resample::Resampler;
use crate::synth::{add, reverberation, rms};
use crate::{FULL_SCALE, quantise};

/// The most clips of a labelled set that go through each shift, which keeps the cost small beside training.
pub const SHIFTED_CLIPS: usize = 128;

/// The shifts that make many labelled sets of one.
pub const SHIFTS: [SyntheticShift; 10] = [
    SyntheticShift { name: "hiss", change: Change::Noise { below: 8000.0, decibels: -10.0 } },
    SyntheticShift { name: "rumble", change: Change::Noise { below: 400.0, decibels: -3.0 } },
    SyntheticShift { name: "muffled", change: Change::LowPass(1500.0) },
    SyntheticShift { name: "thin", change: Change::HighPass(300.0) },
    SyntheticShift { name: "hall", change: Change::Reverberation { decibels: -3.0 } },
    SyntheticShift { name: "quiet", change: Change::Gain { decibels: -10.0 } },
    SyntheticShift { name: "loud", change: Change::Gain { decibels: 8.0 } },
    SyntheticShift { name: "slow", change: Change::Speed { percent: 85 } },
    SyntheticShift { name: "fast", change: Change::Speed { percent: 115 } },
    SyntheticShift { name: "overlap", change: Change::Overlap { decibels: -4.0 } },
];

/// One way to change a clip.
#[derive(Clone, Copy, Debug)]
pub struct SyntheticShift {
    /// What users are shown.
    pub name: &'static str,
    change: Change,
}

/// Frequencies are in hertz, and levels relative to the clip's own.
#[derive(Clone, Copy, Debug)]
enum Change {
    Noise {
        below: f32,
        decibels: f32,
    },
    LowPass(f32),
    HighPass(f32),
    Reverberation {
        decibels: f32,
    },
    Gain {
        decibels: f32,
    },
    /// As of a tape, so the pitch moves too.
    Speed {
        percent: u32,
    },
    /// Mixes in the clip itself from another moment on. Any other audio might be of another class.
    Overlap {
        decibels: f32,
    },
}

impl SyntheticShift {
    /// The changed clip, of at most [`CLIP_SAMPLES`] samples. Equal draws give equal samples.
    pub fn apply(&self, draws: &Draws, samples: &[i16]) -> Vec<i16> {
        let mut draws = draws.of(self.name);
        let mut clip: Vec<f32> = samples.iter().map(|&sample| f32::from(sample) / FULL_SCALE).collect();
        let level = rms(&clip);
        match self.change {
            Change::Noise { below, decibels } => {
                let mut noise: Vec<f32> = clip.iter().map(|_| draws.between(-1.0, 1.0)).collect();
                filter(&mut noise, below, |_, low| low);
                add(&mut clip, &noise, level * ratio(decibels));
            }
            Change::LowPass(hertz) => filter(&mut clip, hertz, |_, low| low),
            Change::HighPass(hertz) => filter(&mut clip, hertz, |all, low| all - low),
            Change::Reverberation { decibels } => {
                let echoes = reverberation(&clip);
                add(&mut clip, &echoes, level * ratio(decibels));
            }
            Change::Gain { decibels } => clip.iter_mut().for_each(|sample| *sample *= ratio(decibels)),
            Change::Speed { percent } => {
                let mut resampler = Resampler::new(SAMPLE_RATE * percent / 100, SAMPLE_RATE);
                let mut played = Vec::new();
                resampler.input.append(&mut clip);
                resampler.finish(0, &mut played);
                played.truncate(CLIP_SAMPLES);
                return played;
            }
            Change::Overlap { decibels } => {
                let mut later = clip.clone();
                later.rotate_left((draws.between(0.25, 0.75) * clip.len() as f32) as usize);
                add(&mut clip, &later, level * ratio(decibels));
            }
        }
        clip.into_iter().map(quantise).collect()
    }
}

fn ratio(decibels: f32) -> f32 {
    10_f32.powf(decibels / 20.0)
}

/// Two one-pole filters in a row, so 12 dB an octave. `keep` is given a sample and its low part.
fn filter(samples: &mut [f32], hertz: f32, keep: impl Fn(f32, f32) -> f32) {
    let pull = 1.0 - (-TAU * hertz / SAMPLE_RATE as f32).exp();
    for _ in 0..2 {
        let mut low = 0.0;
        for sample in &mut *samples {
            low += pull * (*sample - low);
            *sample = keep(*sample, low);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tone(hertz: f32, len: usize) -> Vec<i16> {
        (0..len).map(|i| quantise(0.1 * (TAU * hertz * i as f32 / SAMPLE_RATE as f32).sin())).collect()
    }

    fn shifted(name: &str, samples: &[i16]) -> Vec<i16> {
        SHIFTS.iter().find(|shift| shift.name == name).unwrap().apply(&Draws::new(0), samples)
    }

    /// The level of `samples` beside that of `reference`, in whole decibels.
    fn decibels(samples: impl IntoIterator<Item = i16>, reference: &[i16]) -> i32 {
        let samples: Vec<f32> = samples.into_iter().map(f32::from).collect();
        let reference: Vec<f32> = reference.iter().copied().map(f32::from).collect();
        (20.0 * (rms(&samples) / rms(&reference)).log10()).round() as i32
    }

    #[test]
    fn what_is_added_has_its_stated_level() {
        let clip = tone(440.0, CLIP_SAMPLES);
        let added = |name| decibels(shifted(name, &clip).iter().zip(&clip).map(|(a, b)| a - b), &clip);
        assert_eq!(["hiss", "rumble", "hall", "overlap"].map(added), [-10, -3, -3, -4]);
        assert_eq!(["quiet", "loud"].map(|name| decibels(shifted(name, &clip), &clip)), [-10, 8]);
    }

    #[test]
    fn filters_keep_one_end_of_the_spectrum() {
        let gain = |name, hertz| decibels(shifted(name, &tone(hertz, 8000)), &tone(hertz, 8000));
        assert!(gain("muffled", 100.0) == 0 && gain("muffled", 6000.0) < -18);
        assert!(gain("thin", 4000.0) >= -1 && gain("thin", 75.0) < -18);
    }

    #[test]
    fn speed_moves_pitch_and_length_together() {
        for (name, hertz, len) in [("slow", 340.0, 9412), ("fast", 460.0, 6957)] {
            let (found, expected) = (shifted(name, &tone(400.0, 8000)), tone(hertz, len));
            assert_eq!(found.len(), len);
            assert!((1000..len - 1000).all(|i| found[i].abs_diff(expected[i]) <= 2), "{name}");
        }
    }

    #[test]
    fn any_clip_gives_a_clip_that_follows_its_draws() {
        for shift in SHIFTS {
            for clip in [vec![], vec![7], vec![0; 500], vec![i16::MIN; CLIP_SAMPLES]] {
                let once = shift.apply(&Draws::new(1), &clip);
                assert!(once.len() <= CLIP_SAMPLES && once == shift.apply(&Draws::new(1), &clip));
            }
            assert!(shift.apply(&Draws::new(1), &[0; 500]).iter().all(|&sample| sample == 0));
        }
        let clip = tone(440.0, 500);
        assert_ne!(SHIFTS[0].apply(&Draws::new(1), &clip), SHIFTS[0].apply(&Draws::new(2), &clip));
    }
}
