//! A folder's files, by what they are for.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::Error;
use crate::tree::{Access, Kind, Tree, lossy};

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

/// A folder's files, found before it was known how to read them.
pub(crate) struct Walked {
    folder: PathBuf,
    files: Sorted,
}

impl Walked {
    /// Unless it is no folder on this machine, or cannot be listed.
    pub fn new(folder: &Path) -> Option<Self> {
        let (tree, _) = folder.is_dir().then(|| Tree::locate(folder, &Access::new(false)))?.ok()?;
        Some(Self { files: Sorted::new(tree.files()).ok()?, folder: tree.path })
    }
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
                Kind::Lab | Kind::Text | Kind::Table if path.is_ok() => &mut sorted.texts,
                _ => &mut sorted.others,
            };
            paths.push(path.unwrap_or_else(lossy));
        }
        let Self { audio, hdf5, misnamed, texts, others } = &mut sorted;
        [audio, hdf5, misnamed, texts, others].into_iter().for_each(|paths| paths.par_sort_unstable());
        Ok(sorted)
    }

    pub fn all(tree: &Tree, walked: Option<Walked>) -> Result<Self, Error> {
        match walked {
            Some(Walked { folder, files }) if folder == tree.path => Ok(files),
            _ => Self::new(tree.files()),
        }
    }

    pub fn top(tree: &Tree) -> Result<Self, Error> {
        Self::new(tree.top()?.into_iter().map(|name| Ok(name.into())))
    }
}
