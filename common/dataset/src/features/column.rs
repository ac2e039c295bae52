//! A column of a table of features, whatever its format.

use tutti_core::summarise;

use super::FeatureFault;
use crate::Fault;
use crate::text::trim;

pub(super) struct Column {
    pub name: String,
    pub cells: Cells,
}

pub(super) enum Cells {
    /// A missing one is empty.
    Text(Vec<String>),
    /// A missing one is NaN. `whole` says that their type is an integer or a boolean.
    Numbers { values: Vec<f64>, whole: bool },
    /// `values` is `[row][width]`.
    Arrays { rows: usize, width: usize, values: Vec<f32> },
}

/// One value of a column.
pub(super) enum Cell {
    Missing,
    Text(String),
    Number { value: f64, whole: bool },
    Array(Vec<f32>),
}

impl Cell {
    /// An array of `[time][width]`, which stands for its mean and deviation over time.
    pub fn frames(frames: &[f32], width: usize) -> Self {
        if frames.is_empty() { Self::Missing } else { Self::Array(summarise(frames, width)) }
    }
}

impl Column {
    pub fn new(name: String) -> Self {
        Self { name, cells: Cells::Text(Vec::new()) }
    }

    /// Adds a row. The first that is not missing decides what the column holds.
    pub fn push(&mut self, cell: Cell) -> Result<(), FeatureFault> {
        match (&mut self.cells, cell) {
            (Cells::Text(texts), Cell::Missing) => texts.push(String::new()),
            (Cells::Text(texts), Cell::Text(text)) => texts.push(text),
            (Cells::Numbers { values, .. }, Cell::Missing) => values.push(f64::NAN),
            (Cells::Numbers { values, .. }, Cell::Number { value, .. }) => values.push(value),
            (Cells::Text(texts), Cell::Number { value, whole }) if texts.iter().all(String::is_empty) => {
                let values = texts.iter().map(|_| f64::NAN).chain([value]).collect();
                self.cells = Cells::Numbers { values, whole };
            }
            (Cells::Text(texts), Cell::Array(values)) if texts.is_empty() => {
                self.cells = Cells::Arrays { rows: 1, width: values.len(), values };
            }
            (Cells::Arrays { rows, width, values }, Cell::Array(row)) if row.len() == *width => {
                *rows += 1;
                values.extend(row);
            }
            _ => return Err(FeatureFault::Uneven(self.name.clone())),
        }
        Ok(())
    }

    pub fn rows(&self) -> usize {
        match &self.cells {
            Cells::Text(texts) => texts.len(),
            Cells::Numbers { values, .. } => values.len(),
            Cells::Arrays { rows, .. } => *rows,
        }
    }

    /// Its cells as a CSV file would write them.
    pub fn into_text(self) -> Result<Vec<String>, Fault> {
        let written = |value: f64| if value.is_nan() { String::new() } else { value.to_string() };
        match self.cells {
            Cells::Text(texts) => Ok(texts),
            Cells::Numbers { values, .. } => Ok(values.into_iter().map(written).collect()),
            Cells::Arrays { .. } => Err(FeatureFault::NotText(self.name).into()),
        }
    }

    /// Each row that says yes or no, if it has both and nothing else.
    pub fn answers(&self) -> Option<impl Iterator<Item = (usize, bool)> + use<>> {
        let word = |text: &String| match trim(text).to_lowercase().as_str() {
            "" => Some(None),
            "yes" | "true" | "1" | "1.0" => Some(Some(true)),
            "no" | "false" | "0" | "0.0" => Some(Some(false)),
            _ => None,
        };
        let number = |&value: &f64| match value {
            0.0 | 1.0 => Some(Some(value == 1.0)),
            _ => value.is_nan().then_some(None),
        };
        let answers: Vec<_> = match &self.cells {
            Cells::Text(texts) => texts.iter().map(word).collect::<Option<_>>()?,
            Cells::Numbers { values, .. } => values.iter().map(number).collect::<Option<_>>()?,
            Cells::Arrays { .. } => return None,
        };
        (answers.contains(&Some(true)) && answers.contains(&Some(false)))
            .then(|| answers.into_iter().enumerate().filter_map(|(row, has)| Some((row, has?))))
    }

    pub fn push_numbers(&self, row: usize, out: &mut Vec<f32>) {
        match &self.cells {
            Cells::Text(_) => {}
            Cells::Numbers { values, .. } => out.push(values[row] as f32),
            Cells::Arrays { width, values, .. } => out.extend(&values[row * width..][..*width]),
        }
    }
}
