//! Splitting a dataset, for users who give no validation set.

use std::collections::{BTreeMap, HashMap};

use tutti_core::Draws;
use tutti_store::{Clip, Dataset, Files, Store};

use crate::training::{check_classes, check_source_labels, source_class};
use crate::{Error, Fault, Place, labels, parts};

/// The share of each class to hold out.
const SHARE: f64 = 0.2;
/// Shares this near are all equally good, so that the seed decides between them.
const NEAR_ENOUGH: f64 = 0.03;
/// How many random orders to choose in. With few recordings, one order may land far from the share.
const ATTEMPTS: u64 = 16;

/// Splits a dataset into one for training and one for validation, and stores their parts.
///
/// About a fifth of each class's source-labelled clips is held out, by whole recordings or groups. Every class
/// stays in training, and is in validation too where it can be. The choice depends on the audio, the labels and
/// `seed`, and not on the names or the order of the files.
pub async fn hold_out(store: &Store, dataset: &Dataset, seed: u64) -> Result<(Dataset, Dataset), Error> {
    check_classes(dataset)?;
    check_source_labels(dataset)?;
    let (units, draws) = (units(dataset), Draws::new(seed).of("hold out"));
    let splits = (0..ATTEMPTS).map(|attempt| choose(&units, dataset.classes.len(), draws.at(attempt)));
    let best = splits.min_by(|a, b| a.badness().total_cmp(&b.badness()));
    let mut held = vec![false; dataset.files.len()];
    best.iter().flat_map(|split| &split.files).for_each(|&file| held[file] = true);
    if !held.contains(&true) {
        return Err(Place::new(&dataset.source).error(Fault::CannotHoldOut));
    }
    let (mut training, mut validation) =
        (subset(dataset, |file| !held[file])?, subset(dataset, |file| held[file])?);
    parts::store_parts(store, &mut training, Some(dataset)).await?;
    parts::store_parts(store, &mut validation, Some(dataset)).await?;
    Ok((training, validation))
}

/// Files that must stay together.
#[derive(Default)]
struct Unit {
    files: Vec<usize>,
    classes: BTreeMap<usize, Count>,
}

/// The clips of one class.
#[derive(Clone, Copy, Default)]
struct Count {
    labelled: u64,
    from_source: u64,
}

/// The units, in an order that their audio alone decides.
fn units(dataset: &Dataset) -> Vec<Unit> {
    let leaders = leaders(&dataset.files);
    let mut units = HashMap::<usize, Unit>::new();
    leaders.iter().enumerate().for_each(|(file, &leader)| units.entry(leader).or_default().files.push(file));
    for (clip, label) in dataset.clips.iter().filter_map(|clip| Some((clip, clip.label?))) {
        let unit = units.entry(leaders[clip.file as usize]).or_default();
        let count = unit.classes.entry(label.class.into()).or_default();
        count.labelled += 1;
        count.from_source += u64::from(source_class(clip).is_some());
    }
    let mut units: Vec<_> = units.into_values().collect();
    units.sort_by_cached_key(|unit| {
        unit.files.iter().map(|&file| dataset.files.at(file).recording.digest).min()
    });
    units
}

/// For each file, the first of those that it is tied to, through any chain of equal audio and equal groups.
fn leaders(files: &Files) -> Vec<usize> {
    let mut leaders: Vec<_> = (0..files.len()).collect();
    let find = |leaders: &mut Vec<usize>, mut file: usize| {
        while leaders[file] != file {
            leaders[file] = leaders[leaders[file]];
            file = leaders[file];
        }
        file
    };
    let (mut recordings, mut groups) = (HashMap::new(), HashMap::new());
    for (index, file) in files.iter().enumerate() {
        let same_audio = *recordings.entry(file.recording.digest).or_insert(index);
        let same_group = file.group.map_or(index, |group| *groups.entry(group).or_insert(index));
        for other in [same_audio, same_group] {
            let (a, b) = (find(&mut leaders, index), find(&mut leaders, other));
            leaders[a.max(b)] = a.min(b);
        }
    }
    (0..files.len()).map(|file| find(&mut leaders, file)).collect()
}

