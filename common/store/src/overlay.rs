//! A store that seems to take writes, and leaves the real one alone.

use async_trait::async_trait;
use bytes::Bytes;
use tutti_core::Digest;

use crate::{Error, Objects, Store};

#[derive(Debug)]
struct Overlay {
    written: Store,
    under: Store,
}

impl Store {
    /// This store, except that what is written stays in memory.
    pub fn overlaid(self) -> Self {
        Self::new(Overlay { written: Self::in_memory(), under: self })
    }
}

#[async_trait]
impl Objects for Overlay {
    async fn read(&self, digest: Digest) -> Result<Option<Bytes>, Error> {
        match self.written.objects().read(digest).await? {
            None => self.under.objects().read(digest).await,
            found => Ok(found),
        }
    }

    async fn write(&self, digest: Digest, bytes: Bytes) -> Result<(), Error> {
        self.written.objects().write(digest, bytes).await
    }
}
