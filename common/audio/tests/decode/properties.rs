//! Seeded properties of the headers that are parsed here: WAV's, MP4's edit list, Opus's and HDF5's layout.

use tutti_audio::hdf5_labels;
use tutti_core::Draws;

use crate::*;

#[test]
fn wav_gives_its_samples_whatever_surrounds_them() {
    for round in 0..500 {
        let mut draws = Draws::new(1).at(round);
        let samples: Vec<i16> = (0..1 + draws.below(1500)).map(|_| draws.bits() as i16 & !0xF).collect();
        let (bits, channels) = ([12, 16, 20, 24, 32][draws.below(5)], [1, 2, 3, 18, 19, 40][draws.below(6)]);
        let width = u16::div_ceil(bits, 8);
        let turn = |&sample: &i16| {
            (i32::from(sample) << 16).to_le_bytes()[4 - width as usize..].repeat(channels as usize)
        };
        let data = chunk(b"data", &samples.iter().flat_map(turn).collect::<Vec<_>>());
        let format = pcm_format(16_000, channels, [width * channels, width, 0][draws.below(3)], bits);
        let mut extra = || match draws.below(4) {
            0 => Vec::new(),
            kind => chunk([b"JUNK", b"bext", b"iXML"][kind - 1], &b"data".repeat(9)[..draws.below(36)]),
        };
        let mut chunks = vec![extra(), chunk(b"fmt ", &format), extra(), data, extra()];
        let total = riff(&chunks).len() as u32 - 8;
        let total = match draws.below(4) {
            0 => total,
            1 => total + draws.below(17) as u32 - 8,
            2 => draws.bits() as u32,
            // As a pipe leaves it, with nothing after the audio.
            _ => {
                let unknown = [0, 0x7FFF_FFFF, u32::MAX][draws.below(3)];
                chunks.pop();
                chunks[3][4..8].copy_from_slice(&unknown.to_le_bytes());
                unknown
            }
        };
        let mut bytes = riff(&chunks);
        bytes[4..8].copy_from_slice(&total.to_le_bytes());
        assert!(decode(&bytes).unwrap() == (samples, vec![]), "round {round}");
    }
}

#[test]
fn mp4_gives_the_stretch_that_its_edit_list_names() {
    let original = fixture("alac.m4a");
    let (whole, _) = decode_at(saved(&original).path(), 8000).unwrap();
    let entry = position(&original, b"elst") + 12;
    for round in 0..100 {
        let (mut bytes, mut draws) = (original.clone(), Draws::new(2).at(round));
        let (milliseconds, start) = (1 + draws.below(600), draws.below(whole.len()));
        bytes[entry..entry + 8]
            .copy_from_slice(&[milliseconds, start].map(|n| (n as u32).to_be_bytes()).concat());
        let (found, _) = decode_at(saved(&bytes).path(), 8000).unwrap();
        assert!(found == whole[start..whole.len().min(start + 8 * milliseconds)], "round {round}");
    }
}

#[test]
fn opus_is_as_loud_as_its_header_says() {
    let original = fixture("opus.mp4");
    let (plain, _) = decode(&original).unwrap();
    let gain = position(&original, b"dOps") + 12;
    for round in 0..20 {
        let (mut bytes, steps) = (original.clone(), Draws::new(3).at(round).between(-5000.0, 1000.0) as i16);
        bytes[gain..gain + 2].copy_from_slice(&steps.to_be_bytes());
        let ratio = 10_f32.powf(f32::from(steps) / 256.0 / 20.0);
        let near = |(&found, &plain): (&i16, &i16)| (f32::from(found) - ratio * f32::from(plain)).abs() < 1.5;
        assert!(decode(&bytes).unwrap().0.iter().zip(&plain).all(near), "round {round}");
    }
}

#[test]
fn file_cut_anywhere_gives_its_beginning_or_an_error() {
    for name in FIXTURES {
        let (bytes, path) = (fixture(name), fixture_path(name));
        let hertz = Decoder::open(&path, Rate::default()).unwrap().hertz();
        let (whole, _) = decode_at(&path, hertz).unwrap();
        for round in 0..40 {
            let len = Draws::new(4).of(name).at(round).below(bytes.len());
            if let Ok((samples, _)) = decode_at(saved(&bytes[..len]).path(), hertz) {
                assert!(whole.starts_with(&samples), "{name} cut to {len}");
            }
        }
    }
}

/// `TUTTI_FUZZ_ROUNDS` makes it a longer search.
#[test]
fn mangled_file_gives_an_error_or_a_modest_amount_of_audio() {
    let rounds = std::env::var("TUTTI_FUZZ_ROUNDS").map_or(100, |rounds| rounds.parse().unwrap());
    capped("properties::mangled_file_gives_an_error_or_a_modest_amount_of_audio", 60 + rounds / 10, || {
        let format = chunk(b"fmt ", &pcm_format(16_000, 20, 60, 24));
        let sizes = chunk(b"ds64", &[0, 1200, 20, 0].map(u64::to_le_bytes).concat());
        let rf64 = [b"RF64", &riff(&[sizes, format, chunk(b"data", &[7; 1200])])[4..]].concat();
        let files = FIXTURES.into_iter().chain(["hdf5/gzip.h5", "hdf5/lzf.h5"]).map(fixture);
        for (index, original) in (0..).zip(files.chain([wav(&[7; 500]), rf64])) {
            for round in 0..rounds {
                let file = saved(&mangle(original.clone(), Draws::new(index).at(round)));
                assert!(count(file.path()).unwrap_or(0) < 1_000_000, "file {index}, round {round}");
                assert!(hdf5_labels(file.path()).map_or(0, |labels| labels.len()) < 30, "round {round}");
            }
        }
    });
}

fn mangle(mut bytes: Vec<u8>, mut draws: Draws) -> Vec<u8> {
    for _ in 0..1 + draws.below(4) {
        // Headers are at the ends.
        let last = bytes.len() - 4;
        let at = [draws.below(100), draws.below(1000), last - draws.below(1000), draws.below(last)]
            [draws.below(4)];
        match draws.below(8) {
            0 => bytes[at..at + 4].fill([0, 0xFF][draws.below(2)]),
            1 => drop(bytes.drain(at..at + draws.below(4))),
            2 | 3 => bytes[at] ^= 1 << draws.below(8),
            _ => bytes[at] = draws.bits() as u8,
        }
    }
    bytes
}
