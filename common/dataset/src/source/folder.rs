//! Which layout a folder has.

use std::collections::BTreeSet;
use std::path::Path;

use rayon::prelude::*;
use tutti_core::Digest;
use tutti_store::Skipped;

use super::walk::{self, Kind, portable};
use super::{Entry, Listing, lab, label_file, rows};
use crate::survey::unordered;
use crate::table::Table;
use crate::text::{count, list, note, trim};
use crate::{Error, Fault, Place};

/// A folder's files by what they are for, in no order.
#[derive(Default)]
struct Found {
    audio: Vec<String>,
    /// Audio whose name is not text.
    misnamed: Vec<String>,
    labs: Vec<String>,
    tables: Vec<String>,
    others: Vec<String>,
}

fn find(folder: &Path, unlabelled: bool) -> Result<Found, Error> {
    let mut found = Found::default();
    for file in walk::files(folder) {
        let file = file?;
        let path = portable(&file);
        match Kind::of(&file) {
            Kind::Audio if file.to_str().is_none() => found.misnamed.push(path),
            Kind::Audio => found.audio.push(path),
            Kind::Cover => {}
            Kind::Lab | Kind::Table if unlabelled => {}
            Kind::Lab => found.labs.push(path),
            Kind::Table if !path.contains('/') => found.tables.push(path),
            Kind::Table | Kind::Other => found.others.push(path),
        }
    }
    Ok(found)
}

/// The digest of the names of its audio files, and of its label files whole.
pub(super) fn outline(folder: &Path, unlabelled: bool) -> Option<Digest> {
    let Found { audio, misnamed, labs, tables, .. } = find(folder, unlabelled).ok()?;
    let names = audio.into_par_iter().chain(misnamed).map(|path| Some(Digest::of(path.as_bytes())));
    let labels = labs.into_par_iter().chain(tables).map(|path| label_file(&folder.join(path)));
    Some(unordered(names.chain(labels).collect::<Option<Vec<_>>>()?.into_iter()))
}

pub(super) fn read(listing: &mut Listing, unlabelled: bool) -> Result<(), Error> {
    let Found { mut audio, misnamed, mut labs, mut tables, mut others } = find(&listing.folder, unlabelled)?;
    let skipped = |path| Skipped { path, reason: "its name is not UTF-8; rename it".into() };
    listing.skipped.extend(misnamed.into_iter().map(skipped));
    [&mut audio, &mut labs, &mut tables, &mut others].into_iter().for_each(|paths| paths.sort());
    listing.notes.extend(note("Ignored, as not named like audio", "file", &others));

    let mut tables = label_tables(listing, tables)?;
    if tables.len() + labs.len().min(1) > 1 {
        let names = tables.into_iter().map(|(name, _)| name).chain(labs.into_iter().take(1)).collect();
        return Err(Place::new(&listing.folder).error(Fault::SeveralLabelSources(names)));
    }
    if let Some((name, table)) = tables.pop() {
        listing.notes.push(format!("Labels come from {name}."));
        rows::read(listing, &table, false)?;
        audio.retain(|path| listing.entries.binary_search_by(|entry| entry.path.cmp(path)).is_err());
        listing.notes.extend(note(&format!("Left out, as not in {name}"), "audio file", &audio));
        listing.skipped.clear();
    } else if audio.is_empty() && listing.skipped.is_empty() {
        return Err(Place::new(&listing.folder).error(Fault::NoAudio));
    } else if !labs.is_empty() {
        lab::read_all(listing, audio, &labs)?;
    } else if unlabelled {
        listing.entries = audio.into_iter().map(|path| Entry::whole(&listing.folder, path, None)).collect();
    } else {
        class_folders(listing, audio)?;
    }
    Ok(())
}

/// Those of the tables at the top of the folder that hold its labels.
fn label_tables(listing: &mut Listing, names: Vec<String>) -> Result<Vec<(String, Table)>, Error> {
    let (mut tables, mut ours, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for name in names {
        match Table::open(&listing.folder.join(&name), &["path", "label"]) {
            // A queue that was saved beside the audio must not shrink the dataset to its own rows.
            Ok(table) if table.has("clip") => ours.push(name),
            Ok(table) => tables.push((name, table)),
            Err(Error::Input { fault, .. }) if matches!(*fault, Fault::NoHeader { .. }) => others.push(name),
            Err(error) => return Err(error),
        }
    }
    listing.notes.extend(note(
        "Ignored, as a queue or export is read only when it is the source",
        "table",
        &ours,
    ));
    listing.notes.extend(note(
        "Ignored, as a label table needs `path` and `label` columns",
        "table",
        &others,
    ));
    Ok(tables)
}

/// Each file's class is the subfolder that it is in, however deep.
fn class_folders(listing: &mut Listing, audio: Vec<String>) -> Result<(), Error> {
    let class = |path: &str| path.split_once('/').map(|(name, _)| trim(name).to_owned());
    let names: Vec<String> =
        audio.iter().filter_map(|path| class(path)).collect::<BTreeSet<_>>().into_iter().collect();
    if are_splits(&names) {
        return Err(Place::new(&listing.folder).error(Fault::Splits(names)));
    }
    if !names.is_empty() {
        let (number, names) = (count(names.len(), "subfolder"), list(&names));
        listing.notes.push(format!(
            "Took {number} for classes: {names}. If they are not, use `tutti dataset add --unlabelled`."
        ));
        let loose: Vec<_> = audio.iter().filter(|path| class(path).is_none()).collect();
        listing.notes.extend(note("Unlabelled, as in no class's subfolder", "file", &loose));
    }
    let entries = audio.into_iter().map(|path| (class(&path), path));
    listing.entries = entries.map(|(class, path)| Entry::whole(&listing.folder, path, class)).collect();
    Ok(())
}

/// One such name among others may be a class: `train` is a sound, and so is `train_horn`.
fn are_splits(names: &[String]) -> bool {
    let split = |name: &String| {
        let name = name.to_lowercase();
        let words: Vec<_> = name.split(|c: char| !c.is_alphabetic()).collect();
        words.iter().find_map(|&word| match word {
            "train" | "training" => Some("train".into()),
            "test" | "testing" | "eval" | "evaluation" => Some("test".into()),
            "val" | "valid" | "validation" | "dev" | "development" => Some("validation".into()),
            "fold" | "split" => Some(name.clone()),
            _ => None,
        })
    };
    let splits: BTreeSet<String> = names.iter().filter_map(split).collect();
    splits.len() > 1 || splits.len() == 1 && names.len() == 1
}
