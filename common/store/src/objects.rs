//! Reading and writing objects by content.

use std::fmt::Debug;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use object_store::path::Path;
use tutti_core::Digest;

use crate::format::{self, Format};
use crate::{Backend, Brief, Damage, Dataset, Error, Files, Roster};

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
#[derive(Clone)]
pub struct Store {
    objects: Arc<dyn Objects>,
    last_roster: Arc<Mutex<Option<Kept>>>,
}

type Kept = (Digest, Arc<Roster>);

impl Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.objects.fmt(f)
    }
}

impl Store {
    /// The store whose bytes `objects` keeps.
    pub fn new(objects: impl Objects + 'static) -> Self {
        Self { objects: Arc::new(objects), last_roster: Arc::default() }
    }

    /// An empty store that lasts as long as its handles.
    pub fn in_memory() -> Self {
        Self::new(Backend::new(object_store::memory::InMemory::new()))
    }

    /// The bytes underneath.
    pub fn objects(&self) -> &dyn Objects {
        &*self.objects
    }

    /// Stores `value`, and gives its name. Storing it again mends a damaged copy.
    pub async fn put<T: Format>(&self, value: &T) -> Result<Digest, Error> {
        let bytes = format::encode(value);
        let digest = Digest::of(&bytes);
        self.objects.write(digest, bytes.into()).await?;
        Ok(digest)
    }

    /// Reads and checks the object that `digest` names.
    pub async fn get<T: Format>(&self, digest: Digest) -> Result<T, Error> {
        let key = key(digest);
        let bytes = self.objects.read(digest).await?.ok_or_else(|| Damage::Missing.to::<T>(&key))?;
        if Digest::of(&bytes) != digest {
            return Err(Damage::Checksum.to::<T>(&key));
        }
        format::decode(&bytes, &key)
    }

    /// Stores a dataset, and gives the names of its two objects: its [`Roster`], and its table of files.
    pub async fn put_dataset(&self, dataset: &Dataset) -> Result<[Digest; 2], Error> {
        let details = self.put(&dataset.files.details).await?;
        let roster = dataset.with_files(Brief { names: dataset.files.names.clone(), details });
        let version = self.put(&roster).await?;
        *self.last_roster() = Some((version, roster.into()));
        Ok([version, details])
    }

    /// [`Self::get`] for a roster. The last one read or stored is kept for all clones of this store, since a
    /// command and its coordinator need it several times.
    pub async fn roster(&self, digest: Digest) -> Result<Arc<Roster>, Error> {
        let kept = self.last_roster().take().filter(|(kept, _)| *kept == digest);
        let roster = match kept {
            Some((_, roster)) => roster,
            None => Arc::new(self.get(digest).await?),
        };
        *self.last_roster() = Some((digest, roster.clone()));
        Ok(roster)
    }

    /// The whole of the dataset whose roster `digest` names.
    pub async fn dataset(&self, digest: Digest) -> Result<Dataset, Error> {
        let roster = self.roster(digest).await?;
        let details = self.get(roster.files.details).await?;
        Ok(roster.with_files(Files { names: roster.files.names.clone(), details }))
    }

    fn last_roster(&self) -> MutexGuard<'_, Option<Kept>> {
        self.last_roster.lock().unwrap_or_else(PoisonError::into_inner)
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

#[cfg(test)]
mod tests {
    use futures::executor::block_on;

    use super::*;

    #[test]
    fn clones_share_the_last_roster_and_only_that() {
        let store = Store::in_memory();
        let put = |source: &str| {
            block_on(store.put_dataset(&Dataset { source: source.into(), ..Dataset::default() }))
        };
        let ([one, files], [other, same]) = (put("one").unwrap(), put("other").unwrap());
        let read = |digest| block_on(store.clone().roster(digest)).unwrap();
        assert_eq!(store.last_roster().as_ref().unwrap().0, other);
        let first = read(one);
        assert!(Arc::ptr_eq(&first, &read(one)));
        assert_eq!(read(other).source, "other");
        assert_eq!(Arc::strong_count(&first), 1);
        assert_eq!(files, same, "versions share their files");
    }
}
