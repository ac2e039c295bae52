//! VGGish and its front end, against what tests/vggish.py had from torchvggish.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use tutti_audio::LogMel;

use super::{fastest, vulkan};
use crate::{Engine, Vggish};

fn narrow() -> PathBuf {
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/vggish").into()
}

/// The largest error of the log-mel values, and that of the embeddings as a share of the largest of them.
fn errors(folder: PathBuf, engine: &Engine) -> [f32; 2] {
    let expected: HashMap<String, Vec<f32>> =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let sample = |n: i64| (4 * (n * n / 23 % 4096 - 2048) + (n * n * n + 7 * n) % 2003 - 1001) as i16;
    let mut frames = LogMel::default().compute(&Vec::from_iter((0..32_000).map(sample)), 0);
    assert_eq!(frames.len(), 198 * LogMel::BANDS);
    frames.truncate(2 * Vggish::FRAMES * LogMel::BANDS);
    let weights = Vggish::read_weights(&folder.join("weights.pth")).unwrap();
    let embeddings = Vggish::new(engine, weights).unwrap().embed(&frames).unwrap();

    let error = |found: Vec<f32>, expected: &[f32]| {
        assert_eq!(found.len(), expected.len());
        found.iter().zip(expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
    };
    let largest = expected["embeddings"].iter().copied().fold(0.0, f32::max);
    [
        error(frames.into_iter().step_by(37).collect(), &expected["log_mel"]),
        error(embeddings, &expected["embeddings"]) / largest,
    ]
}

#[test]
fn narrow_network_matches_torchvggish() {
    for engine in [fastest()].into_iter().chain(vulkan()) {
        let errors = errors(narrow(), &engine);
        assert!(errors.iter().all(|&error| error < 1e-4), "{engine}: {errors:?}");
    }
}

#[test]
fn whole_network_matches_torchvggish() {
    let Some(folder) = std::env::var_os("TUTTI_TEST_VGGISH") else {
        return std::io::stderr()
            .write_all(b"skipped the whole VGGish: TUTTI_TEST_VGGISH is unset\n")
            .unwrap();
    };
    let errors = errors(folder.into(), &fastest());
    println!("{errors:?}");
    assert!(errors.iter().all(|&error| error < 1e-4));
}

#[test]
fn file_that_is_not_the_weights_is_refused() {
    let (folder, whole) =
        (tempfile::tempdir().unwrap(), std::fs::read(narrow().join("weights.pth")).unwrap());
    let name = whole.windows(13).position(|bytes| bytes == b"features.8.bi").unwrap();
    let renamed = [&whole[..name], b"F", &whole[name + 1..]].concat();
    for (bytes, why) in
        [(&b"<html>"[..], ""), (&whole[..whole.len() - 9], ""), (&renamed, "no tensor features.8.bias")]
    {
        std::fs::write(folder.path().join("w.pth"), bytes).unwrap();
        let error = Vggish::read_weights(&folder.path().join("w.pth")).unwrap_err();
        assert!(error.is_mistake() && error.to_string().contains(why), "{error}");
    }
}
