//! Where the files that commands write go.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use object_store::ObjectStoreExt;
use tracing::warn;
use tutti_core::settings::Settings;
use tutti_store::{Backend, Location};

use crate::error::{Error, Result};
use crate::print;

/// A folder or a bucket prefix that results go to. It is opened before any work, so that a mistake shows then.
pub struct Folder {
    pub location: Location,
    backend: Backend,
}

impl Folder {
    pub async fn open(settings: &Settings, text: &str) -> Result<Self> {
        let folder = Self::open_unchecked(settings, text)?;
        let (keys, probe) = (folder.backend.keys(), ".tutti-probe".into());
        let refused = |cause| Error::mistake(format!("cannot write to {}: {cause}", folder.location));
        keys.put(&probe, "".into()).await.map_err(refused)?;
        let _if_allowed = keys.delete(&probe).await;
        Ok(folder)
    }

    /// The folder of the file or object `out`, and its name there.
    pub async fn of_file(settings: &Settings, out: &str) -> Result<(Self, String)> {
        let path = Path::new(out);
        let is_a_bucket = out.split_once("://").is_some_and(|(_, rest)| !rest.contains('/'));
        let name = path.file_name().filter(|_| !(path.is_dir() || out.ends_with('/') || is_a_bucket));
        let name =
            name.ok_or_else(|| Error::mistake(format!("{out} is a folder, and --out needs a file")))?;
        let folder = path.parent().and_then(Path::to_str).filter(|folder| !folder.is_empty()).unwrap_or(".");
        // A file that is there, such as /dev/null, may be writable though its folder is not.
        let folder = if path.exists() {
            Self::open_unchecked(settings, folder)
        } else {
            Self::open(settings, folder).await
        };
        Ok((folder?, name.to_string_lossy().into_owned()))
    }

    fn open_unchecked(settings: &Settings, text: &str) -> Result<Self> {
        let location: Location = text.parse()?;
        Ok(Self { backend: location.open(settings.instance_credentials)?, location })
    }

    /// The file `name`, if there is one.
    pub async fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        match self.local(name) {
            Some(path) if path.is_file() => {
                std::fs::read(path).map(Some).map_err(|cause| self.failed(name, cause))
            }
            Some(_) => Ok(None),
            None => Ok(self
                .backend
                .fetch(&name.into())
                .await
                .map_err(|cause| self.failed(name, cause))?
                .map(Vec::from)),
        }
    }

    pub async fn write(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        match self.local(name) {
            // Not as an object, whose key would escape some characters of the name, and replace a link or a pipe.
            Some(path) => std::fs::write(path, bytes).map_err(|cause| self.failed(name, cause)),
            None => self
                .backend
                .keys()
                .put(&name.into(), bytes.into())
                .await
                .map(drop)
                .map_err(|cause| self.failed(name, cause)),
        }
    }

    /// Writes a table of clips. A file of that name that may hold someone's answers is kept under another.
    pub async fn write_table(&self, name: &str, csv: Vec<u8>) -> Result<()> {
        if let Some(old) = self.read(name).await?.filter(|old| !tutti_report::is_expendable(old)) {
            for number in 1.. {
                let aside =
                    Path::new(name).with_extension(format!("{number}.csv")).to_string_lossy().into_owned();
                if self.read(&aside).await?.is_none_or(|taken| taken == old) {
                    self.write(&aside, old).await?;
                    warn!("{}/{name} was not as Tutti wrote it, and is kept as {aside}", self.location);
                    break;
                }
            }
        }
        self.write(name, csv).await
    }

    fn local(&self, name: &str) -> Option<PathBuf> {
        match &self.location {
            Location::Folder(folder) => Some(folder.join(name)),
            Location::Bucket(_) => None,
        }
    }

    fn failed(&self, name: &str, cause: impl Display) -> Error {
        Error::failure(format!("{}/{name}: {cause}", self.location))
    }
}

/// Where a command's one table goes: to `--out`, or else to stdout.
pub struct Sheet(Option<(Folder, String)>);

impl Sheet {
    pub async fn open(settings: &Settings, out: Option<&str>) -> Result<Self> {
        let Some(out) = out.filter(|out| !["-", "/dev/stdout"].contains(out)) else {
            let refusal = Error::mistake("the table is CSV, so with --json it needs --out FILE");
            return if settings.json { Err(refusal) } else { Ok(Self(None)) };
        };
        Ok(Self(Some(Folder::of_file(settings, out).await?)))
    }

    pub async fn write(&self, settings: &Settings, csv: Vec<u8>, clips: usize) -> Result<()> {
        let Some((folder, name)) = &self.0 else { return print::to_stdout(&csv) };
        folder.write_table(name, csv).await?;
        let out = format!("{}/{name}", folder.location);
        let text = format!("wrote {} to {out}", print::count(clips, "clip"));
        print::result(settings, &serde_json::json!({ "out": out, "clips": clips }), &text)
    }
}
