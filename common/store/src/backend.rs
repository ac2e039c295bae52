//! Direct access to a folder or a bucket.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;
use std::{fs, io};

use async_trait::async_trait;
use bytes::Bytes;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use tutti_core::Digest;

use crate::{Error, OBJECTS, Objects, key};

/// A folder or a bucket, with every key in it. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Backend {
    keys: Arc<dyn ObjectStore>,
    folder: Option<Arc<Folder>>,
}

#[derive(Debug)]
struct Folder {
    path: std::path::PathBuf,
    /// Whether it has been seen to hold [`Backend::MARK`].
    marked: AtomicBool,
}

impl Backend {
    /// The key of a few random bytes, written once, that tell a store from any other of the same name.
    pub const MARK: &str = "created-once";

    /// The keys of `store`.
    pub fn new(store: impl ObjectStore) -> Self {
        Self { keys: Arc::new(store), folder: None }
    }

    /// The keys in an existing folder. A write is on the disk before it returns.
    pub fn in_folder(folder: &std::path::Path) -> Result<Self, Error> {
        let keys = Arc::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true));
        Ok(Self { keys, folder: Some(Arc::new(Folder { path: folder.into(), marked: false.into() })) })
    }

    /// For listing, deleting and conditional writes, which only a coordinator does.
    pub fn keys(&self) -> &dyn ObjectStore {
        &*self.keys
    }

    /// Fails if this is a folder that has been moved or unmounted. Everything would seem missing from it, and
    /// a write would quietly make a new one. So ask before each write, and again before relying on it.
    pub async fn confirm(&self) -> Result<(), Error> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let was_marked = folder.marked.load(Ordering::Relaxed);
        let marked = found(self.keys.head(&Self::MARK.into()).await)?.is_some();
        folder.marked.fetch_or(marked, Ordering::Relaxed);
        match was_marked && !marked {
            true => Err(Error::Unavailable(
                format!("{} has been moved or unmounted", folder.path.display()).into(),
            )),
            false => Ok(()),
        }
    }

    /// The bytes that are free, if this is a folder. A bucket has no limit to ask for.
    pub fn free_bytes(&self) -> Option<u64> {
        fs4::available_space(&self.folder.as_ref()?.path).ok()
    }

    /// How many small keys are best read side by side. In a folder each takes a thread, which costs more to start
    /// than a read does.
    pub fn small_reads_at_once(&self) -> usize {
        if self.folder.is_some() { 4 } else { 32 }
    }

    /// What is kept under `key`.
    pub async fn fetch(&self, key: &Path) -> Result<Option<Bytes>, Error> {
        match found(self.keys.get(key).await)? {
            Some(object) => Ok(Some(object.bytes().await?)),
            None => self.confirm().await.map(|()| None),
        }
    }

    /// Whether anything is kept under `key`.
    pub async fn has(&self, key: &Path) -> Result<bool, Error> {
        match found(self.keys.head(key).await)? {
            Some(_) => Ok(true),
            None => self.confirm().await.map(|()| false),
        }
    }

    /// Deletes `key` if it is there.
    pub async fn delete(&self, key: &Path) -> Result<(), Error> {
        found(self.keys.delete(key).await).map(drop)
    }

    /// Deletes the half-written objects, last touched `before`, that killed processes left in a folder, and
    /// gives their sizes. They are named `DIGEST#N`, and no listing shows them. This blocks.
    pub fn delete_drafts(&self, before: SystemTime) -> io::Result<Vec<u64>> {
        let objects =
            self.folder.as_ref().map(|folder| folder.path.join(OBJECTS)).filter(|path| path.exists());
        let Some(objects) = objects else { return Ok(Vec::new()) };
        let is_draft =
            |name: &str| name.split_once('#').is_some_and(|(name, _)| name.parse::<Digest>().is_ok());
        let mut sizes = Vec::new();
        for group in fs::read_dir(objects)?.flatten().filter(|group| group.path().is_dir()) {
            for file in fs::read_dir(group.path())?.flatten() {
                if file.file_name().to_str().is_some_and(is_draft)
                    && let Ok(draft) = file.metadata()
                    && draft.modified()? < before
                {
                    sizes.extend(fs::remove_file(file.path()).ok().map(|()| draft.len()));
                }
            }
        }
        Ok(sizes)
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
        self.confirm().await?;
        self.keys.put(&key(digest), bytes.into()).await?;
        self.confirm().await
    }
}
