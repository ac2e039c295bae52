//! Files of each format, whole and damaged, against the sweep that they were made from.
#![allow(clippy::unwrap_used)]

use std::f64::consts::TAU;
use std::io::Cursor;

use hound::{SampleFormat, WavSpec, WavWriter};
use tutti_audio::{DecodeError, Decoder, Flaw, wav};
use tutti_core::Draws;

const FIXTURES: [&str; 6] = ["sweep.aiff", "sweep.flac", "sweep.ogg", "sweep.mp3", "sweep.m4a", "alac.m4a"];

fn sweep(seconds: f64) -> f64 {
    (TAU * (200.0 * seconds + 1000.0 * seconds * seconds)).sin()
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The file has no extension, so only its bytes can say what it is.
fn decode(bytes: &[u8]) -> Result<(Vec<i16>, Vec<Flaw>), DecodeError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let (mut decoder, mut samples) = (Decoder::open(file.path())?, Vec::new());
    decoder.fill(&mut samples, usize::MAX)?;
    Ok((samples, decoder.flaws()))
}

/// Decibels from the sweep at amplitude 0.4 down to the error. One sample early or late leaves under 15.
fn fidelity(samples: &[i16], within: std::ops::Range<usize>) -> f64 {
    let (mut signal, mut error) = (0.0, 0.0);
    for i in within {
        let expected = 0.4 * sweep(i as f64 / 16_000.0);
        signal += expected.powi(2);
        error += (f64::from(samples[i]) / 32_768.0 - expected).powi(2);
    }
    10.0 * (signal / error).log10()
}

fn write_wav<S: hound::Sample>(spec: WavSpec, samples: impl Iterator<Item = S>) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    let mut writer = WavWriter::new(&mut bytes, spec).unwrap();
    samples.for_each(|sample| writer.write_sample(sample).unwrap());
    writer.finalize().unwrap();
    bytes.into_inner()
}

fn float_wav(sample_rate: u32, samples: &[f32]) -> Vec<u8> {
    let spec = WavSpec { channels: 1, sample_rate, bits_per_sample: 32, sample_format: SampleFormat::Float };
    write_wav(spec, samples.iter().copied())
}

fn position(bytes: &[u8], of: &[u8]) -> usize {
    bytes.windows(of.len()).position(|window| window == of).unwrap()
}

#[test]
fn every_format_gives_the_mean_of_its_channels_on_time() {
    for name in FIXTURES {
        let (samples, flaws) = decode(&fixture(name)).unwrap();
        assert_eq!((samples.len(), flaws), (8000, vec![]), "{name}");
        assert!(fidelity(&samples, 300..7700) > 25.0, "{name}: {}", fidelity(&samples, 300..7700));
    }
}

#[test]
fn wav_of_any_depth_rate_and_channel_count_is_read() {
    for (bits, rate, channels, least) in [
        (8, 11_025, 1, 35.0),
        (16, 44_100, 2, 75.0),
        (24, 48_000, 6, 80.0),
        (32, 96_000, 18, 80.0),
        (16, 8_000, 20, 75.0),
        (24, 16_000, 36, 80.0),
        (16, 16_000, 64, 75.0),
    ] {
        let spec =
            WavSpec { channels, sample_rate: rate, bits_per_sample: bits, sample_format: SampleFormat::Int };
        let frame = |i| {
            let value = 0.4 * sweep(f64::from(i) / f64::from(rate)) * 2f64.powi(i32::from(bits) - 1);
            (0..channels)
                .map(move |c| (value * if channels == 1 { 1.0 } else { f64::from(c % 2 * 2) }).round() as i32)
        };
        let (samples, flaws) = decode(&write_wav(spec, (0..rate).flat_map(frame))).unwrap();
        assert_eq!((samples.len(), flaws), (16_000, vec![]));
        assert!(fidelity(&samples, 500..15_500) > least, "{spec:?}: {}", fidelity(&samples, 500..15_500));
    }
}

