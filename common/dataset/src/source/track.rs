//! `.lab` files and Audacity's label tracks: a line of `start end class` for each stretch.

use tutti_core::Rate;

use super::{Band, Stretch};
use crate::text::{Times, excerpt, intact, number, trim};
use crate::{Error, Fault, Place};

/// How far down a header may be.
const HEADER_WITHIN: usize = 50;

/// Whether `text` begins as a track does, and not as lyrics or a table do.
pub(crate) fn is_track(text: &str) -> bool {
    lines(text).next().is_some_and(|line| line.times.iter().all(|time| number(time).is_some()))
}

/// Whether some line near the top starts with two times, so that `text` is more likely a spoilt track than lyrics.
pub(super) fn resembles_track(text: &str) -> bool {
    text.lines().take(HEADER_WITHIN).any(|line| {
        let mut words = line.split([' ', '\t', ',', ';', '"']).filter(|word| !word.is_empty());
        let times = [words.next(), words.next()].map(Option::unwrap_or_default);
        let is_time = |time: &&str| number(&time.replace(':', "")).is_some();
        times.iter().all(is_time) && (line.contains('\t') || times.concat().contains(['.', ':']))
            || times.concat().eq_ignore_ascii_case("onsetoffset")
    })
}

/// The stretches in order. Each class is as it was written, and Audacity's may be absent.
pub(crate) fn parse(text: &str, file: &Place, rate: Rate) -> Result<Vec<Stretch>, Error> {
    let mut times = Times::new(rate, false);
    lines(text).filter(|line| !line.is_band()).flat_map(|line| line.times).for_each(|time| times.see(time));
    let mut stretches = Vec::<Stretch>::new();
    for line in lines(text) {
        let (place, [start, end]) = (file.line(line.number), line.times);
        let mut add = || {
            // Only Audacity leaves a label without text, and it writes tabs.
            let is_spaced = !line.text.contains('\t');
            // A score after the class would make a class of each value.
            let scored = line
                .class
                .rsplit_once(' ')
                .is_some_and(|(_, last)| last.contains('.') && number(last).is_some());
            if line.class.contains('\t') || is_spaced && (line.class.is_empty() || scored) {
                return Err(Fault::NotTrackLine(excerpt(line.text)));
            }
            match stretches.last_mut() {
                Some(above) if line.is_band() => above.band = Band::between(end, unquoted(line.class))?,
                _ => {
                    let class = intact(unquoted(line.class))?;
                    stretches.push(Stretch::new(times.between(start, end)?, class, place.clone()));
                }
            }
            Ok(())
        };
        add().map_err(|fault| place.error(fault))?;
    }
    Ok(stretches)
}

struct Line<'a> {
    number: usize,
    text: &'a str,
    times: [&'a str; 2],
    class: &'a str,
}

impl<'a> Line<'a> {
    fn new((number, text): (usize, &'a str)) -> Self {
        // Audacity has no comments, and a class such as C# keeps its sign.
        let text = trim(if text.contains('\t') { text } else { text.split(" #").next().unwrap_or(text) });
        let (start, rest) = word(text);
        let (end, class) = word(rest);
        Self { number, text, times: [start, end].map(unquoted), class }
    }

    /// Not a spreadsheet's error, such as `#REF!` or `#N/A`, in place of a start.
    fn is_comment(&self) -> bool {
        let is_error = self.times[0].ends_with(['!', '?']) || self.times[0] == "#N/A";
        self.text.starts_with('#') && !is_error
    }

    fn is_header(&self) -> bool {
        self.times[0].eq_ignore_ascii_case("start") && self.times[1].eq_ignore_ascii_case("end")
    }

    /// Audacity gives the frequencies of the label above as `\ low high`.
    fn is_band(&self) -> bool {
        self.times[0] == "\\"
    }
}

/// The lines that say something: not comments, headers, or a title above the first header.
fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let all = || (1..).zip(text.lines()).map(Line::new);
    let mut top = all().take(HEADER_WITHIN).take_while(|line| number(line.times[1]).is_none());
    let title = top.position(|line| line.is_header()).unwrap_or(0);
    all().skip(title).filter(|line| !(line.text.is_empty() || line.is_comment() || line.is_header()))
}

/// The first word, and the rest.
fn word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, trim(rest)))
}

/// A spreadsheet may put quotes around any cell.
fn unquoted(cell: &str) -> &str {
    cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).map_or(cell, trim)
}
