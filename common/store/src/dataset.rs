//! A version of a dataset: a table of clips, and the files that they came from.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use tutti_core::{CLIP_SAMPLES, ClipId, Digest, Rate};

use crate::answer::Answer;
use crate::audit::Audits;
use crate::format::Format;
use crate::options::Options;
use crate::shard::Span;

/// One version of a dataset. Labelling or cutting anew makes another, and rewrites no audio.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dataset {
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
    /// The names of the classes that label its clips, sorted.
    pub classes: Vec<String>,
    /// The files that were read.
    #[serde(deserialize_with = "crate::format::at_once")]
    pub files: Vec<File>,
    /// The files that could not be.
    pub skipped: Vec<Skipped>,
    /// The clips: those of the first part in that part's order, then those of the second, and so on.
    #[serde(deserialize_with = "crate::format::at_once")]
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

impl Format for Dataset {
    const KIND: &'static str = "dataset";
}

impl Dataset {
    /// Whether it holds work of the user's that its source does not, which must never be lost.
    pub fn has_own_labels(&self) -> bool {
        !self.imported.is_empty() || !self.audits.draws.is_empty()
    }

    /// The file that `clip` was cut from.
    pub fn file(&self, clip: &Clip) -> &File {
        &self.files[clip.file as usize]
    }

    /// The index of each clip, by its id.
    pub fn rows(&self) -> HashMap<ClipId, usize> {
        self.clips.iter().map(|clip| self.id(clip)).zip(0..).collect()
    }

    /// The id of `clip`.
    pub fn id(&self, clip: &Clip) -> ClipId {
        ClipId::new(&self.file(clip).recording.digest, clip.first)
    }
}

/// An audio file, as it was when it was read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    /// Relative to the dataset's folder, with forward slashes, unless a table gave a path outside it.
    pub path: String,
    /// What the file system says of it, in a digest's 32 bytes. It changes when the file may have.
    pub stamp: Digest,
    /// The digest of its bytes, so that a file that was only touched or moved is not decoded again.
    pub bytes: Digest,
    /// Files of one group are never split between training and validation.
    pub group: Option<String>,
    /// What it holds.
    pub recording: Recording,
    /// What was wrong with it, though it could be decoded.
    pub flaws: Vec<String>,
    /// Its own sample rate.
    pub hertz: u32,
    /// Of an HDF5 file, whether each of its rows is vocal, where it says so.
    pub rows: Vec<Option<bool>>,
}

/// Decoded audio, mono at its dataset's rate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recording {
    /// The digest of its samples.
    pub digest: Digest,
    /// How many samples it has.
    pub samples: u64,
    /// Where they are, in order. Pieces overlap by a clip's length, so any clip lies whole in one of them,
    /// unless only a sample of its clips was stored.
    pub pieces: Vec<Piece>,
}

impl Recording {
    /// The piece in which the clip that starts at `first` lies whole, if that clip is stored.
    pub fn piece(&self, first: u64) -> Option<Piece> {
        let last = self.pieces[..self.pieces.partition_point(|piece| piece.first <= first)].last()?;
        (last.end() >= self.samples.min(first + CLIP_SAMPLES as u64)).then_some(*last)
    }

    /// Whether every clip that could be cut from it is stored.
    pub fn is_whole(&self) -> bool {
        let next = self.pieces.iter().try_fold(0, |next, piece| {
            (piece.first <= next).then_some(piece.end().saturating_sub(CLIP_SAMPLES as u64))
        });
        next.is_some() && self.pieces.last().is_some_and(|last| last.end() == self.samples)
    }
}

/// A stretch of a recording that lies in one shard.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    /// Its first sample within the recording.
    pub first: u64,
    /// The [`Shard`](crate::Shard).
    pub shard: Digest,
    /// Where it lies in that shard.
    pub span: Span,
}

impl Piece {
    /// The sample of the recording that follows it.
    pub fn end(&self) -> u64 {
        self.first + u64::from(self.span.len)
    }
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
