//! Audio, and where clips lie in it.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use tutti_core::{ClipId, Digest, Rate};

use crate::format::{Format, raw};

/// Mono audio at its dataset's rate: pieces of recordings, one after another. Datasets say what is where.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// Full scale is 32,768.
    #[serde(with = "raw")]
    pub samples: Vec<i16>,
}

impl Format for Shard {
    const KIND: &'static str = "shard";
}

impl Shard {
    /// The samples of `span`, unless it lies outside this shard.
    pub fn slice(&self, span: Span) -> Option<&[i16]> {
        self.samples.get(span.offset as usize..)?.get(..span.len as usize)
    }
}

/// A stretch of a shard, in samples. A clip's span is short when its whole recording is; silence follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    /// The first sample.
    pub offset: u32,
    /// How many samples.
    pub len: u32,
}

/// The clips of a dataset that lie in one shard: the input of one inference task.
///
/// It holds no labels or paths, so labelling, renaming or adding files leaves its digest as it was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// The [`Shard`].
    pub shard: Digest,
    /// One for each clip.
    pub spans: Vec<Span>,
}

impl Format for Part {
    const KIND: &'static str = "part";
}

/// All that training reads. Its examples are in order of clip id, whatever their files were called.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TrainingSet {
    /// The classes, in the order of the network's outputs.
    pub classes: Vec<String>,
    /// The rate of its audio, which is the only one that its networks can hear.
    pub rate: Rate,
    /// The [`Shard`]s that the examples lie in.
    pub shards: Vec<Digest>,
    /// The clips.
    pub examples: Vec<Example>,
}

impl Format for TrainingSet {
    const KIND: &'static str = "training set";
}

impl TrainingSet {
    /// A set with the same classes and rate, and no examples yet.
    pub fn emptied(&self) -> Self {
        Self { classes: self.classes.clone(), rate: self.rate, shards: Vec::new(), examples: Vec::new() }
    }
}

/// A labelled clip of a [`TrainingSet`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Example {
    /// Which clip it is.
    pub clip: ClipId,
    /// An index into the set's shards.
    pub shard: u32,
    /// Where it lies in that shard.
    pub span: Span,
    /// An index into the set's classes.
    pub class: u16,
}
