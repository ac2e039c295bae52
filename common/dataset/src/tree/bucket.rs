//! A prefix in a bucket, as a folder.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStoreExt};
use tempfile::{NamedTempFile, TempPath};
use tokio::runtime::Handle;
use tutti_core::Digest;
use tutti_store::{Backend, Location, LocationError, Order};

use super::walk::{Kind, is_hidden};
use super::{Access, Facts};
use crate::{Error, Fault, Place, SourceFault, text};

/// The most bytes that one request asks for. A request has 30 s, however slow the line.
const PART_BYTES: u64 = 8 << 20;
const TEXTS_AT_ONCE: usize = 32;

pub(super) fn url(source: &Path) -> Option<&str> {
    source.to_str().filter(|source| source.contains("://"))
}

pub(super) struct Bucket {
    /// Such as `s3://name`.
    name: String,
    prefix: Key,
    backend: Backend,
    runtime: Handle,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    objects: HashMap<String, Facts>,
    /// Whether those are all that are under the prefix.
    all: bool,
}

impl Bucket {
    /// What follows the bucket's name is a key as it is written, which is how the clouds' own tools take it.
    pub fn open(url: &str, access: &Access) -> Result<Self, Error> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        let name = format!("{scheme}://{bucket}");
        // The URL is not quoted until it is known to hold no secret.
        let opened = match (url.parse(), name.parse(), Key::parse(key)) {
            (Ok(Location::Bucket(_)), Ok(bucket @ Location::Bucket(_)), Ok(prefix)) => {
                bucket.open(access.instance_credentials).map(|backend| (backend, prefix))
            }
            _ => return Err(Place::new("the source").refuse(SourceFault::NotBucket)),
        };
        let (backend, prefix) =
            opened.map_err(|why: LocationError| Place::new(url).refuse(SourceFault::Closed(why)))?;
        Ok(Self { name, prefix, backend, runtime: access.runtime.clone(), seen: Mutex::default() })
    }

    /// As [`super::Tree::locate`].
    pub fn locate(url: &str, access: &Access) -> Result<(Self, Option<String>), Error> {
        let bucket = Self::open(url, access)?;
        let (Some(name), Some(folder)) = (bucket.prefix.filename(), bucket.above(1)) else {
            return Ok((bucket, None));
        };
        match bucket.runtime.block_on(bucket.backend.keys().head(&bucket.prefix)) {
            Ok(object) if !is_folder(&object) => {
                let folder = bucket.at(folder);
                folder.seen().objects.insert(name.into(), facts(&object));
                Ok((folder, Some(name.into())))
            }
            Ok(_) | Err(object_store::Error::NotFound { .. }) => Ok((bucket, None)),
            Err(cause) => Err(bucket.failed("", cause)),
        }
    }

    pub fn url(&self) -> String {
        format!("{}/{}", self.name, self.prefix).trim_end_matches('/').into()
    }

    pub fn near(&self, up: usize, name: &str) -> Option<Self> {
        Some(self.at(self.above(up)?.parts().chain([name.into()]).collect()))
    }

    /// The visible objects under the prefix, or with `deep` unset, those just under it.
    pub fn list(&self, deep: bool) -> Result<Vec<String>, Error> {
        if deep {
            self.index()?;
        } else {
            let listed = self.runtime.block_on(self.backend.keys().list_with_delimiter(Some(&self.prefix)));
            self.note(listed.map_err(|cause| self.failed("", cause))?.objects);
        }
        let wanted = |path: &&String| {
            (deep || !path.contains('/')) && !path.split('/').map(str::as_bytes).any(is_hidden)
        };
        Ok(self.seen().objects.keys().filter(wanted).cloned().collect())
    }

    pub fn index(&self) -> Result<(), Error> {
        if !self.seen().all {
            let objects = self.backend.keys().list(Some(&self.prefix));
            let noted = objects.map_ok(|object| self.note([object])).try_collect::<()>();
            self.runtime.block_on(noted).map_err(|cause| self.failed("", cause))?;
            self.seen().all = true;
        }
        Ok(())
    }

    pub fn facts(&self, path: &str) -> Option<Facts> {
        self.seen().objects.get(path).copied()
    }

    pub fn texts(&self, paths: &[&str], bytes: u64) -> Result<Vec<String>, Error> {
        let read = async |path: &&str| {
            let wanted =
                |size: u64| text::check_size(size.min(bytes)).map_err(|why| self.place(path).error(why));
            let size = self.facts(path).ok_or_else(|| self.place(path).error(Fault::NotFound))?.bytes;
            let mut read = Vec::new();
            wanted(size)?;
            let keep = |part: Bytes| {
                read.extend(part);
                wanted(read.len() as u64)
            };
            self.download(path, size, bytes, keep).await?;
            Ok(text::decode(&read))
        };
        self.runtime.block_on(stream::iter(paths).map(read).buffered(TEXTS_AT_ONCE).try_collect())
    }

    pub async fn copy(
        &self,
        order: &Order,
        scratch: &Path,
        pulse: &(dyn Fn() + Sync),
    ) -> Result<TempPath, Error> {
        let unwritten = |cause: io::Error| Error::Write { path: scratch.into(), cause };
        let made =
            std::fs::create_dir_all(scratch).and_then(|()| NamedTempFile::with_prefix_in(".source", scratch));
        let mut copy = made.map_err(unwritten)?;
        let keep = |part: Bytes| copy.write_all(&part).map(|()| pulse()).map_err(unwritten);
        self.download(&order.path, order.bytes, u64::MAX, keep).await?;
        Ok(copy.into_temp_path())
    }

    /// Gives `take` the first `most` bytes of one version of an object that was listed with this `size`.
    async fn download(
        &self,
        path: &str,
        mut size: u64,
        most: u64,
        mut take: impl FnMut(Bytes) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let failed = |cause| self.failed(path, cause);
        let key = Key::parse(format!("{}/{path}", self.prefix)).map_err(|cause| failed(cause.into()))?;
        let (mut at, mut if_match) = (0, None);
        while at < size.min(most) {
            let range = at..size.min(most).min(at + PART_BYTES);
            at = range.end;
            let options = GetOptions { range: Some(range.into()), if_match, ..GetOptions::default() };
            let part = self.backend.keys().get_opts(&key, options).await.map_err(failed)?;
            (size, if_match) = (part.meta.size, part.meta.e_tag.clone());
            take(part.bytes().await.map_err(failed)?)?;
        }
        Ok(())
    }

    fn above(&self, up: usize) -> Option<Key> {
        Some(self.prefix.parts().take(self.prefix.parts().count().checked_sub(up)?).collect())
    }

    fn at(&self, prefix: Key) -> Self {
        let (name, backend, runtime) = (self.name.clone(), self.backend.clone(), self.runtime.clone());
        Self { name, prefix, backend, runtime, seen: Mutex::default() }
    }

    fn note(&self, objects: impl IntoIterator<Item = ObjectMeta>) {
        let files = objects.into_iter().filter(|object| !is_folder(object)).filter_map(|object| {
            let path = object.location.prefix_match(&self.prefix)?.collect::<Key>();
            Some((path.into(), facts(&object)))
        });
        self.seen().objects.extend(files);
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().expect("no panic can happen under this lock")
    }

    fn place(&self, path: &str) -> Place {
        Place::new(format!("{}/{path}", self.url()))
    }

    fn failed(&self, path: &str, cause: object_store::Error) -> Error {
        Error::Bucket { place: self.place(path), cause: cause.into() }
    }
}

/// Consoles make a folder by storing an empty object of its name.
fn is_folder(object: &ObjectMeta) -> bool {
    object.size == 0 && Kind::of(object.location.as_ref()) == Kind::Other
}

/// A listing and a request for one object give its date to different precisions, and its tag with or without quotes.
fn facts(object: &ObjectMeta) -> Facts {
    let tag = object.e_tag.as_ref().map(|tag| tag.trim_matches('"'));
    let stamp = format!("{} {tag:?} {}", object.size, object.last_modified.timestamp());
    Facts { stamp: Digest::of(stamp.as_bytes()), bytes: object.size }
}
