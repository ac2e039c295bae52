//! Asking the file system about files.

use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, open, stat, statat};
use tutti_core::Digest;

/// What a file system or a bucket says of a file.
#[derive(Clone, Copy)]
pub(crate) struct Facts {
    /// Changes when the file may have.
    pub stamp: Digest,
    pub bytes: u64,
}

/// Keeps a folder open while it is asked about files in it, since following a path takes the system as long
/// as answering.
#[derive(Default)]
pub(super) struct Asker<'a> {
    /// The last file's folder.
    last: Option<&'a str>,
    open: Option<OwnedFd>,
}

impl<'a> Asker<'a> {
    /// Of the file at `path` from `root`, unless there is none, or it is a pipe.
    pub fn facts(&mut self, root: &Path, path: &'a str) -> Option<Facts> {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        if self.last.replace(folder) != Some(folder) {
            self.open = None;
        } else if self.open.is_none() {
            let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
            self.open = open(root.join(folder), flags, Mode::empty()).ok();
        }
        let file = match &self.open {
            Some(folder) => statat(folder, name, AtFlags::empty()),
            None => stat(root.join(path)),
        };
        let file = file.ok().filter(|file| FileType::from_raw_mode(file.st_mode).is_file())?;
        let date = |seconds: i64, nanoseconds| {
            (seconds as u64).wrapping_mul(1_000_000_000).wrapping_add(nanoseconds)
        };
        let (bytes, modified) = (file.st_size as u64, date(file.st_mtime, file.st_mtime_nsec as _));
        // Size and date alone would not do: clips of one length from an archive with fixed dates share both.
        let stamp = [bytes, modified, date(file.st_ctime, file.st_ctime_nsec as _), file.st_ino];
        Some(Facts { stamp: Digest(bytemuck::cast(stamp)), bytes })
    }
}
