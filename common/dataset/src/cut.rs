//! From stretches to clips.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use indexmap::IndexMap;
use tutti_core::{CLIP_SAMPLES, Draws, Rate};
use tutti_store::{Clip, File, Marks, Options, Recording};

use crate::source::checks::check_one_class_at_a_time;
use crate::source::{Entry, Stretch, WHOLE};
use crate::text::{list, note};
use crate::{Error, Fault, Place, SourceFault};

const CLIP: u64 = CLIP_SAMPLES as u64;
/// How near to an event the background comes. So it shares no sample with a short event's clip.
const MARGIN: u64 = CLIP / 2;
const MAX_MILLION_CLIPS: u64 = 50;

/// Times that differ by this many samples, 5 ms, may be one time that was rounded in two ways.
pub(crate) fn slack(rate: Rate) -> u64 {
    rate.samples(0.005)
}

/// The indices of the files that hold each recording, in the order of the first of them.
fn holders(files: &[File]) -> impl Iterator<Item = Vec<usize>> {
    let mut holders = IndexMap::<_, Vec<usize>, foldhash::fast::RandomState>::default();
    files
        .iter()
        .enumerate()
        .for_each(|(index, file)| holders.entry(file.recording.digest).or_default().push(index));
    holders.into_values()
}

/// Each file whose audio an earlier one holds too, and that one.
pub fn copies(files: &[File]) -> Vec<[&File; 2]> {
    let pairs =
        |holders: Vec<usize>| (1..holders.len()).map(move |n| [holders[n], holders[0]].map(|i| &files[i]));
    holders(files).flat_map(pairs).collect()
}

