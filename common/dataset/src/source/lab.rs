//! `.lab` files: a line of `start end class` for each stretch, beside the audio that they describe.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::walk::{Kind, portable};
use super::{Entry, Listing, Stretch};
use crate::text::{self, Times, count, excerpt, intact, note, trim};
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
    Ok(Entry { path, group: None, stretches: parse(&text::read(&lab)?, &Place::new(lab))? })
}

fn parse(text: &str, file: &Place) -> Result<Vec<Stretch>, Error> {
    let mut lines = Vec::new();
    for (number, line) in (1..).zip(text.lines().map(trim)) {
        // A class such as C# keeps its sign.
        let line = line.split(" #").next().unwrap_or(line);
        let (start, rest) = word(line);
        let (end, class) = word(rest);
        let header = start.eq_ignore_ascii_case("start") && end.eq_ignore_ascii_case("end");
        if !(line.is_empty() || line.starts_with('#') || header) {
            lines.push((file.line(number), line, [start, end], class));
        }
    }
    let times = Times::of(lines.iter().flat_map(|(.., times, _)| *times), false);
    let stretch = |line: &str, [start, end]: [&str; 2], class: &str| {
        if class.is_empty() || class.contains('\t') {
            return Err(Fault::NotLabLine(excerpt(line)));
        }
        let class = class.strip_prefix('"').and_then(|class| class.strip_suffix('"')).map_or(class, trim);
        Ok((times.between(start, end)?, classes::named(intact(class)?)?))
    };
    let stretches = lines.into_iter().map(|(place, line, times, class)| match stretch(line, times, class) {
        Ok((samples, class)) => Ok(Stretch { samples, class, place }),
        Err(fault) => Err(place.error(fault)),
    });
    stretches.collect()
}

/// The first word, and the rest.
fn word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, trim(rest)))
}
