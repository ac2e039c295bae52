//! Which of an earlier reading's files will do again.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tutti_core::Digest;
use tutti_store::{File, FileRef, Files, Marks, Options, Order};

use crate::source::{Renames, hdf5};
use crate::{Place, cut};

/// Files whose audio is in the store, at the rate of `options`.
pub(crate) struct Known<'a> {
    pub options: &'a Options,
    renames: &'a Renames,
    files: Option<&'a Files>,
    by_path: HashMap<&'a str, usize>,
    by_bytes: HashMap<Digest, usize>,
    by_audio: HashMap<Digest, usize>,
    /// The keys of `by_bytes`, for other threads.
    pub bytes: Arc<HashSet<Digest>>,
}

impl<'a> Known<'a> {
    pub fn new(files: Option<&'a Files>, options: &'a Options, renames: &'a Renames) -> Self {
        let each = || files.into_iter().flat_map(Files::iter).zip(0..files.map_or(0, Files::len));
        let by_bytes: HashMap<_, _> = each().map(|(file, index)| (file.bytes, index)).collect();
        Self {
            options,
            renames,
            files,
            by_path: each().map(|(file, index)| (file.path, index)).collect(),
            by_audio: each().map(|(file, index)| (file.recording.digest, index)).collect(),
            bytes: Arc::new(by_bytes.keys().copied().collect()),
            by_bytes,
        }
    }

    fn file(&self, index: Option<&usize>) -> Option<FileRef<'a>> {
        Some(self.files?.at(*index?))
    }

    /// The file as it was, if it has not been touched.
    pub fn untouched(&self, order: &Order) -> Option<File> {
        let same = self.file(self.by_path.get(order.path.as_str()))?;
        (Some(same.stamp) == order.stamp).then(|| same.into()).filter(|same| self.serves(same, order))
    }

    /// `file`, which has not been decoded, with the audio of one that had its bytes.
    pub fn with_same_bytes(&self, file: &File, order: &Order) -> Option<File> {
        let same = self.file(self.by_bytes.get(&file.bytes))?;
        Some(FileRef { path: &file.path, stamp: file.stamp, ..same }.into())
            .filter(|file| self.serves(file, order))
    }

    /// `file`, with the pieces of one that had its samples.
    pub fn with_same_audio(&self, file: &File, order: &Order) -> Option<File> {
        let recording = File::from(self.file(self.by_audio.get(&file.recording.digest))?).recording;
        Some(File { recording, ..file.clone() }).filter(|file| self.serves(file, order))
    }

    /// The first samples of the clips to store of a decoded file, unless all of it is wanted.
    pub fn wanted(&self, file: &File, order: &Order) -> Option<Vec<u64>> {
        let marks = order.marks.as_ref()?;
        if file.rows.is_empty() {
            return Some(cut::firsts(marks, &file.recording, self.options));
        }
        let rows = hdf5::stretches(&file.rows, &Place::new(&file.path), self.options, self.renames);
        let stretches = rows.into_iter().flatten().map(|row| (row.samples, row.class)).collect();
        Some(cut::firsts(&Marks { stretches, background: None }, &file.recording, self.options))
    }

    fn serves(&self, file: &File, order: &Order) -> bool {
        let is_stored =
            |firsts: Vec<u64>| firsts.into_iter().all(|first| file.recording.piece(first).is_some());
        file.recording.is_whole() || self.wanted(file, order).is_some_and(is_stored)
    }
}
