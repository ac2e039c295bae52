//! From a source to a dataset.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use tutti_audio::DecodeError;
use tutti_store::{Dataset, Skipped, Store};

use crate::source::{self, Entry, Listing};
use crate::text::{count, note};
use crate::{Error, Fault, Place, Progress, blocking, cut, labels, pack, parts, survey};

/// A dataset, and what the user should know about how it was read.
#[derive(Debug)]
pub struct Prepared {
    /// It is not stored, but its shards and parts are.
    pub dataset: Dataset,
    /// Sentences: what was understood, and what was left out. The skipped files are in the dataset.
    pub notes: Vec<String>,
}

/// Reads a folder, a label table or one audio file, as docs/datasets.md describes.
///
/// `previous` is the version of this dataset that `store` holds: its files are not decoded again, and its
/// imported labels carry over. An unchanged source gives an equal dataset. `progress` is told of each file.
pub async fn prepare(
    store: &Store,
    source: &Path,
    unlabelled: bool,
    previous: Option<&Dataset>,
    progress: Arc<dyn Fn(Progress) + Send + Sync>,
) -> Result<Prepared, Error> {
    let source = source.to_owned();
    // The outline and the stamps come before the reading, so that a change during it shows next time.
    let look = move || {
        let (outline, listing) = (source::outline(&source, unlabelled), source::list(&source, unlabelled)?);
        let stamp = |entry: &Entry| survey::stamp(&listing.folder.join(&entry.path));
        Ok::<_, Error>((outline, listing.entries.par_iter().map(stamp).collect::<Vec<_>>(), listing))
    };
    let (mut outline, stamps, Listing { source, folder, entries, skipped, mut queued, mut notes }) =
        blocking(look).await?;
    let known = previous.map_or(&[][..], |previous| &previous.files);
    let read = pack::pack(store, &folder, &entries, &stamps, known, progress.as_ref()).await?;

    let mut dataset = Dataset {
        source: source.to_string_lossy().into(),
        folder: folder.to_string_lossy().into(),
        unlabelled,
        skipped,
        imported: previous.map(|previous| previous.imported.clone()).unwrap_or_default(),
        audits: previous.map(|previous| previous.audits.clone()).unwrap_or_default(),
        ..Dataset::default()
    };
    let seen: HashSet<_> = dataset.imported.iter().map(|label| (label.clip, &label.class)).collect();
    queued.retain(|label| !seen.contains(&(label.clip, &label.class)));
    dataset.imported.extend(queued);
    let (mut stretches, mut skipped_stamps) = (Vec::new(), Vec::new());
    for ((entry, stamp), file) in entries.into_iter().zip(stamps).zip(read) {
        match file {
            Ok(file) => {
                dataset.files.push(file);
                stretches.push(entry.stretches);
            }
            Err(why) => {
                // A file that is there but could not be read may do better next time, unchanged.
                outline.take_if(|_| stamp.is_some() && matches!(why, DecodeError::Unreadable(_)));
                skipped_stamps.extend(stamp);
                dataset.skipped.push(Skipped { path: entry.path, reason: why.to_string() });
            }
        }
    }
    dataset.survey = outline.map(|outline| survey::of(outline, skipped_stamps.into_iter()));
    dataset.skipped.sort_by(|a, b| a.path.cmp(&b.path));
    check_skipped(&dataset)?;
    notes.extend(flaws(&dataset));

    let clips = cut::cut(&dataset.files, &stretches, &mut notes)?;
    if clips.is_empty() {
        return Err(Place::new(source).error(Fault::NoClips));
    }
    labels::set_clips(&mut dataset, clips)?;
    notes.extend(stranded_labels(&dataset));
    parts::store_parts(store, &mut dataset, previous).await?;
    Ok(Prepared { dataset, notes })
}

/// Whether `source` could be a dataset at all, as a folder of results could not.
pub fn holds_audio(source: &Path) -> bool {
    !matches!(source::list(source, true), Err(Error::Input { fault, .. }) if matches!(*fault, Fault::NoAudio))
}

/// With many files gone, an estimate would be of some other data.
fn check_skipped(dataset: &Dataset) -> Result<(), Error> {
    let (files, total) = (dataset.skipped.len(), dataset.skipped.len() + dataset.files.len());
    let mut causes = BTreeMap::<&String, Vec<&String>>::new();
    dataset.skipped.iter().for_each(|file| causes.entry(&file.reason).or_default().push(&file.path));
    let Some((cause, paths)) = causes.into_iter().max_by_key(|(_, paths)| paths.len()) else { return Ok(()) };
    let (cause, alike, example) = (cause.clone(), paths.len(), paths[0].clone());
    if total == 1 {
        Err(Place::new(Path::new(&dataset.folder).join(example)).error(Fault::Undecodable(cause)))
    } else if files > 1 && files * 10 > total {
        Err(Place::new(&dataset.source).error(Fault::TooManySkipped { files, total, alike, example, cause }))
    } else {
        Ok(())
    }
}

fn flaws(dataset: &Dataset) -> Vec<String> {
    let mut flawed = BTreeMap::<&String, Vec<&String>>::new();
    for file in &dataset.files {
        file.flaws.iter().for_each(|flaw| flawed.entry(flaw).or_default().push(&file.path));
    }
    flawed.iter().filter_map(|(flaw, paths)| note(&format!("Damaged; {flaw}"), "file", paths)).collect()
}

fn stranded_labels(dataset: &Dataset) -> Option<String> {
    let mut stranded: HashSet<_> = dataset.imported.iter().map(|label| label.clip).collect();
    for clip in &dataset.clips {
        stranded.remove(&dataset.id(clip));
    }
    let labels = count(stranded.len(), "imported label");
    (!stranded.is_empty())
        .then(|| format!("Kept but unused, as their clips are gone from the source: {labels}."))
}
