//! What can go wrong, grouped by what the caller must do.

use std::any::Any;
use std::fmt::Display;

/// Why a network could not be trained, run or exported.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    // The user must change a setting.
    /// A GPU was asked of a build without this feature.
    #[error(
        "this build of tutti cannot use a GPU; make one that can with `cargo build --release --features {0}`"
    )]
    NoGpuSupport(&'static str),
    /// The driver does not list the GPU that was asked for.
    #[error("there is no device cuda:{index}: {}", describe_gpus(*.found))]
    NoSuchGpu {
        /// The GPU's number.
        index: usize,
        /// How many there are.
        found: usize,
    },
    /// The limit on the CPU's instructions names no set of them.
    #[error("TUTTI_MAX_ISA: {0}")]
    MaxIsa(tutti_core::ParseError),
    /// A file is not VGGish's weights.
    #[error("{}: not VGGish's weights as torchvggish has them, in vggish-10086976.pth: {why}", path.display())]
    NotVggish {
        /// The file.
        path: std::path::PathBuf,
        /// What is wrong with it.
        why: String,
    },
    /// A GPU has no room for a batch.
    #[error("{device} has no memory for a batch of {clips} clips; {}", describe_room(*.fits))]
    DeviceMemory {
        /// The GPU.
        device: String,
        /// Clips in the batch.
        clips: usize,
        /// The most that would fit now.
        fits: usize,
    },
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
    #[error("training diverged by step {step}: {what} not finite")]
    Diverged {
        /// The last step taken, from 0.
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
            Self::NoGpuSupport(_)
                | Self::NoSuchGpu { .. }
                | Self::MaxIsa(_)
                | Self::NotVggish { .. }
                | Self::DeviceMemory { .. }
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

    pub(crate) fn unreadable(error: impl Display) -> Self {
        Self::Device(first_lines(error))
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

fn describe_room(fits: usize) -> String {
    match fits {
        0 => "it has none for one clip either, so see what else is using it".into(),
        _ => format!("--batch {fits} would fit"),
    }
}

/// The start of a library's error, on one line. CubeCL's go on with backtraces and a kernel's whole source.
pub fn first_lines(error: impl Display) -> String {
    let text = error.to_string();
    let lines = text.lines().map(str::trim).take_while(|line| !line.starts_with("[Source]"));
    let telling = |line: &&str| !["", "Caused by:", "Backtrace:"].contains(line);
    lines.filter(telling).take(6).collect::<Vec<_>>().join(": ")
}

/// What a caught panic said.
pub fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    owned.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic")
}

/// CubeCL panics where a driver or a compiler lets it down. This makes that an error.
#[cfg(feature = "gpu")]
pub fn unwound<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        .map_err(|panic| first_lines(panic_message(&*panic)))
}
