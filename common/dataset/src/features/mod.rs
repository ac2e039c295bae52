//! Tables with a row of features for each clip, as docs/learning.md describes.
//!
//! Each format is read into [`Column`]s, and one set of rules then says what each column is.

mod column;
mod fault;
mod npy;
mod npz;
mod parquet;

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use futures::TryStreamExt;
use tutti_core::Digest;
use tutti_methods::learning::Features;
use tutti_store::Store;

use self::column::{Cells, Column};
pub use self::fault::FeatureFault;
use crate::classes::{self, key};
use crate::table::{Table, is_row_numbers};
use crate::text::trim;
use crate::words::{count, list};
use crate::{Error, Fault, Known, Place};

/// The most numbers in a table: 2 GiB of them.
const MAX_VALUES: usize = 1 << 29;
/// The columns that say where a row's clip is, and of what.
const PLACES: [&str; 5] = ["path", "start", "end", "label", "group"];

/// A table of features, as it was understood.
#[derive(Debug)]
pub struct FeatureTable {
    /// A row for each clip.
    pub features: Features,
    /// Their labels and groups.
    pub known: Known,
    /// Sentences: what was taken for what.
    pub notes: Vec<String>,
    /// Each row's path, times, label and group, if it has the first two.
    pub(crate) places: Option<Table>,
}

#[derive(Clone, Copy)]
enum Format {
    Npy,
    Npz,
    Parquet,
}

impl Format {
    fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "npy" => Some(Self::Npy),
            "npz" => Some(Self::Npz),
            "parquet" | "pq" => Some(Self::Parquet),
            _ => None,
        }
    }
}

impl FeatureTable {
    /// Whether `path` is named as one is.
    pub fn is_at(path: &Path) -> bool {
        Format::of(path).is_some() && !path.is_dir()
    }

    /// Reads a file for which [`Self::is_at`] holds.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let (place, mut notes) = (Place::new(path), Vec::new());
        let at_file = |fault| place.error(fault);
        let file = File::open(path).map_err(|cause| at_file(cause.into()))?;
        let mut columns = match Format::of(path) {
            Some(Format::Npz) => npz::read(file, path)?,
            Some(Format::Parquet) => parquet::read(file, &place)?,
            Some(Format::Npy) | None => npy::columns(BufReader::new(file)).map_err(at_file)?,
        };
        let rows = columns.iter().map(Column::rows).max().filter(|&rows| rows > 0);
        let rows = rows.ok_or_else(|| at_file(FeatureFault::Empty.into()))?;
        // NumPy's arrays have no room for names, unless they have fields.
        let beside = path.with_extension("csv");
        let (mut described_in, mut delimiter) = (place.clone(), b',');
        if columns[0].name == npy::PLAIN && beside.is_file() {
            let table = Table::open(&beside, &["path"]).or_else(|_| Table::open(&beside, &["label"]))?;
            columns.extend(described(&table, rows)?);
            (described_in, delimiter) = (table.place, table.delimiter.unwrap_or(delimiter));
            notes.push(format!("Its rows are described by {}.", beside.display()));
        }

        let mut text = |name: &str| {
            let mut found = columns.extract_if(.., |column| key(&column.name) == name).collect::<Vec<_>>();
            match found.len() {
                0 | 1 => found.pop().map(Column::into_text).transpose().map_err(at_file),
                _ => Err(at_file(Fault::RepeatedColumn(name.into()))),
            }
        };
        let [paths, starts, ends, labels, groups] = PLACES.map(&mut text);
        let texts = [paths?, starts?, ends?, labels?, groups?];
        let present =
            PLACES.into_iter().zip(&texts).filter_map(|(title, cells)| Some((title, cells.as_deref()?)));
        let places = texts[..3].iter().all(Option::is_some);
        let places =
            places.then(|| Table::of_columns(described_in.clone(), delimiter, &Vec::from_iter(present)));
        let [paths, _, _, labels, groups] = texts;
        let label = |(row, label): (usize, &String)| {
            classes::named(trim(label)).map_err(|fault| described_in.row(row + 1).error(fault))
        };
        let mut labels = labels.iter().flatten().enumerate().map(label).collect::<Result<Vec<_>, _>>()?;
        let names = BTreeSet::from_iter(labels.iter().flatten());
        if let Some((class, other)) = classes::near_twins(names.into_iter()) {
            let row = labels.iter().position(|label| label.as_ref() == Some(class)).unwrap_or_default();
            let fault = Fault::NearTwins { class: class.clone(), other: other.clone() };
            return Err(described_in.row(row + 1).error(fault));
        }
        labels.resize(rows, None);
        let mut known = Known::new(labels.iter().map(Option::as_deref), group(rows, [&groups, &paths]));

