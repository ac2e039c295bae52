//! From a source's stretches to its clips, refusing those that contradict each other or their audio.

mod lay;

use std::collections::BTreeSet;

use indexmap::IndexMap;
use tutti_core::Rate;
use tutti_store::{Clip, FileRef, Files, Options};

use self::lay::{MAX_MILLION_CLIPS, gaps, lay};
pub(crate) use self::lay::{centred, firsts, slack};
use crate::source::checks::check_one_class_at_a_time;
use crate::source::{Entry, Stretch, WHOLE};
use crate::words::{list, note};
use crate::{Error, Fault, Place, SourceFault};

/// The indices of the files that hold each recording, in the order of the first of them.
fn holders(files: &Files) -> impl Iterator<Item = Vec<usize>> {
    let mut holders = IndexMap::<_, Vec<usize>, foldhash::fast::RandomState>::default();
    files
        .iter()
        .enumerate()
        .for_each(|(index, file)| holders.entry(file.recording.digest).or_default().push(index));
    holders.into_values()
}

/// Each file whose audio an earlier one holds too, and that one.
pub fn copies(files: &Files) -> Vec<[FileRef<'_>; 2]> {
    let pairs =
        |holders: Vec<usize>| (1..holders.len()).map(move |n| [holders[n], holders[0]].map(|i| files.at(i)));
    holders(files).flat_map(pairs).collect()
}

/// Each clip, without its label yet, and its source's class. There is an entry for each file.
///
/// A clip that several files hold goes with the first of them.
pub(crate) fn cut<'a>(
    source: &Place,
    files: &Files,
    entries: &'a [Entry],
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Vec<(Clip, Option<&'a str>)>, Error> {
    let too_many = || source.refuse(SourceFault::TooManyClips(MAX_MILLION_CLIPS));
    let (mut clips, mut lost, mut stretches, mut all) = (Vec::new(), Vec::new(), 0, 0);
    for holders in holders(files) {
        if holders.len() > 1 {
            check_copies(
                holders.iter().map(|&index| &entries[index]),
                files.at(holders[0]).recording.samples,
                options,
            )?;
        }
        let mut found = Vec::new();
        for index in holders {
            let (file, entry) = (files.at(index), &entries[index]);
            entry.stretches.iter().try_for_each(|stretch| check_end(file, stretch, options.rate))?;
            let room = MAX_MILLION_CLIPS * 1_000_000 - (clips.len() + found.len()) as u64;
            let laid = lay(&entry.marks(), &file.recording, options, room).ok_or_else(too_many)?;
            (stretches, all) = (stretches + entry.stretches.len(), all + laid.before_sampling);
            for stretch in laid.lost.into_iter().map(|stretch| &entry.stretches[stretch]) {
                lost.push((stretch, stretch.samples.start >= file.recording.samples));
            }
            let background = entry.background.as_ref().map(|(class, _)| class.as_str());
            found.extend(laid.clips.into_iter().map(|(first, stretch)| {
                let class = stretch.map_or(background, |stretch| entry.stretches[stretch].class.as_deref());
                (Clip { file: index as u32, first, label: None }, class)
            }));
        }
        found.sort_by_key(|(clip, class)| (clip.first, class.is_none(), clip.file));
        for pair in found.windows(2).filter(|pair| pair[0].0.first == pair[1].0.first) {
            if let [(earlier, Some(other)), (clip, Some(class))] = *pair
                && class != other
            {
                let [place, other_place] =
                    [clip, earlier].map(|clip| Place::new(files.at(clip.file as usize).path));
                let (at, class, other) = (options.rate.seconds(clip.first), class.into(), other.into());
                return Err(place.error(Fault::TwoClasses { at, class, other, other_place }));
            }
        }
        found.dedup_by_key(|(clip, _)| clip.first);
        clips.extend(found);
    }

    let seconds = options.rate.clip_seconds();
    // Background or unlabelled files alone would pass for a dataset that has lost all its events.
    let labelled = || entries.iter().flat_map(|entry| &entry.stretches).filter(|s| s.class.is_some());
    let lost_labels = lost.iter().filter(|(stretch, _)| stretch.class.is_some()).count();
    if clips.is_empty()
        || lost_labels > 0 && lost_labels == labelled().count()
        || stretches > 0 && lost.len() == stretches
    {
        return Err(source.refuse(SourceFault::NoClips(seconds)));
    }
    let why: String = match options.events {
        true => "No clip, as other classes have every clip that could hold them".into(),
        false => {
            format!("Too short for a clip of {} s, unless --events is given", (seconds * 1e3).round() / 1e3)
        }
    };
    for (why, past) in [(why.as_str(), false), ("No clip, as they lie past the end of their audio", true)] {
        let places = lost.iter().filter(|lost| lost.1 == past).map(|(stretch, _)| &stretch.place);
        notes.extend(note(why, "stretch", &Vec::from_iter(places)));
    }
    let kept: BTreeSet<_> = clips.iter().filter_map(|(_, class)| *class).collect();
    let named = labelled().filter_map(|stretch| stretch.class.as_deref());
    let named = named.chain(entries.iter().find_map(|entry| Some(entry.background.as_ref()?.0.as_str())));
    let absent = Vec::from_iter(named.filter(|class| !kept.contains(class)).collect::<BTreeSet<_>>());
    notes.extend((!absent.is_empty()).then(|| format!("These classes have no clips: {}.", list(&absent))));
    notes.extend(options.sample.map(|_| format!("--clips-per-file kept {} of {all} clips.", clips.len())));
    Ok(clips)
}

/// Times in the wrong unit would otherwise give the first class to the whole file.
fn check_end(file: FileRef, stretch: &Stretch, rate: Rate) -> Result<(), Error> {
    let (length, end) = (file.recording.samples, stretch.samples.end);
    // A damaged file may have lost most of its length, but milliseconds are a thousand times too long.
    let longest = if file.flaws.is_empty() { length + rate.samples(2.0) } else { 500 * length };
    if stretch.samples == WHOLE || end <= longest {
        return Ok(());
    }
    let (end, length) = (rate.seconds(end), rate.seconds(length));
    Err(stretch.place.refuse(SourceFault::PastEnd { end, path: file.path.into(), length }))
}

/// Refuses files with the same audio that give some moment of it two classes. Events may overlap one another.
fn check_copies<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    samples: u64,
    options: &Options,
) -> Result<(), Error> {
    let mut all = Vec::new();
    for entry in entries {
        all.extend(entry.stretches.iter().map(|stretch| match options.events && stretch.samples != WHOLE {
            true => Stretch { class: Some("an event".into()), ..stretch.clone() },
            false => stretch.clone(),
        }));
        if let Some((class, place)) = &entry.background {
            let gaps = gaps(&entry.marks(), samples, options.events);
            all.extend(gaps.into_iter().map(|gap| Stretch::new(gap, class, place.clone())));
        }
    }
    check_one_class_at_a_time(all.iter(), options.rate)
}
