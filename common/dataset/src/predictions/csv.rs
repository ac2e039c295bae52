//! Predictions as text.

use std::path::Path;

use super::{Columns, Count, KEYS, Keys, Roster};
use crate::table::Table;
use crate::text::excerpt;
use crate::{Error, Fault};

pub(super) fn read(path: &Path, first: Option<&Roster>, keys: &mut Keys) -> Result<Count, Error> {
    let table = Table::open(path, &KEYS[..2])?;
    let (columns, mut count) =
        Columns::of(&table.titles, first).map_err(|fault| table.header().error(fault))?;
    let wanted: Vec<_> =
        columns.keys.into_iter().chain(columns.probabilities.into_iter().map(Some)).collect();
    let mut probabilities = vec![0.0; count.classes.len()];
    table.each_row(&wanted, |_, cells| {
        for (class, (cell, probability)) in cells[KEYS.len()..].iter().zip(&mut probabilities).enumerate() {
            // No probability has thousands, so a comma can only mark decimals.
            *probability = cell.parse().or_else(|_| cell.replace(',', ".").parse()).map_err(|_| {
                Fault::NotProbability { column: count.classes[class].clone(), cell: excerpt(cell) }
            })?;
        }
        let numbers = std::array::from_fn(|key| keys[key].number(cells[key].as_bytes()));
        count.meet(numbers, keys)?;
        count.add(numbers, &probabilities).map_err(|flaw| flaw.named(keys))
    })?;
    Ok(count)
}
