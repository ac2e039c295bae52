//! Which layout a source has.

use std::path::Path;

use tutti_core::Digest;
use tutti_store::{LabelsFrom, Options, Skipped};

use super::sidecars::{self, Sidecar, Sidecars};
use super::sorted::Sorted;
use super::{Listing, Renames, Source, SourceFault, checks, columns, features, folders, hdf5, tables};
use crate::table::Table;
use crate::tree::{Access, Kind, Tree};
use crate::words::note;
use crate::{Error, FeatureTable, Place};

/// All that a listing goes by: which files there are, and the text of those that hold labels.
pub(crate) struct Found {
    /// With no entries yet.
    listing: Listing,
    /// Its audio files, in order, if they have been looked for.
    audio: Option<Vec<String>>,
    layout: Layout,
    /// Whether it is worth an outline, and can be read twice.
    lasting: bool,
}

enum Layout {
    /// No labels.
    Bare,
    Folders,
    Sidecars(Sidecars),
    /// With the folder that it lies in, relative to the audio's.
    Table(Table, String),
    Hdf5,
    Features,
}

impl Found {
    pub fn new(Source { path, options, .. }: &Source, access: &Access) -> Result<Self, Error> {
        let (home, name) = Tree::locate(path, access)?;
        let source = name.as_ref().map_or_else(|| home.path.clone(), |name| home.path.join(name));
        let tree = match options.audio.as_ref().map(|audio| (audio, Tree::locate(Path::new(audio), access))) {
            None => home.clone(),
            Some((_, Ok((tree, None)))) => tree,
            Some((audio, other)) => return other.and(Err(Place::new(audio).refuse(SourceFault::NotFolder))),
        };
        let renames = Renames::new(&options.renames).map_err(|fault| Place::new("--rename").error(fault))?;
        let (entries, skipped, queued, notes, features) = Default::default();
        let listing = Listing {
            source,
            tree,
            options: options.clone(),
            renames,
            entries,
            skipped,
            queued,
            notes,
            features,
        };
        let mut found = Self { listing, audio: None, layout: Layout::Bare, lasting: name.is_none() };
        found.layout = match name {
            None => found.folder(&home)?,
            Some(name) if Kind::of(&name).may_hold_labels() => found.label_file(&home, name)?,
            Some(_) if !home.is_bucket() && FeatureTable::is_at(path) => Layout::Features,
            Some(name) => found.audio_file(name)?,
        };
        found.check_flags()?;
        Ok(found)
    }

    /// The digest of it all. One audio file has none, as it is listed in no time.
    pub fn outline(&self) -> Option<Digest> {
        let Listing { source, tree, options, skipped, .. } = &self.listing;
        let mut hasher = blake3::Hasher::new();
        let mut add = |text: &str| {
            hasher.update(&text.len().to_le_bytes()).update(text.as_bytes());
        };
        add(&format!("{source:?} {:?} {options:?} {skipped:?}", tree.path));
        self.audio.iter().flatten().for_each(|path| add(path));
        // A date could miss an edit, but for a landmark's.
        let mut add_file =
            |place: &Place, text: &str| [&place.to_string(), text].into_iter().for_each(&mut add);
        match &self.layout {
            Layout::Table(table, _) => add_file(&table.place, &table.text),
            Layout::Sidecars(sidecars) => sidecars.files().for_each(|(place, text)| add_file(place, text)),
            Layout::Bare | Layout::Folders | Layout::Hdf5 | Layout::Features => {}
        }
        self.lasting.then(|| hasher.finalize().into())
    }

    /// Each class comes out in one spelling.
    pub fn list(self) -> Result<Listing, Error> {
        let Self { mut listing, audio, layout, .. } = self;
        let are_classes = matches!(layout, Layout::Folders);
        match (layout, audio) {
            (Layout::Table(table, base), audio) => tables::read(&mut listing, &table, &base, audio)?,
            (Layout::Sidecars(sidecars), audio) => sidecars.read(&mut listing, audio.unwrap_or_default())?,
            (Layout::Folders, audio) => folders::read(&mut listing, audio.unwrap_or_default())?,
            (Layout::Hdf5, files) => hdf5::read(&mut listing, files.unwrap_or_default())?,
            (Layout::Features, _) => features::read(&mut listing)?,
            (Layout::Bare, audio) => {
                audio.into_iter().flatten().try_for_each(|path| listing.add_whole(path, None))?
            }
        }
        checks::settle(&mut listing)?;
        if !are_classes {
            listing.notes.extend(folders::merged_splits(&listing.entries));
        }
        Ok(listing)
    }

