//! What turns a clip into features.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Digest, Precision};

/// Where the features that a forest learns from come from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Extractor {
    /// Statistics of the clip's log-mel spectra.
    LogMel,
    /// The mean and deviation of its VGGish embeddings, by these stored weights.
    Vggish(Digest),
    /// Its embedding by this stored member.
    Embeddings(Digest, Precision),
    /// The table that its dataset was read from.
    Table,
}

impl Extractor {
    /// The stored object that it needs.
    pub fn weights(self) -> Option<Digest> {
        match self {
            Self::Vggish(weights) | Self::Embeddings(weights, _) => Some(weights),
            Self::LogMel | Self::Table => None,
        }
    }
}

impl fmt::Display for Extractor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::LogMel => f.write_str("log-mel statistics"),
            Self::Vggish(weights) => write!(f, "VGGish {}", weights.short()),
            Self::Embeddings(member, _) => write!(f, "the embeddings of member {}", member.short()),
            Self::Table => f.write_str("a table's features"),
        }
    }
}
