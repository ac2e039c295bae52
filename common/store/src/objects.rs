//! Reading and writing objects by content.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use object_store::path::Path;
use tutti_core::Digest;

use crate::format::{self, Format};
use crate::{Backend, Damage, Error};

const READS_AHEAD: usize = 8;

/// Somewhere that keeps bytes under their digest: a [`Backend`], or a way to reach one.
#[async_trait]
pub trait Objects: Debug + Send + Sync {
    /// What is kept under `digest`, unchecked.
    async fn read(&self, digest: Digest) -> Result<Option<Bytes>, Error>;

    /// Keeps `bytes`, whose digest is `digest`, durably.
    async fn write(&self, digest: Digest, bytes: Bytes) -> Result<(), Error>;
}

/// Typed, checked access to a store's objects. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Store(Arc<dyn Objects>);

impl Store {
    /// The store whose bytes `objects` keeps.
    pub fn new(objects: impl Objects + 'static) -> Self {
        Self(Arc::new(objects))
    }

    /// An empty store that lasts as long as its handles.
    pub fn in_memory() -> Self {
        Self::new(Backend::new(object_store::memory::InMemory::new()))
    }

    /// The bytes underneath.
    pub fn objects(&self) -> &dyn Objects {
        &*self.0
    }

    /// Stores `value`, and gives its name. Storing it again mends a damaged copy.
    pub async fn put<T: Format>(&self, value: &T) -> Result<Digest, Error> {
        let bytes = format::encode(value);
        let digest = Digest::of(&bytes);
        self.0.write(digest, bytes.into()).await?;
        Ok(digest)
    }

    /// Reads and checks the object that `digest` names.
    pub async fn get<T: Format>(&self, digest: Digest) -> Result<T, Error> {
        let key = key(digest);
        let bytes = self.0.read(digest).await?.ok_or_else(|| Damage::Missing.to::<T>(&key))?;
        if Digest::of(&bytes) != digest {
            return Err(Damage::Checksum.to::<T>(&key));
        }
        format::decode(&bytes, &key)
    }

    /// Reads objects in order, a few ahead of the caller.
    pub fn get_each<T: Format + Send + 'static>(
        &self,
        digests: &[Digest],
    ) -> BoxStream<'static, Result<T, Error>> {
        let reads = stream::iter(digests.to_vec()).zip(stream::repeat(self.clone()));
        reads.map(|(digest, store)| async move { store.get(digest).await }).buffered(READS_AHEAD).boxed()
    }
}

/// The prefix of every object that is named by its content.
pub const OBJECTS: &str = "objects";

/// The key of the object that `digest` names.
pub fn key(digest: Digest) -> Path {
    Path::from(format!("{OBJECTS}/{digest:.2}/{digest}"))
}