    fn folder(&mut self, home: &Tree) -> Result<Layout, Error> {
        let Listing { source, tree, options, skipped, notes, .. } = &mut self.listing;
        let Sorted { audio, hdf5, misnamed, mut texts, mut others } = Sorted::new(tree.files())?;
        if home.path != tree.path {
            texts = Sorted::new(home.files())?.texts;
        }
        let rename = |path| Skipped { path, reason: "its name is not UTF-8; rename it".into() };
        skipped.extend(misnamed.into_iter().map(rename));
        if audio.is_empty() && !hdf5.is_empty() {
            self.audio = Some(hdf5);
            return Ok(Layout::Hdf5);
        }
        notes.extend(note("Ignored, as they lie among audio files", "HDF5 file", &hdf5));

        let looks_for = |kind| !options.unlabelled && options.labels.is_none_or(|chosen| chosen == kind);
        let (mut sidecars, mut tables) = (None, Vec::new());
        if looks_for(LabelsFrom::Tracks) {
            sidecars = Sidecars::find(home, &mut texts, &audio, options, notes)?;
        }
        if looks_for(LabelsFrom::Table) {
            tables = tables::find(home, &mut texts, options, notes)?;
        }
        let strays = texts.iter().filter(|path| sidecars::must_have_audio(path));
        let strays = Vec::from_iter(strays.filter(|_| looks_for(LabelsFrom::Tracks)).cloned());
        if !options.unlabelled {
            notes.extend(note(
                "Ignored, for want of audio of the same name where the others' audio lies",
                "label file",
                &strays,
            ));
            others.extend(texts.into_iter().filter(|path| strays.binary_search(path).is_err()));
        }
        notes.extend(note("Ignored, as neither audio nor labels", "file", &others));

        let (here, has_audio) = (Place::new(source), !audio.is_empty() || !skipped.is_empty());
        self.audio = Some(audio);
        match (&tables[..], sidecars) {
            ([name], None) => {
                notes.push(format!("Labels come from {name}."));
                let base = name.rsplit_once('/').filter(|_| home.path == tree.path).unwrap_or_default().0;
                Ok(Layout::Table(tables::open(home.place(name), home.text(name)?, options)?, base.into()))
            }
            ([], Some(sidecars)) => Ok(Layout::Sidecars(sidecars)),
            ([], None) if !has_audio => Err(Place::new(&tree.path).refuse(SourceFault::NoAudio)),
            ([], None) => match strays.first() {
                Some(stray) => Err(home.place(stray).refuse(SourceFault::NoTrackMatches)),
                None if options.unlabelled => Ok(Layout::Bare),
                None => Ok(Layout::Folders),
            },
            (_, sidecars) => {
                tables.extend(sidecars.map(|sidecars| sidecars.first()));
                Err(here.refuse(SourceFault::SeveralLabelSources(tables)))
            }
        }
    }

    /// A table of many files, or the labels of the one recording that has its name.
    fn label_file(&mut self, home: &Tree, name: String) -> Result<Layout, Error> {
        let Listing { tree, options, .. } = &self.listing;
        self.lasting = home.facts(&name).is_some();
        let (place, text) = (home.place(&name), home.text(&name)?);
        let lists_files = Table::starts(&text, |c| columns::lists_files(c, options));
        if lists_files || !sidecars::is_sidecar(&name, &text, options) {
            return Ok(Layout::Table(tables::open(place, text, options)?, String::new()));
        }
        let audio =
            if options.audio.is_some() { Sorted::new(tree.files()) } else { Sorted::top(tree) }?.audio;
        let (sidecars, audio) = Sidecars::of_label_file(Sidecar::new(name, place, text, options)?, audio)?;
        self.audio = Some(audio);
        Ok(Layout::Sidecars(sidecars))
    }

    fn audio_file(&mut self, name: String) -> Result<Layout, Error> {
        let Listing { source, tree, options, notes, .. } = &mut self.listing;
        if options.audio.is_some() {
            let (flag, why) = ("--audio", "the source is audio itself");
            return Err(Place::new(source).refuse(SourceFault::Inapplicable { flag, why }));
        }
        let audio = self.audio.insert(vec![name]);
        if Kind::of(&audio[0]) == Kind::Hdf5 {
            return Ok(Layout::Hdf5);
        }
        let mut texts = if options.unlabelled { Vec::new() } else { Sorted::top(tree)?.texts };
        Ok(Sidecars::find(tree, &mut texts, audio, options, notes)?.map_or(Layout::Bare, Layout::Sidecars))
    }

    /// A flag that is quietly ignored leaves the user with other data than they asked for.
    fn check_flags(&self) -> Result<(), Error> {
        let Options { labels, columns, whole_files, filters, background, events, rate, hop, .. } =
            &self.listing.options;
        let (table, tracks, has_columns) = match &self.layout {
            Layout::Table(..) => (true, false, true),
            Layout::Sidecars(sidecars) => (false, true, sidecars.are_tables()),
            Layout::Bare | Layout::Folders | Layout::Hdf5 | Layout::Features => (false, false, false),
        };
        let hdf5 = matches!(self.layout, Layout::Hdf5);
        let (no_table, no_labels) = ("no label table was found", "no label table or track was found");
        let cut_already = "an HDF5 file's clips are cut already, at 16 kHz";
        let idle = [
            (*labels == Some(LabelsFrom::Table) && !table, "--labels table", no_table),
            (*labels == Some(LabelsFrom::Tracks) && !tracks, "--labels tracks", "no label track was found"),
            (columns.path.is_some() && !table, "--path-column", "no label table has that column"),
            (columns.label.is_some() && !has_columns, "--label-column", "no label table has that column"),
            (columns.times.is_some() && !has_columns, "--start-column", "no label table has that column"),
            (columns.group.is_some() && !has_columns, "--group-column", no_table),
            (!filters.is_empty() && !has_columns, "--where", no_table),
            (*whole_files && !table, "--whole-files", no_table),
            (background.is_some() && !table && !tracks, "--background", no_labels),
            (*events && !table && !tracks, "--events", no_labels),
            (hdf5 && *rate != Default::default(), "--rate", cut_already),
            (hdf5 && hop.is_some(), "--hop", cut_already),
        ];
        match idle.into_iter().find(|(idle, ..)| *idle) {
            Some((_, flag, why)) => {
                Err(Place::new(&self.listing.source).refuse(SourceFault::Inapplicable { flag, why }))
            }
            None => Ok(()),
        }
    }
}
