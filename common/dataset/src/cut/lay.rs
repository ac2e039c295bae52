//! Where one recording's clips lie.

use std::collections::HashMap;
use std::ops::Range;

use tutti_core::{CLIP_SAMPLES, Draws, Rate};
use tutti_store::{Marks, Options, Recording};

use crate::source::WHOLE;

const CLIP: u64 = CLIP_SAMPLES as u64;
/// How near to an event the background comes. So it shares no sample with a short event's clip.
const MARGIN: u64 = CLIP / 2;
pub(super) const MAX_MILLION_CLIPS: u64 = 50;

/// Times that differ by this many samples, 5 ms, may be one time that was rounded in two ways.
pub(crate) fn slack(rate: Rate) -> u64 {
    rate.samples(0.005)
}

/// The first sample of each clip that a file keeps, in order. With too many, [`super::cut`] will refuse the file.
pub(crate) fn firsts(marks: &Marks, recording: &Recording, options: &Options) -> Vec<u64> {
    let laid = lay(marks, recording, options, MAX_MILLION_CLIPS * 1_000_000);
    laid.into_iter().flat_map(|laid| laid.clips).map(|(first, _)| first).collect()
}

/// The first sample of the clip that is centred on `samples`, as far as a recording of this `length` allows.
pub(crate) fn centred(samples: &Range<u64>, length: u64) -> u64 {
    samples.start.midpoint(samples.end).saturating_sub(CLIP / 2).min(length.saturating_sub(CLIP))
}

/// One file's clips.
pub(super) struct Laid {
    /// The first sample of each, in order, and the index of its stretch unless it is background.
    pub clips: Vec<(u64, Option<usize>)>,
    pub before_sampling: usize,
    /// The stretches that gave none.
    pub lost: Vec<usize>,
}

/// Unless there would be more than `most` clips.
pub(super) fn lay<P>(marks: &Marks, recording: &Recording<P>, options: &Options, most: u64) -> Option<Laid> {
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
pub(super) fn gaps(marks: &Marks, length: u64, events: bool) -> Vec<Range<u64>> {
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
