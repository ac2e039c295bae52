//! A label file for each recording, named after it: a `.lab` file, an Audacity track or a Raven table.

use std::collections::{BTreeMap, HashMap, HashSet};

use rayon::prelude::*;
use tutti_store::Options;

use super::columns::{self, Columns, Filtered};
use super::{Listing, SourceFault, Stretch, checks, layout, track};
use crate::classes::key;
use crate::table::{Table, first_line};
use crate::text::{count, note, trim};
use crate::tree::{Kind, Tree};
use crate::{Error, Fault, Place};

/// What programs and people put between a recording's name and its label file's extension.
const ENDINGS: [&str; 5] = ["selections", "table", "audacity", "labels", "label"];

/// Label files, and the audio that each describes.
pub(super) struct Sidecars {
    files: Vec<Sidecar>,
    /// The index of an audio file and that of a label file, in order.
    pairs: Vec<(usize, usize)>,
}

pub(super) struct Sidecar {
    path: String,
    place: Place,
    text: String,
    is_table: bool,
}

/// What a label file says.
struct Said {
    stretches: Vec<Stretch>,
    group: Option<String>,
    /// Of a table.
    filtered: Option<Filtered>,
}

/// How much of a path's folder must be the same for a label file and its audio.
#[derive(Clone, Copy, PartialEq)]
enum Nearness {
    Beside,
    /// As for `labels/a/1.lab` and `audio/a/1.wav`.
    Mirrored,
    Anywhere,
}

impl Sidecars {
    /// Takes the label files of `audio` out of `texts`, if there are any.
    pub fn find(
        tree: &Tree,
        texts: &mut Vec<String>,
        audio: &[String],
        options: &Options,
        notes: &mut Vec<String>,
    ) -> Result<Option<Self>, Error> {
        let mut tried = HashSet::new();
        for nearness in [Nearness::Beside, Nearness::Mirrored, Nearness::Anywhere] {
            let named = named_after(texts, audio, nearness, &tried);
            let paths = Vec::from_iter(named.keys().map(|&text| texts[text].as_str()));
            let (mut found, mut blank) = (Vec::new(), Vec::new());
            for ((&index, recordings), text) in named.iter().zip(tree.texts(&paths, u64::MAX)?) {
                let path = &texts[index];
                let kind = match (is_sidecar(path, &text, options)?, trim(&text).is_empty()) {
                    (true, _) => &mut found,
                    (_, true) => &mut blank,
                    _ => continue,
                };
                kind.push((Sidecar::new(path.clone(), tree.place(path), text, options)?, recordings));
            }
            tried.extend(named.keys());
            if found.is_empty() {
                continue;
            }
            // An empty file says that its recording has no labels only where others of its kind hold labels.
            let kinds: Vec<_> = found.iter().map(|(file, _)| Kind::of(&file.path)).collect();
            let [text, table] = [Kind::Text, Kind::Table].map(|kind| kinds.contains(&kind));
            blank.retain(|(file, _)| if Kind::of(&file.path) == Kind::Text { text } else { table });
            found.extend(blank);
            if nearness != Nearness::Beside {
                notes.push("Label files were matched to audio in other folders by their names.".into());
            }
            let sidecars = Self::new(found, audio)?;
            let taken: HashSet<_> = sidecars.files.iter().map(|file| &file.path).collect();
            texts.retain(|path| !taken.contains(path));
            return Ok(Some(sidecars));
        }
        Ok(None)
    }

    /// For a source that is one label file. Gives too those of `audio` that it describes.
    pub fn of_label_file(file: Sidecar, audio: Vec<String>) -> Result<(Self, Vec<String>), Error> {
        let named =
            named_after(std::slice::from_ref(&file.path), &audio, Nearness::Anywhere, &HashSet::new());
        let audio = Vec::from_iter(named.into_values().flatten().map(|index| audio[index].clone()));
        if audio.is_empty() {
            return Err(file.place.refuse(SourceFault::NoTrackMatches));
        }
        Ok((Self::new(vec![(file, &Vec::from_iter(0..audio.len()))], &audio)?, audio))
    }

