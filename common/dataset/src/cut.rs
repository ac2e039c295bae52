//! From stretches to clips.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use tutti_core::{CLIP_SAMPLES, Rate};
use tutti_store::{Clip, File};

use crate::source::{SLACK, Stretch, WHOLE, check_one_class_at_a_time};
use crate::text::{list, note};
use crate::{Error, Fault};

const CLIP: u64 = CLIP_SAMPLES as u64;

/// Each clip, without its label yet, and its source's class. `stretches` has a list for each file.
///
/// A clip that several files hold goes with the first of them.
pub(crate) fn cut<'a>(
    files: &[File],
    stretches: &'a [Vec<Stretch>],
    notes: &mut Vec<String>,
) -> Result<Vec<(Clip, Option<&'a str>)>, Error> {
    let (mut recordings, mut positions, mut copies) = (Vec::<Vec<usize>>::new(), HashMap::new(), Vec::new());
    for (index, file) in files.iter().enumerate() {
        match positions.entry(file.recording.digest) {
            Entry::Vacant(position) => {
                position.insert(recordings.len());
                recordings.push(vec![index]);
            }
            Entry::Occupied(position) => {
                let holders = &mut recordings[*position.get()];
                copies.push(format!("{}, like {}", file.path, files[holders[0]].path));
                holders.push(index);
            }
        }
    }

    let (mut clips, mut short) = (Vec::new(), Vec::new());
    for holders in recordings {
        check_one_class_at_a_time(holders.iter().flat_map(|&index| &stretches[index]))?;
        let mut found = Vec::new();
        for (index, stretch) in
            holders.iter().flat_map(|&index| stretches[index].iter().map(move |s| (index, s)))
        {
            let before = found.len();
            let clip = |first| (Clip { file: index as u32, first, label: None }, stretch.class.as_deref());
            found.extend(firsts(&files[index], stretch)?.map(clip));
            if found.len() == before {
                short.push(&stretch.place);
            }
        }
        found.sort_by_key(|(clip, class)| (clip.first, class.is_none(), clip.file));
        found.dedup_by_key(|(clip, _)| clip.first);
        clips.extend(found);
    }

    notes.extend(note("The same audio as another file, whose clips count once", "file", &copies));
    notes.extend(note("Too short for a clip of 2 s", "stretch", &short));
    let empty: Vec<_> =
        files.iter().zip(stretches).filter(|(_, s)| s.is_empty()).map(|(f, _)| &f.path).collect();
    notes.extend(note("No clips, as its .lab file is empty", "file", &empty));
    let named: BTreeSet<_> =
        stretches.iter().flatten().filter_map(|stretch| stretch.class.as_deref()).collect();
    let kept: BTreeSet<_> = clips.iter().filter_map(|(_, class)| *class).collect();
    let lost: Vec<_> = named.difference(&kept).collect();
    notes.extend((!lost.is_empty()).then(|| format!("These classes have no clips: {}.", list(&lost))));
    Ok(clips)
}

/// The first samples of the whole clips that follow one another from the start of a stretch.
fn firsts(file: &File, stretch: &Stretch) -> Result<impl Iterator<Item = u64> + use<>, Error> {
    let (length, start, end) = (file.recording.samples, stretch.samples.start, stretch.samples.end);
    // Times in the wrong unit would otherwise give the first class to the whole file.
    if stretch.samples != WHOLE && end > length + CLIP && file.flaws.is_empty() {
        let fault = Fault::PastEnd {
            end: Rate::default().seconds(end),
            path: file.path.clone(),
            length: Rate::default().seconds(length),
        };
        return Err(stretch.place.error(fault));
    }
    let padded = length < CLIP && start <= SLACK && end.saturating_add(SLACK) >= length;
    let (start, clips) = if padded { (0, 1) } else { (start, end.min(length).saturating_sub(start) / CLIP) };
    Ok((0..clips).map(move |index| start + index * CLIP))
}
