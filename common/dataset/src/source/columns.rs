//! What the columns of a label table mean, and its rows as stretches.

use std::collections::BTreeSet;
use std::ops::Range;

use tutti_store::Options;

use super::{Band, Listing, SourceFault, Stretch, WHOLE};
use crate::classes::key;
use crate::table::{Table, column};
use crate::text::{Times, count, list, number};
use crate::{Error, Fault};

// The usual titles, in lower case and without spaces or punctuation.
const PATHS: [&str; 13] = [
    "path",
    "filename",
    "slicefilename",
    "filepath",
    "file",
    "fname",
    "audio",
    "audiopath",
    "audiofile",
    "audiofilename",
    "audiofilepath",
    "beginfile",
    "beginpath",
];
const LABELS: [&str; 8] =
    ["label", "class", "classname", "category", "eventlabel", "scenelabel", "species", "annotation"];
const TIMES: [[&str; 2]; 6] = [
    ["start", "end"],
    ["onset", "offset"],
    ["begintime", "endtime"],
    ["starttime", "endtime"],
    ["startseconds", "endseconds"],
    ["begin", "end"],
];
/// ESC-50 and UrbanSound8K name the upload that a file was cut from.
const GROUPS: [&str; 3] = ["group", "srcfile", "fsid"];
/// UrbanSound8K's times are of that upload, and not of the file.
const SLICED: &str = "slicefilename";
/// Words in the title of a column of times.
const TIME_WORDS: [&str; 12] =
    ["start", "begin", "onset", "tmin", "t0", "from", "end", "stop", "offset", "tmax", "t1", "to"];

pub(super) fn lists_files(columns: &[String], options: &Options) -> bool {
    has(columns, options.columns.path.as_deref(), &PATHS)
}

pub(super) fn has_labels(columns: &[String], options: &Options) -> bool {
    has(columns, options.columns.label.as_deref(), &LABELS)
}

pub(super) fn has_times(columns: &[String], options: &Options) -> bool {
    match &options.columns.times {
        Some(titles) => titles.iter().all(|title| has(columns, Some(title), &[])),
        None => usual_times(columns).is_some(),
    }
}

fn has(columns: &[String], named: Option<&str>, usual: &[&str]) -> bool {
    named.map_or_else(|| first(columns, usual).is_some(), |title| columns.contains(&column(title)))
}

/// The column that has the earliest of the `usual` titles.
fn first<'a>(columns: &'a [String], usual: &[&str]) -> Option<&'a String> {
    let is = |column: &str, title: &str| column.chars().filter(|c| c.is_alphanumeric()).eq(title.chars());
    usual.iter().find_map(|title| columns.iter().find(|column| is(column, title)))
}

/// `startsec` and `endms` too, as a column's name has lost its capitals.
fn is_time(column: &str) -> bool {
    column.split(|c: char| !c.is_alphanumeric()).any(|word| {
        let unit =
            |unit| ["", "s", "sec", "secs", "seconds", "ms", "time", "sample", "frame"].contains(&unit);
        TIME_WORDS.iter().any(|time| word.strip_prefix(time).is_some_and(unit))
    })
}

fn usual_times(columns: &[String]) -> Option<[&String; 2]> {
    TIMES.iter().find_map(|&[start, end]| Some([first(columns, &[start])?, first(columns, &[end])?]))
}

/// A row that has passed the filters. Its class is as it was written.
pub(super) struct Row<'a> {
    pub path: &'a str,
    pub stretch: Stretch,
    pub group: &'a str,
    /// Of a table that Tutti wrote: the clip's id, the label's origin, and the ensemble's guess.
    pub ours: [&'a str; 3],
}

/// Where each cell of a [`Row`] is, and then that of each filter.
pub(super) struct Columns<'t> {
    table: &'t Table,
    indices: Vec<Option<usize>>,
    /// What the user should be told of them.
    pub notes: Vec<String>,
}

