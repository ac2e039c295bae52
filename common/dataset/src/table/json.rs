//! JSON Lines: an object on each line is a row, and its keys are the columns.

use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::Table;
use crate::text::trim;
use crate::{Error, Fault, Place};

/// Past this many, keys are data and not columns.
const MAX_KEYS: usize = 10_000;

/// Every key of every line, if the text starts as JSON Lines do.
pub(super) fn keys(text: &str) -> Option<Vec<String>> {
    let mut keys = IndexSet::new();
    let mut objects = lines(text).map(|(_, line)| object(line).ok());
    for object in [objects.next()??].into_iter().chain(objects.flatten()) {
        let room = MAX_KEYS.saturating_sub(keys.len());
        keys.extend(object.into_iter().map(|(key, _)| key).take(room));
    }
    Some(keys.into_iter().collect())
}

pub(super) fn each_row(
    table: &Table,
    indices: &[Option<usize>],
    mut take: impl FnMut(&Place, &[&str]) -> Result<(), Fault>,
) -> Result<(), Error> {
    for (number, line) in lines(&table.text) {
        let place = table.place.line(number);
        let mut read = || {
            let object = object(line).map_err(|why| {
                Fault::NotJsonLine(why.to_string().replace(" at line 1 column ", " at column "))
            })?;
            let cell = |index: &Option<usize>| match index.map(|index| &table.titles[index]) {
                Some(key) => object.get(key).map_or(Ok(String::new()), |value| cell(key, value)),
                None => Ok(String::new()),
            };
            let cells: Vec<_> = indices.iter().map(cell).collect::<Result<_, _>>()?;
            take(&place, &Vec::from_iter(cells.iter().map(|cell| trim(cell))))
        };
        read().map_err(|fault| place.error(fault))?;
    }
    Ok(())
}

fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().map(trim)).filter(|(_, line)| !line.is_empty())
}

fn object(line: &str) -> serde_json::Result<Map<String, Value>> {
    serde_json::from_str(line)
}

fn cell(key: &str, value: &Value) -> Result<String, Fault> {
    match value {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text.clone()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        Value::Array(values) if values.len() < 2 => cell(key, values.first().unwrap_or(&Value::Null)),
        Value::Array(_) | Value::Object(_) => Err(Fault::SeveralValues(key.into())),
    }
}
