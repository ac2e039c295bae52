//! An archive in OpenMIC-2018's layout. Its `sample_key` is a pickle, and is never opened.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use zip::ZipArchive;
use zip::result::ZipError;

use super::FeatureFault;
use super::column::{Cells, Column};
use super::npy::{self, Array};
use crate::{Error, Fault, Place, text};

/// The features, and a column of 1, 0 or nothing for each yes/no label.
pub(super) fn read(file: File, path: &Path) -> Result<Vec<Column>, Error> {
    let (mut columns, labels) = arrays(file).map_err(|fault| Place::new(path).error(fault))?;
    if !labels.is_empty() {
        let named = names(&path.with_file_name("class-map.json"), labels.len())?.into_iter().zip(labels);
        columns.extend(
            named.map(|(name, values)| Column { name, cells: Cells::Numbers { values, whole: true } }),
        );
    }
    Ok(columns)
}

fn arrays(file: File) -> Result<(Vec<Column>, Vec<Vec<f64>>), Fault> {
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(FeatureFault::from)?;
    let columns = match archive.by_name(&format!("{}.npy", npy::PLAIN)) {
        Err(ZipError::FileNotFound) => return Err(FeatureFault::NoX.into()),
        entry => npy::columns(BufReader::new(entry.map_err(FeatureFault::from)?))?,
    };
    let mut array = |name: &str| match archive.by_name(&format!("{name}.npy")) {
        Err(ZipError::FileNotFound) => Ok(None),
        entry => npy::array(name, entry.map_err(FeatureFault::from)?).map(Some),
    };
    let Some(Array { shape, values: truth }) = array("Y_true")? else { return Ok((columns, Vec::new())) };
    let rows = columns.first().map_or(0, Column::rows);
    if shape.len() != 2 || shape[0] != rows || rows == 0 {
        return Err(FeatureFault::Shape { name: "Y_true".into(), shape, expected: "(clips, labels)" }.into());
    }
    let mask = array("Y_mask")?;
    if let Some(Array { shape, .. }) = mask.as_ref().filter(|mask| mask.shape != shape) {
        let (name, shape) = ("Y_mask".into(), shape.clone());
        return Err(FeatureFault::Shape { name, shape, expected: "that of Y_true" }.into());
    }
    let answer =
        |at: usize| match truth[at].is_nan() || mask.as_ref().is_some_and(|mask| mask.values[at] == 0.0) {
            true => f64::NAN,
            false => f64::from(truth[at] >= 0.5),
        };
    let label = |label: usize| (0..rows).map(|row| answer(row * shape[1] + label)).collect();
    Ok((columns, (0..shape[1]).map(label).collect()))
}

/// The labels' names, or their numbers if there is no map.
fn names(map: &Path, labels: usize) -> Result<Vec<String>, Error> {
    if !map.exists() {
        return Ok((0..labels).map(|label| label.to_string()).collect());
    }
    let columns: BTreeMap<String, usize> = serde_json::from_str(&text::read(map)?).unwrap_or_default();
    let names = BTreeMap::from_iter(columns.into_iter().map(|(name, column)| (column, name)));
    match names.keys().copied().eq(0..labels) {
        true => Ok(names.into_values().collect()),
        false => Err(Place::new(map).error(FeatureFault::ClassMap(labels).into())),
    }
}
