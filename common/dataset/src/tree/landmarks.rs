//! Telling that a folder holds the same names and label files as before, without listing it.
//!
//! POSIX has a folder's date change with its entries. Not every file system obeys: a mounted bucket's folders
//! have no real dates, and the root of a FAT disk has none at all.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rayon::prelude::*;
use rustix::fs::{FileType, Stat};
use tutti_core::Digest;
use walkdir::WalkDir;

use super::facts::{Asker, Facts};
use super::walk::{Kind, is_hidden};

/// Linux's numbers for ext4, XFS, Btrfs and tmpfs, which do.
const FAITHFUL: [u32; 4] = [0xEF53, 0x5846_5342, 0x9123_683E, 0x0102_1994];
/// Twice the longest tick of the clock that dates changes. A second change within a tick has the first's date.
const TICK: Duration = Duration::from_millis(20);

/// The paths of the folders and the possible label files in `folder`, each ending in a zero byte, and their
/// [`stamp`]. Whatever changes after this returns will change that. There are none where that is not sure.
pub(crate) fn find(folder: &Path) -> Option<(String, Digest)> {
    rustix::fs::statfs(folder).ok().filter(|system| FAITHFUL.contains(&(system.f_type as u32)))?;
    let disk =
        rustix::fs::stat(folder).ok().filter(|it| FileType::from_raw_mode(it.st_mode).is_dir())?.st_dev;
    for _ in 0..2 {
        let settled = (SystemTime::now() - TICK).duration_since(UNIX_EPOCH).ok()?;
        let is_sure = |now: &Stat| {
            let changed = Duration::new(now.st_ctime as u64, now.st_ctime_nsec as u32);
            // Old disks keep only whole seconds.
            now.st_dev == disk && changed.subsec_nanos() != 0 && changed < settled
        };
        let paths = list(folder)?;
        if let Some(stamp) = stamp(folder, &paths, is_sure) {
            return Some((paths, stamp));
        }
        std::thread::sleep(TICK);
    }
    None
}

/// Unless there is a link, which can come to mean something else while no date here changes.
fn list(folder: &Path) -> Option<String> {
    let mut paths = vec![".".to_owned()];
    let entries = WalkDir::new(folder).min_depth(1).into_iter();
    for entry in entries.filter_entry(|entry| !is_hidden(entry.file_name().as_encoded_bytes())) {
        let entry = entry.ok().filter(|entry| !entry.path_is_symlink())?;
        if entry.file_type().is_dir() || Kind::of(entry.path()).may_hold_labels() {
            paths.push(entry.path().strip_prefix(folder).ok()?.to_str()?.into());
        }
    }
    paths.sort_unstable();
    Some(paths.join("\0") + "\0")
}

/// One digest of the stamps of all these paths, if they are all there and `will_do`.
pub(crate) fn stamp(folder: &Path, paths: &str, will_do: impl Fn(&Stat) -> bool + Sync) -> Option<Digest> {
    let ask =
        |asker: &mut _, path| Some(Facts::of(&Asker::stat(asker, folder, path).filter(&will_do)?).stamp);
    let stamps: Option<Vec<_>> = paths.par_split_terminator('\0').map_init(Asker::default, ask).collect();
    Some(Digest::of(bytemuck::cast_slice(&stamps?)))
}
