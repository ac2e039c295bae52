//! From an audio file to mono 16-bit samples at the model's rate, as a stream.

mod edits;
mod mix;
mod mp3;
mod source;
mod track;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::{fmt, io};

use crate::resample::Resampler;
use track::Track;

const MIN_RATE: u32 = 1_000;
const MAX_RATE: u32 = 768_000;
const MAX_HOURS: u64 = 48;

/// Why a file gives no audio. The messages hold nothing particular to one file, so that they can be counted.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// The system could not read it.
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    /// No known format is in it.
    #[error("it is not WAV, FLAC, Ogg, MP3, M4A or AIFF audio")]
    NotAudio,
    /// It has no samples.
    #[error("it holds no audio")]
    Empty,
    /// It may be sound, but there is no decoder for it.
    #[error("its encoding is not supported ({0}); convert it to FLAC")]
    Unsupported(&'static str),
    /// It breaks its format's rules.
    #[error("it is damaged ({0})")]
    Damaged(&'static str),
    /// Its sample rate is past the limits.
    #[error("its sample rate, {0} Hz, is not between {MIN_RATE} and {MAX_RATE} Hz")]
    Rate(u32),
    /// Its length is past the limit.
    #[error("it is longer than {MAX_HOURS} hours")]
    TooLong,
}

/// Something wrong with a file that was decoded all the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// It ends before its header says that it does.
    CutShort,
    /// Silence stands in for parts that could not be decoded, so that what follows keeps its time.
    Gaps,
    /// Some samples were not finite, and became silence, or far beyond full scale, and were clipped.
    WildSamples,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::CutShort => "it ends before its header says, and what is there was kept",
            Self::Gaps => "silence stands in for parts that could not be decoded",
            Self::WildSamples => "samples far beyond full scale were clipped, and non-finite ones silenced",
        })
    }
}

/// Reads a file's first audio track, whatever its name's extension. Memory does not grow with its length.
///
/// Channels are averaged and the delays of codec and resampler removed, so sample `n` is heard `n / 16000`
/// seconds in. 16-bit mono at that rate comes out unchanged.
pub struct Decoder {
    track: Track,
    resampler: Resampler,
    /// Mono at the file's rate, not yet resampled.
    pending: Vec<f32>,
    ended: bool,
    /// Whether it has given any samples.
    heard: bool,
}

impl Decoder {
    /// Reads the file's headers.
    pub fn open(path: &Path) -> Result<Self, DecodeError> {
        let track = contain(|| Track::open(path))?;
        Ok(Self {
            resampler: Resampler::new(track.rate),
            track,
            pending: Vec::new(),
            ended: false,
            heard: false,
        })
    }

    /// Appends to `out` until it holds more than `len` samples, or the file ends. After an error, all that
    /// the file gave should be dropped.
    pub fn fill(&mut self, out: &mut Vec<i16>, len: usize) -> Result<(), DecodeError> {
        contain(|| {
            let before = out.len();
            while !self.ended && out.len() <= len {
                self.ended = !self.track.read(&mut self.pending)?;
                // Any packet may prove to be the last, whose end is the encoder's padding.
                let sound = &self.pending[..self.pending.len().saturating_sub(self.track.padding)];
                if self.ended {
                    self.track.check()?;
                    self.resampler.finish(sound, out);
                } else {
                    let taken = self.resampler.push(sound, out);
                    self.pending.drain(..taken);
                }
            }
            self.heard |= out.len() > before;
            if self.ended && !self.heard { Err(DecodeError::Empty) } else { Ok(()) }
        })
    }

    /// What was wrong with the file, once it has ended.
    pub fn flaws(&self) -> Vec<Flaw> {
        self.track.flaws()
    }
}

/// One strange file must not end the reading of thousands.
fn contain<T>(work: impl FnOnce() -> Result<T, DecodeError>) -> Result<T, DecodeError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(DecodeError::Damaged("the decoder failed on it")))
}
