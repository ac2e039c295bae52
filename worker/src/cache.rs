//! A bounded copy, on this machine's disk, of what was read from a distant store.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::task::spawn_blocking;
use tutti_core::Digest;
use tutti_store::{Error, Objects, Store};

/// What the name of a copy that is still being written starts with.
const DRAFT: &str = "tutti-draft-";

/// Keeps the most recently read objects in a folder, which processes may share. It is only ever a shortcut:
/// what it cannot keep or give back whole is read from the store.
#[derive(Clone, Debug)]
pub struct DiskCache {
    /// The store.
    pub distant: Store,
    /// Where copies go. Only copies and their drafts are ever removed from it.
    pub folder: PathBuf,
    /// The most bytes to keep.
    pub limit: u64,
}

#[async_trait]
impl Objects for DiskCache {
    async fn read(&self, digest: Digest) -> Result<Option<Bytes>, Error> {
        let file = self.folder.join(digest.to_string());
        let copy = spawn_blocking({
            let file = file.clone();
            move || recall(&file).ok().filter(|bytes| Digest::of(bytes) == digest)
        });
        if let Ok(Some(bytes)) = copy.await {
            return Ok(Some(bytes.into()));
        }
        let read = self.distant.objects().read(digest).await?;
        if let Some(bytes) = read.clone() {
            let cache = self.clone();
            if let Ok(Err(error)) = spawn_blocking(move || cache.keep(&file, &bytes)).await {
                tracing::debug!(%error, "could not cache an object");
            }
        }
        Ok(read)
    }

    async fn write(&self, digest: Digest, bytes: Bytes) -> Result<(), Error> {
        self.distant.objects().write(digest, bytes).await
    }
}

impl DiskCache {
    fn keep(&self, file: &Path, bytes: &[u8]) -> io::Result<()> {
        let Some(room) = self.limit.checked_sub(bytes.len() as u64) else { return self.trim(self.limit) };
        fs::create_dir_all(&self.folder)?;
        self.trim(room)?;
        let mut draft = tempfile::NamedTempFile::with_prefix_in(DRAFT, &self.folder)?;
        draft.write_all(bytes)?;
        draft.persist(file)?.set_modified(SystemTime::now())?;
        // Others may have counted on the same room.
        self.trim(self.limit)
    }

    /// Removes the least recently read, until `room` bytes are enough. A draft that a killed process left
    /// is never read, so its turn comes.
    fn trim(&self, room: u64) -> io::Result<()> {
        let copies = fs::read_dir(&self.folder)?.filter_map(|entry| {
            let entry = entry.ok()?;
            entry
                .file_name()
                .to_str()
                .filter(|name| name.starts_with(DRAFT) || name.parse::<Digest>().is_ok())?;
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        });
        let mut copies: Vec<_> = copies.collect();
        copies.sort();
        let mut used = 0;
        for (_, size, path) in copies.into_iter().rev() {
            used += size;
            if used > room {
                let _another_may_have = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn recall(file: &Path) -> io::Result<Vec<u8>> {
    File::options().append(true).open(file)?.set_modified(SystemTime::now())?;
    fs::read(file)
}

#[cfg(test)]
mod tests {
    use tutti_store::Shard;

    use super::*;

    #[tokio::test]
    async fn the_least_recently_read_goes_and_a_damaged_copy_is_replaced() {
        let (folder, distant) = (tempfile::tempdir().unwrap(), Store::in_memory());
        fs::write(folder.path().join("notes.txt"), [0; 9000]).unwrap();
        let cached =
            Store::new(DiskCache { distant: distant.clone(), folder: folder.path().into(), limit: 4500 });
        let shard = |value| Shard { samples: vec![value; 1000] };
        let mut digests = Vec::new();
        for value in [0, 1, 0, 2] {
            digests.push(distant.put(&shard(value)).await.unwrap());
            assert_eq!(cached.get::<Shard>(digests[digests.len() - 1]).await.unwrap(), shard(value));
        }
        let copy = |index: usize| folder.path().join(digests[index].to_string());
        assert_eq!([0, 1, 3].map(|index| copy(index).exists()), [true, false, true]);
        assert!(folder.path().join("notes.txt").exists());

        fs::write(copy(0), "junk").unwrap();
        assert_eq!(cached.get::<Shard>(digests[0]).await.unwrap(), shard(0));
        let offline = DiskCache { distant: Store::in_memory(), folder: folder.path().into(), limit: 4500 };
        assert_eq!(Store::new(offline).get::<Shard>(digests[0]).await.unwrap(), shard(0));
    }

    #[tokio::test]
    async fn the_limit_holds_with_reads_at_once_and_after_a_kill() {
        let (folder, distant) = (tempfile::tempdir().unwrap(), Store::in_memory());
        fs::write(folder.path().join(format!("{DRAFT}left")), [0; 4000]).unwrap();
        let mut digests = Vec::new();
        for value in 0..64 {
            digests.push(distant.put(&Shard { samples: vec![value; 1000] }).await.unwrap());
        }
        let cached = Store::new(DiskCache { distant, folder: folder.path().into(), limit: 4500 });
        let reads = digests.into_iter().map(|digest| cached.get::<Shard>(digest));
        futures::future::try_join_all(reads).await.unwrap();
        let sizes = fs::read_dir(&folder).unwrap().map(|file| file.unwrap().metadata().unwrap().len());
        assert!(sizes.sum::<u64>() <= 4500);
    }
}
