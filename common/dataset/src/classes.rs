//! When two names are one class.

use std::collections::{BTreeMap, HashMap};

use unicode_normalization::UnicodeNormalization;

use crate::Fault;

pub(crate) const MAX_CLASSES: usize = 10_000;

/// What is equal for all spellings of a name. macOS stores accents apart from their letters; keyboards do not.
pub(crate) fn key(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase().nfc().collect()
}

/// The class that a label file's cell names, if any.
pub(crate) fn named(label: &str) -> Result<Option<String>, Fault> {
    const MISSING: [&str; 12] =
        ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "-", "#REF!", "#VALUE!", "#NAME?"];
    if MISSING.contains(&label) {
        return Err(Fault::MissingValue(label.into()));
    }
    Ok((!label.is_empty()).then(|| label.into()))
}

/// For each of `names`, the commonest spelling of its class; lower case where that is a tie.
pub(crate) fn spellings<'a>(names: impl Iterator<Item = &'a str>) -> HashMap<String, String> {
    let mut counts = BTreeMap::<&str, usize>::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    let mut best = HashMap::new();
    for (&name, &count) in &counts {
        let best = best.entry(key(name)).or_insert((count, name));
        *best = (count, name).max(*best);
    }
    counts.keys().map(|&name| (name.into(), best[&key(name)].1.into())).collect()
}
