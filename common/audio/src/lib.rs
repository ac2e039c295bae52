//! Decoding, resampling, spectrograms and synthesis.

mod spectrogram;

pub use spectrogram::Spectrogram;

/// The 16-bit sample that stands for 1.0.
const FULL_SCALE: f32 = 32_768.0;
