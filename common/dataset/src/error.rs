//! What can go wrong, and where.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use tutti_core::Rate;

use crate::SourceFault;
use crate::words::{count, list};

/// Why a dataset could not be made or used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user has something to put right.
    #[error("{place}: {fault}")]
    Input {
        /// Where.
        place: Place,
        /// What.
        fault: Box<Fault>,
    },
    /// The store failed.
    #[error(transparent)]
    Store(#[from] tutti_store::Error),
    /// A bucket that holds a source failed.
    #[error("cannot read {place}: {cause}")]
    Bucket {
        /// What was asked for.
        place: Place,
        /// What came of that.
        cause: Box<object_store::Error>,
    },
    /// A file could not be written.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

impl Error {
    /// Whether the user's input is at fault, and not the store or the disk.
    pub fn is_mistake(&self) -> bool {
        matches!(self, Self::Input { .. })
    }
}

/// A file or folder, or a line of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    path: Arc<Path>,
    /// Such as `("line", 14)`.
    within: Option<(&'static str, usize)>,
}

impl Place {
    pub(crate) fn new(path: impl AsRef<Path>) -> Self {
        Self { path: path.as_ref().into(), within: None }
    }

    /// Lines count from 1.
    pub(crate) fn line(&self, line: usize) -> Self {
        Self { path: self.path.clone(), within: Some(("line", line)) }
    }

    /// Of a table that has no lines. Rows count from 1.
    pub(crate) fn row(&self, row: usize) -> Self {
        Self { path: self.path.clone(), within: Some(("row", row)) }
    }

    /// Of a list of Label Studio's tasks. They count from 1.
    pub(crate) fn task(&self, task: usize) -> Self {
        Self { path: self.path.clone(), within: Some(("task", task)) }
    }

    /// Its line or row, or 0 for a whole file.
    pub(crate) fn number(&self) -> usize {
        self.within.map_or(0, |(_, number)| number)
    }

    pub(crate) fn error(&self, fault: Fault) -> Error {
        Error::Input { place: self.clone(), fault: Box::new(fault) }
    }

    pub(crate) fn refuse(&self, fault: SourceFault) -> Error {
        self.error(fault.into())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.path.display().fmt(f)?;
        self.within.map_or(Ok(()), |(unit, number)| write!(f, " {unit} {number}"))
    }
}

pub(crate) const UNLABELLED: &str = "`tutti dataset add NAME SOURCE --unlabelled`";

/// What is wrong with the user's input.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message is its variant's documentation")]
pub enum Fault {
    #[error("no such file or folder")]
    NotFound,
    #[error("cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("its path is not UTF-8; rename it")]
    PathNotText,
    #[error("a text file may have at most {0} MiB; predictions in Parquet have no limit")]
    TooLarge(u64),
    #[error("{0:?} is not UTF-8; save the file as UTF-8 (\"CSV UTF-8\" in a spreadsheet)")]
    NotUtf8(String),
    #[error("a line of a table may have at most {0} MiB")]
    LongLine(usize),
    #[error("a label file may have at most {0} million lines")]
    ManyLines(usize),
    #[error(transparent)]
    Source(#[from] SourceFault),

    #[error("no header with the columns {}; its first line is {first:?}", list(.wanted))]
    NoHeader { wanted: Vec<&'static str>, first: String },
    #[error("it is not one JSON object: {0}")]
    NotJsonLine(String),
    #[error("{0:?} holds several values, where one is needed")]
    SeveralValues(String),
    #[error("there are no rows below the header")]
    NoRows,
    #[error("two columns are called {0:?}")]
    RepeatedColumn(String),
    #[error("{found} cells under a header of {columns}; put quotes around a cell that holds a {delimiter:?}")]
    ExtraCells { found: usize, columns: usize, delimiter: char },
    #[error("a quote opens here and is not closed on this line")]
    OpenQuote,
    #[error("the {0} is missing")]
    Missing(&'static str),

    #[error("{0:?} is not `start end class`")]
    NotTrackLine(String),
    #[error("{0:?} is not a frequency in hertz")]
    NotFrequency(String),
    #[error("{0:?} is not a time; write seconds from the start of the file, such as 72.5")]
    NotTime(String),
    #[error("the comma in {0:?} may mark decimals or thousands; write every time like 1234.5")]
    AmbiguousComma(String),
    #[error("it ends ({end}) before it starts ({start})")]
    Reversed { start: String, end: String },
    #[error("the audio at {at:.3} s is {class:?} here, but {other:?} in {other_place}")]
    TwoClasses { at: f64, class: String, other: String, other_place: Place },
    #[error("{0:?} looks like a missing value, not a class; leave a label empty where there is none")]
    MissingValue(String),
    #[error("the class {0:?} holds a control character")]
    ControlCharacter(String),
    #[error(
        "is {class:?} meant to be the class {other:?}? Spell them alike, or give them clearly different names"
    )]
    NearTwins { class: String, other: String },
    #[error("it has more than {0} classes; if they are not classes, use {UNLABELLED}")]
    TooManyClasses(usize),

    #[error(transparent)]
    NotClipId(tutti_core::ParseError),
    #[error("the dataset has no clip {0}; was this queue made for another dataset?")]
    UnknownClip(tutti_core::ClipId),
    #[error("no audit of this dataset has drawn the clip {0}; was this audit made for another dataset?")]
    NotDrawn(tutti_core::ClipId),
    #[error(
        "{0:?} could answer more than one audit of this clip; keep the `origin` column that `tutti audit` wrote"
    )]
    WhichAudit(String),
    #[error("{label:?} is not a known class ({})", list(.known))]
    UnknownLabel { label: String, known: Vec<String> },
    #[error(
        "{0:?} is not `CLIP (hint) = class`; keep a label's text, and type the class after its equals sign"
    )]
    NotAnsweredLabel(String),
    #[error("it is not Label Studio's export in the format \"JSON\": {0}")]
    NotLabelStudio(String),
    #[error(
        "its annotation has no choice called \"label\"; use the labelling config that came with the tasks"
    )]
    NoChoice,

    #[error("cannot be read as Parquet, plain or compressed with Snappy or Zstandard: {0}")]
    NotParquet(String),
    #[error(
        "the column {0:?} has a type that cannot be used\n  \
         clip, member and label hold text or whole numbers; every other column is a class, of 32- or 64-bit numbers"
    )]
    ColumnType(String),
    #[error(
        "it needs a column of probabilities for each of 2 to {most} classes, and has {}: {}",
        found.len(), list(.found)
    )]
    ClassColumns { found: Vec<String>, most: usize },
    #[error("its classes are {}, but those of {} are {}", list(.found), other.display(), list(.expected))]
    OtherClasses { found: Vec<String>, expected: Vec<String>, other: PathBuf },
    #[error("its members are not those of {}: {}", other.display(), difference(.found, .expected))]
    OtherMembers { found: Vec<String>, expected: Vec<String>, other: PathBuf },
    #[error("it has more than {0} members")]
    TooManyMembers(usize),
    #[error(
        "{cell:?} in the column {column:?} is not a probability from 0 to 1\n  \
         every column but clip, member and label is a class; logits need a softmax first"
    )]
    NotProbability { column: String, cell: String },
    #[error("the probabilities sum to {0:.3}, not 1; there must be a column for every class, and no others")]
    ProbabilitySum(f32),
    #[error("member {member:?} has a second row for the clip {clip:?}")]
    RepeatedRow { clip: String, member: String },
    #[error("member {member:?} has no row for {}, such as {clip:?}", count(*.clips, "clip"))]
    MissingMember { member: String, clip: String, clips: usize },
    #[error("the clip {clip:?} is labelled {class:?} here, and {other:?} above")]
    TwoLabels { clip: String, class: String, other: String },

    #[error(
        "was read at {found} Hz, but the ensemble hears {wanted} Hz\n  \
         add it with `tutti dataset add NAME SOURCE --rate {wanted}`"
    )]
    OtherRate { found: Rate, wanted: Rate },
    #[error(transparent)]
    Features(#[from] crate::FeatureFault),

    #[error("has no labels; label it with class subfolders, .lab files or a CSV of path,label")]
    NoLabels,
    #[error("has only queue labels, which are the hardest clips and cannot measure accuracy")]
    OnlyQueueLabels,
    #[error("has only the class {0:?}, and training needs two or more")]
    OneClass(String),
    #[error(
        "has the class {class:?}, but the ensemble knows only {}\n  \
         if its folders or labels are not classes, add it with {UNLABELLED}", list(.known)
    )]
    UnknownClass { class: String, known: Vec<String> },
    #[error(
        "the ensemble was trained on this audio: {} in the set, {here} of them in this file\n  \
         validation and calibration need other recordings", count(*.clips, "labelled clip")
    )]
    TrainedOn { clips: usize, here: usize },
    #[error(
        "no recording or group can be held out without taking a whole class from training\n  \
         add more recordings, or give a set with --validation"
    )]
    CannotHoldOut,
}

fn difference(found: &[String], expected: &[String]) -> String {
    let only = |what: &str, these: &[String], those: &[String]| {
        let only: Vec<_> = these.iter().filter(|name| !those.contains(name)).collect();
        (!only.is_empty()).then(|| format!("it {what} {}", list(&only)))
    };
    Vec::from_iter(only("lacks", expected, found).into_iter().chain(only("adds", found, expected)))
        .join(", and ")
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::NotFound { Self::NotFound } else { Self::Unreadable(error) }
    }
}
