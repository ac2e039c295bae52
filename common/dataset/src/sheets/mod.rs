//! Queues and audits that people fill in with other programs: a spreadsheet, Label Studio or Audacity.

pub mod audacity;
pub mod label_studio;

use std::fmt;
use std::path::Path;

use tutti_core::ClipId;
use tutti_store::{Choices, Question};

use crate::source::track;
use crate::table::{Row, Table};
use crate::{Error, Fault, Place, classes, text};

/// A clip to be labelled.
#[derive(Clone, Copy, Debug)]
pub struct Item<'a> {
    /// The clip.
    pub clip: ClipId,
    /// The file that holds its recording.
    pub path: &'a str,
    /// Where it starts there, in seconds.
    pub start: f64,
    /// The ensemble's class, and its probability. An audit's clip has none.
    pub guess: Option<(&'a str, f32)>,
}

/// A label that someone has filled in.
pub(crate) struct Filled {
    pub place: Place,
    pub clip: ClipId,
    pub label: String,
    /// What it answers, if its row shows that.
    pub stated: Option<Stated>,
}

/// A label's origin, as a table gives it.
#[derive(Clone, Debug, PartialEq)]
pub enum Stated {
    /// It came with the audio.
    Source,
    /// It answers this.
    Asked(Question),
    /// It answers an audit, and does not say which.
    SomeAudit,
}

impl Filled {
    /// Nothing, if the label is empty.
    fn new(place: &Place, clip: &str, label: &str, stated: Option<Stated>) -> Result<Option<Self>, Error> {
        let parse = || match classes::named(label)? {
            Some(_) if clip.is_empty() => Err(Fault::Missing("clip")),
            Some(label) => Ok(Some(Self {
                place: place.clone(),
                clip: clip.parse().map_err(Fault::NotClipId)?,
                label,
                stated,
            })),
            None => Ok(None),
        };
        parse().map_err(|fault| place.error(fault))
    }
}

impl Stated {
    pub(crate) fn of(origin: &str) -> Option<Self> {
        let (word, rest) = origin.split_once(':').unwrap_or((origin, ""));
        match (classes::key(word).as_str(), text::trim(rest)) {
            ("source", "") => Some(Self::Source),
            ("queue", "") => Some(Self::Asked(Question::Queue)),
            ("audit", tag) => Some(match u32::from_str_radix(tag, 16) {
                Ok(choices) => Self::Asked(Question::Audit(Choices(choices))),
                Err(_) => Self::SomeAudit,
            }),
            ("has", sound) if !sound.is_empty() => Some(Self::Asked(Question::Has(sound.into()))),
            _ => None,
        }
    }

    pub(crate) fn is_audit(&self) -> bool {
        matches!(self, Self::SomeAudit | Self::Asked(Question::Audit(_)))
    }
}

impl fmt::Display for Stated {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Source => f.write_str("source"),
            Self::Asked(Question::Queue) => f.write_str("queue"),
            Self::Asked(Question::Audit(Choices(choices))) => write!(f, "audit: {choices:08x}"),
            Self::SomeAudit => f.write_str("audit"),
            Self::Asked(Question::Has(sound)) => write!(f, "has: {sound}"),
        }
    }
}

/// The labels in a file, whose extension tells its format. A spreadsheet may save a table as `.txt` too.
pub(crate) fn read(file: &Path) -> Result<Vec<Filled>, Error> {
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    if extension == "json" {
        return label_studio::read(&text::read(file)?, &Place::new(file));
    }
    if extension == "txt" || extension == "lab" {
        let text = text::read(file)?;
        if track::is_track(&text) || text.lines().any(audacity::is_line) {
            return audacity::read(&text, &Place::new(file));
        }
    }
    let rows = Table::open(file, &["clip", "label"])?.rows(["clip", "label", "origin", "predicted"])?;
    let filled = rows.into_iter().map(|Row { place, cells: [clip, label, origin, guess] }| {
        // A row that shows the ensemble's guess cannot answer an audit.
        let shown = (!guess.is_empty()).then_some(Stated::Asked(Question::Queue));
        Filled::new(&place, &clip, &label, Stated::of(&origin).or(shown))
    });
    filled.filter_map(Result::transpose).collect()
}
