//! The clips one after another in one recording, with a label track: `CLIP (sing?) =`, to be completed.

use tutti_core::{CLIP_SAMPLES, Rate};
use tutti_store::Question;

use super::{Filled, Item, Stated};
use crate::source::track;
use crate::text::{excerpt, trim};
use crate::{Error, Fault, Place};

/// The samples from one clip's start to the next. Silence lies between them.
pub const STRIDE: usize = CLIP_SAMPLES * 3 / 2;

/// The label track for a recording that has one of `items` every [`STRIDE`].
pub fn track(items: &[Item], origin: &Stated, rate: Rate) -> String {
    let line = |(index, item): (usize, &Item)| {
        let [start, end] = [0, CLIP_SAMPLES].map(|offset| rate.seconds((index * STRIDE + offset) as u64));
        // The answer follows the first equals sign.
        let hint =
            item.guess.map_or(origin.to_string(), |(class, _)| format!("{}?", class.replace('=', "＝")));
        format!("{start:.6}\t{end:.6}\t{} ({hint}) =\n", item.clip)
    };
    items.iter().enumerate().map(line).collect()
}

/// Whether `line` is of one of our tracks, which no table's is.
pub(super) fn is_line(line: &str) -> bool {
    track::is_track(line) && line.contains(") =")
}

/// Times play no part, so a label may have been moved.
pub(super) fn read(text: &str, file: &Place) -> Result<Vec<Filled>, Error> {
    let filled = track::parse(text, file, Rate::default())?.into_iter().map(|stretch| {
        let Some(text) = stretch.class else { return Ok(None) };
        let Some((asked, label)) = text.split_once('=') else {
            return Err(stretch.place.error(Fault::NotAnsweredLabel(excerpt(&text))));
        };
        let (clip, hint) = trim(asked).split_once(char::is_whitespace).unwrap_or((trim(asked), ""));
        // A listener may have added remarks, so only brackets that end in a question mark show a guess.
        let first = hint.split(['(', ')']).nth(1).filter(|first| !first.ends_with('?'));
        let audit = first.and_then(Stated::of).filter(Stated::is_audit);
        let stated = audit.or(hint.contains("?)").then_some(Stated::Asked(Question::Queue)));
        Filled::new(&stretch.place, clip, trim(label), stated)
    });
    filled.filter_map(Result::transpose).collect()
}
