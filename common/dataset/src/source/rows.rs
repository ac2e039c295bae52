//! Label tables: a row of `path,label[,start,end,group]` for each file or stretch.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use tutti_core::{CLIP_SAMPLES, ClipId};
use tutti_store::{Imported, Origin};
use unicode_normalization::UnicodeNormalization;

use super::walk::{self, Kind, portable};
use super::{Entry, Listing, SLACK, Stretch, WHOLE};
use crate::table::{Row, Table};
use crate::text::{Times, list};
use crate::{Error, Fault, classes};

const COLUMNS: [&str; 8] = ["path", "label", "start", "end", "group", "clip", "origin", "predicted"];
/// How many files a search for a mistyped name looks at.
const SEARCHED: usize = 100_000;

pub(super) fn read(listing: &mut Listing, table: &Table, unlabelled: bool) -> Result<(), Error> {
    let ignored: Vec<_> =
        table.columns.iter().filter(|c| !c.is_empty() && !COLUMNS.contains(&c.as_str())).collect();
    // Read without its times, a table of stretches would label whole files.
    if !(table.has("start") && table.has("end"))
        && let Some(column) = table.columns.iter().find(|column| is_time(column))
    {
        return Err(table.header().error(Fault::TimeColumn(column.clone())));
    }
    if !ignored.is_empty() {
        listing.notes.push(format!("Ignored the table's other columns: {}.", list(&ignored)));
    }
    let rows = table.rows(COLUMNS)?;
    if rows.is_empty() {
        return Err(table.place.error(Fault::NoRows));
    }
    // `export-labels` writes these, and as a source's they would be trained on.
    let is_audit = |origin: &str| classes::key(origin) == "audit";
    if rows.iter().any(|row| is_audit(&row.cells[6])) {
        listing
            .notes
            .push("Ignored the labels whose origin is an audit, as those are never trained on.".into());
    }
    let mut times = Times::new(Default::default(), table.delimiter == b';');
    rows.iter().flat_map(|row| &row.cells[2..4]).for_each(|time| times.see(time));

    let mut entries = BTreeMap::new();
    for Row { place, cells: [path, label, start, end, group, clip, origin, guess] } in rows {
        let mut add = || {
            let path = resolve(&listing.folder, &path)?;
            let samples = exact(samples(&times, &start, &end)?, &clip);
            let mut class = if unlabelled || is_audit(&origin) { None } else { classes::named(&label)? };
            // As a source's, the hardest clips' labels would count toward an accuracy.
            let is_queue = classes::key(&origin) == "queue"
                || origin.is_empty() && !guess.is_empty() && !clip.is_empty();
            if let Some(class) = class.take_if(|_| is_queue) {
                if clip.is_empty() {
                    return Err(Fault::Missing("clip"));
                }
                let clip = clip.parse().map_err(Fault::NotClipId)?;
                listing.queued.push(Imported { clip, class, origin: Origin::Queue });
            }
            let entry =
                entries.entry(path.clone()).or_insert(Entry { path, group: None, stretches: Vec::new() });
            entry.stretches.push(Stretch { samples, class, band: None, place: place.clone() });
            let group = classes::key(&group);
            match &entry.group {
                _ if group.is_empty() => {}
                Some(other) if *other != group => {
                    return Err(Fault::TwoGroups { path: entry.path.clone(), group, other: other.clone() });
                }
                _ => entry.group = Some(group),
            }
            Ok(())
        };
        add().map_err(|fault| place.error(fault))?;
    }
    listing.entries = entries.into_values().collect();
    Ok(())
}

fn is_time(column: &str) -> bool {
    const WORDS: [&str; 14] = [
        "start",
        "starttime",
        "begin",
        "onset",
        "tmin",
        "t0",
        "from",
        "end",
        "endtime",
        "stop",
        "offset",
        "tmax",
        "t1",
        "to",
    ];
    column.split(|c: char| !c.is_alphanumeric()).any(|word| WORDS.contains(&word))
}

fn samples(times: &Times, start: &str, end: &str) -> Result<Range<u64>, Fault> {
    match (start, end) {
        ("", "") => Ok(WHOLE),
        ("", _) => Err(Fault::Missing("start")),
        (_, "") => Err(Fault::Missing("end")),
        _ => times.between(start, end),
    }
}

/// An exported row's times are rounded, but its clip id is not.
fn exact(samples: Range<u64>, clip: &str) -> Range<u64> {
    let clip = clip.parse::<ClipId>().ok().map(|id| id.first..id.first.saturating_add(CLIP_SAMPLES as u64));
    let same =
        |clip: &Range<u64>| clip.start.abs_diff(samples.start).max(clip.end.abs_diff(samples.end)) <= SLACK;
    clip.filter(same).unwrap_or(samples)
}

/// The file that a cell names: relative to `folder` if it is under it.
fn resolve(folder: &Path, written: &str) -> Result<String, Fault> {
    if written.is_empty() {
        return Err(Fault::Missing("path"));
    }
    let slashed = written.replace('\\', "/");
    // macOS may store an accent apart from its letter, where a keyboard types them as one.
    let spellings =
        [written.into(), slashed.clone(), slashed.nfc().collect(), slashed.nfd().collect::<String>()];
    let Some(found) = spellings.iter().map(|path| folder.join(path)).find(|path| path.is_file()) else {
        return Err(Fault::NoFile {
            path: written.into(),
            folder: folder.into(),
            likely: likely(folder, &slashed),
        });
    };
    let plain: PathBuf = found.components().filter(|part| *part != Component::CurDir).collect();
    Ok(portable(plain.strip_prefix(folder).unwrap_or(&plain)))
}

/// The audio file under `folder` that a mistyped path most likely means.
fn likely(folder: &Path, written: &str) -> Option<String> {
    let written =
        classes::key(&portable(Path::new(written).strip_prefix(folder).unwrap_or(written.as_ref())));
    let stem = |path: &str| Path::new(path).file_stem().map(ToOwned::to_owned);
    let files = walk::files(folder).take(SEARCHED).flatten().filter(|path| Kind::of(path) == Kind::Audio);
    let scored = files.map(|path| portable(&path)).filter_map(|path| {
        let key = classes::key(&path);
        let other_stem = stem(&key) != stem(&written);
        // No path is that long, and comparing with one would be slow.
        let distance = (written.len() <= 4096).then(|| strsim::osa_distance(&key, &written))?;
        (!other_stem || distance <= 1 + written.len() / 8).then_some((
            distance > 1 && other_stem,
            distance,
            path,
        ))
    });
    scored.min().map(|(.., path)| path)
}
