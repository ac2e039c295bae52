//! The HDF5 files of You et al. (2022). Each row is a clip, and its class is known once the file is decoded.

use std::path::Path;

use tutti_audio::DecodeError;
use tutti_core::CLIP_SAMPLES;
use tutti_store::Options;

use super::{Listing, Renames, SourceFault, Stretch, folders};
use crate::words::count;
use crate::{Error, Place};

pub(super) fn read(listing: &mut Listing, files: Vec<String>) -> Result<(), Error> {
    if !listing.options.unlabelled {
        if folders::splits(files.iter().map(String::as_str)) > 1 {
            return Err(Place::new(&listing.source).refuse(SourceFault::SplitFiles(files)));
        }
        let files = count(files.len(), "HDF5 file");
        listing
            .notes
            .push(format!("Labels come from the Y of {files}: [1, 0] is non_vocal, and [0, 1] vocal."));
    }
    files.into_iter().try_for_each(|path| listing.add_whole(path, None))
}

/// Whether each row is vocal, where the file says so.
pub(crate) fn rows(path: &Path) -> Result<Vec<Option<bool>>, DecodeError> {
    let vocal = |y: [f32; 2]| match y {
        [1.0, 0.0] => Ok(false),
        [0.0, 1.0] => Ok(true),
        _ => Err(DecodeError::Layout("a row of its Y is neither [1, 0] nor [0, 1]")),
    };
    tutti_audio::hdf5_labels(path)?.into_iter().map(|y| y.map(vocal).transpose()).collect()
}

/// A stretch for each row. The classes are named as the authors' folders are.
pub(crate) fn stretches(
    rows: &[Option<bool>],
    file: &Place,
    options: &Options,
    renames: &Renames,
) -> Result<Vec<Stretch>, Error> {
    let stretch = |(row, vocal): (usize, &Option<bool>)| {
        let vocal = vocal.filter(|_| !options.unlabelled);
        let class = vocal.map_or("", |vocal| if vocal { "vocal" } else { "non_vocal" });
        let [start, end] = [row, row + 1].map(|row| row as u64 * CLIP_SAMPLES as u64);
        renames.stretch(Stretch::new(start..end, class, file.row(row + 1))).transpose()
    };
    rows.iter().enumerate().filter_map(stretch).collect()
}
