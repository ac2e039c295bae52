//! Telling that a source is as it was read, in a fraction of the time that reading it again takes.
//!
//! A reading depends on its flags, on which files there are, on what the label files say, and on the audio. A
//! dataset's *survey* covers the first three and the files that were skipped. Each other file has its own stamp.

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use tutti_core::Digest;
use tutti_store::Dataset;

use crate::source::Found;
use crate::tree::{Access, Tree};
use crate::{Source, blocking};

/// Whether reading `source` again would give `dataset` back. No audio is opened.
pub async fn is_current(dataset: Arc<Dataset>, source: &Source) -> bool {
    let Some(survey) = dataset.survey.filter(|_| dataset.options == source.options) else { return false };
    let (access, source) = (Access::new(source.instance_credentials), source.clone());
    blocking(move || {
        let skipped_if_untouched = || {
            let (tree, _) = Tree::locate(Path::new(&dataset.folder), &access).ok()?;
            tree.index().ok()?;
            let stamp = |path: &str| Some(tree.facts(path)?.stamp);
            let untouched = dataset.files.par_iter().all(|file| stamp(&file.path) == Some(file.stamp));
            untouched.then(|| Vec::from_iter(dataset.skipped.iter().filter_map(|file| stamp(&file.path))))
        };
        let (outline, skipped) =
            rayon::join(|| Found::new(&source, &access).ok()?.outline(), skipped_if_untouched);
        outline.zip(skipped).is_some_and(|(outline, skipped)| of(outline, skipped) == survey)
    })
    .await
}

/// The survey of a source, from its outline and the stamps of the files that were skipped, in order of path.
pub(crate) fn of(outline: Digest, skipped: Vec<Digest>) -> Digest {
    // Another release may read the same source in another way.
    let release = Digest::of(env!("CARGO_PKG_VERSION").as_bytes());
    Digest::of(&Vec::from_iter([release, outline].into_iter().chain(skipped).flat_map(|digest| digest.0)))
}
