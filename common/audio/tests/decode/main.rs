//! Files of each format, whole and damaged, against the sweep that they were made from.
#![allow(clippy::unwrap_used)]

mod damage;
mod ffmpeg;
mod formats;
mod hdf5;
mod limits;
mod properties;

use std::f64::consts::TAU;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use hound::{SampleFormat, WavSpec, WavWriter};
use tutti_audio::{DecodeError, Decoder, Flaw, wav};
use tutti_core::Rate;

const FIXTURES: [&str; 9] = [
    "sweep.aiff",
    "sweep.flac",
    "sweep.ogg",
    "sweep.opus",
    "opus.mp4",
    "sweep.mp3",
    "cover.mp3",
    "sweep.m4a",
    "alac.m4a",
];

fn sweep(seconds: f64) -> f64 {
    (TAU * (200.0 * seconds + 1000.0 * seconds * seconds)).sin()
}

fn fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(fixture_path(name)).unwrap()
}

/// The file has no extension, so only its bytes can say what it is.
fn saved(bytes: &[u8]) -> tempfile::NamedTempFile {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

type Decoded = Result<(Vec<i16>, Vec<Flaw>), DecodeError>;

fn decode_at(path: &Path, hertz: u32) -> Decoded {
    let (mut decoder, mut samples) = (Decoder::open(path, Rate::new(hertz).unwrap())?, Vec::new());
    decoder.fill(&mut samples, usize::MAX)?;
    Ok((samples, decoder.flaws()))
}

fn decode(bytes: &[u8]) -> Decoded {
    decode_at(saved(bytes).path(), 16_000)
}

/// How many samples a file gives, none of which are kept.
fn count(path: &Path) -> Result<usize, DecodeError> {
    const PIECE: usize = 1 << 20;
    let (mut decoder, mut piece, mut total) = (Decoder::open(path, Rate::default())?, Vec::new(), 0);
    loop {
        piece.clear();
        decoder.fill(&mut piece, PIECE)?;
        total += piece.len();
        if piece.len() <= PIECE {
            return Ok(total);
        }
    }
}

/// A variable that turns a test on.
fn setting(name: &str) -> Option<String> {
    // The test harness would swallow `eprintln!`.
    let say = || std::io::stderr().write_all(format!("skipped: {name} is unset\n").as_bytes()).unwrap();
    std::env::var(name).inspect_err(|_| say()).ok()
}

/// Runs the test of this name again in a process with 64 MiB of memory and `seconds` of the processor, where it
/// does `work`.
fn capped(name: &str, seconds: u64, work: impl FnOnce()) {
    if std::env::var_os("TUTTI_TEST_CAPPED").is_some() {
        return work();
    }
    let output = Command::new("sh")
        .args([
            "-c",
            &format!(r#"ulimit -d 65536 && ulimit -t {seconds} && exec "$0" --exact {name} --nocapture"#),
        ])
        .arg(std::env::current_exe().unwrap())
        .envs([("TUTTI_TEST_CAPPED", "1"), ("RUST_BACKTRACE", "0")])
        .output()
        .unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && out.contains(" 1 passed"), "{}\n{out}{err}", output.status);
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

/// A chunk of a WAV file.
fn chunk(name: &[u8; 4], contents: &[u8]) -> Vec<u8> {
    [name, &(contents.len() as u32).to_le_bytes(), contents, &[0][..contents.len() % 2]].concat()
}

/// A format chunk's contents, for integers. `turn` is the bytes in one sample of every channel.
fn pcm_format(rate: u32, channels: u16, turn: u16, bits: u16) -> Vec<u8> {
    let rates = [rate, rate * u32::from(turn)].map(u32::to_le_bytes).concat();
    [&[1, 0][..], &channels.to_le_bytes(), &rates, &turn.to_le_bytes(), &bits.to_le_bytes()].concat()
}

fn riff(chunks: &[Vec<u8>]) -> Vec<u8> {
    chunk(b"RIFF", &[&b"WAVE"[..], &chunks.concat()].concat())
}
