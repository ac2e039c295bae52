//! `--where`: which of a table's rows are read.

use std::collections::BTreeSet;

use tutti_store::Filter;

use crate::classes::key;
use crate::text::number;
use crate::words::{count, list};

/// The filters, at work on one table.
pub(super) struct Filters<'a> {
    filters: &'a [Filter],
    /// Those of each filter, as they are compared.
    values: Vec<Vec<String>>,
    pub done: Filtered,
}

impl<'a> Filters<'a> {
    pub fn new(filters: &'a [Filter]) -> Self {
        let values = |filter: &Filter| filter.values.iter().map(|value| comparable(value)).collect();
        Self { filters, values: filters.iter().map(values).collect(), done: Filtered::default() }
    }

    /// Whether a row is kept that has these `cells`, one for each filter.
    pub fn pass(&mut self, cells: &[&str]) -> bool {
        let mut passes = true;
        for (index, (filter, cell)) in self.filters.iter().zip(cells).enumerate() {
            let cell = comparable(cell);
            let found = self.values[index].iter().position(|value| *value == cell);
            self.done.met.extend(found.map(|value| (index, value)));
            passes &= found.is_some() == filter.among;
        }
        self.done.rows += 1;
        self.done.kept += usize::from(passes);
        passes
    }
}

/// What the filters did.
#[derive(Default)]
pub(super) struct Filtered {
    pub rows: usize,
    pub kept: usize,
    /// The index of a filter, and that of a value of it which some row has.
    met: BTreeSet<(usize, usize)>,
}

impl Filtered {
    /// Adds what they did to another table.
    pub fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.kept += other.kept;
        self.met.extend(other.met);
    }

    pub fn notes(&self, filters: &[Filter]) -> impl Iterator<Item = String> + use<> {
        let (Self { rows, kept, met }, mut unmet) = (self, Vec::new());
        for (index, Filter { column, values, .. }) in filters.iter().enumerate() {
            let values = values.iter().enumerate().filter(|&(value, _)| !met.contains(&(index, value)));
            unmet.extend(values.map(|(_, value)| format!("{column}={value}")));
        }
        let kept = (kept < rows).then(|| format!("--where kept {kept} of {}.", count(*rows, "row")));
        kept.into_iter().chain((!unmet.is_empty()).then(|| format!("No row has {}.", list(&unmet))))
    }
}

/// A spreadsheet may save the fold `1` as `1.0`.
fn comparable(cell: &str) -> String {
    number(cell).filter(|number| number.abs() < 1e15).map_or_else(|| key(cell), |number| number.to_string())
}
