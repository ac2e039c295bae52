//! Sources as users have them, made in temporary folders.
#![allow(clippy::unwrap_used)]

mod cutting;
mod features;
mod folders;
mod formats;
mod labels;
mod parsers;
mod predictions;
mod real;
mod sets;
mod shards;
mod sheets;
mod survey;
mod tables;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use tutti_core::Draws;
use tutti_dataset::{Error, Source, prepare};
use tutti_store::{Dataset, Options, Store};

fn skip(why: &str) {
    // The test harness would swallow `eprintln!`.
    std::io::stderr().write_all(format!("skipped: {why}\n").as_bytes()).unwrap();
}

/// A dataset with its notes set apart, so that it equals one that was read from other files of the same meaning.
struct Prepared {
    dataset: Dataset,
    notes: Vec<String>,
}

/// A folder to put a source in, and a store.
struct Scene {
    folder: tempfile::TempDir,
    store: Store,
}

impl Scene {
    fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), store: Store::in_memory() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    /// Files with the same seed and length hold the same audio.
    fn audio(&self, name: &str, seed: u64, seconds: f64) {
        self.write(name, tutti_audio::wav(&noise(seed, seconds)));
    }

    async fn prepare(
        &self,
        source: &str,
        unlabelled: bool,
        previous: Option<&Dataset>,
    ) -> Result<Prepared, Error> {
        self.with(source, &Options { unlabelled, ..Options::default() }, previous).await
    }

    async fn with(
        &self,
        source: &str,
        options: &Options,
        previous: Option<&Dataset>,
    ) -> Result<Prepared, Error> {
        let source = Source { options: options.clone(), ..Source::new(self.path(source)) };
        let mut dataset = prepare(&self.store, &source, previous).await?;
        Ok(Prepared { notes: std::mem::take(&mut dataset.notes), dataset })
    }

    /// The clips of `source`, in order of path and time.
    async fn clips(&self, source: &str, options: &Options) -> Vec<String> {
        let mut dataset = self.with(source, options, None).await.unwrap().dataset;
        dataset.clips.sort_by_key(|clip| (clip.file, clip.first));
        clips(&dataset)
    }

    async fn notes(&self, source: &str, options: &Options) -> String {
        self.with(source, options, None).await.unwrap().notes.join("\n")
    }

    async fn refusal_with(&self, source: &str, options: &Options) -> String {
        self.mistake(self.with(source, options, None).await)
    }

    async fn read(&self, source: &str) -> Dataset {
        self.prepare(source, false, None).await.unwrap().dataset
    }

    async fn refusal(&self, source: &str) -> String {
        self.mistake(self.prepare(source, false, None).await)
    }

    /// The message, with paths relative to the folder.
    fn mistake<T>(&self, result: Result<T, Error>) -> String {
        let error = result.err().expect("it was accepted");
        assert!(error.is_mistake());
        error.to_string().replace(self.path("").to_str().unwrap(), "")
    }
}

/// The options that `set` makes of the defaults.
fn options(set: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    set(&mut options);
    options
}

fn renames(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|&(old, new)| (old.into(), new.into())).collect()
}

fn noise(seed: u64, seconds: f64) -> Vec<i16> {
    let mut draws = Draws::new(seed).of("noise");
    (0..(seconds * 16_000.0) as usize).map(|_| draws.bits() as i16).collect()
}

/// Each clip as `path@seconds=class`.
fn clips(dataset: &Dataset) -> Vec<String> {
    let describe = |clip: &tutti_store::Clip| {
        let class = clip.label.map_or("", |label| &dataset.classes[usize::from(label.class)]);
        format!("{}@{}={class}", dataset.file(clip).path, dataset.rate.seconds(clip.first))
    };
    dataset.clips.iter().map(describe).collect()
}

/// The clips of each class.
fn counts(dataset: &Dataset) -> BTreeMap<&str, usize> {
    let mut counts = BTreeMap::new();
    for label in dataset.clips.iter().filter_map(|clip| clip.label) {
        *counts.entry(dataset.classes[usize::from(label.class)].as_str()).or_default() += 1;
    }
    counts
}

#[track_caller]
fn assert_says(message: &str, expected: &str) {
    assert!(message.contains(expected), "expected {expected:?} in:\n{message}");
}
