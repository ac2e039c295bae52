//! The files under a folder, and what their names say that they are.

use std::ffi::OsStr;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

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
        match path.as_ref().extension().and_then(OsStr::to_str).unwrap_or_default().to_lowercase().as_str() {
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
}

/// Whether a file or folder of this name is some program's, and not the user's.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name.starts_with("~$") || name == "__MACOSX" || name == "@eaDir"
}

/// The visible files under `folder`, which is canonical, relative to it. Links are followed unless they lead
/// back up. A link to nothing counts as a file, so that missing audio is reported.
pub(super) fn files(folder: &Path) -> impl Iterator<Item = Result<PathBuf, Error>> {
    let wanted = move |entry: &DirEntry| {
        let hidden = is_hidden(&entry.file_name().to_string_lossy());
        let above = || entry.path().canonicalize().is_ok_and(|target| folder.starts_with(target));
        entry.depth() == 0 || !(hidden || entry.path_is_symlink() && above())
    };
    // Cutting text takes a fraction of the time of comparing components.
    let cut = move |path: &Path| {
        let rest = path.to_str()?.get(folder.as_os_str().len()..)?;
        Some(PathBuf::from(rest.trim_start_matches(MAIN_SEPARATOR)))
    };
    let relative =
        move |path: &Path| cut(path).unwrap_or_else(|| path.strip_prefix(folder).unwrap_or(path).into());
    WalkDir::new(folder).follow_links(true).into_iter().filter_entry(wanted).filter_map(move |entry| {
        match entry {
            Ok(entry) => entry.file_type().is_file().then(|| Ok(relative(entry.path()))),
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                // A loop has no error from the system.
                let cause = error.into_io_error()?;
                if !path.is_symlink() || path.is_dir() {
                    return Some(Err(Place::new(path).error(cause.into())));
                }
                (!path.file_name()?.as_encoded_bytes().starts_with(b".")).then(|| Ok(relative(&path)))
            }
        }
    })
}

/// As text, in which bytes that are not UTF-8 are replaced.
pub(crate) fn portable(path: impl Into<PathBuf>) -> String {
    path.into().into_os_string().into_string().unwrap_or_else(|path| path.to_string_lossy().into())
}
