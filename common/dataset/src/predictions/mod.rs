//! Any ensemble's probabilities, from tables with a row for each clip and member.

mod count;
mod csv;
mod names;
mod parquet;
mod shared;

use std::path::{Path, PathBuf};

use tutti_methods::Tally;

use self::count::{Count, Keys};
use crate::classes::{MAX_CLASSES, key};
use crate::table::is_row_numbers;
use crate::{Error, Fault, Place};

/// The columns that are not classes. The last may be absent.
const KEYS: [&str; 3] = ["clip", "member", "label"];

/// What an ensemble is known by in a table.
struct Roster {
    path: PathBuf,
    classes: Vec<String>,
    members: Vec<String>,
}

/// Reads CSV or Parquet files of one ensemble, as docs/estimates.md describes. Gives the classes, in the order of
/// the first file's columns, and each file's tally.
pub fn tally_predictions(paths: &[&Path]) -> Result<(Vec<String>, Vec<Tally>), Error> {
    let (mut first, mut tallies) = (None::<Roster>, Vec::new());
    for &path in paths {
        let place = Place::new(path);
        let is_parquet = path
            .extension()
            .is_some_and(|e| e.eq_ignore_ascii_case("parquet") || e.eq_ignore_ascii_case("pq"));
        let read = if is_parquet { parquet::read } else { csv::read };
        let mut keys = Keys::default();
        let (classes, members, tally) =
            read(path, first.as_ref(), &mut keys)?.finish(&keys).map_err(|fault| place.error(fault))?;
        let first =
            first.get_or_insert_with(|| Roster { path: path.into(), classes, members: members.clone() });
        if members != first.members {
            let (expected, other) = (first.members.clone(), first.path.clone());
            return Err(place.error(Fault::OtherMembers { found: members, expected, other }));
        }
        tallies.push(tally);
    }
    Ok((first.map(|first| first.classes).unwrap_or_default(), tallies))
}

/// Which column holds what.
struct Columns {
    /// Those of [`KEYS`].
    keys: [Option<usize>; 3],
    /// In the order of the ensemble's classes.
    probabilities: Vec<usize>,
}

impl Columns {
    /// Reads a header, and starts the count of the rows below it.
    fn of(header: &[String], first: Option<&Roster>) -> Result<(Self, Count), Fault> {
        let mut columns = std::collections::HashMap::new();
        for (index, name) in header.iter().enumerate() {
            let key = key(name);
            if !key.is_empty() && !is_row_numbers(&key) && columns.insert(key, index).is_some() {
                return Err(Fault::RepeatedColumn(name.clone()));
            }
        }
        let keys = KEYS.map(|name| columns.remove(name));
        if keys[..2].contains(&None) {
            return Err(Fault::NoHeader { wanted: KEYS[..2].to_vec(), first: header.join(",") });
        }
        let mut probabilities: Vec<_> = columns.values().copied().collect();
        probabilities.sort_unstable();
        let mut classes: Vec<_> = probabilities.iter().map(|&column| header[column].clone()).collect();
        if !(2..=MAX_CLASSES).contains(&classes.len()) {
            return Err(Fault::ClassColumns { found: classes, most: MAX_CLASSES });
        }
        if let Some(first) = first {
            probabilities = first.classes.iter().filter_map(|class| columns.remove(&key(class))).collect();
            if probabilities.len() < first.classes.len() || !columns.is_empty() {
                let (expected, other) = (first.classes.clone(), first.path.clone());
                return Err(Fault::OtherClasses { found: classes, expected, other });
            }
            classes.clone_from(&first.classes);
        }
        Ok((Self { keys, probabilities }, Count::new(classes)))
    }
}
