//! Text that people wrote.

use std::io::Read;
use std::ops::Range;
use std::path::Path;

use tutti_core::Rate;

use crate::{Error, Fault, Place};

const MAX_MIB: u64 = 512;
/// The most bytes in a text file.
const MAX_BYTES: u64 = MAX_MIB << 20;

/// A file's text, as [`decode`] gives it.
pub(crate) fn read(path: &Path) -> Result<String, Error> {
    read_start(path, u64::MAX).map_err(|fault| Place::new(path).error(fault))
}

/// The text of its first `bytes`.
pub(crate) fn read_start(path: &Path, bytes: u64) -> Result<String, Fault> {
    let (file, mut read) = (std::fs::File::open(path)?, Vec::new());
    check_size(file.metadata()?.len().min(bytes))?;
    // A pipe has no length to ask for.
    check_size(file.take(bytes.min(MAX_BYTES + 1)).read_to_end(&mut read)? as u64)?;
    Ok(decode(&read))
}

pub(crate) fn check_size(bytes: u64) -> Result<(), Fault> {
    if bytes > MAX_BYTES { Err(Fault::TooLarge(MAX_MIB)) } else { Ok(()) }
}

/// With `\n` ending each line. Bytes that are not text become U+FFFD, which [`intact`] refuses where it matters.
pub(crate) fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n")
}

pub(crate) fn intact(text: &str) -> Result<&str, Fault> {
    if text.contains(char::REPLACEMENT_CHARACTER) { Err(Fault::NotUtf8(excerpt(text))) } else { Ok(text) }
}

/// Without what cannot be seen at either end.
pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{FEFF}' | '\u{200B}' | '\u{1A}'))
}

/// A finite number, with a point or a comma before its decimals.
pub(crate) fn number(text: &str) -> Option<f64> {
    text.parse().or_else(|_| text.replace(',', ".").parse()).ok().filter(|number: &f64| number.is_finite())
}

/// How one file writes seconds. It must see all the file's times before it reads any.
///
/// A comma marks decimals if no time has a point, and something shows that it does not mark thousands:
/// the semicolons between a table's cells, or a time such as `0,500` or `12,5`.
pub(crate) struct Times {
    rate: Rate,
    points: bool,
    not_thousands: bool,
}

impl Times {
    pub fn new(rate: Rate, semicolons: bool) -> Self {
        Self { rate, points: false, not_thousands: semicolons }
    }

    pub fn see(&mut self, time: &str) {
        let decimal =
            |(whole, part): (&str, &str)| whole.starts_with('0') || whole.len() > 3 || part.len() != 3;
        self.points |= time.contains('.');
        self.not_thousands |= time.split_once(',').is_some_and(decimal);
    }

    /// The samples from `start` to `end`.
    pub fn between(&self, start: &str, end: &str) -> Result<Range<u64>, Fault> {
        let samples = self.sample(start)?..self.sample(end)?;
        if samples.end < samples.start {
            return Err(Fault::Reversed { start: start.into(), end: end.into() });
        }
        Ok(samples)
    }

    pub fn sample(&self, time: &str) -> Result<u64, Fault> {
        let seconds = number(time).filter(|seconds| (0.0..1e12).contains(seconds));
        let seconds = seconds.ok_or_else(|| Fault::NotTime(excerpt(time)))?;
        if time.contains(',') && (self.points || !self.not_thousands) {
            return Err(Fault::AmbiguousComma(time.into()));
        }
        Ok(self.rate.samples(seconds))
    }
}

/// As much of `text` as a message should quote.
pub(crate) fn excerpt(text: &str) -> String {
    text.chars().take(100).collect()
}
