//! Decoding, resampling, spectrograms, textures, synthetic shifts and synthesis.

mod decode;
mod mel;
mod resample;
mod shift;
mod spectrogram;
mod synth;
mod texture;
mod wav;

pub use decode::{DecodeError, Decoder, Flaw, hdf5_labels, stated_seconds};
pub use mel::LogMel;
pub use resample::FLAT;
pub use shift::{SHIFTED_CLIPS, SHIFTS, SyntheticShift};
pub use spectrogram::Spectrogram;
pub use synth::{Shift, synthesise};
pub use texture::Texture;
pub use wav::{wav, wav_at};

/// The 16-bit sample that stands for 1.0.
const FULL_SCALE: f32 = 32_768.0;

/// The nearest 16-bit sample. What lies beyond full scale is clipped.
fn quantise(sample: f32) -> i16 {
    // Adding 1.5 x 2^23 rounds to a whole number and leaves it in the low bits. Unlike `round` and a
    // saturating cast, that vectorises on every x86-64.
    ((sample * FULL_SCALE).clamp(-FULL_SCALE, FULL_SCALE - 1.0) + 12_582_912.0).to_bits() as i16
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantising_rounds_to_nearest_and_clips() {
        for sample in i16::MIN..=i16::MAX {
            for off in [-0.4, 0.0, 0.4] {
                assert_eq!(quantise((f32::from(sample) + off) / FULL_SCALE), sample);
            }
        }
        assert_eq!([1.0, 7.0, -7.0].map(quantise), [i16::MAX, i16::MAX, i16::MIN]);
    }
}
