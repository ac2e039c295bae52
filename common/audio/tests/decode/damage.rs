//! Files that are cut short, damaged or empty.

use crate::*;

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
fn ogg_that_lacks_its_last_page_keeps_what_is_there_and_says_so() {
    for name in ["pages.ogg", "pages.opus"] {
        let bytes = fixture(name);
        let (whole, flaws) = decode(&bytes).unwrap();
        assert_eq!((whole.len(), flaws), (8000, vec![]), "{name}");
        let last_page = bytes.windows(4).rposition(|window| window == b"OggS").unwrap();
        for end in [last_page - 1, last_page, bytes.len() - 1] {
            let (samples, flaws) = decode(&bytes[..end]).unwrap();
            assert_eq!(flaws, [Flaw::CutShort], "{name} to {end}");
            assert!(samples.len() < 8000 && fidelity(&samples, 300..3500) > 25.0, "{name} to {end}");
        }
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
fn mp3_after_a_damaged_frame_keeps_its_time() {
    let mut bytes = fixture("headless.mp3");
    let (whole, _) = decode(&bytes).unwrap();
    // In a frame among the noise, a switch of windows to the one kind that may not be switched to.
    let side = 1000 + position(&bytes[1000..], &[0xFF, 0xF3]) + 4;
    bytes[side + 5..side + 7].copy_from_slice(&[0x01, 0x00]);
    let (samples, flaws) = decode(&bytes).unwrap();
    assert_eq!((samples.len(), flaws), (whole.len(), vec![Flaw::Gaps]));
    assert!(samples != whole && samples[8000..] == whole[8000..] && whole[8000..].iter().any(|&x| x > 1000));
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
    assert!(matches!(decode(&fixture("sweep.aiff")[..5000]), Err(DecodeError::Damaged(_))));
    assert!(matches!(decode(&wav(&[7; 9])[..30]), Err(DecodeError::Damaged("its WAV header is incomplete"))));
    let m4a = fixture("sweep.m4a");
    assert!(matches!(decode(&m4a[..position(&m4a, b"moov") - 4]), Err(DecodeError::Damaged(_))));
}
