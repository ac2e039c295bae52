//! Ogg files of a codec that Symphonia does not know. It reads to their end in search of one that it does, and
//! then reports only that they ended.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::{DecodeError, UNUSUAL_OPUS};

/// A page's header, with the one length of a short first packet: RFC 3533, section 6.
const PAGE_HEADER: usize = 28;
/// Where Opus's header has its channel mapping family: RFC 7845, section 5.1.
const FAMILY: usize = 18;

/// Why there is no decoder for the file's first stream, if it is Ogg and that is so.
pub(super) fn unsupported(path: &Path) -> Option<DecodeError> {
    let mut start = [0; PAGE_HEADER + FAMILY + 1];
    File::open(path).ok()?.read_exact(&mut start).ok()?;
    let packet = start.starts_with(b"OggS").then_some(&start[PAGE_HEADER..])?;
    match packet.first_chunk()? {
        b"OpusHead" if packet[FAMILY] > 1 => Some(UNUSUAL_OPUS),
        b"Speex   " => Some(DecodeError::Unsupported("Speex")),
        _ => None,
    }
}
