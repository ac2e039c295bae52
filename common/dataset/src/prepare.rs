//! From a source to a dataset.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use rayon::prelude::*;
use tutti_core::Digest;
use tutti_store::{Batch, Dataset, File, Landmarks, Options, Order, Packed, Skipped, Store};

use crate::pack::{self, Known, Reader};
use crate::source::{Entry, Found, Listing, features, hdf5};
use crate::tree::{Access, Facts, landmarks};
use crate::words::{count, note};
use crate::{Error, Place, Progress, Source, SourceFault, blocking, cut, labels, parts, space, survey};

/// The most that a worker fetches for one task, unless one file is larger.
const BATCH_BYTES: u64 = 256 << 20;
/// A source is split into at least about this many tasks, of this least and this most files.
const BATCHES: (usize, usize, usize) = (64, 16, 1000);

/// Reads a source in this process, as docs/datasets.md describes. [`Listed`] has the steps one by one.
pub async fn prepare(store: &Store, source: &Source, previous: Option<&Dataset>) -> Result<Dataset, Error> {
    let listed = Listed::new(source, previous).await?;
    let packed = listed.decode(store, &std::env::temp_dir(), &|_| ()).await?;
    listed.finish(store, packed).await
}

/// A source whose files are listed and whose labels are checked. None of its audio has been opened.
pub struct Listed<'a> {
    listing: Listing,
    asked: Options,
    outline: Option<Digest>,
    landmarks: Option<Landmarks>,
    /// One for each entry.
    orders: Vec<Order>,
    previous: Option<&'a Dataset>,
}

impl<'a> Listed<'a> {
    /// `previous` is the version of this dataset that the store holds: its files are not decoded again, and
    /// its imported labels carry over. An untouched source gives an equal dataset.
    pub async fn new(source: &Source, previous: Option<&'a Dataset>) -> Result<Self, Error> {
        let (access, asked, source) =
            (Access::new(source.instance_credentials), source.options.clone(), source.clone());
        // The outline and the stamps come before the reading, so that a change during it shows next time.
        let look = move || {
            let landmarks = source.options.audio.is_none().then(|| landmarks::find(&source.path)).flatten();
            let found = Found::new(&source, &access)?;
            let (outline, listing) = (found.outline(), found.list()?);
            let landmarks =
                landmarks.zip(outline).map(|((paths, stamp), outline)| Landmarks { paths, stamp, outline });
            let order = |(facts, entry): (Option<Facts>, &Entry)| Order {
                path: entry.path.clone(),
                stamp: facts.map(|facts| facts.stamp),
                bytes: facts.map_or(0, |facts| facts.bytes),
                marks: listing.options.sample.map(|_| entry.marks()),
            };
            let facts = listing.tree.facts_of_each(listing.entries.par_iter().map(|entry| &*entry.path));
            let orders = facts.zip(&listing.entries).map(order).collect();
            Ok::<_, Error>((outline, landmarks, orders, listing))
        };
        let (outline, landmarks, orders, listing) = blocking(look).await?;
        Ok(Self { listing, asked, outline, landmarks, orders, previous })
    }

    /// Refuses a source whose new audio would take more than `free` bytes of the store.
    pub async fn check_space(&self, free: u64, scratch: &Path) -> Result<(), Error> {
        let (Listing { source, tree, options, .. }, known) = (&self.listing, self.known());
        // A file that was only moved or touched will not be stored again, and its name is the only sign of that.
        let earlier = self.previous.iter().filter(|previous| previous.options == self.asked);
        let earlier = earlier.flat_map(|previous| previous.files.iter());
        let earlier: HashSet<_> = earlier.map(|file| Path::new(file.path).file_name()).collect();
        let mut new = self.new_orders(&known);
        new.retain(|order| !earlier.contains(&Path::new(&order.path).file_name()));
        match space::shortfall(tree, &new, options, free, scratch).await? {
            Some(needed) => Err(Place::new(source).refuse(SourceFault::NoSpace { needed, free })),
            None => Ok(()),
        }
    }

    /// Decodes its files here. One from a bucket passes through `scratch`. `progress` is told of each.
    pub async fn decode(
        &self,
        store: &Store,
        scratch: &Path,
        progress: &(dyn Fn(Progress) + Send + Sync),
    ) -> Result<Packed, Error> {
        let reader = Reader { store, tree: &self.listing.tree, known: self.known(), scratch, pulse: &|| () };
        pack::pack(&reader, &self.orders, progress).await
    }

    /// The same work as tasks for workers. There are none if its audio is on this machine, or is all stored.
    pub fn batches(&self) -> Vec<Batch> {
        let Listing { tree, options, .. } = &self.listing;
        let new = if tree.is_bucket() { self.new_orders(&self.known()) } else { Vec::new() };
        let (files, mut bytes) = ((new.len() / BATCHES.0).clamp(BATCHES.1, BATCHES.2), 0);
        let mut batches = Vec::<Batch>::new();
        for order in new {
            bytes += order.bytes;
            match batches.last_mut() {
                Some(batch) if batch.orders.len() < files && bytes <= BATCH_BYTES => {
                    batch.orders.push(order.clone())
                }
                _ => {
                    let (release, folder) =
                        (env!("CARGO_PKG_VERSION").into(), tree.path.to_string_lossy().into());
                    batches.push(Batch {
                        release,
                        folder,
                        options: options.clone(),
                        orders: vec![order.clone()],
                    });
                    bytes = order.bytes;
                }
            }
        }
        batches
    }

