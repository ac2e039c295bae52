//! Numbers for the names in a column.

use indexmap::IndexSet;

/// Gives each name the next number when it first sees it.
#[derive(Default)]
pub(super) struct Names {
    known: IndexSet<Box<[u8]>, foldhash::fast::RandomState>,
    last: usize,
}

impl Names {
    pub fn number(&mut self, name: &[u8]) -> usize {
        // Tables go clip by clip or member by member, so a guess spares most look-ups their cache misses.
        let is_it = |&guess: &usize| self.known.get_index(guess).is_some_and(|known| **known == *name);
        let known =
            [self.last, self.last + 1].into_iter().find(is_it).or_else(|| self.known.get_index_of(name));
        self.last = known.unwrap_or_else(|| self.known.insert_full(name.into()).0);
        self.last
    }

    pub fn is_blank(&self, number: usize) -> bool {
        self.known[number].is_empty()
    }

    pub fn name(&self, number: usize) -> String {
        String::from_utf8_lossy(&self.known[number]).into()
    }
}
