//! Predictions in Parquet, a batch of rows at a time, with the columns decoded side by side.

use std::fs::File;
use std::path::Path;

use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use rayon::prelude::*;

use super::names::Names;
use super::shared::Shared;
use super::{Columns, Count, Roster};
use crate::{Error, Fault, Place};

/// Cells that are decoded at once: few enough to stay in a core's cache until they are counted.
const CELLS_AT_ONCE: usize = 1 << 16;
/// Rows whose clips are fetched from memory together.
const AHEAD: usize = 128;

pub(super) fn read(path: &Path, first: Option<&Roster>) -> Result<Count, Error> {
    let place = Place::new(path);
    let at_file = |fault| place.error(fault);
    let unreadable = |cause: ParquetError| place.error(cause.into());
    let file = File::open(path).and_then(Shared::new).map_err(|cause| at_file(cause.into()))?;
    let file = SerializedFileReader::new(file).map_err(unreadable)?;
    let schema = file.metadata().file_metadata().schema_descr();
    let header: Vec<_> = schema.columns().iter().map(|column| column.path().parts()[0].clone()).collect();
    if let Some(nested) =
        schema.columns().iter().position(|c| c.max_rep_level() > 0 || c.path().parts().len() > 1)
    {
        return Err(at_file(Fault::ColumnType(header[nested].clone())));
    }
    let (columns, mut count) = Columns::of(&header, first).map_err(at_file)?;

    let (mut row, mut probabilities) = (0, vec![0.0; count.classes.len()]);
    let batch = CELLS_AT_ONCE.div_ceil(probabilities.len());
    for group in 0..file.num_row_groups() {
        let group = file.get_row_group(group).map_err(unreadable)?;
        let open = |index: usize| {
            let reader = group.get_column_reader(index).map_err(unreadable)?;
            Ok::<_, Error>(Column { name: &header[index], reader })
        };
        let keys = columns.keys.iter().map(|index| index.map(open).transpose());
        let mut keys = keys.collect::<Result<Vec<_>, _>>()?;
        let mut classes =
            columns.probabilities.iter().map(|&index| open(index)).collect::<Result<Vec<_>, _>>()?;
        let rows = usize::try_from(group.metadata().num_rows()).unwrap_or(0);
        for rows in (0..rows).step_by(batch).map(|done| batch.min(rows - done)) {
            let number = |(column, names): (&mut Option<Column>, &mut Names)| match column {
                Some(column) => column.numbers(rows, names),
                None => Ok(vec![names.number(b""); rows]),
            };
            let (numbers, values): (Result<Vec<_>, _>, Result<Vec<_>, _>) = rayon::join(
                || keys.par_iter_mut().zip(&mut count.names).map(number).collect(),
                || classes.par_iter_mut().map(|column| column.probabilities(rows)).collect(),
            );
            let (numbers, values) = (numbers.map_err(at_file)?, values.map_err(at_file)?);
            for index in 0..rows {
                if index % AHEAD == 0 {
                    let ahead = index..rows.min(index + AHEAD);
                    count.prefetch(&numbers[0][ahead.clone()], &numbers[1][ahead]);
                }
                row += 1;
                probabilities.iter_mut().zip(&values).for_each(|(p, column)| *p = column[index]);
                let numbers = std::array::from_fn(|key| numbers[key][index]);
                count.add(numbers, &probabilities).map_err(|fault| place.row(row).error(fault))?;
            }
        }
    }
    Ok(count)
}

struct Column<'a> {
    name: &'a str,
    reader: ColumnReader,
}

impl Column<'_> {
    /// The next cells as names. A null is a blank, and a number is named as a CSV file would write it.
    fn numbers(&mut self, rows: usize, names: &mut Names) -> Result<Vec<usize>, Fault> {
        fn whole(number: i64, written: &mut String) -> &[u8] {
            itoa::Buffer::new().format(number).clone_into(written);
            written.as_bytes()
        }
        match &mut self.reader {
            ColumnReader::Int32ColumnReader(reader) => {
                named(reader, rows, names, |&n, written| whole(n.into(), written))
            }
            ColumnReader::Int64ColumnReader(reader) => {
                named(reader, rows, names, |&n, written| whole(n, written))
            }
            ColumnReader::ByteArrayColumnReader(reader) => named(reader, rows, names, |text, _| text.data()),
            ColumnReader::BoolColumnReader(reader) => {
                named(reader, rows, names, |&cell, _| if cell { b"true" } else { b"false" })
            }
            ColumnReader::DoubleColumnReader(reader) => named(reader, rows, names, |n, written| {
                *written = if n.is_nan() { String::new() } else { n.to_string() };
                written.as_bytes()
            }),
            _ => Err(Fault::ColumnType(self.name.into())),
        }
    }

    /// The next cells as numbers. A null is NaN, which no check lets by.
    fn probabilities(&mut self, rows: usize) -> Result<Vec<f32>, Fault> {
        match &mut self.reader {
            ColumnReader::FloatColumnReader(reader) => floats(reader, rows, |&p| p),
            ColumnReader::DoubleColumnReader(reader) => floats(reader, rows, |&p| p as f32),
            ColumnReader::Int32ColumnReader(reader) => floats(reader, rows, |&p| p as f32),
            ColumnReader::Int64ColumnReader(reader) => floats(reader, rows, |&p| p as f32),
            _ => Err(Fault::ColumnType(self.name.into())),
        }
    }
}

fn named<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    rows: usize,
    names: &mut Names,
    spell: impl for<'a> Fn(&'a T::T, &'a mut String) -> &'a [u8],
) -> Result<Vec<usize>, Fault> {
    let (mut values, mut numbers) = (Vec::new(), Vec::with_capacity(rows));
    for cells in Vec::from_iter(cells(reader, rows, &mut values)?).chunks(AHEAD) {
        names.number_each(cells, |cell, written| cell.map_or(&[], |cell| spell(cell, written)), &mut numbers);
    }
    Ok(numbers)
}

fn floats<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    rows: usize,
    float: impl Fn(&T::T) -> f32,
) -> Result<Vec<f32>, Fault> {
    Ok(cells(reader, rows, &mut Vec::new())?.map(|cell| cell.map_or(f32::NAN, &float)).collect())
}

/// A flat column's next `rows` cells. Those that are not null are put in `values`.
fn cells<'a, T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    rows: usize,
    values: &'a mut Vec<T::T>,
) -> Result<impl Iterator<Item = Option<&'a T::T>>, Fault> {
    let mut levels = Vec::with_capacity(rows);
    if reader.read_records(rows, Some(&mut levels), None, values)?.0 < rows {
        return Err(ParquetError::EOF("a column ends before its rows do".into()).into());
    }
    // A column that allows no nulls has no levels.
    levels.resize(rows, 1);
    let mut values = values.iter();
    Ok(levels.into_iter().map(move |level| if level > 0 { values.next() } else { None }))
}

impl From<ParquetError> for Fault {
    fn from(cause: ParquetError) -> Self {
        Self::NotParquet(cause.to_string())
    }
}
