//! The accompaniment. Each part is a clip long, at any level.

use tutti_core::{CLIP_SAMPLES, Draws};

use super::{RATE, Song, sine};

/// Samples in which a note starts and stops, so that it does not click.
const EDGE: f32 = 80.0;

/// How an instrument sounds.
struct Timbre<'a> {
    /// The level of each harmonic.
    harmonics: &'a [f32],
    /// How fast a note fades: after `1 / fade` samples it is at half its level.
    fade: f32,
    /// The depth of its vibrato, as a share of the pitch.
    vibrato: f32,
}

impl Timbre<'_> {
    /// Adds a note of `pitch` cycles a sample that fills `out`.
    fn play(&self, pitch: f32, out: &mut [f32]) {
        const WOBBLE: f32 = 5.5 / RATE;
        let (len, swing) = (out.len() as f32, self.vibrato / (std::f32::consts::TAU * WOBBLE));
        let times = (0..out.len() as i32).map(|i| i as f32);
        let phases: Vec<f32> = times.clone().map(|t| pitch * (t + swing * sine(WOBBLE * t))).collect();
        let envelope: Vec<f32> =
            times.map(|t| (t.min(len - t) / EDGE).min(1.0) / (1.0 + self.fade * t)).collect();
        for (number, level) in
            (1u8..).map(f32::from).zip(self.harmonics).take_while(|(n, _)| n * pitch < 0.45)
        {
            for ((sum, phase), envelope) in out.iter_mut().zip(&phases).zip(&envelope) {
                *sum += level * envelope * sine(number * phase);
            }
        }
    }
}

/// Calls `play` with the first sample and the samples of each stretch of `len`.
fn repeated(len: usize, mut play: impl FnMut(usize, &mut [f32])) -> Vec<f32> {
    let mut out = vec![0.0; CLIP_SAMPLES];
    out.chunks_mut(len).enumerate().for_each(|(index, stretch)| play(index * len, stretch));
    out
}

/// Triads, on something between an organ and a piano.
pub(super) fn chords(song: &Song, mut draws: Draws) -> Vec<f32> {
    let harmonics = [1.0, draws.between(0.2, 0.7), draws.between(0.1, 0.4)];
    let timbre = Timbre { harmonics: &harmonics, fade: draws.between(0.0, 8.0) / RATE, vibrato: 0.0 };
    repeated(song.beat * (1 + draws.below(2)), |start, out| {
        [0, 2, 4].into_iter().for_each(|step| timbre.play(song.pitch(7 + song.root(start) + step), out));
    })
}

/// The root of the chord, on every beat.
pub(super) fn bass(song: &Song, mut draws: Draws) -> Vec<f32> {
    let timbre = Timbre { harmonics: &[1.0, 0.5], fade: draws.between(2.0, 10.0) / RATE, vibrato: 0.0 };
    repeated(song.beat, |start, out| timbre.play(song.pitch(song.root(start)), out))
}

/// Kick and snare in turn, with a hi-hat between them.
pub(super) fn drums(song: &Song, mut draws: Draws) -> Vec<f32> {
    let (half, snare) = (song.beat / 2, draws.between(0.1, 0.35));
    repeated(half, |start, out| {
        let (mut level, mut phase, mut last) = (1.0, 0.0, 0.0);
        for sample in out {
            let noise = draws.between(-1.0, 1.0);
            *sample = match start / half % 4 {
                0 => {
                    phase += (50.0 + 70.0 * level) / RATE;
                    level * sine(phase)
                }
                2 => snare * level * level * (noise + last),
                _ => 0.1 * level * level * level * (noise - last),
            };
            (level, last) = (level * 0.999, noise);
        }
    })
}

/// A tune in a singer's range, on something between a flute and a guitar.
pub(super) fn lead(song: &Song, mimicry: f32, mut draws: Draws) -> Vec<f32> {
    let dull = draws.between(0.35, 0.6);
    let slope = dull + (0.95 - dull) * mimicry;
    let harmonics: Vec<f32> = (0..10).map(|n| slope.powi(n)).take_while(|&level| level > 0.02).collect();
    let fade = draws.between(0.0, 6.0) * (1.0 - mimicry) / RATE;
    let timbre = Timbre { harmonics: &harmonics, fade, vibrato: 0.03 * mimicry };
    let mut out = vec![0.0; CLIP_SAMPLES];
    for (samples, pitch) in song.tune(14 + draws.below(4), &mut draws) {
        timbre.play(pitch, &mut out[samples]);
    }
    out
}
