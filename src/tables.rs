//! Datasets and their votes, as tables of clips.

use std::cell::OnceCell;

use futures::TryStreamExt;
use tracing::info;
use tutti_core::CLIP_SAMPLES;
use tutti_methods::Vote;
use tutti_proto::{digests, parse, required, v1};
use tutti_report::ClipRow;
use tutti_store::{Dataset, Predictions, Store};

use crate::args::Queue;
use crate::error::{Error, Result};

/// A dataset's clips, as rows of a table.
pub struct Rows<'a> {
    dataset: &'a Dataset,
    /// Each file's, once a row has needed it.
    paths: Vec<OnceCell<String>>,
}

impl<'a> Rows<'a> {
    pub fn new(dataset: &'a Dataset) -> Self {
        Self { dataset, paths: vec![OnceCell::new(); dataset.files.len()] }
    }

    pub fn row(&self, index: usize) -> ClipRow<'_> {
        let clip = &self.dataset.clips[index];
        let samples = (self.dataset.file(clip).recording.samples - clip.first).min(CLIP_SAMPLES as u64);
        let path =
            || tutti_dataset::location(self.dataset, self.dataset.file(clip)).to_string_lossy().into_owned();
        ClipRow {
            clip: self.dataset.id(clip),
            path: self.paths[clip.file as usize].get_or_init(path),
            samples,
        }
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
