//! A file's bytes as Symphonia sees them: with two things in a WAV header changed that it would stumble on.
//!
//! The total size reads as "unknown". Many writers get it wrong and nothing needs it, but Symphonia refuses a
//! chunk that outruns it. And a file of very many channels reads as mono: Symphonia gives each channel a
//! loudspeaker, and past 18 of them it refuses the file, or takes it to have fewer.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use symphonia::core::io::MediaSource;

use super::DecodeError;

const LOUDSPEAKERS: u16 = 18;
/// Format tags whose channels take turns sample by sample: PCM, float, A-law, µ-law, and extensible.
const INTERLEAVING: [u16; 5] = [1, 3, 6, 7, 0xFFFE];

pub(super) struct Source {
    /// How many channels take turns in what reads as one.
    pub interleaved: u16,
    file: File,
    len: u64,
    position: u64,
    /// Positions, and the bytes that are read there.
    changes: Vec<(u64, u8)>,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self, DecodeError> {
        let (file, mut magic) = (File::open(path)?, Vec::new());
        (&file).take(4).read_to_end(&mut magic)?;
        let mut source =
            Self { interleaved: 1, len: file.metadata()?.len(), file, position: 0, changes: Vec::new() };
        match &magic[..] {
            [] => return Err(DecodeError::Empty),
            b"RF64" | b"BW64" => return Err(DecodeError::Unsupported("RF64")),
            b"RIFF" => {
                source.changes.extend((4..).zip(u32::MAX.to_le_bytes()));
                source.fold_channels().map_err(|_| DecodeError::Damaged("its WAV header is incomplete"))?;
            }
            _ => {}
        }
        source.rewind()?;
        Ok(source)
    }

    fn fold_channels(&mut self) -> io::Result<()> {
        // A chunk's name and size; then, of the format chunk, tag, channels, two rates and bytes in a turn.
        let (mut start, mut chunk) = (12, [0; 22]);
        // Real files have a few chunks before it. A file of zeros would have millions.
        for _ in 0..1000 {
            self.file.seek(SeekFrom::Start(start))?;
            self.file.read_exact(&mut chunk)?;
            let field = |at: usize| u16::from_le_bytes([chunk[at], chunk[at + 1]]);
            if !chunk.starts_with(b"fmt ") {
                start += 8 + (u64::from(field(4)) | u64::from(field(6)) << 16).next_multiple_of(2);
                continue;
            }
            let (tag, channels, turn) = (field(8), field(10), field(20));
            if channels > LOUDSPEAKERS && INTERLEAVING.contains(&tag) {
                self.interleaved = channels;
                self.changes.extend((start + 10..).zip(1u16.to_le_bytes()));
                self.changes.extend((start + 20..).zip((turn / channels).to_le_bytes()));
            }
            return Ok(());
        }
        Err(io::ErrorKind::InvalidData.into())
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read(buffer)?;
        let covered = self.position..self.position + read as u64;
        for &(at, byte) in self.changes.iter().filter(|(at, _)| covered.contains(at)) {
            buffer[(at - covered.start) as usize] = byte;
        }
        self.position = covered.end;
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
