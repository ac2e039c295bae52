//! How members are trained, and where.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Draws, ParseError};

/// The number format of activations and products. Weights, sums and statistics are always f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// IEEE single precision.
    F32,
    /// bfloat16.
    Bf16,
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::F32 => "f32",
            Self::Bf16 => "bf16",
        })
    }
}

/// The device that the user asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum DeviceChoice {
    /// A GPU if this build can use one, or else the CPU.
    Auto,
    /// The CPU's cores.
    Cpu,
    /// The GPU with this number, or any GPU.
    Cuda(Option<usize>),
    /// The default Vulkan device, which may be a driver in software. Never chosen by `Auto`.
    Vulkan,
}

impl FromStr for DeviceChoice {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match (text, text.strip_prefix("cuda:").map(str::parse)) {
            ("auto", _) => Ok(Self::Auto),
            ("cpu", _) => Ok(Self::Cpu),
            ("vulkan", _) => Ok(Self::Vulkan),
            ("cuda", _) => Ok(Self::Cuda(None)),
            (_, Some(Ok(index))) => Ok(Self::Cuda(Some(index))),
            _ => Err(ParseError::new(text, "a device: auto, cpu, cuda or cuda:N")),
        }
    }
}

impl TryFrom<String> for DeviceChoice {
    type Error = ParseError;

    fn try_from(text: String) -> Result<Self, ParseError> {
        text.parse()
    }
}

/// What all the members of an ensemble have in common, their data aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    /// Passes over the training set.
    pub epochs: NonZeroU32,
    /// Clips in a step.
    pub batch: NonZeroU32,
    /// The root of all randomness.
    pub seed: u64,
    /// Fixed for the job, so that a member does not depend on the device that trained it.
    pub precision: Precision,
}

impl Recipe {
    /// The same for a warm start, which takes a quarter of the epochs.
    pub fn warm(self) -> Self {
        Self { epochs: NonZeroU32::MIN.saturating_add((self.epochs.get() - 1) / 4), ..self }
    }

    /// Clips in a step, given the size of the training set: a set smaller than a batch is one batch.
    pub fn batch_of(&self, clips: u64) -> u64 {
        u64::from(self.batch.get()).min(clips).max(1)
    }

    /// Steps in an epoch. A last partial batch is dropped.
    pub fn steps_in_epoch(&self, clips: u64) -> u64 {
        clips / self.batch_of(clips)
    }

    /// Steps in all, the last pass that only measures batch-norm statistics included.
    pub fn steps(&self, clips: u64) -> u64 {
        (u64::from(self.epochs.get()) + 1) * self.steps_in_epoch(clips)
    }
}

/// One member of an ensemble. With the training set, this decides every byte of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemberSpec {
    /// How it is trained.
    pub recipe: Recipe,
    /// Its place in the ensemble, from 0.
    pub index: u32,
}

impl MemberSpec {
    /// The root of this member's randomness.
    pub fn draws(&self) -> Draws {
        Draws::new(self.recipe.seed).of("member").at(self.index.into())
    }
}
