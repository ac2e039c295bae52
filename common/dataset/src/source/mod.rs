//! What a source holds: its audio files and their labelled stretches. Nothing is decoded here.

mod folder;
mod lab;
mod rows;
#[expect(dead_code, reason = "label tracks are not yet looked for")]
pub(crate) mod track;
mod walk;

use std::ops::Range;
use std::path::{Path, PathBuf};

use tutti_core::{Digest, Rate, SAMPLE_RATE};
use tutti_store::{Imported, Skipped};

use crate::classes::{self, MAX_CLASSES};
use crate::table::Table;
use crate::{Error, Fault, Place, text};
use walk::Kind;

/// Times that differ by this many samples, 5 ms, may be one time that was rounded in two ways.
pub(crate) const SLACK: u64 = SAMPLE_RATE as u64 / 200;
/// All of a file, however long it proves to be.
pub(crate) const WHOLE: Range<u64> = 0..u64::MAX;

/// A source, as it was understood.
#[derive(Default)]
pub(crate) struct Listing {
    /// Absolute.
    pub source: PathBuf,
    /// What the entries' paths start from.
    pub folder: PathBuf,
    /// In order of path.
    pub entries: Vec<Entry>,
    /// Audio files that cannot even be tried.
    pub skipped: Vec<Skipped>,
    /// The labels of a filled-in queue, or those that an exported table says came from one.
    pub queued: Vec<Imported>,
    pub notes: Vec<String>,
}

/// An audio file, and what to cut from it.
pub(crate) struct Entry {
    pub path: String,
    pub group: Option<String>,
    pub stretches: Vec<Stretch>,
}

pub(crate) struct Stretch {
    pub samples: Range<u64>,
    pub class: Option<String>,
    pub band: Option<Band>,
    /// Where the user said so.
    pub place: Place,
}

impl Stretch {
    fn new(samples: Range<u64>, class: &str, place: Place) -> Self {
        Self { samples, class: (!class.is_empty()).then(|| class.into()), band: None, place }
    }
}

/// The frequencies of a sound, in hertz.
#[derive(Clone, Copy)]
#[expect(dead_code, reason = "label tracks are not yet looked for")]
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

impl Entry {
    fn whole(folder: &Path, path: String, class: Option<String>) -> Self {
        let stretch = Stretch { samples: WHOLE, class, band: None, place: Place::new(folder.join(&path)) };
        Self { path, group: None, stretches: vec![stretch] }
    }
}

/// Lists a folder, a table or one audio file. Each class comes out in one spelling.
pub(crate) fn list(source: &Path, unlabelled: bool) -> Result<Listing, Error> {
    let mut listing = locate(source).map_err(|fault| Place::new(source).error(fault))?;
    let source = listing.source.clone();
    if source == listing.folder {
        folder::read(&mut listing, unlabelled)?;
    } else if Kind::of(&source) == Kind::Table {
        let wanted: &[_] = if unlabelled { &["path"] } else { &["path", "label"] };
        rows::read(&mut listing, &Table::open(&source, wanted)?, unlabelled)?;
    } else {
        lab::read_one(&mut listing, unlabelled)?;
    }

    let stretches = listing.entries.iter().flat_map(|entry| &entry.stretches);
    let spellings = classes::spellings(stretches.filter_map(|stretch| stretch.class.as_deref()));
    if spellings.len() > MAX_CLASSES {
        return Err(Place::new(source).error(Fault::TooManyClasses(MAX_CLASSES)));
    }
    for entry in &mut listing.entries {
        for class in entry.stretches.iter_mut().filter_map(|stretch| stretch.class.as_mut()) {
            *class = spellings[class].clone();
        }
        check_one_class_at_a_time(entry.stretches.iter())?;
    }
    if let Some((class, other)) = classes::near_twins(spellings.values())
        && let Some(stretch) = listing
            .entries
            .iter()
            .flat_map(|entry| &entry.stretches)
            .find(|s| s.class.as_ref() == Some(class))
    {
        return Err(stretch.place.error(Fault::NearTwins { class: class.clone(), other: other.clone() }));
    }
    Ok(listing)
}

/// The digest of all that [`list`] goes by. One audio file has none, as it is listed in no time.
pub(crate) fn outline(source: &Path, unlabelled: bool) -> Option<Digest> {
    let Listing { source, folder, .. } = locate(source).ok()?;
    let held = match Kind::of(&source) {
        _ if source == folder => folder::outline(&folder, unlabelled)?,
        Kind::Table => label_file(&source)?,
        _ => return None,
    };
    Some(Digest::of(format!("{held} {unlabelled} {}", source.display()).as_bytes()))
}

/// The digest of its path and its text: a date could miss an edit. A pipe has none, as it is read only once.
fn label_file(path: &Path) -> Option<Digest> {
    let text = path.is_file().then(|| text::read(path).ok())??;
    let mut hasher = blake3::Hasher::new();
    hasher.update(&Digest::of(path.as_os_str().as_encoded_bytes()).0);
    Some(hasher.update(text.as_bytes()).finalize().into())
}

/// A file keeps its own name though it be a link, since the files that go with it lie beside the link.
fn locate(source: &Path) -> Result<Listing, Fault> {
    let (source, folder) = if source.metadata()?.is_dir() {
        (source.canonicalize()?, source.canonicalize()?)
    } else {
        let folder = std::path::absolute(source)?.with_file_name("").canonicalize()?;
        (folder.join(source.file_name().unwrap_or_default()), folder)
    };
    source.to_str().ok_or(Fault::PathNotText)?;
    Ok(Listing { source, folder, ..Listing::default() })
}

/// Refuses stretches of one recording that give some moment two classes.
pub(crate) fn check_one_class_at_a_time<'a>(
    stretches: impl Iterator<Item = &'a Stretch>,
) -> Result<(), Error> {
    let mut labelled: Vec<_> = stretches.filter_map(|s| Some((s, s.class.as_ref()?))).collect();
    labelled.sort_by_key(|(stretch, _)| stretch.samples.start);
    let Some(mut furthest) = labelled.first().copied() else { return Ok(()) };
    for (stretch, class) in labelled {
        let (Range { start, end }, (earlier, other)) = (stretch.samples.clone(), furthest);
        if class != other && end.min(earlier.samples.end) > start + SLACK {
            let (class, other, other_place) = (class.clone(), other.clone(), earlier.place.clone());
            return Err(stretch.place.error(Fault::TwoClasses {
                at: Rate::default().seconds(start),
                class,
                other,
                other_place,
            }));
        }
        if end > earlier.samples.end {
            furthest = (stretch, class);
        }
    }
    Ok(())
}
