//! What is refused of a source's labels, whichever files they came from.

use std::ops::Range;

use tutti_audio::FLAT;
use tutti_core::Rate;

use super::{Band, Listing, SourceFault, Stretch, WHOLE};
use crate::classes::{self, MAX_CLASSES};
use crate::cut::slack;
use crate::words::note;
use crate::{Error, Fault, Place};

const MAX_MILLION_LINES: usize = 10;
const USUAL_RATES: [u32; 10] =
    [16_000, 22_050, 32_000, 44_100, 48_000, 96_000, 192_000, 256_000, 384_000, 512_000];

/// A line takes a hundred times its size in memory once it is a stretch.
pub(super) fn check_lines(file: &Place, text: &str) -> Result<(), Error> {
    match text.lines().nth(MAX_MILLION_LINES * 1_000_000) {
        Some(_) => Err(file.error(Fault::ManyLines(MAX_MILLION_LINES))),
        None => Ok(()),
    }
}

/// Gives each class one spelling, drops the files that can give no clip, and checks what is left.
pub(super) fn settle(listing: &mut Listing) -> Result<(), Error> {
    spell(listing)?;
    let Listing { source, options, entries, notes, skipped, .. } = listing;
    let idle = entries.extract_if(.., |entry| entry.stretches.is_empty() && entry.background.is_none());
    let idle = Vec::from_iter(idle.map(|entry| entry.path));
    notes.extend(note(
        "Left out, as nothing in them is labelled; --background gives such time a class",
        "file",
        &idle,
    ));
    if entries.is_empty() && skipped.is_empty() {
        return Err(Place::new(source).refuse(SourceFault::NothingLabelled));
    }

    if let Some(class) = &options.background
        && (!options.filters.is_empty() || options.renames.iter().any(|(_, new)| new.trim().is_empty()))
    {
        notes.push(format!("The time of stretches that --where or --rename leaves out counts as {class:?}."));
    }
    let mut overlap = None;
    for entry in entries.iter_mut() {
        if options.events {
            // A stretch of background is no event, and is cut with the rest of the background.
            let background = entry.background.as_ref().map(|(class, _)| class);
            entry.stretches.retain(|stretch| background.is_none() || stretch.class.as_ref() != background);
        }
        match check_one_class_at_a_time(entry.stretches.iter(), options.rate) {
            Err(Error::Input { place, fault }) if options.events && matches!(*fault, Fault::Source(_)) => {
                overlap.get_or_insert(place);
            }
            checked => checked?,
        }
    }
    notes.extend(
        overlap.map(|at| format!("Events of different classes overlap, as in {at}; each has its own clip.")),
    );
    check_bands(listing)
}

fn spell(Listing { source, entries, .. }: &mut Listing) -> Result<(), Error> {
    let backgrounds = entries.iter().filter_map(|entry| Some(entry.background.as_ref()?.0.as_str())).take(1);
    let stretches = entries.iter().flat_map(|entry| &entry.stretches);
    let spellings = classes::spellings(stretches.filter_map(|s| s.class.as_deref()).chain(backgrounds));
    if spellings.len() > MAX_CLASSES {
        return Err(Place::new(source).error(Fault::TooManyClasses(MAX_CLASSES)));
    }
    for entry in entries.iter_mut() {
        let classes = entry.stretches.iter_mut().filter_map(|stretch| stretch.class.as_mut());
        for class in classes.chain(entry.background.as_mut().map(|(class, _)| class)) {
            class.clone_from(&spellings[class]);
        }
    }
    let mut stretches = entries.iter().flat_map(|entry| &entry.stretches);
    let twins = classes::near_twins(spellings.values());
    let twins =
        twins.map(|(class, other)| (class, Fault::NearTwins { class: class.clone(), other: other.clone() }));
    let joined = || {
        classes::joined(spellings.values()).map(|class| (class, SourceFault::Joined(class.clone()).into()))
    };
    let Some((class, fault)) = twins.or_else(joined) else { return Ok(()) };
    let place = stretches.find(|stretch| stretch.class.as_ref() == Some(class)).map(|s| s.place.clone());
    Err(place.unwrap_or_else(|| Place::new("--background")).error(fault))
}

/// Refuses a sound of which the rate would lose more than half, and tells of those that lose less.
fn check_bands(Listing { options, entries, notes, .. }: &mut Listing) -> Result<(), Error> {
    let (rate, kept) = (options.rate, options.rate.hertz() as f32 / 2.0);
    let bands = entries.iter().flat_map(|entry| &entry.stretches).filter_map(|s| Some((s.band?, &s.place)));
    let above = Vec::from_iter(bands.filter(|(band, _)| band.high > kept));
    let highest = above.iter().map(|(band, _)| band.high).fold(0.0, f32::max);
    let enough = USUAL_RATES
        .into_iter()
        .find(|&rate| f64::from(rate) / 2.0 * FLAT >= highest.into())
        .unwrap_or(Rate::MAX);
    if let Some(&(Band { low, high }, place)) =
        above.iter().find(|(band, _)| band.low.midpoint(band.high) > kept)
    {
        return Err(place.refuse(SourceFault::AboveRate { low, high, rate, enough }));
    }
    let places = Vec::from_iter(above.iter().map(|(_, place)| place));
    notes.extend(note(
        &format!("Partly above {kept} Hz, which --rate {enough} would keep"),
        "stretch",
        &places,
    ));
    Ok(())
}

/// Refuses stretches of one recording that give some moment two classes.
pub(crate) fn check_one_class_at_a_time<'a>(
    stretches: impl Iterator<Item = &'a Stretch>,
    rate: Rate,
) -> Result<(), Error> {
    let mut labelled: Vec<_> = stretches.filter_map(|s| Some((s, s.class.as_ref()?))).collect();
    labelled.sort_by_key(|(stretch, _)| stretch.samples.start);
    let Some(mut furthest) = labelled.first().copied() else { return Ok(()) };
    for (stretch, class) in labelled {
        let (Range { start, end }, (earlier, other)) = (stretch.samples.clone(), furthest);
        if class != other && end.min(earlier.samples.end) > start + slack(rate) {
            let (class, other, other_place) = (class.clone(), other.clone(), earlier.place.clone());
            let fault = Fault::TwoClasses { at: rate.seconds(start), class, other, other_place };
            let timed = stretch.samples != WHOLE || earlier.samples != WHOLE;
            return Err(stretch.place.error(if timed {
                SourceFault::Overlap(fault.into()).into()
            } else {
                fault
            }));
        }
        if end > earlier.samples.end {
            furthest = (stretch, class);
        }
    }
    Ok(())
}
