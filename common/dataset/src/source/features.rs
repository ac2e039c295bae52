//! A table of features as a source: each row is the clip in the middle of its stretch.

use std::collections::{BTreeMap, HashSet};

use tutti_store::{Dataset, Store};

use super::{Entry, Listing, WHOLE, tables};
use crate::cut::{centred, slack};
use crate::labels::source_classes;
use crate::words::count;
use crate::{Error, Fault, FeatureFault, FeatureTable, Place};

pub(super) fn read(listing: &mut Listing) -> Result<(), Error> {
    let mut table = FeatureTable::read(&listing.source)?;
    let places = table.places.take();
    let places = places.ok_or_else(|| Place::new(&listing.source).error(FeatureFault::NoPlaces.into()))?;
    listing.notes.append(&mut table.notes);
    listing.options.unlabelled |= !places.has("label");
    listing.options.events = true;
    tables::read(listing, &places, "", None)?;
    for stretch in listing.entries.iter_mut().flat_map(|entry| &mut entry.stretches) {
        if stretch.samples == WHOLE {
            return Err(stretch.place.error(Fault::Missing("start")));
        }
        let middle = stretch.samples.start.midpoint(stretch.samples.end);
        stretch.samples = middle..middle;
    }
    listing.features = Some(table);
    Ok(())
}

/// Gives each of a dataset's clips its row of `table`. There is an entry for each of its files.
pub(crate) async fn attach(
    store: &Store,
    dataset: &mut Dataset,
    entries: &[Entry],
    table: &FeatureTable,
) -> Result<(), Error> {
    let mut wanted = BTreeMap::new();
    for (file, entry) in dataset.files.iter().zip(entries) {
        for stretch in &entry.stretches {
            let (first, row) =
                (centred(&stretch.samples, file.recording.samples), stretch.place.number() - 1);
            wanted.entry((file.recording.digest, stretch.class.as_deref(), first)).or_insert(row);
        }
    }
    // A clip whose place another class has was moved by a few samples.
    let row = |(clip, class)| {
        let (recording, slack) = (dataset.file(&clip).recording.digest, slack(dataset.rate));
        let near = wanted.range(
            (recording, class, clip.first.saturating_sub(slack))..=(recording, class, clip.first + slack),
        );
        *near.min_by_key(|((.., first), _)| first.abs_diff(clip.first)).expect("a row gave the clip").1
    };
    let rows: Vec<usize> = source_classes(dataset).map(row).collect();

    let mut rest = &rows[..];
    for &(_, clips) in &dataset.parts {
        let own = rest.split_off(..clips as usize).expect("the parts hold the clips");
        dataset.features.push(store.put(&table.features.select(own)).await?);
    }
    if !dataset.options.unlabelled {
        dataset.sounds = table.known.sounds_of(&rows);
    }
    let unused = table.features.rows() - HashSet::<_>::from_iter(&rows).len();
    dataset.notes.extend((unused > 0).then(|| {
        format!("Left out, for want of audio or as another row has the same clip: {}.", count(unused, "row"))
    }));
    Ok(())
}
