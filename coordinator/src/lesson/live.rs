//! A lesson at a desk: each answer starts a refit, and the next question waits for it.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::{mpsc, watch};
use tonic::Status;
use tutti_core::ClipId;
use tutti_dataset::{Known, Topic};
use tutti_methods::Vote;
use tutti_methods::learning::TREES;
use tutti_proto::words;
use tutti_store::{Answer, NO, Question, YES};

use super::{Fits, Lesson};
use crate::desks::{Ask, Chooser, Guess};

/// Something as it stands after a number of answers.
pub(crate) type After<T> = (u64, T);

pub(crate) struct Live {
    lesson: Arc<Lesson>,
    rows: HashMap<ClipId, usize>,
    /// Handing an answer on never waits for a refit.
    answers: mpsc::UnboundedSender<(usize, Answer)>,
    heard: u64,
    fits: watch::Receiver<After<Fits>>,
}

impl Live {
    /// `fits` are for what is `known`.
    pub fn new(lesson: Arc<Lesson>, known: Known, fits: Fits) -> Self {
        let rows = lesson.dataset().rows();
        let ((answers, coming), (fitted, fits)) = (mpsc::unbounded_channel(), watch::channel((0, fits)));
        tokio::spawn(refit(lesson.clone(), known, coming, fitted));
        Self { lesson, rows, answers, heard: 0, fits }
    }

    /// They change after each answer, and end when this is dropped.
    pub fn fits(&self) -> watch::Receiver<After<Fits>> {
        self.fits.clone()
    }
}

/// Answers that come during one refit all go into the next.
async fn refit(
    lesson: Arc<Lesson>,
    mut known: Known,
    mut coming: mpsc::UnboundedReceiver<(usize, Answer)>,
    fitted: watch::Sender<After<Fits>>,
) {
    let mut answers = Vec::new();
    while coming.recv_many(&mut answers, usize::MAX).await > 0 {
        let (lesson, answers, (heard, earlier)) =
            (lesson.clone(), std::mem::take(&mut answers), fitted.borrow().clone());
        let fitting = tokio::task::spawn_blocking(move || {
            answers.iter().for_each(|(row, answer)| known.hear(*row, answer));
            ((heard + answers.len() as u64, lesson.fit(lesson.labels(&known), &earlier)), known)
        });
        let Ok((fits, later)) = fitting.await else { return };
        known = later;
        fitted.send_replace(fits);
    }
}

#[tonic::async_trait]
impl Chooser for Live {
    fn hear(&mut self, answer: &Answer) {
        let Some(&row) = self.rows.get(&answer.clip) else { return };
        self.heard += u64::from(self.answers.send((row, answer.clone())).is_ok());
    }

    /// Of several sounds, the one with the fewest labels is asked about.
    async fn next(
        &mut self,
        free: &(dyn for<'a> Fn(ClipId, &'a Question) -> bool + Sync),
    ) -> Result<Option<Ask>, Status> {
        let answers = self.heard;
        let fitted = self.fits.wait_for(|fits| fits.0 == answers).await;
        let fits =
            fitted.map_err(|_| Status::failed_precondition("the forest could not be fitted"))?.1.clone();
        let (dataset, mut subjects) =
            (self.lesson.dataset(), Vec::from_iter(self.lesson.subjects.iter().zip(fits)));
        subjects.sort_by_key(|(_, fit)| fit.labelled.len());
        Ok(subjects.into_iter().find_map(|(subject, fit)| {
            let (question, classes) = match &subject.topic {
                Topic::Sound(sound) => (Question::Has(sound.clone()), vec![YES.into(), NO.into()]),
                Topic::Classes(classes) => (Question::Queue, classes.clone()),
            };
            let mut clips = fit.turn.order.iter().map(|&row| (row, dataset.id(&dataset.clips[row])));
            let (row, clip) = clips.find(|&(_, clip)| free(clip, &question))?;
            let guess = fit.turn.forest.as_ref().map(|forest| {
                let Vote { class, votes, probability } =
                    Vote::of(&forest.probabilities(&self.lesson.features, &[row]), classes.len());
                Guess {
                    class: classes[usize::from(class)].clone(),
                    votes,
                    members: TREES as u32,
                    probability,
                }
            });
            Some(Ask { clip, question, guess })
        }))
    }

    fn note(&self) -> String {
        let learnt = self.lesson.summary(&self.fits.borrow().1);
        let topics = self.lesson.subjects.iter().zip(&learnt.topics);
        let labels = Vec::from_iter(
            topics.map(|(subject, labelled)| words::labels(&subject.topic.classes(), labelled)),
        )
        .join("; ");
        format!("Labels: {labels}")
    }
}
