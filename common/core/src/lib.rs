//! The words that every part of Tutti shares: ids, specs, seeded randomness, settings and telemetry.

mod draws;
mod extractor;
mod ids;
mod queue;
mod rate;
mod recipe;
#[cfg(feature = "process")]
pub mod settings;
mod summary;
mod task;
#[cfg(feature = "process")]
pub mod telemetry;
#[cfg(feature = "process")]
pub mod traces;

pub use draws::Draws;
pub use extractor::Extractor;
pub use ids::{ClipId, Digest, Name, ParseError};
pub use queue::{Queue, Strategy};
pub use rate::{NotRate, Rate};
pub use recipe::{DeviceChoice, MemberSpec, Precision, Recipe};
pub use summary::summarise;
pub use task::{Labels, LeaseId, Task, TaskKey};

/// Samples a second of the audio that the model hears, unless a dataset has another [`Rate`].
pub const SAMPLE_RATE: u32 = 16_000;
/// Samples in a clip: two seconds at [`SAMPLE_RATE`].
pub const CLIP_SAMPLES: usize = 32_000;
/// Rows of a clip's spectrogram, one for each step in time.
pub const FRAMES: usize = 63;
/// Columns of a clip's spectrogram, one for each frequency.
pub const FREQUENCIES: usize = 1024;
/// Values in a clip's spectrogram, which is laid out row by row.
pub const SPECTROGRAM_LEN: usize = FRAMES * FREQUENCIES;
/// Values in a clip's embedding.
pub const EMBEDDING_LEN: usize = 256;
