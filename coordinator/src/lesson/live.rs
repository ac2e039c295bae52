//! A lesson at a desk: each answer starts a refit, and the next question waits for it.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::watch;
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
    known: watch::Sender<After<Known>>,
    fits: watch::Receiver<After<Fits>>,
}

impl Live {
    /// `fits` are for what is `known`.
    pub fn new(lesson: Arc<Lesson>, known: Known, fits: Fits) -> Self {
        let rows = lesson.dataset().rows();
        let ((known, heard), (fitted, fits)) = (watch::channel((0, known)), watch::channel((0, fits)));
        tokio::spawn(refit(lesson.clone(), heard, fitted));
        Self { lesson, rows, known, fits }
    }

    /// They change after each answer, and end when this is dropped.
    pub fn fits(&self) -> watch::Receiver<After<Fits>> {
        self.fits.clone()
    }
}

/// Answers that come during one refit all go into the next.
async fn refit(
    lesson: Arc<Lesson>,
    mut heard: watch::Receiver<After<Known>>,
    fitted: watch::Sender<After<Fits>>,
) {
    while heard.changed().await.is_ok() {
        let (lesson, heard, earlier) = (lesson.clone(), heard.clone(), fitted.borrow().1.clone());
        let fitting = tokio::task::spawn_blocking(move || {
            let (answers, labels) = {
                let heard = heard.borrow();
                (heard.0, lesson.labels(&heard.1))
            };
            (answers, lesson.fit(labels, &earlier))
        });
        let Ok(fits) = fitting.await else { return };
        fitted.send_replace(fits);
    }
}

#[tonic::async_trait]
impl Chooser for Live {
    fn hear(&mut self, answer: &Answer) {
        let Some(&row) = self.rows.get(&answer.clip) else { return };
        self.known.send_modify(|(answers, known)| {
            *answers += 1;
            known.hear(row, answer);
        });
    }

    /// Of several sounds, the one with the fewest labels is asked about.
    async fn next(
        &mut self,
        free: &(dyn for<'a> Fn(ClipId, &'a Question) -> bool + Sync),
    ) -> Result<Option<Ask>, Status> {
        let answers = self.known.borrow().0;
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
