//! A version of a dataset: a table of clips, and the files that they came from.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use tutti_core::{ClipId, Digest, Rate};

use crate::answer::Answer;
use crate::audit::Audits;
use crate::files::{FileRef, Files};
use crate::options::Options;
use crate::roster::Named;

/// One version of a dataset. Labelling or cutting anew makes another, and rewrites no audio.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dataset<F = Files> {
    /// The absolute path or the URL of the folder, table or audio file that it was read from.
    pub source: String,
    /// The absolute path or the URL of the folder that its files' paths start from.
    pub folder: String,
    /// The rate of all its recordings.
    pub rate: Rate,
    /// How the user asked for it to be read.
    pub options: Options,
    /// Sentences: how its source was understood, and what was left out.
    pub notes: Vec<String>,
    /// The digest of how its source looked when it was read. While that holds, reading again would change nothing.
    pub survey: Option<Digest>,
    /// A quicker way to tell that, where its file system allows.
    pub landmarks: Option<Landmarks>,
    /// The names of the classes that label its clips, sorted.
    pub classes: Vec<String>,
    /// The files that were read.
    pub files: F,
    /// The files that could not be.
    pub skipped: Vec<Skipped>,
    /// The clips: those of the first part in that part's order, then those of the second, and so on.
    pub clips: Vec<Clip>,
    /// Each [`Part`](crate::Part), with the number of clips in it.
    pub parts: Vec<(Digest, u32)>,
    /// The stored features of each part's clips, if it was read from a table of features.
    pub features: Vec<Digest>,
    /// Each sound that such a table has a column for, and by index the clips that it says have or lack it.
    pub sounds: Vec<(String, BTreeMap<usize, bool>)>,
    /// Every answer that was ever given or imported, oldest first, but those to audits.
    pub imported: Vec<Answer>,
    /// The source's class for each clip whose imported label says otherwise.
    pub overruled: Vec<(ClipId, String)>,
    /// Its audits, and their labels.
    pub audits: Audits,
}

impl Dataset {
    /// The file that `clip` was cut from.
    pub fn file(&self, clip: &Clip) -> FileRef<'_> {
        self.files.at(clip.file as usize)
    }
}

impl<F: Named> Dataset<F> {
    /// Whether it holds work of the user's that its source does not, which must never be lost.
    pub fn has_own_labels(&self) -> bool {
        !self.imported.is_empty() || !self.audits.draws.is_empty()
    }

    /// The path of the file that `clip` was cut from.
    pub fn path(&self, clip: &Clip) -> &str {
        self.files.names().path(clip.file as usize)
    }

    /// The index of each clip, by its id.
    pub fn rows(&self) -> HashMap<ClipId, usize> {
        self.clips.iter().map(|clip| self.id(clip)).zip(0..).collect()
    }

    /// The id of `clip`.
    pub fn id(&self, clip: &Clip) -> ClipId {
        self.files.names().clip(clip.file as usize, clip.first)
    }

    /// A copy with another form of its files.
    pub(crate) fn with_files<G>(&self, files: G) -> Dataset<G> {
        Dataset {
            source: self.source.clone(),
            folder: self.folder.clone(),
            rate: self.rate,
            options: self.options.clone(),
            notes: self.notes.clone(),
            survey: self.survey,
            landmarks: self.landmarks.clone(),
            classes: self.classes.clone(),
            files,
            skipped: self.skipped.clone(),
            clips: self.clips.clone(),
            parts: self.parts.clone(),
            features: self.features.clone(),
            sounds: self.sounds.clone(),
            imported: self.imported.clone(),
            overruled: self.overruled.clone(),
            audits: self.audits.clone(),
        }
    }
}

/// The folders and label files of a source. While their stamps hold, it need not be listed again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landmarks {
    /// Relative to the dataset's folder, each ending in a zero byte.
    pub paths: String,
    /// The digest of their stamps.
    pub stamp: Digest,
    /// The digest of the source's names and labels, as they then were.
    pub outline: Digest,
}

/// A file that gave no audio.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skipped {
    /// Relative to the source's folder.
    pub path: String,
    /// Why.
    pub reason: String,
}

/// A row of a dataset.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clip {
    /// An index into the dataset's files.
    pub file: u32,
    /// Its first sample within that file's recording.
    pub first: u64,
    /// Its label, if it has one.
    pub label: Option<Label>,
}

/// A clip's class, and how that came to be known.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    /// An index into the dataset's classes.
    pub class: u16,
    /// Where it came from.
    pub origin: Origin,
}

/// Where a label came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    /// It came with the audio.
    Source,
    /// It answers a queue. Those are the hardest clips, so it never counts toward an accuracy.
    Queue,
}
