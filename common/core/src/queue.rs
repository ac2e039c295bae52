//! How the clips to label are chosen.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::ParseError;

/// A queue that is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Queue {
    /// How it is ordered.
    pub strategy: Strategy,
    /// The most clips in it.
    pub clips: u32,
    /// The root of the strategy's randomness.
    pub seed: u64,
}

/// The order of a queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// The paper's: the highest bin first, then the least mean probability.
    Bins,
    /// The least mean probability of the class voted for first.
    #[default]
    Confidence,
    /// The most disputed clips, chosen to differ from each other and to come from many recordings.
    Spread,
    /// Any clip is as likely as another.
    Random,
}

impl Strategy {
    /// Each of them.
    pub const ALL: [Self; 4] = [Self::Bins, Self::Confidence, Self::Spread, Self::Random];
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Bins => "bins",
            Self::Confidence => "confidence",
            Self::Spread => "spread",
            Self::Random => "random",
        })
    }
}

impl FromStr for Strategy {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let found = Self::ALL.into_iter().find(|strategy| strategy.to_string() == text);
        found.ok_or_else(|| ParseError::new(text, "a strategy: bins, confidence, spread or random"))
    }
}
