//! Numbers for the names in a column.

use indexmap::IndexSet;

/// Gives each name the next number when it first sees it.
#[derive(Default)]
pub(super) struct Names {
    known: IndexSet<Box<[u8]>, foldhash::fast::RandomState>,
    last: usize,
    /// Whether the last name was the one before it, or the next after that.
    in_order: bool,
}

impl Names {
    pub fn number(&mut self, name: &[u8]) -> usize {
        // Most tables go clip by clip or member by member, and a guess spares a look-up its cache misses. In any
        // other order a guess would miss too, and make each look-up wait for the one before.
        let guesses = [self.last, self.last + 1];
        let is_it = |&guess: &usize| self.known.get_index(guess).is_some_and(|known| **known == *name);
        let guessed = if self.in_order { guesses.into_iter().find(is_it) } else { None };
        let known = guessed.or_else(|| self.known.get_index_of(name));
        self.last = known.unwrap_or_else(|| self.known.insert_full(name.into()).0);
        self.in_order = guesses.contains(&self.last);
        self.last
    }

    pub fn is_blank(&self, number: usize) -> bool {
        self.known[number].is_empty()
    }

    pub fn name(&self, number: usize) -> String {
        String::from_utf8_lossy(&self.known[number]).into()
    }
}