impl<'t> Columns<'t> {
    pub fn of(table: &'t Table, Listing { options, renames, .. }: &Listing) -> Result<Self, Error> {
        let (all, given, refuse) = (&table.columns, &options.columns, |fault| table.header().refuse(fault));
        let titles = || table.titles.iter().filter(|title| !title.is_empty()).cloned().collect();
        let named = |flag, title: &String| {
            let missing = || refuse(SourceFault::NoColumn { flag, title: title.clone(), columns: titles() });
            table.index(&column(title))?.ok_or_else(missing).map(Some)
        };
        let usual = |titles: &[&str]| first(all, titles).map_or(Ok(None), |name| table.index(name));
        let either = |flag, title: &Option<_>, titles| {
            title.as_ref().map_or_else(|| usual(titles), |t| named(flag, t))
        };

        let path = either("--path-column", &given.path, &PATHS)?;
        let group = either("--group-column", &given.group, &GROUPS)?;
        let label = if options.unlabelled { None } else { either("--label-column", &given.label, &LABELS)? };
        let rivals = Vec::from_iter(LABELS.iter().filter_map(|title| first(all, &[title])).cloned());
        match label {
            None if !options.unlabelled && !renames.names_blanks() => {
                return Err(refuse(SourceFault::NoLabelColumn(titles())));
            }
            Some(_) if given.label.is_none() && rivals.len() > 1 && !table.has("label") => {
                return Err(refuse(SourceFault::SeveralLabelColumns(rivals)));
            }
            _ => {}
        }

        let whole = options.whole_files || given.times.is_none() && first(all, &[SLICED]).is_some();
        let is_time = |name: &&String| is_time(name) || *name == "time" && table.has("duration");
        let [start, end] = match (&given.times, usual_times(all), all.iter().find(is_time)) {
            _ if whole => [None; 2],
            (Some([start, end]), ..) => [named("--start-column", start)?, named("--end-column", end)?],
            (None, Some([start, end]), _) => [table.index(start)?, table.index(end)?],
            // Read without its times, a table of stretches would label whole files.
            (None, None, Some(time)) => return Err(refuse(SourceFault::TimeColumn(time.clone()))),
            (None, None, None) => [None; 2],
        };
        // Raven counts time from the start of a whole sequence of files.
        let offset = usual(&["fileoffset"])?.filter(|_| start.is_some() && given.times.is_none());
        let [low, high] = [usual(&["lowfreqhz"])?, usual(&["highfreqhz"])?];
        let mut indices = vec![start, end, offset, path, label, group, low, high];
        for ours in ["clip", "origin", "predicted"] {
            indices.push(table.index(ours)?);
        }
        for filter in &options.filters {
            indices.push(named("--where", &filter.column)?);
        }

        let roles =
            [("path", path), ("label", label), ("start", offset.or(start)), ("end", end), ("group", group)];
        let taken =
            roles.into_iter().filter_map(|(role, index)| Some((role, index.filter(|&i| all[i] != role)?)));
        let taken =
            Vec::from_iter(taken.map(|(role, index)| format!("{:?} for the {role}", table.titles[index])));
        let idle = (0..all.len()).filter(|&index| !all[index].is_empty() && !indices.contains(&Some(index)));
        let idle = Vec::from_iter(idle.map(|index| &table.titles[index]));
        let notes = [
            (!taken.is_empty()).then(|| format!("Took the column {}.", taken.join(", "))),
            (!idle.is_empty()).then(|| format!("Ignored the table's other columns: {}.", list(&idle))),
        ];
        Ok(Self { table, indices, notes: notes.into_iter().flatten().collect() })
    }

