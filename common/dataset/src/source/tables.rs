//! Label tables of many files: a row for each file, or for each stretch of one.

use std::collections::BTreeMap;
use std::path::Path;

use tutti_store::Options;

use super::columns::{self, Columns};
use super::paths::Paths;
use super::{Listing, SourceFault, checks, rows};
use crate::table::{self, HEAD_BYTES, Table};
use crate::tree::{Kind, Tree};
use crate::words::note;
use crate::{Error, Fault, Place};

/// How many rows are tried, to see where a table's paths start from.
const PATHS_TRIED: usize = 1000;

/// `base` is the table's folder within the listing's, and `audio` all that is there, if that is known.
pub(super) fn read(
    listing: &mut Listing,
    table: &Table,
    base: &str,
    audio: Option<Vec<String>>,
) -> Result<(), Error> {
    let mut columns = Columns::of(table, listing)?;
    listing.notes.append(&mut columns.notes);
    let mut paths = Paths::new(listing, base, audio.as_deref(), &columns.some_paths(PATHS_TRIED))?;

    let mut entries = BTreeMap::new();
    let remainder = rows::read(&columns, listing, |row| {
        // A file whose class is left out need not be there.
        if row.stretch.is_none() && listing.options.background.is_none() {
            return Ok(());
        }
        let path = paths.resolve(row.path)?;
        let entry = entries.entry(path.clone()).or_insert_with(|| listing.annotated(path, &table.place));
        row.add_to(&entry.path, &mut entry.stretches, &mut entry.group)
    })?;
    match (remainder.filtered.rows, remainder.filtered.kept) {
        (0, _) => return Err(table.place.error(Fault::NoRows)),
        (rows, 0) => return Err(table.place.refuse(SourceFault::NoRowsLeft(rows))),
        _ => remainder.give_to(listing),
    }

    let unlisted = Vec::from_iter(audio.iter().flatten().filter(|path| !entries.contains_key(*path)));
    listing.notes.extend(note("Left out, as the table gives them no row", "audio file", &unlisted));
    listing.skipped.clear();
    listing.entries = entries.into_values().collect();
    Ok(())
}

/// The header is the first row with both paths and labels. Failing that, an error can name the other columns.
pub(super) fn open(place: Place, text: String, options: &Options) -> Result<Table, Error> {
    checks::check_lines(&place, &text)?;
    let first = table::first_line(&text);
    let labelled = |c: &[String]| columns::labels_files(c, options);
    let whole = Table::starts(&text, labelled);
    let is_header = |c: &[String]| if whole { labelled(c) } else { columns::lists_files(c, options) };
    let table = Table::find(place.clone(), text, is_header)?;
    table.ok_or_else(|| place.refuse(SourceFault::NoPathColumn(first)))
}

/// Takes the tables out of `texts`, and gives those that hold the folder's labels: at its top, or else deeper.
pub(super) fn find(
    tree: &Tree,
    texts: &mut Vec<String>,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Vec<String>, Error> {
    let names: Vec<_> = texts.extract_if(.., |path| Kind::of(path) == Kind::Table).collect();
    let heads = tree.texts(&Vec::from_iter(names.iter().map(String::as_str)), HEAD_BYTES)?;
    let (mut tables, mut ours, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for (name, head) in names.into_iter().zip(heads) {
        // This name says that it lists the folder's files, so it is an error if it cannot be read.
        if Path::new(&name).ends_with("metadata.jsonl") {
            open(tree.place(&name), head.clone(), options)?;
        }
        match Table::find(tree.place(&name), head, |c| columns::labels_files(c, options))? {
            // A queue that was saved beside the audio must not shrink the dataset to its own rows.
            Some(table) if table.has("clip") => ours.push(name),
            Some(_) => tables.push(name),
            None => others.push(name),
        }
    }
    if tables.iter().any(|name| !name.contains('/')) {
        let deeper: Vec<_> = tables.extract_if(.., |name| name.contains('/')).collect();
        notes.extend(note("Ignored, as there is a label table at the top", "table", &deeper));
    }
    notes.extend(note("Ignored, as a queue or export is read only when it is the source", "table", &ours));
    let why = "Ignored, for want of columns of paths and labels, which --path-column and --label-column name";
    notes.extend(note(why, "table", &others));
    Ok(tables)
}