    fn new(found: Vec<(Sidecar, &Vec<usize>)>, audio: &[String]) -> Result<Self, Error> {
        let mut all = Self { files: Vec::new(), pairs: Vec::new() };
        for (file, recordings) in found {
            // `song.wav` and `song.mp3` are one recording, but `a/song.wav` and `b/song.wav` are not.
            let first = &audio[recordings[0]];
            if let Some(&other) = recordings.iter().find(|&&other| split(&audio[other]).0 != split(first).0) {
                return Err(file
                    .place
                    .refuse(SourceFault::SeveralRecordings(first.clone(), audio[other].clone())));
            }
            all.pairs.extend(recordings.iter().map(|&recording| (recording, all.files.len())));
            all.files.push(file);
        }
        all.pairs.sort_unstable();
        Ok(all)
    }

    pub fn files(&self) -> impl Iterator<Item = (&Place, &str)> {
        self.files.iter().map(|file| (&file.place, file.text.as_str()))
    }

    pub fn first(&self) -> String {
        self.files[0].path.clone()
    }

    pub fn are_tables(&self) -> bool {
        self.files.iter().all(|file| file.is_table || trim(&file.text).is_empty())
    }

    /// Lists `audio`, with the stretches of whichever label files go with each.
    pub fn read(self, listing: &mut Listing, audio: Vec<String>) -> Result<(), Error> {
        listing.notes.push(match &self.files[..] {
            [only] => format!("Labels come from {}.", only.path),
            all => format!("Labels come from {}, such as {}.", count(all.len(), "label file"), all[0].path),
        });
        let read: Vec<_> = self.files.par_iter().map(|file| file.read(listing)).collect();
        let read: Vec<_> = read.into_iter().collect::<Result<_, _>>()?;
        let mut filtered = read.iter().filter_map(|said| said.filtered.as_ref());
        let filtered = filtered.next().map(|first| filtered.fold(first.clone(), Filtered::and));
        listing.notes.extend(filtered.iter().flat_map(Filtered::notes));
        let mut described = vec![0; self.files.len()];
        self.pairs.iter().for_each(|&(_, file)| described[file] += 1);
        let (mut pairs, mut bare) = (self.pairs.chunk_by(|a, b| a.0 == b.0).peekable(), Vec::new());
        for (index, path) in audio.into_iter().enumerate() {
            let Some(pairs) = pairs.next_if(|pairs| pairs[0].0 == index) else {
                bare.push(path.clone());
                listing.add_whole(path, None)?;
                continue;
            };
            let files = Vec::from_iter(pairs.iter().map(|&(_, file)| &self.files[file]));
            // Raven numbers the tables of one recording.
            let together = |file: &&Sidecar| file.is_table && split(&file.path).0 == split(&files[0].path).0;
            if files.len() > 1 && !files.iter().all(together) {
                let names = files.iter().map(|file| file.path.clone()).collect();
                return Err(listing.tree.place(&path).refuse(SourceFault::SeveralTracks(names)));
            }
            let mut entry = listing.annotated(path, &files[0].place);
            for Said { stretches, group, .. } in pairs.iter().map(|&(_, file)| &read[file]) {
                entry.stretches.extend(stretches.iter().cloned());
                entry.group = entry.group.or_else(|| group.clone());
            }
            // One recording in two encodings must not be both trained on and held out.
            entry.group = entry.group.or_else(|| (described[pairs[0].1] > 1).then(|| files[0].path.clone()));
            listing.entries.push(entry);
        }
        listing.notes.extend(note("Unlabelled, for want of a label file", "file", &bare));
        Ok(())
    }
}

impl Sidecar {
    pub fn new(path: String, place: Place, text: String, options: &Options) -> Result<Self, Error> {
        checks::check_lines(&place, &text)?;
        let is_table = Kind::of(&path) != Kind::Lab && has_times(&text, options)?;
        if !is_table && is_raven(&path) && !trim(&text).is_empty() {
            let (wanted, first) = (vec!["Begin Time (s)", "End Time (s)"], first_line(&text));
            return Err(place.error(Fault::NoHeader { wanted, first }));
        }
        Ok(Self { path, place, text, is_table })
    }

    fn read(&self, listing: &Listing) -> Result<Said, Error> {
        let (options, renames) = (&listing.options, &listing.renames);
        let is_header = |columns: &[String]| columns::has_times(columns, options);
        let table = self.is_table.then(|| Table::find(self.place.clone(), self.text.clone(), is_header));
        let Some(table) = table.transpose()?.flatten() else {
            let stretches = track::parse(&self.text, &self.place, options.rate)?.into_iter();
            let seen = stretches.map(|s| Stretch { class: s.class.filter(|_| !options.unlabelled), ..s });
            let stretches = seen.filter_map(|s| renames.stretch(s).transpose()).collect::<Result<_, _>>()?;
            return Ok(Said { stretches, group: None, filtered: None });
        };
        let (mut stretches, mut file, mut group) = (Vec::new(), None, None);
        let filtered = Columns::of(&table, listing)?.each_row(listing, |row| {
            let first = file.get_or_insert_with(|| row.path.to_owned());
            if first != row.path {
                return Err(SourceFault::SeveralFiles(first.clone(), row.path.into()).into());
            }
            stretches.extend(renames.apply(row.stretch)?);
            columns::set_group(&mut group, row.group, &self.path)
        })?;
        Ok(Said { stretches, group, filtered: Some(filtered) })
    }
}