    /// Gives `take` each row that passes the filters.
    pub fn each_row(
        &self,
        listing: &Listing,
        mut take: impl FnMut(Row) -> Result<(), Fault>,
    ) -> Result<Filtered, Error> {
        let Options { rate, filters, .. } = &listing.options;
        let mut times = Times::new(*rate, self.table.delimiter == Some(b';'));
        if self.indices[0].is_some() {
            self.table.each_row(&self.indices[..3], |_, cells| {
                cells.iter().for_each(|time| times.see(time));
                Ok(())
            })?;
        }
        let values =
            Vec::from_iter(filters.iter().map(|f| Vec::from_iter(f.values.iter().map(|v| comparable(v)))));
        let (mut filtered, mut met) = (Filtered::default(), BTreeSet::new());
        let (in_sequence, mut file) = (self.is_sequence_without_offsets(), None);
        self.table.each_row(&self.indices, |place, cells| {
            let (&[start, end, offset, path, label, group, low, high, clip, origin, guess], tested) =
                cells.split_first_chunk().expect("there is an index for each");
            if in_sequence && *file.get_or_insert_with(|| path.to_owned()) != path {
                return Err(SourceFault::NoFileOffset.into());
            }
            let mut passes = true;
            for (index, (filter, cell)) in filters.iter().zip(tested).enumerate() {
                let cell = comparable(cell);
                let found = values[index].iter().position(|value| *value == cell);
                met.extend(found.map(|value| (index, value)));
                passes &= found.is_some() == filter.among;
            }
            filtered.rows += 1;
            if !passes {
                return Ok(());
            }
            filtered.kept += 1;
            let stretch = Stretch::new(samples(&times, start, end, offset)?, label, place.clone());
            let stretch = Stretch { band: Band::between(low, high)?, ..stretch };
            take(Row { path, stretch, group, ours: [clip, origin, guess] })
        })?;
        for (index, filter) in filters.iter().enumerate() {
            let unmet = (0..filter.values.len()).filter(|&value| !met.contains(&(index, value)));
            filtered.unmet.extend(unmet.map(|value| format!("{}={}", filter.column, filter.values[value])));
        }
        Ok(filtered)
    }

    /// The first few paths that the table names.
    pub fn some_paths(&self, most: usize) -> Vec<String> {
        let mut paths = Vec::new();
        // A bad row ends this too, and is reported when the rows are read.
        let _ended = self.table.each_row(&self.indices[3..4], |_, cells| {
            paths.push(cells[0].to_owned());
            if paths.len() < most { Ok(()) } else { Err(Fault::NoRows) }
        });
        paths
    }

    fn is_sequence_without_offsets(&self) -> bool {
        let columns = &self.table.columns;
        let is =
            |index: Option<usize>, titles| index.is_some_and(|i| first(&columns[i..=i], titles).is_some());
        is(self.indices[0], &["begintime"])
            && is(self.indices[3], &["beginfile", "beginpath"])
            && self.indices[2].is_none()
    }
}

/// What the filters did.
#[derive(Clone, Default)]
pub(super) struct Filtered {
    pub rows: usize,
    pub kept: usize,
    /// The values that no row has.
    unmet: Vec<String>,
}

impl Filtered {
    /// What they did to two tables.
    pub fn and(mut self, other: &Self) -> Self {
        self.unmet.retain(|value| other.unmet.contains(value));
        Self { rows: self.rows + other.rows, kept: self.kept + other.kept, ..self }
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let Self { rows, kept, unmet } = self;
        let kept = (kept < rows).then(|| format!("--where kept {kept} of {}.", count(*rows, "row")));
        kept.into_iter().chain((!unmet.is_empty()).then(|| format!("No row has {}.", list(unmet))))
    }
}

/// A spreadsheet may save the fold `1` as `1.0`.
fn comparable(cell: &str) -> String {
    number(cell).filter(|number| number.abs() < 1e15).map_or_else(|| key(cell), |number| number.to_string())
}

fn samples(times: &Times, start: &str, end: &str, offset: &str) -> Result<Range<u64>, Fault> {
    match (start, end, offset) {
        ("", "", _) => Ok(WHOLE),
        ("", ..) => Err(Fault::Missing("start")),
        (_, "", _) => Err(Fault::Missing("end")),
        (.., "") => times.between(start, end),
        _ => {
            let (Range { start, end }, offset) = (times.between(start, end)?, times.sample(offset)?);
            Ok(offset..offset + (end - start))
        }
    }
}

/// Gives the file `path` the group in a row's `cell`, if there is one.
pub(super) fn set_group(group: &mut Option<String>, cell: &str, path: &str) -> Result<(), Fault> {
    let new = key(cell);
    match group {
        _ if new.is_empty() => {}
        Some(other) if *other != new => {
            return Err(SourceFault::TwoGroups { path: path.into(), group: new, other: other.clone() }.into());
        }
        _ => *group = Some(new),
    }
    Ok(())
}