/// Goes through the units in a random order. Holds out one for each class, rarest first, and then any that bring
/// the shares nearer.
fn choose(units: &[Unit], classes: usize, mut draws: Draws) -> Split {
    let mut units: Vec<_> = units.iter().collect();
    draws.shuffle(&mut units);
    let none = vec![Count::default(); classes];
    let (mut split, mut holders) =
        (Split { total: none.clone(), held: none, files: Vec::new() }, vec![Vec::new(); classes]);
    for (index, unit) in units.iter().enumerate() {
        add(&mut split.total, unit);
        let from_source = unit.classes.iter().filter(|(_, count)| count.from_source > 0);
        from_source.for_each(|(&class, _)| holders[class].push(index));
    }
    let mut rarest_first: Vec<_> = holders.into_iter().enumerate().collect();
    rarest_first.sort_by_key(|(_, holders)| holders.len());

    let mut chosen = vec![false; units.len()];
    for (class, holders) in rarest_first {
        if split.held[class].from_source == 0
            && let Some(index) = holders.into_iter().find(|&index| split.cost(units[index]).is_some())
        {
            chosen[index] = true;
            split.hold(units[index]);
        }
    }
    for (unit, chosen) in units.into_iter().zip(chosen) {
        if !chosen && split.cost(unit).is_some_and(|cost| cost < 0.0) {
            split.hold(unit);
        }
    }
    split
}

struct Split {
    /// The clips of each class.
    total: Vec<Count>,
    held: Vec<Count>,
    /// The files that are held out.
    files: Vec<usize>,
}

impl Split {
    fn hold(&mut self, unit: &Unit) {
        add(&mut self.held, unit);
        self.files.extend(&unit.files);
    }

    /// One for each class that validation lacks, plus the furthest that another's share is from [`SHARE`].
    fn badness(&self) -> f64 {
        let present = || self.held.iter().zip(&self.total).filter(|(held, _)| held.from_source > 0);
        let distances =
            present().map(|(held, total)| (held.from_source as f64 / total.from_source as f64 - SHARE).abs());
        (self.total.len() - present().count()) as f64 + distances.fold(NEAR_ENOUGH, f64::max)
    }

    /// What holding out `unit` adds to the squared distances from [`SHARE`]. None if training would lose a class.
    fn cost(&self, unit: &Unit) -> Option<f64> {
        let cost = |(&class, count): (&usize, &Count)| {
            let (total, held) = (self.total[class], self.held[class]);
            let distance = |clips: u64| (clips as f64 / total.from_source.max(1) as f64 - SHARE).powi(2);
            let change = distance(held.from_source + count.from_source) - distance(held.from_source);
            (held.labelled + count.labelled < total.labelled).then_some(change)
        };
        unit.classes.iter().map(cost).sum()
    }
}

fn add(counts: &mut [Count], unit: &Unit) {
    for (&class, count) in &unit.classes {
        counts[class].labelled += count.labelled;
        counts[class].from_source += count.from_source;
    }
}

/// The dataset of the files that `keep` picks by index, without its parts yet.
fn subset(dataset: &Dataset, keep: impl Fn(usize) -> bool) -> Result<Dataset, Error> {
    let kept: Vec<_> = (0..dataset.files.len()).filter(|&file| keep(file)).collect();
    let mut subset = Dataset {
        source: dataset.source.clone(),
        rate: dataset.rate,
        folder: dataset.folder.clone(),
        options: dataset.options.clone(),
        files: kept.iter().map(|&file| dataset.files.at(file)).collect(),
        imported: dataset.imported.clone(),
        ..Dataset::default()
    };
    let renumbered = |(clip, class): (Clip, _)| {
        Some((Clip { file: kept.binary_search(&(clip.file as usize)).ok()? as u32, ..clip }, class))
    };
    labels::set_clips(&mut subset, labels::source_classes(dataset).filter_map(renumbered).collect())?;
    Ok(subset)
}
