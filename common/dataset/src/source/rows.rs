//! From a table's rows to stretches, whether it is of many files or of one recording.

use std::ops::Range;

use tutti_core::{CLIP_SAMPLES, ClipId, Rate};
use tutti_store::{Answer, Question};

use super::columns::Columns;
use super::filters::{Filtered, Filters};
use super::{Band, Listing, SourceFault, Stretch, WHOLE};
use crate::classes::key;
use crate::cut::slack;
use crate::text::Times;
use crate::{Error, Fault, Stated, labels};

/// A row that has passed the filters.
pub(super) struct Row<'a> {
    pub path: &'a str,
    /// None if its class is left out, or if it only says that its file is all background.
    pub stretch: Option<Stretch>,
    group: &'a str,
}

impl Row<'_> {
    /// Adds what it says to what is known of the file `path`.
    pub fn add_to(
        self,
        path: &str,
        stretches: &mut Vec<Stretch>,
        group: &mut Option<String>,
    ) -> Result<(), Fault> {
        stretches.extend(self.stretch);
        let new = key(self.group);
        match group {
            _ if new.is_empty() => {}
            Some(other) if *other != new => {
                return Err(
                    SourceFault::TwoGroups { path: path.into(), group: new, other: other.clone() }.into()
                );
            }
            _ => *group = Some(new),
        }
        Ok(())
    }
}

/// All that came of some tables' rows, but for their stretches.
#[derive(Default)]
pub(super) struct Remainder {
    pub filtered: Filtered,
    queued: Vec<Answer>,
    /// Whether any label was an audit's.
    audited: bool,
}

/// Gives `take` each row that passes the filters.
pub(super) fn read(
    columns: &Columns,
    listing: &Listing,
    mut take: impl FnMut(Row) -> Result<(), Fault>,
) -> Result<Remainder, Error> {
    let (Columns { table, indices, .. }, options) = (columns, &listing.options);
    let mut times = Times::new(options.rate, table.delimiter == Some(b';'));
    if indices[0].is_some() {
        table.each_row(&indices[..3], |_, cells| {
            cells.iter().for_each(|time| times.see(time));
            Ok(())
        })?;
    }
    let (mut filters, mut remainder) = (Filters::new(&options.filters), Remainder::default());
    let (in_sequence, mut file) = (columns.is_sequence_without_offsets(), None);
    table.each_row(indices, |place, cells| {
        let (&[start, end, offset, path, label, group, low, high, clip, origin, guess], tested) =
            cells.split_first_chunk().expect("there is an index for each");
        if in_sequence && *file.get_or_insert_with(|| path.to_owned()) != path {
            return Err(SourceFault::NoFileOffset.into());
        }
        if !filters.pass(tested) {
            return Ok(());
        }
        let samples = exact(samples(&times, start, end, offset)?, clip, options.rate);
        let written =
            Stretch { band: Band::between(low, high)?, ..Stretch::new(samples, label, place.clone()) };
        take(Row { path, stretch: remainder.stretch(written, [clip, origin, guess], listing)?, group })
    })?;
    Ok(Remainder { filtered: filters.done, ..remainder })
}

impl Remainder {
    /// The stretch that was `written`, with its class as the source's. In a table that Tutti wrote, the clip's id, the
    /// label's origin and the ensemble's guess may show that the class is not the source's, and then it is kept here.
    fn stretch(
        &mut self,
        mut written: Stretch,
        [clip, origin, guess]: [&str; 3],
        Listing { options, renames, .. }: &Listing,
    ) -> Result<Option<Stretch>, Fault> {
        let stated = Stated::of(origin);
        // `export-labels` writes these, and as a source's they would be trained on.
        let is_audit = stated.as_ref().is_some_and(Stated::is_audit);
        // As a source's, the hardest clips' labels would count toward an accuracy.
        let is_queue = matches!(stated, Some(Stated::Asked(_))) && !is_audit
            || origin.is_empty() && !guess.is_empty() && !clip.is_empty();
        // A yes or a no is not a class, to be renamed.
        let said = written.class.take_if(|_| matches!(stated, Some(Stated::Asked(Question::Has(_)))));
        // This is how DCASE lists a file that has no events.
        let is_silent = written.class.is_none() && written.samples == WHOLE;
        let mut stretch =
            if is_silent && options.background.is_some() { None } else { renames.apply(written)? };
        if stretch.is_none() && options.background.is_none() {
            return Ok(None);
        }
        let class =
            stretch.as_mut().filter(|_| is_audit || is_queue).and_then(|stretch| stretch.class.take());
        let class = said.or(class);
        self.audited |= is_audit;
        if is_queue && !options.unlabelled && (class.is_some() || !clip.is_empty()) {
            if clip.is_empty() {
                return Err(Fault::Missing("clip"));
            }
            self.queued.push(labels::queued(clip.parse().map_err(Fault::NotClipId)?, origin, class)?);
        }
        Ok(stretch)
    }

    pub fn add(&mut self, other: Self) {
        self.filtered.add(other.filtered);
        self.queued.extend(other.queued);
        self.audited |= other.audited;
    }

    pub fn give_to(self, listing: &mut Listing) {
        let audited = "Ignored the labels whose origin is an audit, as those are never trained on.";
        listing.notes.extend(self.filtered.notes(&listing.options.filters));
        listing.notes.extend(self.audited.then(|| audited.into()));
        listing.queued = self.queued;
    }
}

fn samples(times: &Times, start: &str, end: &str, offset: &str) -> Result<Range<u64>, Fault> {
    match (start, end, offset) {
        ("", "", _) => Ok(WHOLE),
        ("", ..) => Err(Fault::Missing("start")),
        (_, "", _) => Err(Fault::Missing("end")),
        (.., "") => times.between(start, end),
        _ => {
            let (Range { start, end }, offset) = (times.between(start, end)?, times.sample(offset)?);
            Ok(offset..offset + (end - start))
        }
    }
}

/// An exported row's times are rounded, but its clip id is not.
fn exact(samples: Range<u64>, clip: &str, rate: Rate) -> Range<u64> {
    let clip = clip.parse::<ClipId>().ok().map(|id| id.first..id.first.saturating_add(CLIP_SAMPLES as u64));
    let same = |clip: &Range<u64>| {
        clip.start.abs_diff(samples.start).max(clip.end.abs_diff(samples.end)) <= slack(rate)
    };
    clip.filter(same).unwrap_or(samples)
}
