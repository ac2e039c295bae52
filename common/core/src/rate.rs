//! The sample rate of a dataset, and of the ensembles that are trained on it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{CLIP_SAMPLES, SAMPLE_RATE};

/// Samples a second of stored audio. A clip has [`CLIP_SAMPLES`] at any rate, so a higher one shortens it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rate(u32);

/// Text that is not a [`Rate`].
#[derive(Debug, thiserror::Error)]
#[error("a sample rate is a whole number of hertz from {} to {}, such as 32000", Rate::MIN, Rate::MAX)]
pub struct NotRate;

impl Rate {
    /// The lowest, in hertz, of a dataset or of a file.
    pub const MIN: u32 = 1_000;
    /// The highest.
    pub const MAX: u32 = 768_000;

    /// The rate of `hertz` samples a second.
    pub fn new(hertz: u32) -> Result<Self, NotRate> {
        (Self::MIN..=Self::MAX).contains(&hertz).then_some(Self(hertz)).ok_or(NotRate)
    }

    /// Samples a second.
    pub fn hertz(self) -> u32 {
        self.0
    }

    /// A position or length in samples, as seconds.
    pub fn seconds(self, samples: u64) -> f64 {
        samples as f64 / f64::from(self.0)
    }

    /// The sample nearest to a time.
    pub fn samples(self, seconds: f64) -> u64 {
        (seconds * f64::from(self.0)).round_ties_even() as u64
    }

    /// How long a clip lasts.
    pub fn clip_seconds(self) -> f64 {
        self.seconds(CLIP_SAMPLES as u64)
    }
}

impl Default for Rate {
    fn default() -> Self {
        Self(SAMPLE_RATE)
    }
}

impl FromStr for Rate {
    type Err = NotRate;

    fn from_str(text: &str) -> Result<Self, NotRate> {
        Self::new(text.parse().map_err(|_| NotRate)?)
    }
}

/// As `--rate` takes it.
impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