#[test]
fn wav_at_the_models_rate_is_kept_exactly_whatever_sizes_its_header_gives() {
    let samples: Vec<i16> = (i16::MIN..=i16::MAX).collect();
    let true_size = 36 + 2 * samples.len() as u32;
    for (riff, data) in [
        (true_size, true_size - 36),
        (true_size - 36, true_size - 36),
        (0, true_size - 36),
        (u32::MAX, u32::MAX),
    ] {
        let mut bytes = wav(&samples);
        bytes[4..8].copy_from_slice(&riff.to_le_bytes());
        bytes[40..44].copy_from_slice(&data.to_le_bytes());
        assert!(decode(&bytes).unwrap() == (samples.clone(), vec![]), "{riff} {data}");
    }
}

#[test]
fn decoding_stops_soon_after_the_length_asked_for() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let bytes = float_wav(44_100, &(0..200_000).map(|i| (i % 100) as f32 / 100.0).collect::<Vec<_>>());
    std::fs::write(&file, &bytes).unwrap();
    let (mut decoder, mut joined) = (Decoder::open(file.path()).unwrap(), Vec::<i16>::new());
    loop {
        let mut piece = Vec::new();
        decoder.fill(&mut piece, 5000).unwrap();
        joined.extend(&piece);
        assert!(piece.len() < 8000);
        if piece.len() <= 5000 {
            break;
        }
    }
    assert!(joined == decode(&bytes).unwrap().0);
}

#[test]
fn mp3_without_a_header_is_not_cut_to_a_guessed_length() {
    let (samples, flaws) = decode(&fixture("headless.mp3")).unwrap();
    assert!((64_000..66_000).contains(&samples.len()) && flaws.is_empty(), "{}", samples.len());
}

#[test]
fn mp3_that_starts_in_the_middle_of_a_stream_is_whole_after_its_first_frames() {
    let bytes = fixture("headless.mp3");
    let (whole, _) = decode(&bytes).unwrap();
    let (piece, flaws) = decode(&bytes[bytes.len() / 10..]).unwrap();
    let (sound, expected) = (&piece[4000..], &whole[whole.len() - piece.len() + 4000..]);
    assert!(flaws.is_empty() && sound.iter().any(|&sample| sample > 1000), "{flaws:?}");
    assert!(sound.iter().zip(expected).all(|(a, b)| a.abs_diff(*b) <= 1));
}

#[test]
fn joined_ogg_streams_are_all_read() {
    let mut second = fixture("sweep.ogg");
    let (one, _) = decode(&second).unwrap();
    second.extend(second.clone());
    let (both, _) = decode(&second).unwrap();
    assert_eq!(both.len(), 2 * one.len());
    assert!(fidelity(&both[8000..], 300..7700) > 25.0);
}

#[test]
fn m4a_delay_comes_from_the_gapless_tag_where_there_is_no_edit_list() {
    let boxed = |kind: &[u8], parts: &[&[u8]]| {
        let contents = parts.concat();
        [&(contents.len() as u32 + 8).to_be_bytes()[..], kind, &contents].concat()
    };
    let value = format!(" 00000000 {:08X} 00000000 {:016X}", 1024, 22_050);
    let mean = boxed(b"mean", &[&[0; 4], b"com.apple.iTunes"]);
    let data = boxed(b"data", &[&[0, 0, 0, 1, 0, 0, 0, 0], value.as_bytes()]);
    let tag = boxed(b"----", &[&mean, &boxed(b"name", &[&[0; 4], b"iTunSMPB"]), &data]);
    // The tag list is the last thing in the file, so the boxes around it only grow.
    let mut bytes = fixture("no-edit-list.m4a");
    for kind in [b"moov", b"udta", b"meta", b"ilst"] {
        let at = position(&bytes, kind) - 4;
        let size = (bytes.len() - at + tag.len()) as u32;
        bytes[at..at + 4].copy_from_slice(&size.to_be_bytes());
    }
    bytes.extend(tag);
    let (samples, _) = decode(&bytes).unwrap();
    assert_eq!(samples.len(), 8000);
    assert!(fidelity(&samples, 300..7700) > 25.0);
}

