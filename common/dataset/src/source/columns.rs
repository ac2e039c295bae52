//! What the columns of a label table mean.

use tutti_store::Options;

use super::{Listing, SourceFault};
use crate::table::{Table, column};
use crate::words::list;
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

/// Whether they are those of a table of many files and their labels.
pub(super) fn labels_files(columns: &[String], options: &Options) -> bool {
    lists_files(columns, options) && has_labels(columns, options)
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

/// Which of a table's columns hold what.
pub(super) struct Columns<'t> {
    pub table: &'t Table,
    /// Of the start, end, file offset, path, label, group, low and high frequency, clip, origin and guess, and then of
    /// each filter's column.
    pub indices: Vec<Option<usize>>,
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

    pub fn is_sequence_without_offsets(&self) -> bool {
        let columns = &self.table.columns;
        let is =
            |index: Option<usize>, titles| index.is_some_and(|i| first(&columns[i..=i], titles).is_some());
        is(self.indices[0], &["begintime"])
            && is(self.indices[3], &["beginfile", "beginpath"])
            && self.indices[2].is_none()
    }
}
