//! What can be wrong with a source.

use std::path::PathBuf;

use tutti_core::Rate;
use tutti_store::LocationError;

use crate::Fault;
use crate::error::UNLABELLED;
use crate::words::{count, list};

/// Why a source cannot be read as it is, or with these flags.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message is its variant's documentation")]
pub enum SourceFault {
    #[error("it must be a path, or s3://, gs:// or az:// then BUCKET/PREFIX; credentials go in variables")]
    NotBucket,
    #[error(transparent)]
    Closed(LocationError),
    #[error("--audio must be a folder")]
    NotFolder,
    #[error("holds no audio files (WAV, FLAC, Ogg, Opus, MP3, M4A, AIFF or HDF5)")]
    NoAudio,
    #[error(
        "its subfolders ({}) look like splits of a dataset, not classes\n  \
         give one of them as the source, or ignore them with {UNLABELLED}; if they are classes, add --labels folders",
        list(.0)
    )]
    Splits(Vec<String>),
    #[error("its files ({}) look like splits of a dataset\n  give one of them as the source", list(.0))]
    SplitFiles(Vec<String>),
    #[error(
        "it has labels in more than one place ({})\n  \
         give one of them as the source, or with --labels choose between a table, tracks and folders", list(.0)
    )]
    SeveralLabelSources(Vec<String>),
    #[error("it has more than one label file ({}); move all but one", list(.0))]
    SeveralTracks(Vec<String>),
    #[error(
        "it could describe {0:?} or {1:?}\n  put it beside its audio, or name the right folder with --audio"
    )]
    SeveralRecordings(String, String),
    #[error(
        "no audio file has its name, or that of any other label file\n  \
         name the folder of audio with --audio, or ignore the label files with {UNLABELLED}"
    )]
    NoTrackMatches,
    #[error("{flag} does not apply, as {why}")]
    Inapplicable { flag: &'static str, why: &'static str },
    #[error(
        "{0:?} looks like several classes, and a clip has one; --rename can give it one, or leave it out"
    )]
    Joined(String),
    #[error("the class {0:?} is renamed twice")]
    RenamedTwice(String),

    #[error("no header has a column of paths; its first line is {0:?}\n  name one with --path-column")]
    NoPathColumn(String),
    #[error("it has no column of labels; its columns are {}\n  name one with --label-column", list(.0))]
    NoLabelColumn(Vec<String>),
    #[error("there is no column {title:?} for {flag}; the columns are {}", list(.columns))]
    NoColumn { flag: &'static str, title: String, columns: Vec<String> },
    #[error("the columns {} could each hold the labels; choose with --label-column", list(.0))]
    SeveralLabelColumns(Vec<String>),
    #[error(
        "the column {0:?} looks like a time, but there is no start and end in seconds\n  \
         name those with --start-column and --end-column, or if each row is about all of its file, add --whole-files"
    )]
    TimeColumn(String),
    #[error(
        "its selections lie in several files, whose own times it lacks; add the measurement \"File Offset (s)\""
    )]
    NoFileOffset,
    #[error("its selections lie in several files, such as {0:?} and {1:?}; give this table as the source")]
    SeveralFiles(String, String),
    #[error("--where leaves none of its {}", count(*.0, "row"))]
    NoRowsLeft(usize),
    #[error(
        "no file {path:?}\n  looked in {}; {}", folder.display(),
        likely.as_ref().map_or("--audio names another folder".into(), |likely| format!("did you mean {likely:?}?"))
    )]
    NoFile { path: String, folder: PathBuf, likely: Option<String> },
    #[error("{path:?} is in group {group:?} here and in {other:?} above; a file has one group")]
    TwoGroups { path: String, group: String, other: String },

    #[error("{0}\n  if these are events that may overlap, add --events")]
    Overlap(Box<Fault>),
    #[error(
        "the sound lies at {low:.0} to {high:.0} Hz, but audio at {rate} Hz keeps nothing above {} Hz\n  \
         add --rate {enough}", rate.hertz() / 2
    )]
    AboveRate { low: f32, high: f32, rate: Rate, enough: u32 },
    #[error(
        "it ends at {end:.3} s, but {path:?} lasts {length:.3} s; are the times in seconds, and for this file?"
    )]
    PastEnd { end: f64, path: String, length: f64 },

    #[error(
        "its audio needs about {:.2} GB in the store, which has {:.2} GB free\n  \
         --clips-per-file N stores only N clips of each file, at 64 kB each", *.needed as f64 / 1e9, *.free as f64 / 1e9
    )]
    NoSpace { needed: u64, free: u64 },
    #[error(
        "{files} of {total} files gave no audio\n  the commonest cause ({}, such as {example:?}): {cause}",
        count(*.alike, "file")
    )]
    TooManySkipped { files: usize, total: usize, alike: usize, example: String, cause: String },
    #[error("gives no audio: {0}")]
    Undecodable(String),
    #[error("gives no clips, as nothing in it is labelled")]
    NothingLabelled,
    #[error(
        "gives no clips: no labelled stretch lasts {0:.3} s\n  --events centres a clip on each, however short"
    )]
    NoClips(f64),
    #[error("gives more than {0} million clips; use a longer --hop, or --clips-per-file")]
    TooManyClips(u64),
}
