//! What a source holds: its audio files and their labelled stretches. Nothing is decoded here.
//!
//! `layout` decides where the labels are, and reads those files. `tables`, `sidecars` and `folders` turn them into
//! entries, and `checks` refuses what could be misread.

pub(crate) mod checks;
mod columns;
mod fault;
pub(crate) mod features;
mod filters;
mod folders;
pub(crate) mod hdf5;
mod layout;
mod pairing;
mod paths;
mod renames;
mod rows;
mod sidecars;
mod sorted;
mod tables;
pub(crate) mod track;

use std::ops::Range;
use std::path::{Path, PathBuf};

use tutti_store::{Answer, Marks, Options, Skipped};

pub use self::fault::SourceFault;
pub(crate) use self::layout::Found;
pub(crate) use self::renames::Renames;
use crate::tree::{Access, Kind, Tree};
use crate::{Fault, FeatureTable, Place, text};

/// All of a file, however long it proves to be.
pub(crate) const WHOLE: Range<u64> = 0..u64::MAX;

/// Where a dataset is read from, and how.
#[derive(Clone, Debug)]
pub struct Source {
    /// A folder, a label file or an audio file: a path, or a bucket's URL.
    pub path: PathBuf,
    /// What the user asked for.
    pub options: Options,
    /// Whether a bucket may be opened with this machine's own credentials.
    pub instance_credentials: bool,
}

impl Source {
    /// To be read with no flags.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), options: Options::default(), instance_credentials: false }
    }
}

/// Whether a path on this machine could be a dataset at all, as a folder of results could not.
pub fn holds_audio(path: &Path) -> bool {
    let Ok((tree, None)) = Tree::locate(path, &Access::new(false)) else { return true };
    tree.files().any(|file| !file.is_ok_and(|file| !matches!(Kind::of(file), Kind::Audio | Kind::Hdf5)))
}

/// A source, as it was understood.
pub(crate) struct Listing {
    /// Absolute.
    pub source: PathBuf,
    /// What the entries' paths start from.
    pub tree: Tree,
    pub options: Options,
    pub renames: Renames,
    /// In order of path.
    pub entries: Vec<Entry>,
    /// Audio files that cannot even be tried.
    pub skipped: Vec<Skipped>,
    /// The labels of a filled-in queue, or those that an exported table says came from one.
    pub queued: Vec<Answer>,
    pub notes: Vec<String>,
    /// Set if the source is a table of features.
    pub features: Option<FeatureTable>,
}

/// An audio file, and what to cut from it.
pub(crate) struct Entry {
    pub path: String,
    pub group: Option<String>,
    pub stretches: Vec<Stretch>,
    /// The class of the time that no stretch covers, and the label file that is silent about that time.
    pub background: Option<(String, Place)>,
}

impl Entry {
    fn new(path: String) -> Self {
        Self { path, group: None, stretches: Vec::new(), background: None }
    }

    pub fn marks(&self) -> Marks {
        Marks {
            stretches: self.stretches.iter().map(|s| (s.samples.clone(), s.class.clone())).collect(),
            background: self.background.as_ref().map(|(class, _)| class.clone()),
        }
    }
}

impl Listing {
    /// Adds a file that is one stretch, unless its class is to be left out.
    fn add_whole(&mut self, path: String, class: Option<&str>) -> Result<(), crate::Error> {
        let whole = Stretch::new(WHOLE, class.unwrap_or_default(), self.tree.place(&path));
        let whole = if class.is_some() { self.renames.stretch(whole)? } else { Some(whole) };
        self.entries.extend(whole.map(|whole| Entry { stretches: vec![whole], ..Entry::new(path) }));
        Ok(())
    }

    /// A file that the label file `by` describes, with no stretches yet.
    fn annotated(&self, path: String, by: &Place) -> Entry {
        Entry {
            background: self.options.background.clone().map(|class| (class, by.clone())),
            ..Entry::new(path)
        }
    }
}

#[derive(Clone)]
pub(crate) struct Stretch {
    pub samples: Range<u64>,
    pub class: Option<String>,
    pub band: Option<Band>,
    /// Where the user said so.
    pub place: Place,
}

impl Stretch {
    pub fn new(samples: Range<u64>, class: &str, place: Place) -> Self {
        Self { samples, class: (!class.is_empty()).then(|| class.into()), band: None, place }
    }
}

/// The frequencies of a sound, in hertz.
#[derive(Clone, Copy)]
pub(crate) struct Band {
    pub low: f32,
    pub high: f32,
}

impl Band {
    /// A selection of time alone has no band: Audacity gives it -1, and Raven all from 0 up.
    fn between(low: &str, high: &str) -> Result<Option<Self>, Fault> {
        let hertz = |cell: &str| match cell {
            "" => Ok(0.0),
            _ => text::number(cell).ok_or_else(|| Fault::NotFrequency(text::excerpt(cell))),
        };
        let (low, high) = (hertz(low)? as f32, hertz(high)? as f32);
        Ok((low > 0.0).then_some(Self { low, high: high.max(low) }))
    }
}
