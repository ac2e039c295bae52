//! Telling that a source is as it was read, in a fraction of the time that reading it again takes.
//!
//! A reading depends on its flags, on which files there are, on what the label files say, and on the audio. A
//! dataset's *survey* covers the first three by an *outline*, and the audio by each file's stamp.

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use tutti_core::{Digest, Draws};
use tutti_store::{Files, Landmarks, Named, Roster};

use crate::source::Found;
use crate::tree::{Access, Tree, landmarks};
use crate::{Source, blocking};

/// Whether reading `source` again would give the clips of `dataset`. No audio is opened.
pub async fn is_unchanged(dataset: Arc<Roster>, source: &Source) -> bool {
    let Some(survey) = dataset.survey.filter(|_| dataset.options == source.options) else { return false };
    let (access, source) = (Access::new(source.instance_credentials), source.clone());
    let (own, stored) = (access.clone(), dataset.clone());
    let stamps = blocking(move || {
        let (tree, _) = Tree::locate(Path::new(&stored.folder), &own).ok()?;
        tree.index().ok()?;
        let (names, skipped) = (stored.files.names(), &stored.skipped);
        let facts = tree.facts_of_each((0..names.len()).into_par_iter().map(|index| names.path(index)));
        let shares = facts.enumerate().map(|(index, facts)| Some(share(index, facts?.stamp)));
        let files = shares.try_reduce(|| 0, |a, b| Some(a.wrapping_add(b)))?;
        Some((files, Vec::from_iter(skipped.iter().filter_map(|file| Some(tree.facts(&file.path)?.stamp)))))
    });
    let outline = blocking(move || {
        let folder = Path::new(&dataset.folder);
        let hold = |known: &&Landmarks| {
            source.path.canonicalize().is_ok_and(|given| given == folder)
                && landmarks::stamp(folder, &known.paths, |_| true) == Some(known.stamp)
        };
        let known = dataset.landmarks.as_ref().filter(hold).map(|known| known.outline);
        known.or_else(|| Found::new(&source, &access).ok()?.outline())
    });
    let (outline, stamps) = futures::join!(outline, stamps);
    outline.zip(stamps).is_some_and(|(outline, (files, skipped))| of(outline, files, &skipped) == survey)
}

/// The survey of a source that gave these files, and skipped others with these stamps.
pub(crate) fn of_reading(outline: Digest, files: &Files, skipped: &[Digest]) -> Digest {
    let shares = files.iter().enumerate().map(|(index, file)| share(index, file.stamp));
    of(outline, shares.fold(0, u64::wrapping_add), skipped)
}

/// What a file adds to the fingerprint of them all. As a sum, that takes no memory and any number of threads.
fn share(index: usize, stamp: Digest) -> u64 {
    let words: [u64; 4] = bytemuck::cast(stamp);
    words.into_iter().fold(Draws::new(index as u64), |draws, word| draws.at(word)).bits()
}

fn of(outline: Digest, files: u64, skipped: &[Digest]) -> Digest {
    // Another release may read the same source in another way.
    let release = Digest::of(env!("CARGO_PKG_VERSION").as_bytes());
    Digest::of(&[&release.0[..], &outline.0, &files.to_le_bytes(), bytemuck::cast_slice(skipped)].concat())
}
