//! Telling that a folder holds the same names and label files as before, without listing it.
//!
//! POSIX has a folder's date change with its entries. Not every file system obeys: a mounted bucket's folders
//! have no real dates, and the root of a FAT disk has none at all.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rayon::prelude::*;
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
    let disk = folder.metadata().ok().filter(|it| it.is_dir())?.dev();
    for _ in 0..2 {
        let (settled, mut paths, mut is_settled) = (SystemTime::now() - TICK, String::new(), true);
        let landmarks = list(folder)?;
        landmarks.iter().for_each(|path| paths.extend([path, "\0"]));
        let stamp = stamp(folder, &paths)?;
        for path in landmarks {
            // Old disks keep only whole seconds.
            let now =
                folder.join(path).metadata().ok().filter(|it| it.dev() == disk && it.ctime_nsec() != 0)?;
            is_settled &=
                UNIX_EPOCH + Duration::new(now.ctime().try_into().ok()?, now.ctime_nsec() as u32) < settled;
        }
        if is_settled {
            return Some((paths, stamp));
        }
        std::thread::sleep(TICK);
    }
    None
}

/// Unless there is a link, which can come to mean something else while no date here changes.
fn list(folder: &Path) -> Option<Vec<String>> {
    let mut paths = vec![".".to_owned()];
    let entries = WalkDir::new(folder).min_depth(1).into_iter();
    for entry in entries.filter_entry(|entry| !is_hidden(entry.file_name().as_encoded_bytes())) {
        let entry = entry.ok().filter(|entry| !entry.path_is_symlink())?;
        if entry.file_type().is_dir() || Kind::of(entry.path()).may_hold_labels() {
            paths.push(entry.path().strip_prefix(folder).ok()?.to_str()?.into());
        }
    }
    paths.sort_unstable();
    Some(paths)
}

/// One digest of the stamps of all these paths, if they are all there.
pub(crate) fn stamp(folder: &Path, paths: &str) -> Option<Digest> {
    let ask = |asker: &mut _, path| Some(Facts::of(&Asker::stat(asker, folder, path)?).stamp);
    let stamps: Option<Vec<_>> = paths.par_split_terminator('\0').map_init(Asker::default, ask).collect();
    Some(Digest::of(bytemuck::cast_slice(&stamps?)))
}
