//! Which samples of an MP4 track are meant to be heard.
//!
//! An AAC encoder puts a thousand or two samples of its own first, and says so in the track's edit list or
//! in an `iTunSMPB` tag. Symphonia applies neither, which would put every label up to 130 ms early.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use symphonia::core::formats::{FormatReader, Track};

use super::DecodeError;
use super::track::samples_in;

/// The samples, at `rate`, that a player plays of what the codec gives.
pub(super) fn played(
    path: &Path,
    reader: &mut dyn FormatReader,
    track: &Track,
    rate: u32,
) -> Result<Range<u64>, DecodeError> {
    let edits =
        edit_list(&mut File::open(path)?, track.id).map_err(|_| DecodeError::Damaged("its edit list"))?;
    let (start, len) = match edits[..] {
        [] => (0, 0),
        [Edit { start, seconds }] => {
            (samples_in(start, track, rate), (seconds * f64::from(rate)).round() as u64)
        }
        _ => return Err(DecodeError::Unsupported("an MP4 track that was edited into several pieces")),
    };
    let tagged = gapless_tag(reader).filter(|_| start == 0);
    // HE-AAC's tag counts at the track's time scale, which may be half its rate.
    let [start, len] = tagged.map_or([start, len], |ticks| ticks.map(|ticks| samples_in(ticks, track, rate)));
    // A file that was written as a stream gives no length.
    Ok(start..if len == 0 { u64::MAX } else { start.saturating_add(len) })
}

/// The first sample and the length, from hexadecimal fields: reserved, delay, padding, length.
fn gapless_tag(reader: &mut dyn FormatReader) -> Option<[u64; 2]> {
    let mut metadata = reader.metadata();
    let tag = metadata.skip_to_latest()?.media.tags.iter().find(|tag| tag.raw.key.ends_with("iTunSMPB"))?;
    let value = tag.raw.value.to_string();
    let field = |index| u64::from_str_radix(value.split_whitespace().nth(index)?, 16).ok();
    Some([field(1)?, field(3)?])
}

#[derive(Clone, Copy)]
struct Edit {
    /// In the track's time base.
    start: u64,
    seconds: f64,
}

/// The first few edits of a track that play something.
fn edit_list(file: &mut File, track: u32) -> io::Result<Vec<Edit>> {
    let whole = 0..file.metadata()?.len();
    let Some(movie) = find(file, whole, b"moov")? else { return Ok(Vec::new()) };
    let Some(header) = find(file, movie.clone(), b"mvhd")? else { return Ok(Vec::new()) };
    let ticks_a_second = after_dates(file, header.start)?.max(1) as f64;
    let (mut rest, mut edits) = (movie, Vec::new());
    while let Some(found) = find(file, rest.clone(), b"trak")? {
        rest.start = found.end;
        let Some(header) = find(file, found.clone(), b"tkhd")? else { continue };
        if after_dates(file, header.start)? != u64::from(track) {
            continue;
        }
        let Some(holder) = find(file, found, b"edts")? else { break };
        let Some(list) = find(file, holder, b"elst")? else { break };
        let width = field_width(file, list.start)?;
        for _ in 0..number(file, 4)?.min(4) {
            let (ticks, start, _speed) = (number(file, width)?, number(file, width)?, number(file, 4)?);
            // A start of -1 is a pause before the sound, to line it up with a picture.
            if start >> (8 * width - 1) == 0 {
                edits.push(Edit { start, seconds: ticks as f64 / ticks_a_second });
            }
        }
    }
    Ok(edits)
}

/// The contents of the first box of a kind among those that fill `within`.
fn find(file: &mut File, mut within: Range<u64>, kind: &[u8; 4]) -> io::Result<Option<Range<u64>>> {
    while within.end.saturating_sub(within.start) >= 8 {
        file.seek(SeekFrom::Start(within.start))?;
        let (size, found) = (number(file, 4)?, number(file, 4)?);
        let (header, size) = match size {
            0 => (8, within.end - within.start),
            1 => (16, number(file, 8)?),
            size => (8, size),
        };
        let contents = within.start + header..within.start.saturating_add(size.max(header)).min(within.end);
        if found == u64::from(u32::from_be_bytes(*kind)) {
            return Ok(Some(contents));
        }
        within.start = contents.end;
    }
    Ok(None)
}

/// Reads a box's version and flags, and gives the bytes in each of its times.
fn field_width(file: &mut File, contents: u64) -> io::Result<usize> {
    file.seek(SeekFrom::Start(contents))?;
    Ok(if number(file, 4)? >> 24 == 1 { 8 } else { 4 })
}

/// The field that follows a header's two dates: a movie's time scale, or a track's id.
fn after_dates(file: &mut File, contents: u64) -> io::Result<u64> {
    let width = field_width(file, contents)?;
    file.seek_relative(2 * width as i64)?;
    number(file, 4)
}

fn number(file: &mut File, bytes: usize) -> io::Result<u64> {
    let mut buffer = [0; 8];
    file.read_exact(&mut buffer[8 - bytes..])?;
    Ok(u64::from_be_bytes(buffer))
}
