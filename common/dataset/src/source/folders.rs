//! Subfolders as classes.

use std::collections::BTreeSet;

use tutti_store::LabelsFrom;

use super::{Entry, Listing, SourceFault};
use crate::text::trim;
use crate::words::{count, list, note};
use crate::{Error, Place};

/// Each file's class is the subfolder that it is in, however deep.
pub(super) fn read(listing: &mut Listing, audio: Vec<String>) -> Result<(), Error> {
    let names = Vec::from_iter(audio.iter().filter_map(|path| class(path)).collect::<BTreeSet<_>>());
    if listing.options.labels != Some(LabelsFrom::Folders) && are_splits(&names) {
        let names = names.into_iter().map(String::from).collect();
        return Err(Place::new(&listing.source).refuse(SourceFault::Splits(names)));
    }
    if !names.is_empty() {
        let (number, names) = (count(names.len(), "subfolder"), list(&names));
        listing.notes.push(format!(
            "Took {number} for classes: {names}. If they are artists, albums or days, use `tutti dataset add \
             --unlabelled`."
        ));
        let loose: Vec<_> = audio.iter().filter(|path| class(path).is_none()).collect();
        listing.notes.extend(note("Unlabelled, as in no class's subfolder", "file", &loose));
    }
    for path in audio {
        let class = class(&path).map(String::from);
        listing.add_whole(path, class.as_deref())?;
    }
    Ok(())
}

/// A sentence, if the files of several splits of a dataset have been read as one.
pub(super) fn merged_splits(entries: &[Entry]) -> Option<String> {
    let mut folders = Vec::from_iter(entries.iter().filter_map(|entry| Some(entry.path.rsplit_once('/')?.0)));
    folders.dedup();
    let names = folders.into_iter().flat_map(|folder| folder.split('/')).collect::<BTreeSet<_>>();
    let names = Vec::from_iter(names.into_iter().filter(|&name| splits([name].into_iter()) > 0));
    (splits(names.iter().copied()) > 1)
        .then(|| format!("Read as one dataset, though these folders look like its splits: {}.", list(&names)))
}

fn class(path: &str) -> Option<&str> {
    path.split_once('/').map(|(name, _)| trim(name))
}

/// One such name among others may be a class: `train` is a sound, and so is `train_horn`.
fn are_splits(names: &[&str]) -> bool {
    let splits = splits(names.iter().copied());
    splits > 1 || splits == 1 && names.len() == 1
}

/// How many different splits of a dataset these names speak of.
pub(super) fn splits<'a>(names: impl Iterator<Item = &'a str>) -> usize {
    let split = |name: &str| {
        let name = name.to_lowercase();
        name.split(|c: char| !c.is_alphabetic()).find_map(|word| match word.trim_end_matches("set") {
            "train" | "training" => Some("train".into()),
            "test" | "testing" | "eval" | "evaluation" => Some("test".into()),
            "val" | "valid" | "validation" | "dev" | "development" => Some("validation".into()),
            "fold" | "split" => Some(name.clone()),
            _ => None,
        })
    };
    names.filter_map(split).collect::<BTreeSet<String>>().len()
}
