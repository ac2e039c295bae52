//! The HDF5 files of You et al. (2022): clips at 16 kHz in `X`, and their classes one-hot in `Y`.

use std::fs;
use std::io::Read;
use std::path::Path;

use hdf5_pure::{DType, Dataset, Error, File, FormatError, Layout};
use tutti_core::{CLIP_SAMPLES, SAMPLE_RATE};

use super::mix::mix_turns;
use super::{DecodeError, Heard, MAX_HOURS, contain, is_the_systems};
use crate::FULL_SCALE;

const MAX_ROWS: u64 = MAX_HOURS * 3600 * SAMPLE_RATE as u64 / CLIP_SAMPLES as u64;
/// The least and the most rows that are read at once. A chunk is unpacked whole for each read that touches it,
/// and h5py's own choice is a few hundred rows by a fraction of their length.
const WINDOW: (u64, u64) = (32, 512);
/// A chunk is held whole, whatever size a header claims for it.
const MAX_CHUNK_VALUES: u64 = 32 << 20;

/// The `Y` of each clip of an HDF5 file, or none for each if it has no `Y`.
pub fn hdf5_labels(path: &Path) -> Result<Vec<Option<[f32; 2]>>, DecodeError> {
    contain(|| {
        let (rows, file) = (Rows::open(path)?.rows, File::open_streaming(path)?);
        let Some(labels) = array(&file, "Y")? else {
            return Ok(vec![None; rows as usize]);
        };
        if labels.shape()? != [rows, 2] {
            return Err(DecodeError::Layout("its Y is not of shape (n, 2), with a row for each of X"));
        }
        check_storage(&file, &labels)?;
        Ok(labels.read_f32()?.as_chunks().0.iter().copied().map(Some).collect())
    })
}

pub(super) fn is_hdf5(mut file: &fs::File) -> bool {
    let mut magic = [0; 8];
    file.read_exact(&mut magic).is_ok() && magic == *b"\x89HDF\r\n\x1A\n"
}

/// The rows of `X`, one after another, as if they were one recording.
pub(super) struct Rows {
    pub heard: Heard,
    pub rows: u64,
    clips: Dataset,
    window: u64,
    scale: f32,
}

impl Rows {
    pub fn open(path: &Path) -> Result<Self, DecodeError> {
        let file = File::open_streaming(path)?;
        let clips = array(&file, "X")?.ok_or(DecodeError::Layout("it has no X"))?;
        const LEN: u64 = CLIP_SAMPLES as u64;
        let ([rows, LEN] | [rows, LEN, 1]) = clips.shape()?[..] else {
            return Err(DecodeError::Layout("its X is not of shape (n, 32000, 1)"));
        };
        if rows > MAX_ROWS {
            return Err(DecodeError::TooLong);
        }
        let scale = match clips.dtype()? {
            DType::F32 | DType::F64 => 1.0,
            DType::I16 => 1.0 / FULL_SCALE,
            _ => {
                return Err(DecodeError::Layout(
                    "its X holds neither floats of 32 or 64 bits nor 16-bit integers",
                ));
            }
        };
        check_storage(&file, &clips)?;
        let chunk = clips.chunk_shape()?.map_or(1, |chunk| chunk[0].clamp(1, WINDOW.1));
        Ok(Self { heard: Heard::default(), rows, clips, window: WINDOW.0.next_multiple_of(chunk), scale })
    }

    /// Appends the next rows to `out`. Returns false at the end.
    pub fn read(&mut self, out: &mut Vec<f32>) -> Result<bool, DecodeError> {
        let row = self.heard.samples / CLIP_SAMPLES as u64;
        let rows = self.window.min(self.rows - row);
        if rows > 0 {
            let mut samples = self.clips.read_f32_rows(row, rows)?;
            if samples.len() != rows as usize * CLIP_SAMPLES {
                return Err(BROKEN);
            }
            samples.iter_mut().for_each(|sample| *sample *= self.scale);
            self.heard.wild += mix_turns(&samples, 1, out);
            self.heard.samples += samples.len() as u64;
        }
        Ok(rows > 0)
    }
}

fn array(file: &File, name: &str) -> Result<Option<Dataset>, DecodeError> {
    match file.dataset(name) {
        Err(Error::Format(FormatError::PathNotFound(_))) => Ok(None),
        array => Ok(Some(array?)),
    }
}

/// Refuses an array that the file does not really hold. The library reserves memory for whatever size a header
/// gives, and reads what was never written as zeros.
fn check_storage(file: &File, array: &Dataset) -> Result<(), DecodeError> {
    let shape = array.shape()?;
    let (written, bytes) = match array.layout()? {
        Layout::Chunked { chunk_shape, .. } => {
            if chunk_shape.iter().copied().fold(1, u64::saturating_mul) > MAX_CHUNK_VALUES {
                return Err(DecodeError::Layout("its chunks hold more than 33 million values each"));
            }
            let needed = shape.iter().zip(chunk_shape).map(|(len, chunk)| len.div_ceil(chunk.max(1)));
            let chunks = array.chunks()?;
            let bytes = chunks.iter().map(|chunk| chunk.storage_size).fold(0, u64::saturating_add);
            (chunks.len() as u64 >= needed.product(), bytes)
        }
        Layout::Contiguous { address: Some(_), size } | Layout::Compact { size } => (true, size),
        _ => (shape.contains(&0), 0),
    };
    if !written {
        return Err(DecodeError::Layout("part of its X or Y was never written"));
    }
    if bytes > file.file_size() { Err(BROKEN) } else { Ok(()) }
}

const BROKEN: DecodeError = DecodeError::Damaged("it is not whole and sound HDF5");

impl From<Error> for DecodeError {
    fn from(error: Error) -> Self {
        match error {
            Error::Io(error) if is_the_systems(&error) => Self::Unreadable(error),
            Error::Format(FormatError::UnsupportedFilter(_)) => {
                Self::Layout("its compression is not gzip or LZF")
            }
            Error::Format(FormatError::InvalidLayoutVersion(5)) => {
                Self::Layout("it has HDF5 2.0's new chunks; write it without libver=\"latest\"")
            }
            _ => BROKEN,
        }
    }
}
