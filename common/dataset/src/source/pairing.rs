//! Which recordings a label file is named after.

use std::collections::{BTreeMap, HashMap, HashSet};

use rayon::prelude::*;

use crate::classes::key;

/// What programs and people put between a recording's name and its label file's extension.
const ENDINGS: [&str; 5] = ["selections", "table", "audacity", "labels", "label"];

/// How much of a path's folder must be the same for a label file and its audio.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nearness {
    Beside,
    /// As for `labels/a/1.lab` and `audio/a/1.wav`.
    Mirrored,
    Anywhere,
}

/// For those of `texts` that are named after some of `audio`, which. An exact name beats one in another case.
pub(super) fn named_after(
    texts: &[String],
    audio: &[String],
    nearness: Nearness,
    except: &HashSet<usize>,
) -> BTreeMap<usize, Vec<usize>> {
    let mut by_name = HashMap::<(&str, String), Vec<(usize, &str)>>::new();
    for (index, path) in texts.iter().enumerate().filter(|(index, _)| !except.contains(index)) {
        let (folder, name) = nearness.split(path);
        stems(name).for_each(|stem| by_name.entry((folder, key(stem))).or_default().push((index, stem)));
    }
    // Names such as `notes.txt` in every folder say nothing, and pairing them all would take long.
    by_name.retain(|_, texts| nearness == Nearness::Beside || texts.len() <= 16);
    if by_name.is_empty() {
        return BTreeMap::new();
    }
    let matches = audio.par_iter().enumerate().flat_map_iter(|(recording, path)| {
        let ((folder, name), by_name) = (nearness.split(path), &by_name);
        [name, stem(name)].into_iter().flat_map(move |name| {
            let texts = by_name.get(&(folder, key(name))).into_iter().flatten();
            texts.map(move |&(text, stem)| (text, (std::cmp::Reverse(stem.len()), stem != name), recording))
        })
    });
    let mut matches: Vec<_> = matches.collect();
    matches.sort_unstable();
    let best = matches.chunk_by(|a, b| a.0 == b.0).map(|all| {
        let best = all.iter().take_while(|other| other.1 == all[0].1);
        (all[0].0, best.map(|&(.., recording)| recording).collect())
    });
    best.collect()
}

impl Nearness {
    fn split(self, path: &str) -> (&str, &str) {
        let (folder, name) = split(path);
        match self {
            Self::Beside => (folder, name),
            Self::Mirrored => (folder.split_once('/').unwrap_or_default().1, name),
            Self::Anywhere => ("", name),
        }
    }
}

/// The folder, and the file's name.
pub(super) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// The recordings that a label file may be named after: for `a.Table.1.selections.txt`, all before each dot.
fn stems(name: &str) -> impl Iterator<Item = &str> {
    let whole = stem(name);
    let ending = whole.rsplit_once(['.', '_', '-', ' ']);
    let bare = ending.filter(|(_, word)| ENDINGS.iter().any(|ending| word.eq_ignore_ascii_case(ending)));
    let shorter = std::iter::successors(bare.map(|(bare, _)| bare), |name| Some(name.rsplit_once('.')?.0));
    [whole].into_iter().chain(shorter)
}
