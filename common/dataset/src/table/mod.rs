//! Tables as spreadsheets save them: any of the usual delimiters, a title above the header, empty rows.
//! JSON Lines are a table too.

mod json;

use std::path::Path;

use csv::StringRecord;

use crate::text::{self, excerpt, intact, trim};
use crate::{Error, Fault, Place};

/// How far down the header may be.
const HEADER_WITHIN: usize = 50;
/// Enough of a file to find its header in.
pub(crate) const HEAD_BYTES: u64 = 64 << 10;
/// A line is split into cells whole, which takes many times its size.
const MAX_LINE_MIB: usize = 1;

/// A table whose header has been found.
#[derive(Debug)]
pub(crate) struct Table {
    pub place: Place,
    /// JSON Lines have none.
    pub delimiter: Option<u8>,
    /// In lower case.
    pub columns: Vec<String>,
    /// The same, as they were written.
    pub titles: Vec<String>,
    pub text: String,
    /// It is 0 in a table that was made from columns, whose lines are rows.
    header_line: usize,
}

/// The cells of a row that were asked for. A column that the table lacks is empty.
pub(crate) struct Row<const N: usize> {
    pub place: Place,
    pub cells: [String; N],
}

impl Table {
    /// The header is the first row that names all the `wanted` columns.
    pub fn open(path: &Path, wanted: &[&'static str]) -> Result<Self, Error> {
        let is_header = |columns: &[String]| wanted.iter().all(|name| columns.iter().any(|c| c == name));
        let (place, text) = (Place::new(path), text::read(path)?);
        let first = first_line(&text);
        let table = Self::find(place.clone(), text, is_header)?;
        table.ok_or_else(|| place.error(Fault::NoHeader { wanted: wanted.to_vec(), first }))
    }

    /// The table in `text`, if the columns of some row near its top are a header.
    pub fn find(
        place: Place,
        text: String,
        is_header: impl Fn(&[String]) -> bool,
    ) -> Result<Option<Self>, Error> {
        if let Some(line) = text.lines().position(|line| line.len() > MAX_LINE_MIB << 20) {
            return Err(place.line(line + 1).error(Fault::LongLine(MAX_LINE_MIB)));
        }
        let with_columns = |(line, delimiter, titles): (_, _, Vec<String>)| {
            let columns = Vec::from_iter(titles.iter().map(|title| column(title)));
            is_header(&columns).then_some((line, delimiter, titles, columns))
        };
        let delimited = |delimiter| {
            let mut rows = records(&text, delimiter).take(HEADER_WITHIN);
            let title = |title: &str| trim(cell(title).trim_start_matches('#')).to_owned();
            rows.find_map(|(line, _, record)| {
                with_columns((line, Some(delimiter), record.iter().map(title).collect()))
            })
        };
        let header = match json::keys(&text) {
            Some(keys) => with_columns((1, None, keys)),
            None => b",;\t|".iter().copied().find_map(delimited),
        };
        Ok(header.map(|(header_line, delimiter, titles, columns)| Self {
            place,
            delimiter,
            columns,
            titles,
            text,
            header_line,
        }))
    }

    /// Whether there is a header in the first [`HEAD_BYTES`] of `text`.
    pub fn starts(text: &str, is_header: impl Fn(&[String]) -> bool) -> bool {
        let head = &text[..text.floor_char_boundary(HEAD_BYTES as usize)];
        // No line of it is long enough to be refused.
        matches!(Self::find(Place::new(""), head.into(), is_header), Ok(Some(_)))
    }

    /// The table of some titled `columns`, which are of one length.
    pub fn of_columns(place: Place, delimiter: u8, columns: &[(&str, &[String])]) -> Self {
        let mut text = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        for row in 0..columns.first().map_or(0, |(_, cells)| cells.len()) {
            text.write_record(columns.iter().map(|(_, cells)| &cells[row])).expect("it is written to memory");
        }
        let text = String::from_utf8_lossy(&text.into_inner().expect("it is written to memory")).into();
        let titles = Vec::from_iter(columns.iter().map(|&(title, _)| title.to_owned()));
        Self { place, delimiter: Some(delimiter), columns: titles.clone(), titles, text, header_line: 0 }
    }

    pub fn has(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column == name)
    }

    pub fn header(&self) -> Place {
        self.place.line(self.header_line)
    }

