//! The call of `tutti learn`.

use std::sync::Arc;

use futures::{StreamExt, stream};
use tokio::sync::watch;
use tonic::Status;
use tutti_dataset::Known;
use tutti_proto::{parse, v1};

use super::{Replies, Service, results};
use crate::desks::Held;
use crate::job::Work;
use crate::lesson::{After, Fits, Lesson, Live};

impl Service {
    pub(super) async fn teach(&self, request: v1::Lesson) -> Result<Replies<v1::Learnt>, Status> {
        let (spec, outcome) = results::finished(self, parse(&request.job)?).await?;
        let Work::Extraction(extraction) = spec.work else {
            return Err(Status::invalid_argument(format!("job {} computed no features", request.job)));
        };
        self.desks.fold().await?;
        let lesson =
            Lesson::read((&self.shell, &self.store), &request, extraction, &outcome.features).await?;
        let fitting = tokio::task::spawn_blocking(|| {
            let known = Known::of(lesson.dataset());
            (lesson.fit(lesson.labels(&known), &[]), known, Arc::new(lesson))
        });
        let (fits, known, lesson) = fitting.await.map_err(std::io::Error::from)?;
        lesson.save((&self.shell, &self.store, &self.collector), &fits, &[]).await?;
        let learnt = lesson.summary(&fits);
        if request.live.is_none() || learnt.topics.iter().all(|topic| topic.unlabelled == 0) {
            return Ok(stream::iter([Ok(learnt)]).boxed());
        }

        let (name, live) = (parse(request.live())?, Live::new(lesson.clone(), known, fits.clone()));
        let (dataset, classes, refits) =
            (lesson.dataset_name()?, request.topics[0].classes.clone(), live.fits());
        let desk = self.desks.open_live(&name, dataset, classes, Box::new(live)).await?;
        let first = v1::Learnt { desk: Some(desk.view.id.clone()), ..learnt };
        let (saver, shell) =
            (Saver { service: self.clone(), lesson, refits, saved: fits, _desk: desk }, self.shell.clone());
        let later = stream::try_unfold(saver, async |mut saver| Ok(Some((saver.next().await?, saver))));
        Ok(stream::iter([Ok(first)]).chain(later).take_until(async move { shell.closed().await }).boxed())
    }
}

/// Stores a live lesson's forests, which no question waits for.
struct Saver {
    service: Service,
    lesson: Arc<Lesson>,
    refits: watch::Receiver<After<Fits>>,
    saved: Fits,
    _desk: Held,
}

impl Saver {
    async fn next(&mut self) -> Result<v1::Learnt, Status> {
        let replaced = |_| Status::aborted("another command has taken over this lesson");
        self.refits.changed().await.map_err(replaced)?;
        let (fits, Service { shell, store, collector, .. }) =
            (self.refits.borrow_and_update().1.clone(), &self.service);
        self.lesson.save((shell, store, collector), &fits, &self.saved).await?;
        self.saved = fits;
        Ok(self.lesson.summary(&self.saved))
    }
}
