//! Predictions in Parquet, a batch of rows at a time. A batch is counted while the next one's columns are decoded.

use std::fs::File;
use std::path::Path;

use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use rayon::prelude::*;

use super::count::Flaw;
use super::names::Names;
use super::shared::Shared;
use super::{Columns, Count, Keys, Roster};
use crate::{Error, Fault, Place};

/// Cells that are decoded at once: few enough to stay in a core's cache until they are counted.
const CELLS_AT_ONCE: usize = 1 << 16;
/// Rows whose clips are fetched from memory together.
const AHEAD: usize = 128;

pub(super) fn read(path: &Path, first: Option<&Roster>, names: &mut Keys) -> Result<Count, Error> {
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

    let flawed = |(row, flaw): (usize, Flaw), names: &Keys| place.row(row).error(flaw.named(names));
    let (mut batch, most) = (Batch::default(), CELLS_AT_ONCE.div_ceil(count.classes.len()));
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
        for rows in (0..rows).step_by(most).map(|done| most.min(rows - done)) {
            let number = |(column, names): (&mut Option<Column>, &mut Names)| match column {
                Some(column) => column.numbers(rows, names),
                None => Ok(vec![names.number(b""); rows]),
            };
            let (numbers, (counted, values)): (Result<Vec<_>, _>, (_, Result<Vec<_>, _>)) = rayon::join(
                || keys.par_iter_mut().zip(&mut *names).map(number).collect(),
                || {
                    rayon::join(
                        || batch.add_to(&mut count),
                        || classes.par_iter_mut().map(|column| column.probabilities(rows)).collect(),
                    )
                },
            );
            counted.map_err(|flaw| flawed(flaw, names))?;
            let (numbers, values) = (numbers.map_err(at_file)?, values.map_err(at_file)?);
            batch = Batch { before: batch.before + batch.rows, rows, numbers, values };
            for index in 0..rows {
                count
                    .meet(batch.keys(index), names)
                    .map_err(|fault| place.row(batch.row(index)).error(fault))?;
            }
        }
    }
    batch.add_to(&mut count).map_err(|flaw| flawed(flaw, names))?;
    Ok(count)
}

/// Decoded rows, by column.
#[derive(Default)]
struct Batch {
    /// How many rows came before.
    before: usize,
    rows: usize,
    numbers: Vec<Vec<usize>>,
    values: Vec<Vec<f32>>,
}

impl Batch {
    fn row(&self, index: usize) -> usize {
        self.before + index + 1
    }

    fn keys(&self, index: usize) -> [usize; 3] {
        std::array::from_fn(|key| self.numbers[key][index])
    }

    fn add_to(&self, count: &mut Count) -> Result<(), (usize, Flaw)> {
        let mut probabilities = vec![0.0; self.values.len()];
        for index in 0..self.rows {
            if index % AHEAD == 0 {
                let ahead = index..self.rows.min(index + AHEAD);
                count.prefetch(&self.numbers[0][ahead.clone()], &self.numbers[1][ahead]);
            }
            probabilities.iter_mut().zip(&self.values).for_each(|(p, column)| *p = column[index]);
            count.add(self.keys(index), &probabilities).map_err(|flaw| (self.row(index), flaw))?;
        }
        Ok(())
    }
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
