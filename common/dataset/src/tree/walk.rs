//! The files under a folder, and what their names say that they are.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::{Error, Place};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Audio,
    Hdf5,
    /// Can only be one recording's labels.
    Lab,
    /// May be one recording's labels, or a README, or lyrics.
    Text,
    Table,
    /// Comes with music, and is not worth a word.
    Cover,
    Other,
}

impl Kind {
    pub fn of(path: impl AsRef<Path>) -> Self {
        match path
            .as_ref()
            .extension()
            .and_then(OsStr::to_str)
            .unwrap_or_default()
            .to_ascii_lowercase()
            .as_str()
        {
            "wav" | "wave" | "bwf" | "rf64" | "flac" | "ogg" | "oga" | "opus" | "mp3" | "mp2" | "m4a"
            | "m4b" | "mp4" | "aac" | "aif" | "aiff" | "aifc" | "caf" | "mka" | "mkv" | "mov" | "webm" => {
                Self::Audio
            }
            // These have no decoder, but must be counted among the skipped.
            "wma" | "amr" | "3gp" | "ape" | "wv" | "au" | "snd" | "sph" | "ac3" | "w64" => Self::Audio,
            "h5" | "hdf5" | "hdf" => Self::Hdf5,
            "lab" => Self::Lab,
            "txt" | "ann" => Self::Text,
            "csv" | "tsv" | "jsonl" => Self::Table,
            "jpg" | "jpeg" | "png" | "gif" | "bmp" | "webp" => Self::Cover,
            _ => Self::Other,
        }
    }

    pub fn may_hold_labels(self) -> bool {
        matches!(self, Self::Lab | Self::Text | Self::Table)
    }
}

/// Whether a file or folder of this name is some program's, and not the user's.
pub(super) fn is_hidden(name: &[u8]) -> bool {
    matches!(name, [b'.', ..] | [b'~', b'$', ..] | b"__MACOSX" | b"@eaDir")
}

/// The visible files under `folder`, which is canonical, relative to it. Links are followed unless they lead
/// back up. A link to nothing counts as a file, so that missing audio is reported.
pub(super) fn files(folder: &Path) -> impl Iterator<Item = Result<PathBuf, Error>> {
    let wanted = move |entry: &DirEntry| {
        let hidden =
            entry.path().as_os_str().as_bytes().rsplit(|&byte| byte == b'/').next().is_some_and(is_hidden);
        let above = || entry.path().canonicalize().is_ok_and(|target| folder.starts_with(target));
        entry.depth() == 0 || !(hidden || entry.path_is_symlink() && above())
    };
    // Cutting bytes takes a fraction of the time of comparing components.
    let start = folder.join("").as_os_str().len();
    let relative = move |path: &Path| PathBuf::from(OsStr::from_bytes(&path.as_os_str().as_bytes()[start..]));
    WalkDir::new(folder).follow_links(true).into_iter().filter_entry(wanted).filter_map(move |entry| {
        match entry {
            Ok(entry) => {
                (entry.file_type().is_file() && entry.depth() > 0).then(|| Ok(relative(entry.path())))
            }
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                // A loop has no error from the system.
                let cause = error.into_io_error()?;
                if !path.is_symlink() || path.is_dir() {
                    return Some(Err(Place::new(path).error(cause.into())));
                }
                (path != folder && !is_hidden(path.file_name()?.as_bytes())).then(|| Ok(relative(&path)))
            }
        }
    })
}

/// As text, in which bytes that are not UTF-8 are replaced.
pub(crate) fn lossy(path: impl Into<PathBuf>) -> String {
    path.into().into_os_string().into_string().unwrap_or_else(|path| path.to_string_lossy().into())
}
