//! A folder of the user's, on a disk or in a bucket. All but [`Tree::fetch`] blocks.

mod bucket;
mod facts;
pub(crate) mod landmarks;
mod walk;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use tempfile::TempPath;
use tokio::runtime::Handle;
use tutti_store::Order;

use self::bucket::Bucket;
use self::facts::Asker;
pub(crate) use self::facts::Facts;
pub(crate) use self::walk::{Kind, lossy};
use crate::{Error, Fault, Place, text};

/// What it takes to reach a bucket.
#[derive(Clone)]
pub(crate) struct Access {
    instance_credentials: bool,
    runtime: Handle,
}

impl Access {
    /// Must be called inside the runtime.
    pub fn new(instance_credentials: bool) -> Self {
        Self { instance_credentials, runtime: Handle::current() }
    }
}

/// The paths that its methods take and give are relative to it, with forward slashes.
#[derive(Clone)]
pub(crate) struct Tree {
    /// A canonical path, or a URL.
    pub path: PathBuf,
    bucket: Option<Arc<Bucket>>,
}

/// A file on this machine's disk. A copy is deleted with this.
pub(crate) struct Local {
    pub path: PathBuf,
    _copy: Option<TempPath>,
}

impl Tree {
    /// The folder that `source` is; or the one that it is in, and its name.
    ///
    /// A file keeps its own name though it be a link, since the files that go with it lie beside the link.
    pub fn locate(source: &Path, access: &Access) -> Result<(Self, Option<String>), Error> {
        if let Some(url) = bucket::url(source) {
            let (bucket, name) = Bucket::locate(url, access)?;
            return Ok((bucket.into(), name));
        }
        let on_disk = || {
            let (path, name) = match source.metadata()?.is_dir() {
                true => (source.canonicalize()?, None),
                false => {
                    (std::path::absolute(source)?.with_file_name("").canonicalize()?, source.file_name())
                }
            };
            path.to_str().ok_or(Fault::PathNotText)?;
            let name = name.map(|name| name.to_str().ok_or(Fault::PathNotText)).transpose()?;
            Ok((Self { path, bucket: None }, name.map(String::from)))
        };
        on_disk().map_err(|fault| Place::new(source).error(fault))
    }

    /// The folder that a URL names. No request is sent, and no path on this machine is accepted.
    pub fn in_bucket(url: &str, access: &Access) -> Result<Self, Error> {
        Ok(Bucket::open(url, access)?.into())
    }

    pub fn is_bucket(&self) -> bool {
        self.bucket.is_some()
    }

    pub fn place(&self, path: &str) -> Place {
        Place::new(self.path.join(path))
    }

    /// The folder `name` in this one, or in the one that is `up` above it.
    pub fn near(&self, up: usize, name: &str) -> Option<Self> {
        match &self.bucket {
            Some(bucket) => Some(bucket.near(up, name)?.into()),
            None => {
                let path = self.path.ancestors().nth(up)?.join(name).canonicalize().ok()?;
                (path.is_dir() && path.to_str().is_some()).then_some(Self { path, bucket: None })
            }
        }
    }

    /// The visible files under it, however deep, in no order.
    pub fn files(&self) -> Box<dyn Iterator<Item = Result<PathBuf, Error>> + '_> {
        match self.bucket.as_ref().map(|bucket| bucket.list(true)) {
            None => Box::new(walk::files(&self.path)),
            Some(Ok(paths)) => Box::new(paths.into_iter().map(|path| Ok(path.into()))),
            Some(Err(error)) => Box::new([Err(error)].into_iter()),
        }
    }

    /// The visible files in the folder itself.
    pub fn top(&self) -> Result<Vec<String>, Error> {
        let Some(bucket) = &self.bucket else {
            let names = self.path.read_dir().into_iter().flatten().flatten();
            let names = names.filter_map(|entry| entry.file_name().into_string().ok());
            return Ok(names.filter(|name| !walk::is_hidden(name.as_bytes())).collect());
        };
        bucket.list(false)
    }

    /// Lets [`Self::facts`] answer for any file under it. In a bucket, it knows only those that were listed.
    pub fn index(&self) -> Result<(), Error> {
        self.bucket.as_ref().map_or(Ok(()), |bucket| bucket.index())
    }

    /// Unless there is no such file, or it is a pipe.
    pub fn facts(&self, path: &str) -> Option<Facts> {
        self.ask(&mut Asker::default(), path)
    }

    /// [`Self::facts`] of many files, which is fastest in order of path.
    pub fn facts_of_each<'a>(
        &self,
        paths: impl IndexedParallelIterator<Item = &'a str>,
    ) -> impl IndexedParallelIterator<Item = Option<Facts>> {
        paths.map_init(Asker::default, |asker, path| self.ask(asker, path))
    }

    fn ask<'a>(&self, asker: &mut Asker<'a>, path: &'a str) -> Option<Facts> {
        match &self.bucket {
            Some(bucket) => bucket.facts(path),
            None => asker.facts(&self.path, path),
        }
    }

    /// The text of the first `bytes` of each file.
    pub fn texts(&self, paths: &[&str], bytes: u64) -> Result<Vec<String>, Error> {
        let read = |path: &&str| {
            text::read_start(&self.path.join(path), bytes).map_err(|fault| self.place(path).error(fault))
        };
        match &self.bucket {
            Some(bucket) => bucket.texts(paths, bytes),
            // Collected twice, so that the error is the first in order.
            None => paths.par_iter().map(read).collect::<Vec<_>>().into_iter().collect(),
        }
    }

    pub fn text(&self, path: &str) -> Result<String, Error> {
        Ok(self.texts(&[path], u64::MAX)?.remove(0))
    }

    /// The file where a decoder can seek in it: from a bucket, a copy in `scratch`, with a `pulse` for each part.
    pub async fn fetch(
        &self,
        order: &Order,
        scratch: &Path,
        pulse: &(dyn Fn() + Sync),
    ) -> Result<Local, Error> {
        let Some(bucket) = &self.bucket else {
            return Ok(Local { path: self.path.join(&order.path), _copy: None });
        };
        let copy = bucket.copy(order, scratch, pulse).await?;
        Ok(Local { path: copy.to_path_buf(), _copy: Some(copy) })
    }
}

impl From<Bucket> for Tree {
    fn from(bucket: Bucket) -> Self {
        Self { path: bucket.url().into(), bucket: Some(Arc::new(bucket)) }
    }
}
