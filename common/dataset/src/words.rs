//! Pieces of messages and notes.

use std::fmt::Debug;

/// "1 file", "2 files".
pub(crate) fn count(number: usize, noun: &str) -> String {
    let plural = if noun.ends_with("ch") || noun.ends_with('s') { "es" } else { "s" };
    format!("{number} {noun}{}", if number == 1 { "" } else { plural })
}

/// The first few `items`, quoted.
pub(crate) fn list(items: &[impl Debug]) -> String {
    const SHOWN: usize = 12;
    let shown = items.iter().take(SHOWN).map(|item| format!("{item:?}")).collect::<Vec<_>>().join(", ");
    if items.len() > SHOWN { format!("{shown} and {} more", items.len() - SHOWN) } else { shown }
}

/// A sentence about some things, if there are any: `Ignored: 3 files, such as "a.txt".`
pub(crate) fn note(what: &str, noun: &str, things: &[impl ToString]) -> Option<String> {
    let (first, such_as) = (things.first()?.to_string(), if things.len() > 1 { "such as " } else { "" });
    Some(format!("{what}: {} ({such_as}{first}).", count(things.len(), noun)))
}