        let mut sounds = Vec::new();
        columns.retain(|column| {
            let Some(answers) = column.answers() else { return true };
            answers.for_each(|(row, has)| known.set_sound(&column.name, row, Some(has)));
            sounds.push(column.name.clone());
            false
        });
        if !sounds.is_empty() {
            notes.push(format!(
                "Took {} for yes/no labels: {}.",
                count(sounds.len(), "column"),
                list(&sounds)
            ));
        }
        Ok(Self { features: features(columns, rows, &place, &mut notes)?, known, notes, places })
    }
}

/// The stored features of some parts, one after another.
pub async fn read_features(store: &Store, parts: &[Digest]) -> Result<Features, Error> {
    let (mut parts, mut all) = (store.get_each::<Features>(parts), Features::default());
    while let Some(part) = parts.try_next().await? {
        if !all.append(&part) {
            let fault = FeatureFault::Widths { found: part.width(), expected: all.width() };
            return Err(Place::new("the examples").error(fault.into()));
        }
    }
    Ok(all)
}

/// The columns of the CSV file that has a line for each row of an array.
fn described(table: &Table, rows: usize) -> Result<Vec<Column>, Error> {
    let mut columns = vec![Vec::new(); table.columns.len()];
    table.each_row(&Vec::from_iter((0..columns.len()).map(Some)), |_, cells| {
        columns.iter_mut().zip(cells).for_each(|(column, &cell)| column.push(cell.to_owned()));
        Ok(())
    })?;
    if columns[0].len() != rows {
        return Err(table.place.error(FeatureFault::Rows { found: columns[0].len(), expected: rows }.into()));
    }
    // A time's title may carry its unit.
    let names = table.columns.iter().zip(&table.titles);
    let names = names.map(|(plain, title)| if ["start", "end"].contains(&&**plain) { plain } else { title });
    let named = names.zip(columns).filter(|(name, _)| !name.is_empty());
    Ok(named.map(|(name, cells)| Column { name: name.clone(), cells: Cells::Text(cells) }).collect())
}

/// For each row, the first that has the same cell in the first of the `columns` where it has one.
fn group(rows: usize, columns: [&Option<Vec<String>>; 2]) -> Vec<usize> {
    let mut firsts = HashMap::new();
    let group = |row: usize| {
        let mut cells =
            columns.iter().filter_map(|column| column.as_ref()).map(|cells| key(&cells[row])).enumerate();
        cells.find(|(_, cell)| !cell.is_empty()).map_or(row, |cell| *firsts.entry(cell).or_insert(row))
    };
    (0..rows).map(group).collect()
}

/// The columns of the first kind that there is of arrays, fractions and whole numbers, side by side. Beside
/// arrays or fractions, a whole number is likelier an id, which would give the labels away.
fn features(
    columns: Vec<Column>,
    rows: usize,
    place: &Place,
    notes: &mut Vec<String>,
) -> Result<Features, Error> {
    let rank = |column: &Column| match column.cells {
        _ if is_row_numbers(&column.name) => None,
        Cells::Arrays { .. } => Some(0),
        Cells::Numbers { whole, .. } => Some(1 + u8::from(whole)),
        Cells::Text(_) => None,
    };
    let best = columns.iter().filter_map(rank).min().ok_or_else(|| place.error(FeatureFault::None.into()))?;
    let (taken, ignored): (Vec<_>, Vec<_>) =
        columns.into_iter().partition(|column| rank(column) == Some(best));
    let mut values = Vec::new();
    for row in 0..rows {
        for column in &taken {
            let first = values.len();
            column.push_numbers(row, &mut values);
            if !values[first..].iter().all(|value| value.is_finite()) {
                return Err(place.row(row + 1).error(FeatureFault::NotFinite(column.name.clone()).into()));
            }
        }
    }
    if values.is_empty() {
        return Err(place.error(FeatureFault::None.into()));
    }
    let names = |columns: &[Column]| list(&Vec::from_iter(columns.iter().map(|column| &column.name)));
    let features = Features::new(values.len() / rows, values);
    notes.push(format!(
        "{} of {}, from {}.",
        count(rows, "row"),
        count(features.width(), "feature"),
        names(&taken)
    ));
    notes.extend((!ignored.is_empty()).then(|| format!("Ignored the other columns: {}.", names(&ignored))));
    Ok(features)
}
