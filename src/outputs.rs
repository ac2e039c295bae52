//! The files that commands write: where they go, and what is in them.

use std::path::{Path, PathBuf};

use futures::TryStreamExt;
use object_store::ObjectStoreExt;
use tracing::{info, warn};
use tutti_core::CLIP_SAMPLES;
use tutti_core::settings::Settings;
use tutti_methods::Vote;
use tutti_proto::{digests, parse, required, v1};
use tutti_report::ClipRow;
use tutti_store::{Backend, Dataset, Location, Predictions, Store};

use crate::args::Queue;
use crate::error::{Error, Result};

/// A folder or a bucket prefix that results go to. It is opened before any work, so that a mistake shows then.
pub struct Folder {
    pub location: Location,
    bucket: Option<Backend>,
}

impl Folder {
    pub fn open(settings: &Settings, text: &str) -> Result<Self> {
        let location: Location = text.parse()?;
        let backend = location.open(settings.instance_credentials)?;
        Ok(Self { bucket: matches!(location, Location::Bucket(_)).then_some(backend), location })
    }

    /// The folder of the file `text`, and the file's name.
    pub fn of_file(settings: &Settings, text: &str) -> Result<(Self, String)> {
        let path = Path::new(text);
        let name = path.file_name().filter(|_| !path.is_dir() && !text.ends_with('/'));
        let name =
            name.ok_or_else(|| Error::mistake(format!("{text} is a folder, and --out needs a file")))?;
        let folder = path.parent().and_then(Path::to_str).filter(|folder| !folder.is_empty()).unwrap_or(".");
        Ok((Self::open(settings, folder)?, name.to_string_lossy().into_owned()))
    }

    pub async fn write(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let failed = |cause: &dyn std::fmt::Display| {
            Error::failure(format!("cannot write {}/{name}: {cause}", self.location))
        };
        match (&self.bucket, self.local(name)) {
            (Some(bucket), _) => {
                bucket.keys().put(&name.into(), bytes.into()).await.map(drop).map_err(|cause| failed(&cause))
            }
            (None, path) => std::fs::write(path.unwrap_or_default(), bytes).map_err(|cause| failed(&cause)),
        }
    }

    /// Makes way for the queue `bytes`, if the file there may hold answers that were never imported.
    pub fn spare_answers(&self, name: &str, bytes: &[u8], voted: &Voted, classes: &[String]) -> Result<()> {
        let other = |path: &PathBuf| {
            path.is_file() && std::fs::read(path).is_ok_and(|old| !old.is_empty() && old != bytes)
        };
        if let Some(path) = self.local(name).filter(other)
            && !matches!(tutti_dataset::import_labels(&voted.dataset, &path, classes), Ok((_, 0)))
            && let Some(aside) =
                (1..).map(|n| path.with_extension(format!("{n}.csv"))).find(|aside| !aside.exists())
        {
            std::fs::rename(&path, &aside)
                .map_err(|cause| Error::failure(format!("{}: {cause}", path.display())))?;
            warn!(
                "{} may hold labels that were not imported, and is kept as {}",
                path.display(),
                aside.display()
            );
        }
        Ok(())
    }

    fn local(&self, name: &str) -> Option<PathBuf> {
        match &self.location {
            Location::Folder(folder) => Some(folder.join(name)),
            Location::Bucket(_) => None,
        }
    }
}

/// A dataset's clips, as rows of a table.
pub struct Rows<'a> {
    dataset: &'a Dataset,
    paths: Vec<String>,
}

impl<'a> Rows<'a> {
    pub fn new(dataset: &'a Dataset) -> Self {
        let path = |file| tutti_dataset::location(dataset, file).to_string_lossy().into_owned();
        Self { dataset, paths: dataset.files.iter().map(path).collect() }
    }

    pub fn row(&self, index: usize) -> ClipRow<'_> {
        let clip = &self.dataset.clips[index];
        let samples = (self.dataset.file(clip).recording.samples - clip.first).min(CLIP_SAMPLES as u64);
        ClipRow { clip: self.dataset.id(clip), path: &self.paths[clip.file as usize], samples }
    }

    /// The clips' indices by file, then by time.
    pub fn in_order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.dataset.clips.len()).collect();
        order.sort_by_key(|&index| (self.dataset.clips[index].file, self.dataset.clips[index].first));
        order
    }
}

/// A dataset, with the ensemble's vote on each clip.
pub struct Voted {
    pub name: String,
    pub dataset: Dataset,
    votes: Vec<Vote>,
}

impl Voted {
    pub async fn read(store: &Store, predicted: &v1::Predicted) -> Result<Self> {
        let version = required(predicted.dataset.as_ref(), "dataset")?;
        let dataset: Dataset = store.get(parse(&version.digest)?).await?;
        let mut votes = Vec::with_capacity(dataset.clips.len());
        let mut parts = store.get_each::<Predictions>(&digests(&predicted.predictions)?);
        while let Some(part) = parts.try_next().await? {
            votes.extend(part.clips().map(|probabilities| Vote::of(probabilities, part.classes)));
        }
        if votes.len() != dataset.clips.len() {
            return Err(Error::failure(format!(
                "the predictions for {} are not one for each clip",
                version.name
            )));
        }
        Ok(Self { name: version.name.clone(), dataset, votes })
    }

    pub fn predictions(&self, classes: &[String]) -> Result<Vec<u8>> {
        let (rows, mut csv) = (Rows::new(&self.dataset), Vec::new());
        let voted = rows.in_order().into_iter().map(|index| (rows.row(index), self.votes[index]));
        tutti_report::write_predictions(&mut csv, classes, voted).map_err(Error::failure)?;
        Ok(csv)
    }

    /// The queue as CSV, and its number of clips.
    pub fn queue(&self, classes: &[String], queue: Queue) -> Result<(Vec<u8>, usize)> {
        let wanted =
            |&(index, _): &(usize, Vote)| queue.include_labelled || self.dataset.clips[index].label.is_none();
        let chosen =
            tutti_methods::queue(self.votes.iter().copied().enumerate().filter(wanted), queue.length);
        if chosen.is_empty() && queue.length > 0 {
            info!(
                "{}: every clip has a label, so the queue is empty; --include-labelled queues them too",
                self.name
            );
        }
        let (rows, mut csv) = (Rows::new(&self.dataset), Vec::new());
        let voted = chosen.iter().map(|&index| (rows.row(index), self.votes[index]));
        tutti_report::write_queue(&mut csv, classes, voted).map_err(Error::failure)?;
        Ok((csv, chosen.len()))
    }
}

/// Where a command's one table goes: to `--out`, or else to stdout.
pub struct Sheet(pub Option<(Folder, String)>);

impl Sheet {
    pub fn open(settings: &Settings, out: Option<&str>) -> Result<Self> {
        match out.filter(|&out| out != "-") {
            Some(out) => Ok(Self(Some(Folder::of_file(settings, out)?))),
            None if settings.json => {
                Err(Error::mistake("the table is CSV, so with --json it needs --out FILE"))
            }
            None => Ok(Self(None)),
        }
    }

    pub async fn write(&self, settings: &Settings, csv: Vec<u8>, clips: usize) -> Result<()> {
        let Some((folder, name)) = &self.0 else { return crate::print::to_stdout(&csv) };
        folder.write(name, csv).await?;
        let out = format!("{}/{name}", folder.location);
        let text = format!("wrote {} to {out}", crate::print::count(clips, "clip"));
        crate::print::result(settings, &serde_json::json!({ "out": out, "clips": clips }), &text)
    }
}