    /// What [`Self::decode`] would give, from what the workers made of each batch, unless files are missing.
    pub fn gather(&self, batches: Vec<Packed>) -> Option<Packed> {
        let (known, mut new) = (self.known(), batches.into_iter().flat_map(|packed| packed.0));
        let file = |order| known.untouched(order).map(Ok).or_else(|| new.next());
        self.orders.iter().map(file).collect::<Option<_>>().map(Packed)
    }

    /// Cuts the decoded files into clips. The dataset is not stored, but its shards and parts are.
    pub async fn finish(self, store: &Store, packed: Packed) -> Result<Dataset, Error> {
        let Self { listing, asked, mut outline, landmarks, orders, previous } = self;
        let Listing { source, tree, options, renames, entries, skipped, queued, mut notes, features } =
            listing;
        let mut dataset = Dataset {
            source: source.to_string_lossy().into(),
            folder: tree.path.to_string_lossy().into(),
            rate: options.rate,
            options: asked,
            skipped,
            imported: previous.map(|previous| previous.imported.clone()).unwrap_or_default(),
            audits: previous.map(|previous| previous.audits.clone()).unwrap_or_default(),
            ..Dataset::default()
        };
        labels::take_queued(&mut dataset, queued);
        let (mut read, mut skipped_stamps) = (Vec::new(), Vec::new());
        for ((mut entry, Order { stamp, .. }), file) in entries.into_iter().zip(orders).zip(packed.0) {
            match file {
                Ok(file) => {
                    if !file.rows.is_empty() {
                        entry.stretches =
                            hdf5::stretches(&file.rows, &tree.place(&file.path), &options, &renames)?;
                    }
                    dataset.files.push(File { group: entry.group.take(), ..file });
                    read.push(entry);
                }
                Err(why) => {
                    outline.take_if(|_| stamp.is_some() && why.for_now);
                    skipped_stamps.extend(stamp);
                    dataset.skipped.push(Skipped { path: entry.path, reason: why.reason });
                }
            }
        }
        dataset.survey = outline.map(|outline| survey::of_reading(outline, &dataset.files, &skipped_stamps));
        dataset.landmarks = outline.and(landmarks);
        dataset.skipped.sort_by(|a, b| a.path.cmp(&b.path));
        check_skipped(&dataset)?;
        notes.extend(renames.unmet().into_iter().chain(flaws(&dataset)));

        let clips = cut::cut(&Place::new(source), &dataset.files, &read, &options, &mut notes)?;
        if dataset.options.events && options.background.is_none() {
            notes.push("The time between events gives no clips; --background CLASS cuts it too.".into());
        }
        labels::set_clips(&mut dataset, clips)?;
        notes.extend(stranded_labels(&dataset));
        dataset.notes = notes;
        parts::store_parts(store, &mut dataset, previous).await?;
        if let Some(table) = features {
            features::attach(store, &mut dataset, &read, &table).await?;
        }
        Ok(dataset)
    }

    fn known(&self) -> Known<'_> {
        let Listing { options, renames, .. } = &self.listing;
        let previous = self.previous.filter(|previous| previous.rate == options.rate);
        Known::new(previous.map(|previous| &previous.files), options, renames)
    }

    fn new_orders(&self, known: &Known) -> Vec<&Order> {
        self.orders.iter().filter(|order| known.untouched(order).is_none()).collect()
    }
}

/// With many files gone, an estimate would be of some other data.
fn check_skipped(dataset: &Dataset) -> Result<(), Error> {
    let (files, total) = (dataset.skipped.len(), dataset.skipped.len() + dataset.files.len());
    let mut causes = BTreeMap::<&String, Vec<&String>>::new();
    dataset.skipped.iter().for_each(|file| causes.entry(&file.reason).or_default().push(&file.path));
    let Some((cause, paths)) = causes.into_iter().max_by_key(|(_, paths)| paths.len()) else { return Ok(()) };
    let (cause, alike, example) = (cause.clone(), paths.len(), paths[0].clone());
    if total == 1 {
        Err(Place::new(Path::new(&dataset.folder).join(example)).refuse(SourceFault::Undecodable(cause)))
    } else if files * 10 > total {
        Err(Place::new(&dataset.source).refuse(SourceFault::TooManySkipped {
            files,
            total,
            alike,
            example,
            cause,
        }))
    } else {
        Ok(())
    }
}

fn flaws(dataset: &Dataset) -> Vec<String> {
    let mut flawed = BTreeMap::<&String, Vec<&str>>::new();
    for file in dataset.files.iter() {
        file.flaws.iter().for_each(|flaw| flawed.entry(flaw).or_default().push(file.path));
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
