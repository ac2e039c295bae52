//! A label file for each recording, named after it: a `.lab` file, an Audacity track or a Raven table.

use std::collections::HashSet;

use rayon::prelude::*;
use tutti_store::Options;

use super::columns::{self, Columns};
use super::pairing::{Nearness, named_after, split};
use super::rows::{self, Remainder};
use super::{Listing, SourceFault, Stretch, checks, track};
use crate::table::{Table, first_line};
use crate::text::trim;
use crate::tree::{Kind, Tree};
use crate::words::{count, note};
use crate::{Error, Fault, Place};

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
    remainder: Option<Remainder>,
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
                let kind = match (is_sidecar(path, &text, options), trim(&text).is_empty()) {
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
        let mut read: Vec<_> = read.into_iter().collect::<Result<_, _>>()?;
        let mut remainders = read.iter_mut().filter_map(|said| said.remainder.take());
        if let Some(mut all) = remainders.next() {
            remainders.for_each(|remainder| all.add(remainder));
            all.give_to(listing);
        }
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
        let is_table = Kind::of(&path) != Kind::Lab && has_times(&text, options);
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
            return Ok(Said { stretches, group: None, remainder: None });
        };
        let (mut stretches, mut file, mut group) = (Vec::new(), None, None);
        let remainder = rows::read(&Columns::of(&table, listing)?, listing, |row| {
            let first = file.get_or_insert_with(|| row.path.to_owned());
            if first != row.path {
                return Err(SourceFault::SeveralFiles(first.clone(), row.path.into()).into());
            }
            row.add_to(&self.path, &mut stretches, &mut group)
        })?;
        Ok(Said { stretches, group, remainder: Some(remainder) })
    }
}

/// Whether a file holds one recording's labels, by its name or how it starts.
pub(super) fn is_sidecar(path: &str, text: &str, options: &Options) -> bool {
    match Kind::of(path) {
        _ if must_have_audio(path) => true,
        Kind::Text => track::is_track(text) || track::resembles_track(text) || has_times(text, options),
        // `talk.csv` beside `talk.wav` may be its transcript, or a table of many files.
        _ => Table::starts(text, |columns| {
            columns::has_times(columns, options)
                && columns::has_labels(columns, options)
                && !columns::lists_files(columns, options)
        }),
    }
}

/// Whether a file of this name can only be a recording's labels.
pub(super) fn must_have_audio(path: &str) -> bool {
    Kind::of(path) == Kind::Lab || is_raven(path)
}

fn is_raven(path: &str) -> bool {
    path.to_lowercase().ends_with(".selections.txt")
}

fn has_times(text: &str, options: &Options) -> bool {
    Table::starts(text, |columns| columns::has_times(columns, options))
}
