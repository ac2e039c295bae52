//! When two names are one class.

use std::collections::{BTreeMap, HashMap};

use unicode_normalization::UnicodeNormalization;

use crate::Fault;

pub(crate) const MAX_CLASSES: usize = 10_000;

/// What is equal for all spellings of a name: in any case, spacing or Unicode form.
pub(crate) fn key(name: &str) -> String {
    if name.bytes().all(|byte| byte.is_ascii_graphic()) {
        return name.to_ascii_lowercase();
    }
    name.nfkc().collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

/// The class that a label file's cell names, if any.
pub(crate) fn named(label: &str) -> Result<Option<String>, Fault> {
    const MISSING: [&str; 9] = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "-"];
    const FAILED_FORMULAS: [&str; 7] =
        ["#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#ERROR!"];
    if MISSING.contains(&label) || FAILED_FORMULAS.contains(&label) {
        return Err(Fault::MissingValue(label.into()));
    }
    if label.contains(char::is_control) {
        return Err(Fault::ControlCharacter(label.into()));
    }
    Ok((!label.is_empty()).then(|| label.into()))
}

/// For each of `names`, the commonest spelling of its class; plain lower case where that is a tie.
pub(crate) fn spellings<'a>(names: impl Iterator<Item = &'a str>) -> HashMap<String, String> {
    let mut counts = BTreeMap::<&str, usize>::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    let mut best = HashMap::new();
    for (&name, &count) in &counts {
        let rank = ((count, key(name) == name), name);
        let best = best.entry(key(name)).or_insert(rank);
        *best = rank.max(*best);
    }
    counts.keys().map(|&name| (name.into(), best[&key(name)].1.into())).collect()
}

/// The first of `names` that is another with a stray mark after it, as `sing?` and `1.0` are, and that other.
pub(crate) fn near_twins<'a>(names: impl Iterator<Item = &'a String>) -> Option<(&'a String, &'a String)> {
    let names: BTreeMap<_, _> = names.map(|name| (key(name), name)).collect();
    names.iter().find_map(|(key, &name)| {
        let bare = key.trim_end_matches(['.', ',', ';', ':', '?', '!', ' ']);
        let bare = bare.strip_suffix(".0").unwrap_or(bare);
        Some((name, *names.get(bare).filter(|_| bare != key)?))
    })
}

/// The first of `names` that is a list of others, as `dog,cat` is.
pub(crate) fn joined<'a>(names: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    const BETWEEN: [char; 3] = [',', ';', '|'];
    let names: BTreeMap<_, _> = names.map(|name| (key(name), name)).collect();
    let is_list =
        |key: &str| key.contains(BETWEEN) && key.split(BETWEEN).all(|part| names.contains_key(part.trim()));
    names.iter().find(|(key, _)| is_list(key)).map(|(_, &name)| name)
}
