//! How the user asked for a source to be read.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};
use tutti_core::Rate;

/// The flags of `tutti dataset add`, which docs/datasets.md describes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// Whether to ignore the source's labels.
    pub unlabelled: bool,
    /// Where a folder's labels are, if it could be read in several ways.
    pub labels: Option<LabelsFrom>,
    /// The absolute path or the URL of the folder of audio, if that lies apart from the labels.
    pub audio: Option<String>,
    /// The columns that the user named.
    pub columns: Columns,
    /// Whether each row of a table is about all of its file, whatever times it has.
    pub whole_files: bool,
    /// A row of a table is read if it passes all of these.
    pub filters: Vec<Filter>,
    /// Each class as the source has it, and its new name. An empty new name leaves it out.
    pub renames: Vec<(String, String)>,
    /// The class of the time that a label file says nothing of.
    pub background: Option<String>,
    /// Whether stretches are events, on which clips are centred.
    pub events: bool,
    /// The rate to store audio at.
    pub rate: Rate,
    /// The seconds from one clip's start to the next's, if that is not a clip's length.
    pub hop: Option<f64>,
    /// Set to keep only some clips of each file.
    pub sample: Option<Sample>,
}

/// The ways in which a folder can hold its labels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum LabelsFrom {
    /// The names of its subfolders.
    Folders,
    /// A label file for each recording.
    Tracks,
    /// One table.
    Table,
}

/// The titles of a table's columns. One that is unset is looked for under its usual titles.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Columns {
    /// Of the audio file.
    pub path: Option<String>,
    /// Of the class.
    pub label: Option<String>,
    /// Of the start and the end.
    pub times: Option<[String; 2]>,
    /// Of the group.
    pub group: Option<String>,
}

/// A test of one cell of each row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Filter {
    /// The title of its column.
    pub column: String,
    /// What it is compared with.
    pub values: Vec<String>,
    /// Whether it must be one of them, or else none.
    pub among: bool,
}

/// A seeded sample of each file's clips.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// The most that a file keeps.
    pub clips: NonZeroU32,
    /// Decides which, together with the audio.
    pub seed: u64,
}
