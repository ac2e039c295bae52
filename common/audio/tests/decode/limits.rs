//! Very long files, files past the limits, and headers that lie: all under a cap on memory and time.

use tempfile::NamedTempFile;

use crate::*;

/// A WAV file of silence that takes no room on disk, with the unknown length that a pipe leaves.
fn sparse(rate: u32, channels: u16, seconds: u64) -> NamedTempFile {
    let mut header =
        riff(&[chunk(b"fmt ", &pcm_format(rate, channels, 2 * channels, 16)), chunk(b"data", &[])]);
    header[40..].fill(0xFF);
    let file = saved(&header);
    file.as_file().set_len(44 + seconds * u64::from(rate) * 2 * u64::from(channels)).unwrap();
    file
}

#[test]
fn ten_hours_decode_in_bounded_memory() {
    capped("limits::ten_hours_decode_in_bounded_memory", 120, || {
        assert_eq!(count(sparse(8000, 1, 36_000).path()).unwrap(), 36_000 * 16_000);
    });
}

#[test]
fn file_at_a_limit_is_read_and_one_past_it_is_refused_at_once() {
    capped("limits::file_at_a_limit_is_read_and_one_past_it_is_refused_at_once", 5, || {
        for (rate, channels) in [(1000, 1), (768_000, 1), (8000, 1024)] {
            assert_eq!(count(sparse(rate, channels, 1).path()).unwrap(), 16_000);
        }
        assert!(Decoder::open(sparse(48_000, 2, 48 * 3600).path(), Rate::default()).is_ok());
        let refusal = |path: &Path| count(path).unwrap_err().to_string();
        for (rate, channels, seconds, cause) in [
            (48_000, 2, 48 * 3600 + 1, "longer than 48 hours"),
            (999, 1, 3600, "999 Hz, is not between 1000 and 768000 Hz"),
            (768_001, 1, 3600, "768001 Hz, is not between"),
            (8000, 1025, 3600, "more than 1024 channels"),
        ] {
            let said = refusal(sparse(rate, channels, seconds).path());
            assert!(said.contains(cause), "{said}");
        }
        for (name, cause) in [
            ("too-long", "longer than 48 hours"),
            ("vast-chunks", "chunks hold"),
            ("unwritten", "never written"),
        ] {
            let said = refusal(&fixture_path(&format!("hdf5/{name}.h5")));
            assert!(said.contains(cause), "{said}");
        }
    });
}

#[test]
fn header_that_claims_gigabytes_is_given_none() {
    capped("limits::header_that_claims_gigabytes_is_given_none", 60, || {
        let mut claims = wav(&[7; 500]);
        claims[40..44].copy_from_slice(&3_000_000_000_u32.to_le_bytes());
        assert_eq!(decode(&claims).unwrap(), (vec![7; 500], vec![Flaw::CutShort]));

        // The first chunk's size follows its tree's 24 bytes of header.
        let mut chunked = fixture("hdf5/gzip.h5");
        let size = position(&chunked, b"TREE\x01") + 24;
        chunked[size + 3] = 0x7F;
        assert!(matches!(decode(&chunked), Err(DecodeError::Damaged(_))));

        // Every field of every header in turn. An MP4 file's index is at one end or the other.
        let files = ["sweep.aiff", "sweep.flac", "cover.mp3", "alac.m4a", "opus.mp4"].map(fixture);
        for original in files.into_iter().chain([claims]) {
            let start = if original.starts_with(b"\0\0\0") { position(&original, b"moov") - 4 } else { 0 };
            let len = if start > 0 { 750 } else { 100 };
            for at in start..start + len {
                let mut bytes = original.clone();
                bytes[at..at + 4].copy_from_slice(&[0x7F, 0xFF, 0xFF, 0x7F]);
                assert!(count(saved(&bytes).path()).unwrap_or(0) < 500_000, "at {at} of {}", bytes.len());
            }
        }
    });
}
