//! A file's bytes as Symphonia sees them: with those things in a WAV header changed that it would stumble on.
//!
//! - The total size reads as "unknown". Many writers get it wrong and nothing needs it.
//! - So does the audio's, where it is a writer's stand-in or does not fit in 32 bits. RF64 then reads as WAV.
//! - Samples of 12 or 20 bits read as the 16 or 24 that hold them, and the bytes in a turn follow from that.
//! - A file of very many channels reads as mono: Symphonia gives each channel a loudspeaker, and past 18 of them
//!   it refuses the file, or takes it to have fewer.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use symphonia::core::io::MediaSource;

use super::{DecodeError, MAX_CHANNELS, PADDED, is_the_systems};

const LOUDSPEAKERS: u16 = 18;
/// Format tags whose channels take turns sample by sample: PCM, float, A-law, µ-law, and extensible.
const INTERLEAVING: [u16; 5] = [1, 3, 6, 7, 0xFFFE];
/// Real files have a few chunks before their audio. A file of zeros would have millions.
const MAX_CHUNKS: usize = 1000;
const INCOMPLETE: DecodeError = DecodeError::Damaged("its WAV header is incomplete");

pub(super) struct Source {
    pub wav: Option<Wav>,
    file: File,
    len: u64,
    position: u64,
    /// Positions, and the bytes that are read there.
    changes: Vec<(u64, u8)>,
}

/// What a WAV header says, where channels take turns.
#[derive(Clone, Copy)]
pub(super) struct Wav {
    /// How many channels take turns in what reads as one.
    pub interleaved: u16,
    /// The samples of each channel that the header promises, and those that the file has.
    pub promised: u64,
    pub present: u64,
}

impl Source {
    pub fn open(file: File) -> Result<Self, DecodeError> {
        let mut source =
            Self { wav: None, len: file.metadata()?.len(), file, position: 0, changes: Vec::new() };
        if source.len == 0 {
            return Err(DecodeError::Empty);
        }
        if let Ok([magic @ .., a, b, c, d]) = source.bytes_at::<8>(0)
            && [b"RIFF", b"RF64", b"BW64"].contains(&&magic)
        {
            let total = u64::from(u32::from_le_bytes([a, b, c, d])) + 8;
            source.mend_wav(total)?;
        }
        source.rewind()?;
        Ok(source)
    }

    /// `total` is the file's length by its header.
    fn mend_wav(&mut self, total: u64) -> Result<(), DecodeError> {
        self.change(0, *b"RIFF\xFF\xFF\xFF\xFF");
        let (mut start, mut long_size, mut turns) = (12, None, None);
        for _ in 0..MAX_CHUNKS {
            let [name @ .., a, b, c, d] = self.bytes_at::<8>(start)?;
            let (size, contents) = (u32::from_le_bytes([a, b, c, d]), start + 8);
            match &name {
                b"ds64" => long_size = Some(u64::from_le_bytes(self.bytes_at(contents + 8)?)),
                b"fmt " => turns = self.mend_format(contents)?,
                b"data" => {
                    let rest = self.len.saturating_sub(contents);
                    let stated = long_size.or((!is_stand_in(size, total, self.len)).then_some(size.into()));
                    // RF64 in a pipe leaves its long size at zero.
                    let size = stated.filter(|_| long_size != Some(0)).unwrap_or(rest);
                    self.change(start + 4, u32::try_from(size).unwrap_or(u32::MAX).to_le_bytes());
                    self.len = contents + size.min(rest);
                    let wav = |(interleaved, turn)| Wav {
                        interleaved,
                        promised: size / turn,
                        present: size.min(rest) / turn,
                    };
                    self.wav = turns.map(wav);
                    return Ok(());
                }
                _ if u64::from(size) > self.len - contents => break,
                _ => {}
            }
            start = contents + u64::from(size).next_multiple_of(2);
        }
        Err(INCOMPLETE)
    }

    /// If channels take turns, how many of them now read as one, and the bytes in a turn.
    fn mend_format(&mut self, format: u64) -> Result<Option<(u16, u64)>, DecodeError> {
        // Tag, channels, two rates of two fields each, the bytes in a turn, and the bits in a sample.
        let fields: [u8; 16] = self.bytes_at(format)?;
        let [tag, channels, turn, bits] =
            [0, 2, 12, 14].map(|at| u16::from_le_bytes([fields[at], fields[at + 1]]));
        if channels > MAX_CHANNELS {
            return Err(DecodeError::Channels);
        }
        if !INTERLEAVING.contains(&tag) || channels == 0 || !(1..=64).contains(&bits) {
            return Ok(None);
        }
        if bits == 24 && turn == 4 * channels {
            return Err(PADDED);
        }
        let (width, interleaved) = (bits.div_ceil(8), if channels > LOUDSPEAKERS { channels } else { 1 });
        self.change(format + 2, (channels / interleaved).to_le_bytes());
        self.change(format + 12, (channels / interleaved * width).to_le_bytes());
        self.change(format + 14, (8 * width).to_le_bytes());
        Ok(Some((interleaved, (channels * width).into())))
    }

    fn change(&mut self, at: u64, bytes: impl IntoIterator<Item = u8>) {
        self.changes.extend((at..).zip(bytes));
    }

    fn bytes_at<const N: usize>(&mut self, at: u64) -> Result<[u8; N], DecodeError> {
        let mut bytes = [0; N];
        self.file.seek(SeekFrom::Start(at))?;
        let read = self.file.read_exact(&mut bytes);
        read.map(|()| bytes).map_err(|error| if is_the_systems(&error) { error.into() } else { INCOMPLETE })
    }
}

/// Whether the size of the audio is only what a writer left when it could not go back, or was stopped: zero, or
/// about 2 or 4 GiB. Past 4 GiB no size is right.
fn is_stand_in(size: u32, total: u64, len: u64) -> bool {
    let usual = matches!(size, 0 | 0x7FFF_0000..=0x8000_0000 | 0xFFFF_0000..);
    size == u32::MAX || total != len && (usual || len > u64::from(u32::MAX))
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = (&self.file).take(self.len.saturating_sub(self.position)).read(buffer)?;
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
