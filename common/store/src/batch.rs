//! Files to decode, and what came of that.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tutti_core::Digest;

use crate::{File, Format, Options};

/// Some files of a source in a bucket: the input of one task that decodes them into shards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    /// The release that listed them. Another may decode in another way, and so has other tasks.
    pub release: String,
    /// The URL that their paths start from.
    pub folder: String,
    /// How they are read.
    pub options: Options,
    /// The files.
    pub orders: Vec<Order>,
}

impl Format for Batch {
    const KIND: &'static str = "batch";
}

/// A file to decode.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    /// As in [`File::path`].
    pub path: String,
    /// As in [`File::stamp`], if the file was there.
    pub stamp: Option<Digest>,
    /// Its size.
    pub bytes: u64,
    /// What is cut from it, if only a sample of that is stored.
    pub marks: Option<Marks>,
}

/// What decides where a file's clips lie.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    /// The samples of each stretch, and its class.
    pub stretches: Vec<(Range<u64>, Option<String>)>,
    /// The class of the time between them, if that is cut too.
    pub background: Option<String>,
}

/// What each of some [`Order`]s gave. The audio is in the shards that its files name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Packed(pub Vec<Result<File, Unread>>);

impl Format for Packed {
    const KIND: &'static str = "decoded batch";
}

/// Why a file gave no audio.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unread {
    /// In words that are the same for other files with this trouble.
    pub reason: String,
    /// Whether the system was at fault, so that the same file may do better next time.
    pub for_now: bool,
}
