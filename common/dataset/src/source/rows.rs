//! Label tables: a row for each file, or for each stretch of one.

use std::collections::BTreeMap;
use std::ops::Range;

use tutti_core::{CLIP_SAMPLES, ClipId, Rate};
use tutti_store::Question;

use super::columns::{Columns, Row, set_group};
use super::paths::Paths;
use super::{Listing, SourceFault, WHOLE};
use crate::cut::slack;
use crate::table::Table;
use crate::text::note;
use crate::{Error, Fault, Stated, labels};

/// How many rows are tried, to see where a table's paths start from.
const PATHS_TRIED: usize = 1000;

/// `base` is the table's folder within the listing's, and `audio` all that is there, if that is known.
pub(super) fn read(
    listing: &mut Listing,
    table: &Table,
    base: &str,
    audio: Option<Vec<String>>,
) -> Result<(), Error> {
    let mut columns = Columns::of(table, listing)?;
    listing.notes.append(&mut columns.notes);
    let mut paths = Paths::new(listing, base, audio.as_deref(), &columns.some_paths(PATHS_TRIED))?;

    let (mut entries, mut queued, mut audited) = (BTreeMap::new(), Vec::new(), false);
    let filtered =
        columns.each_row(listing, |Row { path, mut stretch, group, ours: [clip, origin, guess] }| {
            stretch.samples = exact(stretch.samples, clip, listing.options.rate);
            let stated = Stated::of(origin);
            // `export-labels` writes these, and as a source's they would be trained on.
            let is_audit = stated == Some(Stated::Asked(Question::Audit));
            // As a source's, the hardest clips' labels would count toward an accuracy.
            let is_queue = matches!(stated, Some(Stated::Asked(_))) && !is_audit
                || origin.is_empty() && !guess.is_empty() && !clip.is_empty();
            // A yes or a no is not a class, to be renamed.
            let said = stretch.class.take_if(|_| matches!(stated, Some(Stated::Asked(Question::Has(_)))));
            // This is how DCASE lists a file that has no events.
            let is_silent = stretch.class.is_none() && stretch.samples == WHOLE;
            let mut stretch = match is_silent && listing.options.background.is_some() {
                true => None,
                false => listing.renames.apply(stretch)?,
            };
            // A file whose class is left out need not be there.
            if stretch.is_none() && listing.options.background.is_none() {
                return Ok(());
            }
            let path = paths.resolve(path)?;
            let class =
                stretch.as_mut().filter(|_| is_audit || is_queue).and_then(|stretch| stretch.class.take());
            let class = said.filter(|said| !said.is_empty()).or(class);
            audited |= is_audit;
            if is_queue && !listing.options.unlabelled && (class.is_some() || !clip.is_empty()) {
                if clip.is_empty() {
                    return Err(Fault::Missing("clip"));
                }
                let clip = clip.parse().map_err(Fault::NotClipId)?;
                queued.push(labels::queued(clip, origin, class)?);
            }
            let entry = entries.entry(path.clone()).or_insert_with(|| listing.annotated(path, &table.place));
            entry.stretches.extend(stretch);
            set_group(&mut entry.group, group, &entry.path)
        })?;
    match (filtered.rows, filtered.kept) {
        (0, _) => return Err(table.place.error(Fault::NoRows)),
        (rows, 0) => return Err(table.place.refuse(SourceFault::NoRowsLeft(rows))),
        _ => listing.notes.extend(filtered.notes()),
    }

    let audited =
        audited.then(|| "Ignored the labels whose origin is an audit, as those are never trained on.".into());
    let unlisted = Vec::from_iter(audio.iter().flatten().filter(|path| !entries.contains_key(*path)));
    let unlisted = note("Left out, as the table gives them no row", "audio file", &unlisted);
    listing.notes.extend(audited.into_iter().chain(unlisted));
    listing.skipped.clear();
    (listing.entries, listing.queued) = (entries.into_values().collect(), queued);
    Ok(())
}

/// An exported row's times are rounded, but its clip id is not.
fn exact(samples: Range<u64>, clip: &str, rate: Rate) -> Range<u64> {
    let clip = clip.parse::<ClipId>().ok().map(|id| id.first..id.first.saturating_add(CLIP_SAMPLES as u64));
    let same = |clip: &Range<u64>| {
        clip.start.abs_diff(samples.start).max(clip.end.abs_diff(samples.end)) <= slack(rate)
    };
    clip.filter(same).unwrap_or(samples)
}
