//! Features in Parquet, as columns of numbers, of lists, or of lists of lists.

use std::fs::File;

use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;

use super::column::{Cell, Column};
use super::{FeatureFault, MAX_VALUES};
use crate::{Error, Place};

pub(super) fn read(file: File, place: &Place) -> Result<Vec<Column>, Error> {
    let unreadable = |cause: ParquetError| place.error(cause.into());
    let file = SerializedFileReader::new(file).map_err(unreadable)?;
    let chunks = file.metadata().row_groups().iter().flat_map(|group| group.columns());
    if chunks.fold(0, |values: i64, chunk| values.saturating_add(chunk.num_values())) > MAX_VALUES as i64 {
        return Err(place.error(FeatureFault::TooLarge.into()));
    }
    let fields = file.metadata().file_metadata().schema().get_fields();
    let mut columns: Vec<_> = fields.iter().map(|field| Column::new(field.name().into())).collect();
    for (index, row) in file.get_row_iter(None).map_err(unreadable)?.enumerate() {
        for (column, (_, field)) in columns.iter_mut().zip(row.map_err(unreadable)?.get_column_iter()) {
            let cell = cell(field).ok_or_else(|| FeatureFault::Uneven(column.name.clone()));
            cell.and_then(|cell| column.push(cell))
                .map_err(|fault| place.row(index + 1).error(fault.into()))?;
        }
    }
    Ok(columns)
}

/// `None` for frames of unequal widths. What is neither text nor numbers is taken to be missing.
fn cell(field: &Field) -> Option<Cell> {
    Some(match field {
        Field::Str(text) => Cell::Text(text.clone()),
        Field::ListInternal(list) => match list.elements() {
            frames @ [Field::ListInternal(first), ..] => {
                let frame = |frame: &Field| match frame {
                    Field::ListInternal(frame) if frame.len() == first.len() => {
                        Some(numbers(frame.elements()))
                    }
                    _ => None,
                };
                Cell::frames(&frames.iter().map(frame).collect::<Option<Vec<_>>>()?.concat(), first.len())
            }
            values if values.iter().any(|value| number(value).is_some()) => Cell::Array(numbers(values)),
            _ => Cell::Missing,
        },
        _ => number(field).map_or(Cell::Missing, |(value, whole)| Cell::Number { value, whole }),
    })
}

fn numbers(fields: &[Field]) -> Vec<f32> {
    fields.iter().map(|field| number(field).map_or(f32::NAN, |(value, _)| value as f32)).collect()
}

/// Its value, and whether its type is whole.
fn number(field: &Field) -> Option<(f64, bool)> {
    Some(match *field {
        Field::Bool(value) => (value.into(), true),
        Field::Byte(value) => (value.into(), true),
        Field::Short(value) => (value.into(), true),
        Field::Int(value) => (value.into(), true),
        Field::Long(value) => (value as f64, true),
        Field::UByte(value) => (value.into(), true),
        Field::UShort(value) => (value.into(), true),
        Field::UInt(value) => (value.into(), true),
        Field::ULong(value) => (value as f64, true),
        Field::Float16(value) => (value.into(), false),
        Field::Float(value) => (value.into(), false),
        Field::Double(value) => (value, false),
        _ => return None,
    })
}
