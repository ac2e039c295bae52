//! Direct access to a folder or a bucket.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use tutti_core::Digest;

use crate::{Error, Objects, key};

/// A folder or a bucket, with every key in it. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Backend(Arc<dyn ObjectStore>);

impl Backend {
    /// The keys of `store`.
    pub fn new(store: impl ObjectStore) -> Self {
        Self(Arc::new(store))
    }

    /// The keys in an existing folder. A write is on the disk before it returns.
    pub fn in_folder(folder: &std::path::Path) -> Result<Self, Error> {
        Ok(Self::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true)))
    }

    /// For listing, deleting and conditional writes, which only a coordinator does.
    pub fn keys(&self) -> &dyn ObjectStore {
        &*self.0
    }

    /// What is kept under `key`.
    pub async fn fetch(&self, key: &Path) -> Result<Option<Bytes>, Error> {
        match found(self.0.get(key).await)? {
            Some(object) => Ok(Some(object.bytes().await?)),
            None => Ok(None),
        }
    }

    /// Whether anything is kept under `key`.
    pub async fn has(&self, key: &Path) -> Result<bool, Error> {
        Ok(found(self.0.head(key).await)?.is_some())
    }

    /// Deletes `key` if it is there.
    pub async fn delete(&self, key: &Path) -> Result<(), Error> {
        found(self.0.delete(key).await).map(drop)
    }
}

fn found<T>(result: object_store::Result<T>) -> Result<Option<T>, Error> {
    match result {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        other => Ok(Some(other?)),
    }
}

#[async_trait]
impl Objects for Backend {
    async fn read(&self, digest: Digest) -> Result<Option<Bytes>, Error> {
        self.fetch(&key(digest)).await
    }

    async fn write(&self, digest: Digest, bytes: Bytes) -> Result<(), Error> {
        self.0.put(&key(digest), bytes.into()).await?;
        Ok(())
    }
}