    /// Where the column `name` is, if there is one.
    pub fn index(&self, name: &str) -> Result<Option<usize>, Error> {
        let mut found = (0..self.columns.len()).filter(|&index| self.columns[index] == name);
        match (found.next(), found.next()) {
            (_, Some(_)) => Err(self.header().error(Fault::RepeatedColumn(name.into()))),
            (index, None) => Ok(index),
        }
    }

    /// The rows that are not empty.
    pub fn rows<const N: usize>(&self, names: [&'static str; N]) -> Result<Vec<Row<N>>, Error> {
        let indices: Vec<_> = names.iter().map(|name| self.index(name)).collect::<Result<_, _>>()?;
        let mut rows = Vec::new();
        self.each_row(&indices, |place, cells| {
            rows.push(Row { place: place.clone(), cells: std::array::from_fn(|index| cells[index].into()) });
            Ok(())
        })?;
        Ok(rows)
    }

    /// Gives `take` the cells in the columns `indices` of each row that is not empty.
    pub fn each_row(
        &self,
        indices: &[Option<usize>],
        mut take: impl FnMut(&Place, &[&str]) -> Result<(), Fault>,
    ) -> Result<(), Error> {
        let mut take = |place: &Place, cells: &[&str]| {
            cells.iter().try_for_each(|cell| intact(cell).map(drop)).and_then(|()| take(place, cells))
        };
        let Some(delimiter) = self.delimiter else { return json::each_row(self, indices, take) };
        for (line, raw, record) in records(&self.text, delimiter) {
            let filled = record.iter().enumerate().filter(|(_, cell)| !trim(cell).is_empty()).last();
            // The header comes again where files were joined.
            let header = || record.iter().map(column).eq(self.columns.iter().cloned());
            let Some((last, _)) = filled.filter(|_| line > self.header_line && !header()) else { continue };
            let place = if self.header_line == 0 { self.place.row(line) } else { self.place.line(line) };
            let cells: Vec<_> = indices
                .iter()
                .map(|index| index.and_then(|index| record.get(index)).map_or("", cell))
                .collect();
            // A quote that is never closed swallows the rows below it, in whichever column it is.
            // So does one that a stray quote closes, and then each line still has all its cells.
            let (raw, others) = (raw.trim_matches('\n'), self.columns.len().max(2) - 1);
            let is_row = |line: &str| line.matches(char::from(delimiter)).count() >= others;
            let open = raw.contains('\n') && (raw.matches('"').count() % 2 == 1 || raw.lines().all(is_row));
            if open || cells.iter().any(|cell| cell.contains('\n')) {
                return Err(place.error(Fault::OpenQuote));
            }
            if last >= self.columns.len() {
                let (found, columns, delimiter) = (last + 1, self.columns.len(), delimiter.into());
                return Err(place.error(Fault::ExtraCells { found, columns, delimiter }));
            }
            take(&place, &cells).map_err(|fault| place.error(fault))?;
        }
        Ok(())
    }
}

/// Each record, with its first line and its text.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (usize, &str, StringRecord)> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    std::iter::from_fn(move || {
        let (start, mut record) = (reader.position().clone(), StringRecord::new());
        reader.read_record(&mut record).expect("flexible records of text in memory").then_some(())?;
        let raw = &text[start.byte() as usize..reader.position().byte() as usize];
        let blank_lines = raw.len() - raw.trim_start_matches('\n').len();
        Some((start.line() as usize + blank_lines, raw, record))
    })
}

/// As much of the first line that says anything as a message should quote.
pub(crate) fn first_line(text: &str) -> String {
    excerpt(trim(text).lines().next().unwrap_or_default())
}

/// A column's name, from its title.
pub(crate) fn column(name: &str) -> String {
    let name = cell(name).trim_start_matches('#').to_lowercase();
    let seconds = ["(s)", "[s]", "(sec)", "(seconds)"].iter().find_map(|unit| name.strip_suffix(unit));
    trim(seconds.unwrap_or(&name)).into()
}

/// Whether pandas gives this title to the row numbers that it adds.
pub(crate) fn is_row_numbers(title: &str) -> bool {
    title.starts_with("__index_level_") || title.to_lowercase().starts_with("unnamed: ")
}

/// What a cell says, without quotes that followed a space, or the apostrophe that keeps it from being a formula.
fn cell(cell: &str) -> &str {
    let spaced = cell.starts_with(' ').then(|| trim(cell).strip_prefix('"')?.strip_suffix('"'));
    let cell = trim(spaced.flatten().unwrap_or(cell));
    cell.strip_prefix('\'').filter(|rest| rest.starts_with(['=', '+', '-', '@'])).unwrap_or(cell)
}
