//! Asking the file system about files.

use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat, open, stat, statat};
use tutti_core::Digest;

/// What a file system or a bucket says of a file.
#[derive(Clone, Copy)]
pub(crate) struct Facts {
    /// Changes when the file may have.
    pub stamp: Digest,
    pub bytes: u64,
}

impl Facts {
    pub(super) fn of(file: &Stat) -> Self {
        let date = |seconds: i64, nanoseconds| {
            (seconds as u64).wrapping_mul(1_000_000_000).wrapping_add(nanoseconds)
        };
        let (bytes, modified) = (file.st_size as u64, date(file.st_mtime, file.st_mtime_nsec as _));
        // Size and date alone would not do: clips of one length from an archive with fixed dates share both.
        let stamp = [bytes, modified, date(file.st_ctime, file.st_ctime_nsec as _), file.st_ino];
        Self { stamp: bytemuck::cast(stamp), bytes }
    }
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
        let file = self.stat(root, path)?;
        FileType::from_raw_mode(file.st_mode).is_file().then(|| Facts::of(&file))
    }

    pub fn stat(&mut self, root: &Path, path: &'a str) -> Option<Stat> {
        let (folder, name) =
            path.split_at(path.bytes().rposition(|byte| byte == b'/').map_or(0, |slash| slash + 1));
        if self.last.replace(folder) != Some(folder) {
            self.open = None;
        } else if self.open.is_none() {
            let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
            self.open = open(root.join(folder), flags, Mode::empty()).ok();
        }
        match &self.open {
            Some(folder) => statat(folder, name, AtFlags::empty()).ok(),
            None => stat(root.join(path)).ok(),
        }
    }
}
