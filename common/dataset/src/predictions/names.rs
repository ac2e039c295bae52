//! Numbers for the names in a column.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_128;

/// So few names stay in the processor's cache.
const FEW: usize = 4096;

/// Gives each name the next number when it first sees it.
#[derive(Default)]
pub(super) struct Names {
    known: Vec<Box<[u8]>>,
    /// By a name's 128-bit hash. A look-up by the name itself would miss the processor's cache three times, not once.
    numbers: HashMap<u128, usize, foldhash::fast::RandomState>,
    last: usize,
    /// Whether the last name was the one before it, or the next after that.
    in_order: bool,
}

impl Names {
    pub fn number(&mut self, name: &[u8]) -> usize {
        // Most tables go clip by clip or member by member, and a guess spares a look-up its cache misses. In any
        // other order a guess would miss too, and make each look-up wait for the one before.
        let guesses = [self.last, self.last + 1];
        let is_it = |&guess: &usize| self.known.get(guess).is_some_and(|known| **known == *name);
        let guessed = if self.in_order { guesses.into_iter().find(is_it) } else { None };
        let number = guessed.unwrap_or_else(|| {
            *self.numbers.entry(xxh3_128(name)).or_insert_with(|| {
                self.known.push(name.into());
                self.known.len() - 1
            })
        });
        self.give(number)
    }

    fn give(&mut self, number: usize) -> usize {
        self.in_order = [self.last, self.last + 1].contains(&number);
        self.last = number;
        number
    }

    /// [`Self::number`] for each of a few `cells`. `spell` gives a cell's name, and may write it in its second argument.
    pub fn number_each<T>(
        &mut self,
        cells: &[T],
        spell: impl for<'a> Fn(&'a T, &'a mut String) -> &'a [u8],
        numbers: &mut Vec<usize>,
    ) {
        let mut written = String::new();
        if self.in_order || self.known.len() <= FEW {
            return numbers.extend(cells.iter().map(|cell| self.number(spell(cell, &mut written))));
        }
        // In a loop that does nothing else, the look-ups wait for memory together.
        let hashes = Vec::from_iter(cells.iter().map(|cell| xxh3_128(spell(cell, &mut written))));
        let found = Vec::from_iter(hashes.iter().map(|hash| self.numbers.get(hash).copied()));
        numbers.extend(cells.iter().zip(found).map(|(cell, found)| match found {
            Some(number) => self.give(number),
            None => self.number(spell(cell, &mut written)),
        }));
    }

    pub fn is_blank(&self, number: usize) -> bool {
        self.known[number].is_empty()
    }

    pub fn name(&self, number: usize) -> String {
        String::from_utf8_lossy(&self.known[number]).into()
    }
}
