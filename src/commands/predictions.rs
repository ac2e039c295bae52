//! Estimates for an ensemble from any framework, from its probabilities alone.

use std::path::{Path, PathBuf};

use tutti_methods::{Estimates, Evidence};

use crate::error::{Error, Result};

pub fn estimate(predictions: &[PathBuf], calibration: &[PathBuf]) -> Result<Estimates> {
    let paths: Vec<&Path> = calibration.iter().chain(predictions).map(PathBuf::as_path).collect();
    let (classes, tallies) = tutti_dataset::tally_predictions(&paths)?;
    let name = |path: &Path| {
        let shared = paths.iter().any(|&other| other != path && other.file_stem() == path.file_stem());
        path.file_stem().filter(|_| !shared).unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
    };
    let sets: Vec<_> =
        paths.iter().zip(tallies).map(|(path, tally)| Evidence::new(name(path), tally)).collect();
    let (calibration, datasets) = sets.split_at(calibration.len());
    tutti_methods::estimate(&classes, calibration, datasets).map_err(Error::mistake)
}
