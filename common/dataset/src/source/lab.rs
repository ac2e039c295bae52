//! `.lab` files: a line of `start end class` for each stretch, beside the audio that they describe.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::walk::{Kind, portable};
use super::{Entry, Listing, Stretch, track};
use crate::text::{self, count, note};
use crate::{Error, Fault, Place, classes};

/// Lists `audio`, with the stretches of whichever of `labs` goes with each file.
pub(super) fn read_all(listing: &mut Listing, audio: Vec<String>, labs: &[String]) -> Result<(), Error> {
    let (finder, mut orphans) = (Finder::new(labs), labs.iter().collect::<BTreeSet<_>>());
    let mut bare = Vec::new();
    for path in audio {
        let lab = finder.find(&path);
        match lab {
            Some(lab) => drop(orphans.remove(lab)),
            None => bare.push(path.clone()),
        }
        listing.entries.push(entry(&listing.folder, path, lab)?);
    }
    if orphans.len() == labs.len() {
        return Err(Place::new(listing.folder.join(&labs[0])).error(Fault::NoLabMatches));
    }
    listing.notes.push(format!("Labels come from {}.", count(labs.len() - orphans.len(), ".lab file")));
    listing.notes.extend(note("Unlabelled, for want of a .lab file", "file", &bare));
    listing.notes.extend(note(
        "Ignored, for want of audio of the same name",
        ".lab file",
        &Vec::from_iter(orphans),
    ));
    Ok(())
}

/// Lists a source that is one audio file.
pub(super) fn read_one(listing: &mut Listing, unlabelled: bool) -> Result<(), Error> {
    let path = portable(listing.source.file_name().unwrap_or_default().as_ref());
    let beside = listing.folder.read_dir().into_iter().flatten().flatten();
    let names = beside.map(|entry| portable(entry.file_name().as_ref()));
    let labs: Vec<_> =
        names.filter(|name| !unlabelled && *name != path && Kind::of(name) == Kind::Lab).collect();
    let lab = Finder::new(&labs).find(&path);
    listing.notes.extend(lab.map(|lab| format!("Labels come from {lab}.")));
    listing.entries.push(entry(&listing.folder, path, lab)?);
    Ok(())
}

/// Finds `song.lab` or `song.wav.lab` for `song.wav`, and failing that, either in another case.
struct Finder<'a> {
    exact: HashMap<&'a str, &'a String>,
    loose: HashMap<String, &'a String>,
}

impl<'a> Finder<'a> {
    fn new(labs: &'a [String]) -> Self {
        let stems = labs.iter().map(|lab| (stem(lab), lab));
        Self {
            exact: stems.clone().collect(),
            loose: stems.map(|(stem, lab)| (classes::key(stem), lab)).collect(),
        }
    }

    fn find(&self, audio: &str) -> Option<&'a String> {
        let names = [audio, stem(audio)];
        let exact = names.iter().find_map(|name| self.exact.get(name));
        exact.or_else(|| names.iter().find_map(|name| self.loose.get(&classes::key(name)))).copied()
    }
}

fn stem(path: &str) -> &str {
    path.rsplit_once('.').map_or(path, |(stem, _)| stem)
}

fn entry(folder: &Path, path: String, lab: Option<&String>) -> Result<Entry, Error> {
    let Some(lab) = lab.map(|lab| folder.join(lab)) else { return Ok(Entry::whole(folder, path, None)) };
    let mut stretches = track::parse(&text::read(&lab)?, &Place::new(lab), Default::default())?;
    for Stretch { class, place, .. } in &mut stretches {
        *class = classes::named(class.as_deref().unwrap_or_default()).map_err(|fault| place.error(fault))?;
    }
    Ok(Entry { path, group: None, stretches })
}
