//! One module for each kind of task. A task ends its lease by reporting, or fails.

mod audit;
mod classify;
mod clips;
mod extract;
mod infer;
mod label;
mod prepare;
mod referee;
mod samples;
mod score;
mod shift;
mod sweep;
mod tally;
mod train;
mod vote;
mod voted;

use std::io;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;

use futures::FutureExt;
use tonic::Status;
use tutti_core::{Digest, Task};
use tutti_proto::v1;

pub(crate) use self::clips::SharedClips;
use self::voted::Voted;
use crate::held::Held;

/// What a lane keeps from one lease in case the next can use it.
#[derive(Default)]
pub(crate) struct Kept {
    clips: Option<Arc<clips::Clips>>,
    member: Option<train::Paused>,
    ensemble: Option<infer::Loaded>,
    vggish: Option<(Digest, Arc<tutti_nets::Vggish>)>,
}

impl Kept {
    /// Lets go of it all, on another thread: freeing the memory of a device that has crashed can panic too.
    pub fn free(&mut self) {
        let kept = std::mem::take(self);
        tokio::task::spawn_blocking(move || drop(kept));
    }
}

/// Does a task. A panic fails this attempt, and nothing else: the process's other devices go on.
pub(crate) async fn run(lease: &Held<'_>, task: &Task, kept: &mut Kept) -> Result<(), Failure> {
    AssertUnwindSafe(perform(lease, task, kept)).catch_unwind().await.unwrap_or_else(|panic| {
        kept.free();
        Err(Failure::Crashed(tutti_nets::panic_message(&*panic).into()))
    })
}

async fn perform(lease: &Held<'_>, task: &Task, kept: &mut Kept) -> Result<(), Failure> {
    kept.vggish.take_if(|_| !matches!(task, Task::Extract { .. }));
    match task {
        Task::Train { training, member, from } => train::run(lease, *training, *member, *from, kept).await,
        Task::Referee { training } => referee::run(lease, *training, kept).await,
        Task::Infer { members, referee, part, precision } => {
            kept.member = None;
            let predictions =
                infer::over(lease, members, Some(*referee), *part, *precision, &mut kept.ensemble);
            lease.finish_or_release(predictions.await?).await
        }
        Task::Extract { extractor, part } => {
            kept.member = None;
            extract::run(lease, *extractor, *part, kept).await
        }
        Task::Classify { forest, features } => classify::run(lease, *forest, *features).await,
        Task::Tally { training, dataset, predictions } => {
            tally::run(lease, &Voted::read(lease, *training, *dataset, predictions).await?).await
        }
        Task::Shift { members, referee, set, shift, precision } => {
            kept.member = None;
            shift::run(lease, members, *referee, *set, shift, *precision, kept).await
        }
        Task::Audit { training, dataset, predictions, draw } => {
            audit::run(lease, &Voted::read(lease, *training, *dataset, predictions).await?, *draw).await
        }
        Task::Prepare { batch } => prepare::run(lease, *batch).await,
        Task::Vote { predictions } => vote::run(lease, predictions).await,
        Task::Sweep { training, dataset, predictions } => {
            sweep::run(lease, &Voted::read(lease, *training, *dataset, predictions).await?).await
        }
        Task::Label { training, dataset, predictions, labels } => {
            label::run(lease, &Voted::read(lease, *training, *dataset, predictions).await?, *labels).await
        }
        Task::Score { member, set, precision } => {
            kept.member = None;
            score::run(lease, *member, *set, *precision, kept).await
        }
    }
}

/// Why an attempt failed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Store(#[from] tutti_store::Error),
    #[error(transparent)]
    Network(#[from] tutti_nets::Error),
    #[error(transparent)]
    Dataset(#[from] tutti_dataset::Error),
    /// Another worker may have the credentials, or the room, that this one lacks.
    #[error(transparent)]
    Source(tutti_dataset::Error),
    #[error("its inputs do not fit together: {0}")]
    Inconsistent(&'static str),
    #[error("{}", .0.message())]
    Refused(#[from] Status),
    #[error("cannot keep the training set in {}: {cause}; TUTTI_CACHE names another folder", .folder.display())]
    Scratch { folder: PathBuf, cause: io::Error },
    #[error("it crashed: {0}")]
    Crashed(String),
}

impl Failure {
    pub fn fault(&self) -> v1::Fault {
        match self {
            Self::Store(tutti_store::Error::Unavailable(_)) => v1::Fault::Store,
            Self::Network(error) if error.is_divergence() => v1::Fault::Task,
            Self::Dataset(_) | Self::Inconsistent(_) => v1::Fault::Task,
            // What is damaged or missing for this worker may not be for one that reads the store another way.
            Self::Store(_)
            | Self::Network(_)
            | Self::Source(_)
            | Self::Refused(_)
            | Self::Scratch { .. }
            | Self::Crashed(_) => v1::Fault::Attempt,
        }
    }
}

/// Computes off the async threads.
async fn compute<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, tutti_nets::Error> + Send + 'static,
) -> Result<T, Failure> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(|crash| Failure::Crashed(crash.to_string()))??)
}
