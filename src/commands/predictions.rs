//! Estimates for an ensemble from any framework, from its probabilities alone.

use std::path::{Path, PathBuf};

use tracing::warn;
use tutti_methods::{Estimates, Evidence};

use crate::error::{Error, Result};

pub fn estimate(predictions: &[PathBuf], calibration: &[PathBuf]) -> Result<Estimates> {
    let paths: Vec<&Path> = calibration.iter().chain(predictions).map(PathBuf::as_path).collect();
    let (classes, tallies) = tutti_dataset::tally_predictions(&paths)?;
    let name = |path: &Path| {
        let shared = paths.iter().any(|&other| other != path && other.file_stem() == path.file_stem());
        path.file_stem().filter(|_| !shared).unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
    };
    let mut sets = paths.iter().zip(tallies).map(|(path, tally)| Evidence::new(name(path), tally));
    let mut distinct = Vec::<Evidence>::new();
    for set in sets.by_ref().take(calibration.len()) {
        match distinct.iter().find(|earlier| earlier.tally.has_the_labelled_clips_of(&set.tally)) {
            Some(earlier) => {
                warn!("{} has the labelled clips of {}, and they count once", set.name, earlier.name)
            }
            None => distinct.push(set),
        }
    }
    tutti_methods::estimate(&classes, &distinct, &Vec::from_iter(sets)).map_err(Error::mistake)
}
