//! Reading and writing objects by content.

use std::sync::Arc;

use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use tutti_core::Digest;

use crate::format::{self, Format, Unreadable};

/// Why the store could not do what was asked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store did not answer or refused. Trying again may work.
    #[error("the store failed: {0}")]
    Unavailable(#[from] object_store::Error),
    /// Something that the store should hold is missing or is not what was written.
    #[error("the stored {kind} {key} is {state}")]
    Damaged {
        /// What it should have been.
        kind: &'static str,
        /// Its key in the store.
        key: Path,
        /// What is wrong with it.
        state: &'static str,
    },
    /// A later Tutti wrote it.
    #[error("the stored {kind} {key} has format version {version}, which needs a newer Tutti")]
    Newer {
        /// What it is.
        kind: &'static str,
        /// Its key in the store.
        key: Path,
        /// The version that it carries.
        version: u32,
    },
}

/// A handle on a store. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Store {
    backend: Arc<dyn ObjectStore>,
}

impl Store {
    /// The store in an existing folder. A write is on the disk before it returns.
    pub fn in_folder(folder: &std::path::Path) -> Result<Self, Error> {
        Ok(Self { backend: Arc::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true)) })
    }

    /// An empty store that lasts as long as its handles.
    pub fn in_memory() -> Self {
        Self { backend: Arc::new(InMemory::new()) }
    }

    /// Stores `value`, and gives its name.
    pub async fn put<T: Format>(&self, value: &T) -> Result<Digest, Error> {
        let bytes = format::encode(value);
        let digest = Digest::of(&bytes);
        self.backend.put(&key(digest), bytes.into()).await?;
        Ok(digest)
    }

    /// Reads and checks the object that `digest` names.
    pub async fn get<T: Format>(&self, digest: Digest) -> Result<T, Error> {
        let (kind, key) = (T::KIND, key(digest));
        let bytes = match self.backend.get(&key).await {
            Err(object_store::Error::NotFound { .. }) => {
                return Err(Error::Damaged { kind, key, state: "missing" });
            }
            found => found?.bytes().await?,
        };
        if Digest::of(&bytes) != digest {
            return Err(Error::Damaged { kind, key, state: "damaged: its checksum is wrong" });
        }
        format::decode(&bytes).map_err(|why| match why {
            Unreadable::Newer(version) => Error::Newer { kind, key, version },
            Unreadable::Malformed => Error::Damaged { kind, key, state: "malformed" },
        })
    }
}

fn key(digest: Digest) -> Path {
    Path::from(format!("objects/{digest:.2}/{digest}"))
}
