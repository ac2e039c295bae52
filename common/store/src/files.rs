//! A dataset's audio files, and where their samples are stored.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use tutti_core::{CLIP_SAMPLES, Digest};

use crate::format::{Format, raw};
use crate::roster::{Named, Names};
use crate::shard::Span;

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

/// A [`File`] that lies in a table of [`Files`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the fields are those of a file")]
pub struct FileRef<'a> {
    pub path: &'a str,
    pub stamp: Digest,
    pub bytes: Digest,
    pub group: Option<&'a str>,
    pub recording: Recording<&'a [Piece]>,
    pub flaws: &'a [String],
    pub hertz: u32,
    pub rows: &'a [Option<bool>],
}

impl From<FileRef<'_>> for File {
    fn from(FileRef { path, stamp, bytes, group, recording, flaws, hertz, rows }: FileRef) -> Self {
        let (path, group, flaws, rows) = (path.into(), group.map(Into::into), flaws.into(), rows.into());
        let Recording { digest, samples, pieces } = recording;
        let recording = Recording { digest, samples, pieces: pieces.into() };
        Self { path, stamp, bytes, group, recording, flaws, hertz, rows }
    }
}

/// Many files in a few arrays, which load at the speed of a copy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Files {
    pub(crate) names: Names,
    pub(crate) details: Details,
}

/// The *table of files*: the part of them that is stored apart, since only work on their audio needs it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Details {
    #[serde(with = "raw")]
    entries: Vec<Entry>,
    /// No group is empty.
    groups: String,
    #[serde(with = "raw")]
    pieces: Vec<Piece>,
    flaws: BTreeMap<usize, Vec<String>>,
    rows: BTreeMap<usize, Vec<Option<bool>>>,
}

impl Format for Details {
    const KIND: &'static str = "table of files";
}

/// What has one size for every file. Its group and its pieces start where the last file's end.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    group_end: u64,
    pieces_end: u32,
    hertz: u32,
    recording: Digest,
    stamp: Digest,
    bytes: Digest,
}

impl Named for Files {
    fn names(&self) -> &Names {
        &self.names
    }
}

impl Files {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// The file at `index`. Like a slice, it panics past the end.
    #[inline]
    pub fn at(&self, index: usize) -> FileRef<'_> {
        let Details { entries, groups, pieces, flaws, rows } = &self.details;
        let Entry { group_end, pieces_end, hertz, recording, stamp, bytes } = entries[index];
        let last = entries[..index].last().copied().unwrap_or(Entry::zeroed());
        let pieces = &pieces[last.pieces_end as usize..pieces_end as usize];
        FileRef {
            path: self.names.path(index),
            stamp,
            bytes,
            group: Some(&groups[last.group_end as usize..group_end as usize])
                .filter(|group| !group.is_empty()),
            recording: Recording { digest: recording, samples: self.names.samples(index), pieces },
            flaws: flaws.get(&index).map_or(&[], Vec::as_slice),
            hertz,
            rows: rows.get(&index).map_or(&[], Vec::as_slice),
        }
    }

    /// Each in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = FileRef<'_>> + Clone {
        (0..self.len()).map(|index| self.at(index))
    }

    /// The pieces of them all.
    pub fn pieces(&self) -> &[Piece] {
        &self.details.pieces
    }

    /// Adds one at the end.
    pub fn push(&mut self, file: File) {
        let (index, Details { entries, groups, pieces, flaws, rows }) = (self.names.len(), &mut self.details);
        self.names.push(&file);
        groups.extend(file.group);
        pieces.extend(file.recording.pieces);
        flaws.extend((!file.flaws.is_empty()).then_some((index, file.flaws)));
        rows.extend((!file.rows.is_empty()).then_some((index, file.rows)));
        entries.push(Entry {
            group_end: groups.len() as u64,
            pieces_end: pieces.len() as u32,
            hertz: file.hertz,
            recording: file.recording.digest,
            stamp: file.stamp,
            bytes: file.bytes,
        });
    }
}

impl<F: Into<File>> FromIterator<F> for Files {
    fn from_iter<I: IntoIterator<Item = F>>(files: I) -> Self {
        let mut all = Self::default();
        files.into_iter().for_each(|file| all.push(file.into()));
        all
    }
}

/// Decoded audio, mono at its dataset's rate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recording<Pieces = Vec<Piece>> {
    /// The digest of its samples.
    pub digest: Digest,
    /// How many samples it has.
    pub samples: u64,
    /// Where they are, in order. Pieces overlap by a clip's length, so any clip lies whole in one of them,
    /// unless only a sample of its clips was stored.
    pub pieces: Pieces,
}

impl<Pieces: Borrow<[Piece]>> Recording<Pieces> {
    /// The piece in which the clip that starts at `first` lies whole, if that clip is stored.
    pub fn piece(&self, first: u64) -> Option<Piece> {
        let pieces = self.pieces.borrow();
        let last = pieces[..pieces.partition_point(|piece| piece.first <= first)].last()?;
        (last.end() >= self.samples.min(first + CLIP_SAMPLES as u64)).then_some(*last)
    }

    /// Whether every clip that could be cut from it is stored.
    pub fn is_whole(&self) -> bool {
        let pieces = self.pieces.borrow();
        let next = pieces.iter().try_fold(0, |next, piece| {
            (piece.first <= next).then_some(piece.end().saturating_sub(CLIP_SAMPLES as u64))
        });
        next.is_some() && pieces.last().is_some_and(|last| last.end() == self.samples)
    }
}

/// A stretch of a recording that lies in one shard.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Pod, Zeroable)]
#[repr(C)]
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

#[cfg(test)]
mod tests {
    use futures::executor::block_on;

    use super::*;
    use crate::{Dataset, Store};

    /// The bits of `n` say which of its parts it has.
    fn file(n: u32) -> File {
        let (has, digest) =
            (|bit: u32| n >> bit & 1 == 1, |of: &str| Digest::of(format!("{of}{n}").as_bytes()));
        let piece = |at| Piece { first: at, shard: digest("shard"), span: Span { offset: n, len: 2 * n } };
        let pieces = (0..u64::from(n) % 3).map(piece).collect();
        File {
            path: "é/".repeat(n as usize % 5),
            stamp: digest("stamp"),
            bytes: digest("bytes"),
            group: has(0).then(|| format!("ü{n}")),
            recording: Recording { digest: digest("audio"), samples: u64::from(n) << 32, pieces },
            flaws: Vec::from_iter(has(1).then(|| format!("flaw {n}"))),
            hertz: 8000 + n,
            rows: Vec::from_iter(has(2).then_some(has(3).then_some(has(4)))),
        }
    }

    #[test]
    fn files_come_out_of_a_stored_table_as_they_went_in() {
        let files = Vec::from_iter((0..32).map(file));
        let (store, dataset) =
            (Store::in_memory(), Dataset { files: files.iter().cloned().collect(), ..Dataset::default() });
        let [version, _] = block_on(store.put_dataset(&dataset)).unwrap();
        // The last roster would be answered from memory.
        block_on(store.put_dataset(&Dataset::default())).unwrap();
        let table = block_on(store.dataset(version)).unwrap().files;
        assert_eq!(Vec::from_iter(table.iter().map(File::from)), files);
    }
}
