//! Telling that a source is as it was read, in a fraction of the time that reading it again takes.
//!
//! A reading depends on its flags, on which files there are, on what the label files say, and on the audio. A
//! dataset's *survey* covers the first three and the files that were skipped. Each other file has its own stamp.

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use tokio::task::JoinHandle;
use tutti_core::Digest;
use tutti_store::Dataset;

use crate::source::{Found, Walked};
use crate::tree::{Access, Tree};
use crate::{Source, blocking};

/// A look at a source. It begins with what needs no dataset, so that one can be loaded meanwhile.
pub struct Survey(JoinHandle<Option<Walked>>);

impl Survey {
    /// Starts to list `source`, if it is a folder on this machine.
    pub fn begin(source: &Path) -> Self {
        let source = source.to_owned();
        Self(tokio::task::spawn_blocking(move || Walked::new(&source)))
    }

    /// Whether reading `source` again would give `dataset` back. No audio is opened.
    pub async fn matches(self, dataset: Arc<Dataset>, source: &Source) -> bool {
        let Some(survey) = dataset.survey.filter(|_| dataset.options == source.options) else { return false };
        let (access, source) = (Access::new(source.instance_credentials), source.clone());
        let own = access.clone();
        let skipped_if_untouched = blocking(move || {
            let (tree, _) = Tree::locate(Path::new(&dataset.folder), &own).ok()?;
            tree.index().ok()?;
            let now = tree.facts_of_each(dataset.files.par_iter().map(|file| &*file.path));
            let untouched =
                now.zip(&dataset.files).all(|(now, file)| now.is_some_and(|now| now.stamp == file.stamp));
            let stamps = dataset.skipped.iter().filter_map(|file| Some(tree.facts(&file.path)?.stamp));
            untouched.then(|| Vec::from_iter(stamps))
        });
        let outline = async {
            let walked = self.0.await.ok().flatten();
            blocking(move || Found::new(&source, &access, walked).ok()?.outline()).await
        };
        let (outline, skipped) = futures::join!(outline, skipped_if_untouched);
        outline.zip(skipped).is_some_and(|(outline, skipped)| of(outline, skipped) == survey)
    }
}

/// The survey of a source, from its outline and the stamps of the files that were skipped, in order of path.
pub(crate) fn of(outline: Digest, skipped: Vec<Digest>) -> Digest {
    // Another release may read the same source in another way.
    let release = Digest::of(env!("CARGO_PKG_VERSION").as_bytes());
    Digest::of(&Vec::from_iter([release, outline].into_iter().chain(skipped).flat_map(|digest| digest.0)))
}