/// Whether a file holds one recording's labels, by its name or how it starts.
pub(super) fn is_sidecar(path: &str, text: &str, options: &Options) -> Result<bool, Error> {
    Ok(match Kind::of(path) {
        _ if must_have_audio(path) => true,
        Kind::Text => track::is_track(text) || track::resembles_track(text) || has_times(text, options)?,
        // `talk.csv` beside `talk.wav` may be its transcript, or a table of many files.
        _ => header(text, |columns| {
            columns::has_times(columns, options)
                && columns::has_labels(columns, options)
                && !columns::lists_files(columns, options)
        })?,
    })
}

/// Whether a file of this name can only be a recording's labels.
pub(super) fn must_have_audio(path: &str) -> bool {
    Kind::of(path) == Kind::Lab || is_raven(path)
}

fn is_raven(path: &str) -> bool {
    path.to_lowercase().ends_with(".selections.txt")
}

fn has_times(text: &str, options: &Options) -> Result<bool, Error> {
    header(text, |columns| columns::has_times(columns, options))
}

fn header(text: &str, is_header: impl Fn(&[String]) -> bool) -> Result<bool, Error> {
    Ok(Table::find(Place::new(""), layout::head(text), is_header)?.is_some())
}

/// For those of `texts` that are named after some of `audio`, which. An exact name beats one in another case.
fn named_after(
    texts: &[String],
    audio: &[String],
    nearness: Nearness,
    except: &HashSet<usize>,
) -> BTreeMap<usize, Vec<usize>> {
    let mut by_name = HashMap::<(&str, String), Vec<(usize, &str)>>::new();
    for (index, path) in texts.iter().enumerate().filter(|(index, _)| !except.contains(index)) {
        let (folder, name) = nearness.split(path);
        stems(name).for_each(|stem| by_name.entry((folder, key(stem))).or_default().push((index, stem)));
    }
    // Names such as `notes.txt` in every folder say nothing, and pairing them all would take long.
    by_name.retain(|_, texts| nearness == Nearness::Beside || texts.len() <= 16);
    if by_name.is_empty() {
        return BTreeMap::new();
    }
    let matches = audio.par_iter().enumerate().flat_map_iter(|(recording, path)| {
        let ((folder, name), by_name) = (nearness.split(path), &by_name);
        [name, stem(name)].into_iter().flat_map(move |name| {
            let texts = by_name.get(&(folder, key(name))).into_iter().flatten();
            texts.map(move |&(text, stem)| (text, (std::cmp::Reverse(stem.len()), stem != name), recording))
        })
    });
    let mut matches: Vec<_> = matches.collect();
    matches.sort_unstable();
    let best = matches.chunk_by(|a, b| a.0 == b.0).map(|all| {
        let best = all.iter().take_while(|other| other.1 == all[0].1);
        (all[0].0, best.map(|&(.., recording)| recording).collect())
    });
    best.collect()
}

impl Nearness {
    fn split(self, path: &str) -> (&str, &str) {
        let (folder, name) = split(path);
        match self {
            Self::Beside => (folder, name),
            Self::Mirrored => (folder.split_once('/').unwrap_or_default().1, name),
            Self::Anywhere => ("", name),
        }
    }
}

/// The folder, and the file's name.
fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// The recordings that a label file may be named after: for `a.Table.1.selections.txt`, all before each dot.
fn stems(name: &str) -> impl Iterator<Item = &str> {
    let whole = stem(name);
    let ending = whole.rsplit_once(['.', '_', '-', ' ']);
    let bare = ending.filter(|(_, word)| ENDINGS.iter().any(|ending| word.eq_ignore_ascii_case(ending)));
    let shorter = std::iter::successors(bare.map(|(bare, _)| bare), |name| Some(name.rsplit_once('.')?.0));
    [whole].into_iter().chain(shorter)
}
