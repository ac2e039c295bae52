//! A singer: pulses from the glottis, shaped by the resonances of a vowel.

use std::f32::consts::{PI, TAU};

use tutti_core::{CLIP_SAMPLES, Draws};

use super::{RATE, Song, sine};

/// The first two formants of five vowels, in hertz.
const VOWELS: [[f32; 2]; 5] =
    [[750.0, 1200.0], [480.0, 1900.0], [330.0, 2200.0], [500.0, 880.0], [370.0, 780.0]];
/// The share of each cycle in which the glottis is open.
const OPEN: f32 = 0.6;
/// Samples in which a syllable swells and dies.
const SWELL: f32 = 600.0;

/// A clip of singing, at any level. Each note is a syllable, and glides from the one before.
pub(super) fn sing(song: &Song, mut draws: Draws) -> Vec<f32> {
    let tune = song.tune(11 + draws.below(6), &mut draws);
    let (wobble, depth) = (draws.between(5.0, 6.8) / RATE, draws.between(0.015, 0.04));
    // A shorter throat raises every formant. The third is the ring of a trained voice.
    let (throat, ring) = (draws.between(0.95, 1.12), draws.between(0.8, 2.2));
    let (mut out, mut pitch, mut phase) = (vec![0.0; CLIP_SAMPLES], tune[0].1, 0.0);
    for (samples, target) in tune {
        let [first, second] = VOWELS[draws.below(VOWELS.len())];
        let mut formants = [(first, 130.0, 1.0), (second, 160.0, 1.6), (2750.0, 300.0, 4.0 * ring)]
            .map(|(hertz, width, gain)| Formant::new(hertz * throat, width, gain));
        for i in samples.clone() {
            pitch += (target - pitch) * 0.003;
            phase += pitch * (1.0 + depth * sine(wobble * i as f32));
            if phase >= 1.0 {
                phase -= 1.0;
            }
            let source = glottis(phase) + draws.between(-0.02, 0.02);
            let swell = ((i - samples.start).min(samples.end - i) as f32 / SWELL).min(1.0);
            out[i] = swell * formants.iter_mut().map(|formant| formant.next(source)).sum::<f32>();
        }
    }
    out
}

/// The slope of the airflow `x² - x³` while the glottis is open. Its sudden closing gives the harmonics.
fn glottis(phase: f32) -> f32 {
    let x = phase / OPEN;
    if x < 1.0 { x * (2.0 - 3.0 * x) } else { 0.0 }
}

/// A two-pole resonator.
struct Formant {
    gain: f32,
    feedback: [f32; 2],
    past: [f32; 2],
}

impl Formant {
    /// `gain` is the response at `hertz`, and `width` the bandwidth in hertz.
    fn new(hertz: f32, width: f32, gain: f32) -> Self {
        let (radius, angle) = ((-PI * width / RATE).exp(), TAU * hertz / RATE);
        let gain = gain * (1.0 - radius * radius) * angle.sin();
        Self { gain, feedback: [2.0 * radius * angle.cos(), -radius * radius], past: [0.0; 2] }
    }

    fn next(&mut self, input: f32) -> f32 {
        let output = self.gain * input + self.feedback[1] * self.past[1] + self.feedback[0] * self.past[0];
        self.past = [output, self.past[0]];
        output
    }
}
