//! Telling that a source is as it was read, in a fraction of the time that reading it again takes.
//!
//! A reading depends on which files there are, on what the label files say, and on the audio. A dataset's
//! *survey* covers the first two and the files that were skipped. Each other file has its own stamp.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use tutti_core::Digest;
use tutti_store::Dataset;

use crate::{blocking, source};

/// Whether reading `source` again would give `dataset` back. No audio is opened.
pub async fn is_current(dataset: Arc<Dataset>, source: &Path) -> bool {
    let (Some(survey), source) = (dataset.survey, source.to_owned()) else { return false };
    blocking(move || {
        let stamp = |path: &str| stamp(&Path::new(&dataset.folder).join(path));
        let (outline, untouched) = rayon::join(
            || source::outline(&source, dataset.unlabelled),
            || dataset.files.par_iter().all(|file| stamp(&file.path) == Some(file.stamp)),
        );
        let skipped = dataset.skipped.iter().filter_map(|file| stamp(&file.path));
        untouched && outline.is_some_and(|outline| of(outline, skipped) == survey)
    })
    .await
}

/// The survey of a source, from its outline and the stamps of the files that were skipped.
pub(crate) fn of(outline: Digest, skipped: impl Iterator<Item = Digest>) -> Digest {
    // Another release may read the same source in another way.
    let release = Digest::of(env!("CARGO_PKG_VERSION").as_bytes());
    unordered([release, outline].into_iter().chain(skipped))
}

/// One digest for several, whatever their order.
pub(crate) fn unordered(digests: impl Iterator<Item = Digest>) -> Digest {
    let sum = digests.fold([0_u128; 2], |sum, digest| {
        let halves: [u128; 2] = bytemuck::cast(digest.0);
        [0, 1].map(|n| sum[n].wrapping_add(halves[n]))
    });
    Digest::of(bytemuck::bytes_of(&sum))
}

/// The digest of what the file system says of a file, if it says anything.
///
/// Size and date alone would not do: clips of one length from an archive with fixed dates share both.
pub(crate) fn stamp(path: &Path) -> Option<Digest> {
    let metadata = fs::metadata(path).ok()?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let dates = [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()];
        let facts = [dates, [metadata.size() as i64, metadata.ino() as i64, 0, 0]];
        Some(Digest::of(bytemuck::bytes_of(&facts)))
    }
    #[cfg(not(unix))]
    {
        let facts = (metadata.len(), metadata.modified().ok()?, metadata.created().ok(), path);
        Some(Digest::of(format!("{facts:?}").as_bytes()))
    }
}
