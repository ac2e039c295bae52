//! The synthetic sets of `tutti demo`.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use tutti_audio::{Shift, synthesise, wav};
use tutti_core::Draws;

use crate::Error;

/// Folders of two-second WAV files, each with the class subfolders `sing` and `nosing`.
#[derive(Debug)]
pub struct DemoSets {
    /// 256 clips.
    pub train: PathBuf,
    /// 100 others, made in the same way.
    pub validation: PathBuf,
    /// Sets of 100 clips that are less and less like the training set.
    pub shifted: Vec<PathBuf>,
}

const STUDIO: Shift = Shift { voice_drop: 24.0, mimicry: 0.8, reverberation: 0.3, noise: 0.1 };
const SHIFTED: [(&str, Shift); 3] = [
    ("concert-hall", Shift { reverberation: 0.9, ..STUDIO }),
    ("quiet-singer", Shift { voice_drop: 35.0, ..STUDIO }),
    ("noisy-club", Shift { voice_drop: 28.0, mimicry: 1.0, reverberation: 0.6, noise: 0.3 }),
];

/// Writes the demo's sets under `folder`: the same bytes every time.
pub fn write_demo(folder: &Path) -> Result<DemoSets, Error> {
    Ok(DemoSets {
        train: write_set(folder, "train", 256, &STUDIO)?,
        validation: write_set(folder, "validation", 100, &STUDIO)?,
        shifted: SHIFTED
            .iter()
            .map(|(name, shift)| write_set(folder, name, 100, shift))
            .collect::<Result<_, _>>()?,
    })
}

fn write_set(folder: &Path, name: &str, clips: u64, shift: &Shift) -> Result<PathBuf, Error> {
    let set = folder.join(name);
    (0..clips).into_par_iter().try_for_each(|index| {
        let singing = index % 2 == 0;
        let class = set.join(if singing { "sing" } else { "nosing" });
        let path = class.join(format!("{index:03}.wav"));
        let bytes = wav(&synthesise(&Draws::new(0).of(name).at(index), singing, shift));
        // A file that is already right keeps its date, and so its dataset keeps its version.
        if fs::read(&path).is_ok_and(|found| found == bytes) {
            return Ok(());
        }
        fs::create_dir_all(class)
            .and_then(|()| fs::write(&path, bytes))
            .map_err(|cause| Error::Write { path, cause })
    })?;
    Ok(set)
}
