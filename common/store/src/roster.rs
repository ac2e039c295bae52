//! The part of a dataset that names its clips. It is a quarter of the whole, and all that an estimate or a queue needs.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use tutti_core::{ClipId, Digest};

use crate::format::{Format, raw};
use crate::{Dataset, File};

/// A dataset that knows of its files only their [`Names`]. Its digest is the version's.
pub type Roster = Dataset<Brief>;

impl Format for Roster {
    const KIND: &'static str = "dataset";
}

/// A roster's files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Brief {
    pub(crate) names: Names,
    /// The table of files, which holds the rest.
    pub details: Digest,
}

/// Files of which at least the [`Names`] are known.
pub trait Named: Sync {
    /// Those.
    fn names(&self) -> &Names;
}

impl Named for Brief {
    fn names(&self) -> &Names {
        &self.names
    }
}

/// Each file's path, and its recording's name and length.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Names {
    #[serde(with = "raw")]
    entries: Vec<Entry>,
    paths: String,
}

/// Its path starts where the last file's ends.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    path_end: u64,
    recording: u64,
    samples: u64,
}

impl Names {
    /// How many files there are.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The path of the file at `index`.
    #[inline]
    pub fn path(&self, index: usize) -> &str {
        let start = self.entries[..index].last().map_or(0, |last| last.path_end);
        &self.paths[start as usize..self.entries[index].path_end as usize]
    }

    /// How many samples it has.
    #[inline]
    pub fn samples(&self, index: usize) -> u64 {
        self.entries[index].samples
    }

    #[inline]
    pub(crate) fn clip(&self, index: usize, first: u64) -> ClipId {
        ClipId { recording: self.entries[index].recording, first }
    }

    pub(crate) fn push(&mut self, File { path, recording, .. }: &File) {
        self.paths.push_str(path);
        self.entries.push(Entry {
            path_end: self.paths.len() as u64,
            recording: ClipId::new(&recording.digest, 0).recording,
            samples: recording.samples,
        });
    }
}
