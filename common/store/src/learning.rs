//! What forests are made from.

use serde::{Deserialize, Serialize};
use tutti_methods::learning::{Features, Forest};

use crate::format::{Format, raw};

/// Stored, they have a row for each clip of a [`Part`](crate::Part).
impl Format for Features {
    const KIND: &'static str = "features";
}

impl Format for Forest {
    const KIND: &'static str = "forest";
}

/// VGGish's convolutions, then its dense layers.
#[derive(Debug, Serialize, Deserialize)]
pub struct VggishWeights(pub Vec<VggishLayer>);

impl Format for VggishWeights {
    const KIND: &'static str = "VGGish weights";
}

/// One layer, in PyTorch's layout.
#[derive(Debug, Serialize, Deserialize)]
pub struct VggishLayer {
    /// `[output][input]`, and for a convolution `[row][column]` within that.
    #[serde(with = "raw")]
    pub weights: Vec<f32>,
    /// One for each output.
    #[serde(with = "raw")]
    pub biases: Vec<f32>,
}