/// Each clip, without its label yet, and its source's class. There is an entry for each file.
///
/// A clip that several files hold goes with the first of them.
pub(crate) fn cut<'a>(
    source: &Place,
    files: &[File],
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
                &files[holders[0]].recording,
                options,
            )?;
        }
        let mut found = Vec::new();
        for index in holders {
            let (file, entry) = (&files[index], &entries[index]);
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
                    [clip, earlier].map(|clip| Place::new(&files[clip.file as usize].path));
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

/// The first sample of each clip that a file keeps, in order. With too many, [`cut`] will refuse the file.
pub(crate) fn firsts(marks: &Marks, recording: &Recording, options: &Options) -> Vec<u64> {
    let laid = lay(marks, recording, options, MAX_MILLION_CLIPS * 1_000_000);
    laid.into_iter().flat_map(|laid| laid.clips).map(|(first, _)| first).collect()
}

/// The first sample of the clip that is centred on `samples`, as far as a recording of this `length` allows.
pub(crate) fn centred(samples: &Range<u64>, length: u64) -> u64 {
    samples.start.midpoint(samples.end).saturating_sub(CLIP / 2).min(length.saturating_sub(CLIP))
}

/// One file's clips.
struct Laid {
    /// The first sample of each, in order, and the index of its stretch unless it is background.
    clips: Vec<(u64, Option<usize>)>,
    before_sampling: usize,
    /// The stretches that gave none.
    lost: Vec<usize>,
}

/// Unless there would be more than `most` clips.
fn lay(marks: &Marks, recording: &Recording, options: &Options, most: u64) -> Option<Laid> {
    let length = recording.samples;
    let hop = options.hop.map_or(CLIP, |hop| options.rate.samples(hop).max(1));
    let run = |samples: &Range<u64>, event| run(samples, length, hop, slack(options.rate), event);
    let stretches = marks.stretches.iter().enumerate();
    let stretches =
        stretches.map(|(n, (samples, _))| (run(samples, options.events && *samples != WHOLE), Some(n)));
    let gaps = marks.background.iter().flat_map(|_| gaps(marks, length, options.events));
    let runs = Vec::from_iter(stretches.chain(gaps.map(|gap| (run(&gap, false), None))));
    runs.iter().try_fold(most, |room, &((_, count), _)| room.checked_sub(count))?;

    let class = |stretch: Option<usize>| stretch.map_or(&marks.background, |n| &marks.stretches[n].1);
    let (mut clips, mut lost, mut taken) = (Vec::new(), Vec::new(), HashMap::new());
    for ((start, count), stretch) in runs {
        let before = clips.len();
        for first in (0..count).map(|n| start + n * hop) {
            // A clip has one class, so an event whose place another class has moves by a few samples.
            let nearby = (0..=slack(options.rate)).flat_map(|by| [first.checked_sub(by), Some(first + by)]);
            let mut nearby = nearby.flatten().filter(|&near| near == first || near + CLIP <= length);
            let free = |&near: &u64| {
                !options.events || *taken.entry(near).or_insert(class(stretch)) == class(stretch)
            };
            clips.extend(nearby.find(free).map(|first| (first, stretch)));
        }
        lost.extend(stretch.filter(|_| clips.len() == before));
    }
    clips.sort_by_key(|&(first, stretch)| (first, class(stretch).is_none()));
    clips.dedup_by_key(|(first, _)| *first);

    let before_sampling = clips.len();
    if let Some(sample) = options.sample.filter(|sample| (sample.clips.get() as usize) < clips.len()) {
        // Each clip draws its own lot, so a larger sample holds the smaller one, and the labels given to that.
        let (draws, kept) =
            (Draws::new(sample.seed).of("clips").of(recording.digest.0), sample.clips.get() as usize);
        clips.select_nth_unstable_by_key(kept, |&(first, _)| (draws.at(first).bits(), first));
        clips.truncate(kept);
        clips.sort_unstable();
    }
    Some(Laid { clips, before_sampling, lost })
}

/// The first sample of a stretch's first clip, and how many follow one another from there by `hop`.
fn run(samples: &Range<u64>, length: u64, hop: u64, slack: u64, event: bool) -> (u64, u64) {
    let (start, end) = (samples.start, samples.end.min(length));
    let covers_all = start <= slack && end + slack >= length;
    match end.checked_sub(start).map(|len| len.checked_sub(CLIP)) {
        None => (0, 0),
        _ if start == length && samples.end > length => (0, 0),
        Some(Some(spare)) => (start + if event { spare % hop / 2 } else { 0 }, spare / hop + 1),
        Some(None) if event => (centred(&(start..end), length), 1),
        Some(None) => (0, u64::from(length < CLIP && covers_all)),
    }
}

/// The time that no stretch covers, or that is well away from every event.
fn gaps(marks: &Marks, length: u64, events: bool) -> Vec<Range<u64>> {
    let margin = if events { MARGIN } else { 0 };
    let widened = marks.stretches.iter().map(|(samples, _)| {
        (samples.start.saturating_sub(margin).min(length), samples.end.saturating_add(margin))
    });
    let mut covered = Vec::from_iter(widened.chain([(length, u64::MAX)]));
    covered.sort_unstable();
    let mut reach = 0;
    let gaps = covered.into_iter().map(|(start, end)| {
        let gap = reach..start;
        reach = end.max(reach);
        gap
    });
    gaps.filter(|gap| !gap.is_empty()).collect()
}

/// Times in the wrong unit would otherwise give the first class to the whole file.
fn check_end(file: &File, stretch: &Stretch, rate: Rate) -> Result<(), Error> {
    let (length, end) = (file.recording.samples, stretch.samples.end);
    // A damaged file may have lost most of its length, but milliseconds are a thousand times too long.
    let longest = if file.flaws.is_empty() { length + rate.samples(2.0) } else { 500 * length };
    if stretch.samples == WHOLE || end <= longest {
        return Ok(());
    }
    let (end, length) = (rate.seconds(end), rate.seconds(length));
    Err(stretch.place.refuse(SourceFault::PastEnd { end, path: file.path.clone(), length }))
}

/// Refuses files with the same audio that give some moment of it two classes. Events may overlap one another.
fn check_copies<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    recording: &Recording,
    options: &Options,
) -> Result<(), Error> {
    let mut all = Vec::new();
    for entry in entries {
        all.extend(entry.stretches.iter().map(|stretch| match options.events && stretch.samples != WHOLE {
            true => Stretch { class: Some("an event".into()), ..stretch.clone() },
            false => stretch.clone(),
        }));
        if let Some((class, place)) = &entry.background {
            let gaps = gaps(&entry.marks(), recording.samples, options.events);
            all.extend(gaps.into_iter().map(|gap| Stretch::new(gap, class, place.clone())));
        }
    }
    check_one_class_at_a_time(all.iter(), options.rate)
}