#[test]
fn truncated_file_keeps_what_is_there_and_says_so() {
    let samples: Vec<i16> = (0..16_000).collect();
    assert!(
        decode(&wav(&samples)[..44 + 12_001]).unwrap() == (samples[..6000].to_vec(), vec![Flaw::CutShort])
    );
    for name in ["sweep.flac", "sweep.mp3"] {
        let bytes = fixture(name);
        let (samples, flaws) = decode(&bytes[..bytes.len() * 2 / 3]).unwrap();
        assert_eq!(flaws, [Flaw::CutShort], "{name}");
        assert!(fidelity(&samples, 300..3500) > 25.0, "{name}");
    }
}

#[test]
fn audio_after_a_damaged_frame_keeps_its_time() {
    let mut bytes = fixture("sweep.flac");
    let middle = bytes.len() / 2;
    bytes[middle] ^= 0xFF;
    let (samples, flaws) = decode(&bytes).unwrap();
    assert_eq!((samples.len(), flaws), (8000, vec![Flaw::Gaps]));
    assert!(fidelity(&samples, 6000..7700) > 40.0);
}

#[test]
fn wild_samples_are_tamed_when_few_and_refused_when_many() {
    let mut samples = [0.25; 100];
    samples[..5].copy_from_slice(&[f32::NAN, f32::INFINITY, 1.5, -900.0, 0.5]);
    let (found, flaws) = decode(&float_wav(16_000, &samples)).unwrap();
    assert_eq!(
        (&found[..6], flaws),
        (&[0, 0, i16::MAX, i16::MIN, 16_384, 8192][..], vec![Flaw::WildSamples])
    );
    assert!(matches!(decode(&float_wav(16_000, &[12_000.0; 100])), Err(DecodeError::Damaged(_))));
    assert_eq!(decode(&float_wav(16_000, &[0.0; 100])).unwrap(), (vec![0; 100], vec![]));
}

#[test]
fn file_that_gives_no_audio_says_why() {
    assert!(matches!(decode(b""), Err(DecodeError::Empty)));
    assert!(matches!(decode(&wav(&[])), Err(DecodeError::Empty)));
    assert!(matches!(decode(&float_wav(192_000, &[0.1])), Err(DecodeError::Empty)));
    assert!(matches!(decode(b"<html>Not found</html>"), Err(DecodeError::NotAudio)));
    assert!(matches!(decode(&fixture("sweep.opus")), Err(DecodeError::Unsupported("Opus"))));
    assert!(matches!(decode(&float_wav(1, &[0.1; 9])), Err(DecodeError::Rate(1))));
    assert!(matches!(decode(&float_wav(999_999_937, &[0.1; 9])), Err(DecodeError::Rate(_))));
    let m4a = fixture("sweep.m4a");
    assert!(matches!(decode(&m4a[..position(&m4a, b"moov") - 4]), Err(DecodeError::Damaged(_))));
}

#[test]
fn mangled_file_gives_an_error_or_a_modest_amount_of_audio() {
    let files = FIXTURES.map(fixture).into_iter().chain([wav(&[7; 500])]);
    for (index, original) in (0..).zip(files) {
        for round in 0..150 {
            let (mut bytes, mut draws) = (original.clone(), Draws::new(index).at(round));
            for _ in 0..1 + draws.below(4) {
                // Headers are at the ends.
                let near = draws.below(400);
                let at = [near, bytes.len() - 1 - 2 * near, draws.below(bytes.len())][draws.below(3)];
                bytes[at] = draws.bits() as u8;
            }
            if let Ok((samples, _)) = decode(&bytes) {
                assert!((1..500_000).contains(&samples.len()), "file {index}, round {round}");
            }
        }
    }
}
