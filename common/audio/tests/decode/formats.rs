//! Sound files of each format.

use tutti_audio::stated_seconds;

use crate::*;

#[test]
fn every_format_gives_the_mean_of_its_channels_on_time() {
    for name in FIXTURES {
        let (samples, flaws) = decode(&fixture(name)).unwrap();
        assert_eq!((samples.len(), flaws), (8000, vec![]), "{name}");
        assert!(fidelity(&samples, 300..7700) > 25.0, "{name}: {}", fidelity(&samples, 300..7700));
    }
}

#[test]
fn every_format_keeps_its_time_at_any_rate_and_states_its_own() {
    for (name, own) in
        FIXTURES.into_iter().zip([8000, 22_050, 44_100, 48_000, 48_000, 44_100, 44_100, 44_100, 8000])
    {
        let path = fixture_path(name);
        assert_eq!(Decoder::open(&path, Rate::default()).unwrap().hertz(), own, "{name}");
        assert!((0.5..0.53).contains(&stated_seconds(&path).unwrap()), "{name}");
        for times in [2, 3, 12] {
            let (samples, _) = decode_at(&path, times * 16_000).unwrap();
            assert_eq!(samples.len(), times as usize * 8000, "{name}");
            let thinned: Vec<i16> = samples.into_iter().step_by(times as usize).collect();
            assert!(fidelity(&thinned, 300..7700) > 25.0, "{name} at {times} times 16 kHz");
        }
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
fn wav_of_24_bits_in_four_bytes_is_read_only_as_the_standard_has_it() {
    let pcm = *b"\x01\0\0\0\0\0\x10\0\x80\0\0\xAA\0\x38\x9B\x71";
    let extensible =
        [&[0xFE, 0xFF], &pcm_format(16_000, 1, 4, 32)[2..], &[22, 0, 24, 0, 4, 0, 0, 0], &pcm].concat();
    let file =
        |format: &[u8], sample: i32| riff(&[chunk(b"fmt ", format), chunk(b"data", &sample.to_le_bytes())]);
    assert_eq!(decode(&file(&extensible, 0x1234_5600)).unwrap().0, [0x1234]);
    for format in [extensible, pcm_format(16_000, 1, 4, 24)] {
        let error = decode(&file(&format, 0x0012_3456)).unwrap_err();
        assert!(error.to_string().contains("24 bits in four bytes"), "{error}");
    }
}

#[test]
fn decoding_stops_soon_after_the_length_asked_for() {
    let bytes = float_wav(44_100, &(0..200_000).map(|i| (i % 100) as f32 / 100.0).collect::<Vec<_>>());
    let file = saved(&bytes);
    let (mut decoder, mut joined) = (Decoder::open(file.path(), Rate::default()).unwrap(), Vec::<i16>::new());
    loop {
        let mut piece = Vec::new();
        decoder.fill(&mut piece, 5000).unwrap();
        joined.extend(&piece);
        assert!(piece.len() < 10_000);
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
    for name in ["sweep.ogg", "sweep.opus"] {
        let (both, _) = decode(&fixture(name).repeat(2)).unwrap();
        assert_eq!(both.len(), 16_000, "{name}");
        assert!(fidelity(&both[8000..], 300..7700) > 25.0, "{name}");
    }
}

#[test]
fn ogg_without_a_decoder_is_not_called_damaged() {
    for (name, codec) in
        [("discrete.opus", "Opus with an unusual layout of channels"), ("speex.ogg", "Speex")]
    {
        let error = decode(&fixture(name)).unwrap_err();
        assert!(matches!(error, DecodeError::Unsupported(why) if why == codec), "{name}: {error}");
    }
    assert!(matches!(decode(&fixture("sweep.opus")[..60]), Err(DecodeError::Damaged(_))));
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
