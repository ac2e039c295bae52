//! A folder's files, by what they are for.

use std::path::PathBuf;

use rayon::prelude::*;

use crate::Error;
use crate::tree::{Kind, Tree, lossy};

/// Each kind is in order of path.
#[derive(Default)]
pub(super) struct Sorted {
    pub audio: Vec<String>,
    pub hdf5: Vec<String>,
    /// Audio whose name is not text.
    pub misnamed: Vec<String>,
    /// Those that may hold labels.
    pub texts: Vec<String>,
    pub others: Vec<String>,
}

impl Sorted {
    pub fn new(files: impl Iterator<Item = Result<PathBuf, Error>>) -> Result<Self, Error> {
        let mut sorted = Self::default();
        for file in files {
            let file = file?;
            let (kind, path) = (Kind::of(&file), file.into_os_string().into_string());
            let paths = match kind {
                Kind::Cover => continue,
                Kind::Audio | Kind::Hdf5 if path.is_err() => &mut sorted.misnamed,
                Kind::Audio => &mut sorted.audio,
                Kind::Hdf5 => &mut sorted.hdf5,
                _ if kind.may_hold_labels() && path.is_ok() => &mut sorted.texts,
                _ => &mut sorted.others,
            };
            paths.push(path.unwrap_or_else(lossy));
        }
        let Self { audio, hdf5, misnamed, texts, others } = &mut sorted;
        [audio, hdf5, misnamed, texts, others].into_iter().for_each(|paths| paths.par_sort_unstable());
        Ok(sorted)
    }

    pub fn top(tree: &Tree) -> Result<Self, Error> {
        Self::new(tree.top()?.into_iter().map(|name| Ok(name.into())))
    }
}
