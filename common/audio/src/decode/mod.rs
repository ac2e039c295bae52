//! From an audio file to mono 16-bit samples at a dataset's rate, as a stream.

mod codec;
mod edits;
mod hdf5;
mod mix;
mod mp3;
mod ogg;
mod source;
mod track;

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::{fmt, io};

use tutti_core::{CLIP_SAMPLES, Rate, SAMPLE_RATE};

use crate::resample::Resampler;
pub use hdf5::hdf5_labels;
use track::Track;

const MAX_CHANNELS: u16 = 1024;
const MAX_HOURS: u64 = 48;

/// Programs disagree on which of the four is empty, and on whether the rest are an integer.
const PADDED: DecodeError = DecodeError::Unsupported("24 bits in four bytes, in no standard way");
const UNUSUAL_OPUS: DecodeError = DecodeError::Unsupported("Opus with an unusual layout of channels");

/// Why a file gives no audio. The messages hold nothing particular to one file, so that they can be counted.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// The system could not read it.
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    /// No known format is in it.
    #[error("it is not WAV, FLAC, Ogg, Opus, MP3, M4A or AIFF audio")]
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
    #[error("its sample rate, {0} Hz, is not between {min} and {max} Hz", min = Rate::MIN, max = Rate::MAX)]
    Rate(u32),
    /// Its number of channels is past the limit.
    #[error("it has more than {MAX_CHANNELS} channels")]
    Channels,
    /// It is HDF5, but laid out in another way.
    #[error("it is HDF5, but {0}")]
    Layout(&'static str),
    /// Its length is past the limit.
    #[error("it is longer than {MAX_HOURS} hours")]
    TooLong,
}

/// Something wrong with a file that was decoded all the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// It ends before its header says that it does, or without the mark that ends an Ogg stream.
    CutShort,
    /// Silence stands in for parts that could not be decoded, so that what follows keeps its time.
    Gaps,
    /// Some samples were not finite, and became silence, or far beyond full scale, and were clipped.
    WildSamples,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::CutShort => "it is cut short, and what is there was kept",
            Self::Gaps => "silence stands in for parts that could not be decoded",
            Self::WildSamples => "samples far beyond full scale were clipped, and non-finite ones silenced",
        })
    }
}

/// What a file has given so far, in samples at its own rate.
#[derive(Default)]
struct Heard {
    samples: u64,
    /// Those that stand in for what could not be decoded.
    lost: u64,
    wild: u64,
    /// How many the header promises, where that is more than a guess.
    promised: Option<u64>,
    /// Whether it lacks the mark that its format ends with.
    unfinished: bool,
}

impl Heard {
    /// Refuses a file, once it has ended, of which too little was sound.
    fn check(&self) -> Result<(), DecodeError> {
        if self.lost > self.samples / 10 {
            Err(DecodeError::Damaged("more than a tenth of it cannot be decoded"))
        } else if self.wild > self.samples / 10 {
            Err(DecodeError::Damaged(
                "more than a tenth of its samples are not finite or far beyond full scale",
            ))
        } else {
            Ok(())
        }
    }
}

enum Input {
    Track(Box<Track>),
    Hdf5(Box<hdf5::Rows>),
}

impl Input {
    fn open(path: &Path) -> Result<Self, DecodeError> {
        let file = File::open(path)?;
        Ok(match hdf5::is_hdf5(&file) {
            true => Self::Hdf5(hdf5::Rows::open(path)?.into()),
            false => Self::Track(Track::open(file, path)?.into()),
        })
    }

    fn hertz(&self) -> u32 {
        if let Self::Track(track) = self { track.rate } else { SAMPLE_RATE }
    }

    fn heard(&self) -> &Heard {
        match self {
            Self::Track(track) => &track.heard,
            Self::Hdf5(rows) => &rows.heard,
        }
    }
}

/// About how many seconds a file lasts, if its headers tell.
pub fn stated_seconds(path: &Path) -> Option<f64> {
    match contain(|| Input::open(path)).ok()? {
        Input::Track(track) => track.seconds.filter(|&seconds| seconds > 0.0),
        Input::Hdf5(rows) => Some(Rate::default().seconds(rows.rows * CLIP_SAMPLES as u64)),
    }
}

/// Reads a file's first audio track, whatever its name's extension. Memory does not grow with its length.
///
/// Channels are averaged and the delays of codec and resampler removed, so sample `n` is heard `n / rate`
/// seconds in. 16-bit mono at that rate comes out unchanged.
pub struct Decoder {
    input: Input,
    resampler: Resampler,
    ended: bool,
    /// Whether it has given any samples.
    gave: bool,
}

impl Decoder {
    /// Reads the file's headers. Its samples will come at `rate`.
    pub fn open(path: &Path, rate: Rate) -> Result<Self, DecodeError> {
        let input = contain(|| Input::open(path))?;
        // Resampled, its rows would no longer be clips.
        if matches!(input, Input::Hdf5(_)) && rate != Rate::default() {
            return Err(DecodeError::Layout("its clips are at 16 kHz, and cannot be read at another --rate"));
        }
        let resampler = Resampler::new(input.hertz(), rate.hertz());
        Ok(Self { input, resampler, ended: false, gave: false })
    }

    /// The file's own sample rate.
    pub fn hertz(&self) -> u32 {
        self.input.hertz()
    }

    /// Appends to `out` until it holds more than `len` samples, or the file ends. After an error, all that
    /// the file gave should be dropped.
    pub fn fill(&mut self, out: &mut Vec<i16>, len: usize) -> Result<(), DecodeError> {
        contain(|| {
            let before = out.len();
            while !self.ended && out.len() <= len {
                let (more, padding) = match &mut self.input {
                    Input::Track(track) => (track.read(&mut self.resampler.input)?, track.padding),
                    Input::Hdf5(rows) => (rows.read(&mut self.resampler.input)?, 0),
                };
                self.ended = !more;
                // Any packet may prove to be the last, whose end is the encoder's padding.
                if self.ended {
                    self.input.heard().check()?;
                    self.resampler.finish(padding, out);
                } else {
                    self.resampler.push(padding, out);
                }
            }
            self.gave |= out.len() > before;
            if self.ended && !self.gave { Err(DecodeError::Empty) } else { Ok(()) }
        })
    }

    /// What was wrong with the file, once it has ended.
    pub fn flaws(&self) -> Vec<Flaw> {
        let &Heard { samples, lost, wild, promised, unfinished } = self.input.heard();
        // Encoders disagree by a packet or so on what counts.
        let cut_short =
            unfinished || promised.is_some_and(|promised| promised > samples + u64::from(self.hertz()) / 10);
        let found = [(cut_short, Flaw::CutShort), (lost > 0, Flaw::Gaps), (wild > 0, Flaw::WildSamples)];
        found.into_iter().filter_map(|(found, flaw)| found.then_some(flaw)).collect()
    }
}

/// Whether the system failed. A seek that it refuses as invalid is to where a damaged header pointed.
fn is_the_systems(error: &io::Error) -> bool {
    error.raw_os_error().is_some() && error.kind() != io::ErrorKind::InvalidInput
}

/// One strange file must not end the reading of thousands.
fn contain<T>(work: impl FnOnce() -> Result<T, DecodeError>) -> Result<T, DecodeError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(DecodeError::Damaged("the decoder failed on it")))
}
