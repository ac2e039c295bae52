//! From folders and label files to stored datasets, and back.
//!
//! [`prepare`] has three steps: `source` lists the files and their labelled stretches without decoding any,
//! `pack` decodes the files into shards, and `cut` turns stretches into clips.

mod audit;
mod classes;
mod cut;
mod demo;
mod error;
mod excerpts;
mod features;
mod hold_out;
mod import;
mod known;
mod labels;
mod pack;
mod parts;
mod predictions;
mod prepare;
mod queue;
mod relabel;
mod sheets;
mod source;
mod space;
mod survey;
mod table;
mod text;
mod training;
mod tree;
mod words;

use std::path::{Path, PathBuf};

pub use audit::{audit_classes, audit_progress, best_draw, choices, population};
pub use cut::copies;
pub use demo::{DemoSets, write_demo};
pub use error::{Error, Fault, Place};
pub use excerpts::{Excerpt, Excerpts};
pub use features::{FeatureFault, FeatureTable, read_features};
pub use hold_out::hold_out;
pub use import::import_labels;
pub use known::{Known, Topic};
pub use labels::{UNSURE, all_labels, reply_in_words, with_answers};
pub use pack::{Progress, pack_batch};
pub use predictions::tally_predictions;
pub use prepare::{Listed, prepare};
pub use queue::queue;
pub use relabel::{test_set, with_examples};
pub use sheets::{Item, Stated, audacity, label_studio};
pub use source::{Source, SourceFault, holds_audio};
pub use survey::is_unchanged;
pub use training::{check_calibration, check_rate, trained_on, training_set, truth, with_labels};
use tutti_store::{Clip, Dataset, Named};

/// The path that users are shown for the file of a clip, and can open.
pub fn location(dataset: &Dataset<impl Named>, clip: &Clip) -> PathBuf {
    Path::new(&dataset.folder).join(dataset.path(clip))
}

/// Runs `work` off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this future.
        Err(Err(_)) => std::future::pending().await,
    }
}
