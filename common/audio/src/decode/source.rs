//! A file's bytes, as Symphonia sees them.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use symphonia::core::io::MediaSource;

use super::DecodeError;

/// A file, in which a RIFF header's total size reads as "unknown".
///
/// Many writers get that size wrong and nothing needs it, but Symphonia refuses a chunk that outruns it.
pub(super) struct Source {
    file: File,
    len: u64,
    position: u64,
    riff: bool,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self, DecodeError> {
        let (mut file, mut magic) = (File::open(path)?, Vec::new());
        (&file).take(4).read_to_end(&mut magic)?;
        file.rewind()?;
        match &magic[..] {
            [] => Err(DecodeError::Empty),
            b"RF64" | b"BW64" => Err(DecodeError::Unsupported("RF64")),
            magic => Ok(Self { len: file.metadata()?.len(), file, position: 0, riff: magic == b"RIFF" }),
        }
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read(buffer)?;
        if self.riff {
            let index = |offset: u64| offset.saturating_sub(self.position).min(read as u64) as usize;
            buffer[index(4)..index(8)].fill(0xFF);
        }
        self.position += read as u64;
        Ok(read)
    }
}

impl Seek for Source {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = self.file.seek(to)?;
        Ok(self.position)
    }
}

impl MediaSource for Source {
    fn is_seekable(&self) -> bool {
        true
    }

    fn byte_len(&self) -> Option<u64> {
        Some(self.len)
    }
}
