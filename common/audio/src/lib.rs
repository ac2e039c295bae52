//! Decoding, resampling, spectrograms and synthesis.
