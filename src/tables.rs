//! Datasets and their votes, as tables of clips.

use std::cell::OnceCell;
use std::sync::Arc;

use tracing::info;
use tutti_core::{CLIP_SAMPLES, Digest};
use tutti_proto::{parse, required, v1};
use tutti_report::ClipRow;
use tutti_store::{Dataset, Named, Roster, TrainingSet, Votes};

use crate::args::Queue;
use crate::error::{Error, Result};
use crate::session::Session;

/// A dataset's clips, as rows of a table.
pub struct Rows<'a, F> {
    dataset: &'a Dataset<F>,
    /// Each file's, once a row has needed it.
    paths: Vec<OnceCell<String>>,
}

impl<'a, F: Named> Rows<'a, F> {
    pub fn new(dataset: &'a Dataset<F>) -> Self {
        Self { dataset, paths: vec![OnceCell::new(); dataset.files.names().len()] }
    }

    pub fn row(&self, index: usize) -> ClipRow<'_> {
        let clip = &self.dataset.clips[index];
        let samples =
            (self.dataset.files.names().samples(clip.file as usize) - clip.first).min(CLIP_SAMPLES as u64);
        let path = || tutti_dataset::location(self.dataset, clip).to_string_lossy().into_owned();
        ClipRow {
            clip: self.dataset.id(clip),
            path: self.paths[clip.file as usize].get_or_init(path),
            samples,
            rate: self.dataset.rate,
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
    pub version: Digest,
    pub dataset: Arc<Roster>,
    pub votes: Votes,
}

impl Voted {
    pub async fn read(session: &mut Session, predicted: &v1::Predicted) -> Result<Self> {
        let version = required(predicted.dataset.as_ref(), "dataset")?;
        let digest = parse(&version.digest)?;
        let dataset = session.store.roster(digest).await?;
        let votes: Votes = session.store.get(parse(&predicted.votes)?).await?;
        if votes.each.len() != dataset.clips.len() {
            return Err(Error::failure(format!(
                "the predictions for {} are not one for each clip",
                version.name
            )));
        }
        Ok(Self { name: version.name.clone(), version: digest, dataset, votes })
    }

    pub fn predictions(&self, classes: &[String]) -> Result<Vec<u8>> {
        let (rows, mut csv) = (Rows::new(&self.dataset), Vec::new());
        let voted = rows.in_order().into_iter().map(|index| (rows.row(index), self.votes.each[index]));
        tutti_report::write_predictions(&mut csv, classes, voted).map_err(Error::failure)?;
        Ok(csv)
    }

    /// The indices of a queue's clips, in its order.
    pub fn chosen(&self, training: &TrainingSet, queue: Queue, seed: u64) -> Vec<usize> {
        let asked = tutti_core::Queue { strategy: queue.strategy, clips: queue.length, seed };
        let chosen =
            tutti_dataset::queue(&self.dataset, &self.votes, training, asked, queue.include_labelled);
        if chosen.is_empty() && queue.length > 0 {
            info!(
                "{}: every clip has a label or is in an audit, so the queue is empty; --include-labelled queues the former",
                self.name
            );
        }
        chosen
    }

    /// The queue of those clips, as CSV.
    pub fn queue(&self, classes: &[String], chosen: &[usize]) -> Result<Vec<u8>> {
        let (rows, mut csv) = (Rows::new(&self.dataset), Vec::new());
        let voted = chosen.iter().map(|&index| (rows.row(index), self.votes.each[index]));
        tutti_report::write_queue(&mut csv, classes, voted).map_err(Error::failure)?;
        Ok(csv)
    }
}
