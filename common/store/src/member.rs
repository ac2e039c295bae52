//! Networks, finished and in training.
//!
//! `tutti-nets` defines the order of the values in each array, and checks their lengths when it loads one.

use serde::{Deserialize, Serialize};

use crate::format::{Format, raw};

/// The trained parameters of a network, or any other quantity with one value for each of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Parameters {
    /// Layer by layer: kernel, bias, then batch norm's gamma and beta.
    #[serde(with = "raw")]
    pub trunk: Vec<f32>,
    /// The dense layer: a column of weights for each class, with the biases as the last row.
    #[serde(with = "raw")]
    pub head: Vec<f32>,
}

/// A trained network.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// Its weights.
    pub weights: Parameters,
    /// Layer by layer: the means, then the variances, that batch norm uses in inference.
    #[serde(with = "raw")]
    pub statistics: Vec<f32>,
    /// The mean training loss of each epoch.
    #[serde(with = "raw")]
    pub losses: Vec<f32>,
}

impl Format for Member {
    const KIND: &'static str = "member";
}

/// A member in training: all that is needed to go on exactly as if it had never stopped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Steps done.
    pub step: u64,
    /// Clips in the training set, which decides where epochs end. Zero before the first step.
    pub examples: u64,
    /// The weights after those steps.
    pub weights: Parameters,
    /// Adadelta's running mean of squared gradients.
    pub gradient_squares: Parameters,
    /// Adadelta's running mean of squared updates.
    pub update_squares: Parameters,
    /// The mean training loss of each finished epoch.
    #[serde(with = "raw")]
    pub losses: Vec<f32>,
    /// The sum of the losses of the unfinished epoch's steps.
    pub loss_sum: f32,
    /// The last pass's share of [`Member::statistics`] so far. Zeros until that pass begins.
    #[serde(with = "raw")]
    pub statistics: Vec<f32>,
}
