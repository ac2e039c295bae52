//! What can go wrong, grouped by what the caller must do.

use burn::tensor::TensorReadError;
use tutti_core::Precision;

/// Why a network could not be trained, run or exported.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    // The user must change a setting.
    /// A GPU was asked of a build without the `cuda` feature.
    #[error("this build of tutti cannot use a GPU; make one that can with `{}`", crate::engine::GPU_BUILD)]
    NoGpuSupport,
    /// The driver does not list the GPU that was asked for.
    #[error("there is no device cuda:{index}: {}", describe_gpus(*.found))]
    NoSuchGpu {
        /// The GPU's number.
        index: usize,
        /// How many there are.
        found: usize,
    },
    /// The device has no arithmetic in this precision.
    #[error("{device} cannot compute in {precision}; use --precision f32")]
    Precision {
        /// The device, as it is displayed.
        device: String,
        /// What was asked of it.
        precision: Precision,
    },
    /// The limit on the CPU's instructions names no set of them.
    #[error("TUTTI_MAX_ISA: {0}")]
    MaxIsa(tutti_core::ParseError),
    /// The system refused the memory for a batch's activations.
    #[error("no memory for a batch of {clips} clips, which needs {megabytes} MB ({source}); lower --batch")]
    Memory {
        /// Clips in the batch.
        clips: usize,
        /// The memory that they need.
        megabytes: usize,
        /// The system's answer.
        source: std::io::Error,
    },

    // A retry would give the same.
    /// A step gave a NaN or an infinity.
    #[error("training diverged at step {step}: {what} not finite")]
    Diverged {
        /// The step, from 0.
        step: u64,
        /// Where it showed.
        what: &'static str,
    },
    /// A NaN or an infinity went into a network, or came out of one.
    #[error("{0} not finite")]
    NotFinite(&'static str),

    // Another device may do better.
    /// The device or its libraries failed.
    #[error("the device failed: {0}")]
    Device(String),

    // The caller passed things that do not belong together.
    /// Two counts that must be equal are not.
    #[error("expected {expected} {what}, found {found}")]
    Mismatch {
        /// What was counted.
        what: &'static str,
        /// The count that fits.
        expected: u64,
        /// The count that was given.
        found: u64,
    },
    /// An example's class is none of the network's.
    #[error("example {example} has class {class}, but there are only {classes} classes")]
    NoSuchClass {
        /// The example's index.
        example: usize,
        /// Its class.
        class: usize,
        /// How many classes the network has.
        classes: usize,
    },
    /// There is nothing to compute with.
    #[error("there are no {0}")]
    Empty(&'static str),
    /// A step was asked for after the last.
    #[error("the member has already taken all its steps")]
    Finished,
}

impl Error {
    /// Whether the cause is in the user's settings.
    pub fn is_mistake(&self) -> bool {
        matches!(
            self,
            Self::NoGpuSupport
                | Self::NoSuchGpu { .. }
                | Self::Precision { .. }
                | Self::MaxIsa(_)
                | Self::Memory { .. }
        )
    }

    /// Whether a value was not finite, so that a retry would give the same.
    pub fn is_divergence(&self) -> bool {
        matches!(self, Self::Diverged { .. } | Self::NotFinite(_))
    }

    pub(crate) fn unless_equal(what: &'static str, expected: usize, found: usize) -> Result<(), Self> {
        let mismatch = Self::Mismatch { what, expected: expected as u64, found: found as u64 };
        if expected == found { Ok(()) } else { Err(mismatch) }
    }

    pub(crate) fn unless_finite(what: &'static str, values: &[f32]) -> Result<(), Self> {
        // With no early exit, the loop is vectorised.
        let finite = values.iter().fold(true, |finite, value| finite & value.is_finite());
        if finite { Ok(()) } else { Err(Self::NotFinite(what)) }
    }

    pub(crate) fn unreadable(error: TensorReadError) -> Self {
        Self::Device(error.to_string())
    }
}

fn describe_gpus(found: usize) -> String {
    match found {
        0 => {
            "no NVIDIA driver answered, or it shows no GPU (see `nvidia-smi` and CUDA_VISIBLE_DEVICES)".into()
        }
        _ => format!("the last is cuda:{}", found - 1),
    }
}
