//! Why the store could not do what was asked.

use std::fmt::Display;

/// Grouped by what the caller should do.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store did not answer or refused. Trying again may work.
    #[error("the store failed: {}", .0.to_string().replace('\n', " "))]
    Unavailable(Box<dyn std::error::Error + Send + Sync>),
    /// Something that the store should hold is missing or is not what was written.
    #[error("the stored {kind} {key} is {damage}")]
    Damaged {
        /// What it should have been.
        kind: &'static str,
        /// Its key in the store.
        key: String,
        /// What is wrong with it.
        damage: Damage,
    },
    /// A later Tutti wrote it.
    #[error("the stored {kind} {key} has format version {version}, which needs a newer Tutti")]
    Newer {
        /// What it is.
        kind: &'static str,
        /// Its key in the store.
        key: String,
        /// The version that it carries.
        version: u32,
    },
}

/// What can be wrong with a stored object.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Damage {
    /// It is not there.
    #[error("missing")]
    Missing,
    /// Its bytes have changed.
    #[error("damaged: its checksum is wrong")]
    Checksum,
    /// Its bytes are as written, but are not this kind of object.
    #[error("malformed")]
    Malformed,
}

impl Damage {
    /// This damage, to the `T` under `key`.
    pub fn to<T: crate::Format>(self, key: impl Display) -> Error {
        Error::Damaged { kind: T::KIND, key: key.to_string(), damage: self }
    }
}

impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        Self::Unavailable(error.into())
    }
}
