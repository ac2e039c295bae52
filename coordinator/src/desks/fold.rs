//! From answers in the journal to a new version of their dataset.

use tonic::Status;
use tutti_core::{Digest, Name};
use tutti_store::Error;

use super::Desks;
use crate::error::store_status;
use crate::ledger::Event;

impl Desks {
    /// Makes every answer that has been acknowledged part of its dataset's current version.
    pub async fn fold(&self) -> Result<(), Status> {
        let _alone = self.folding.lock().await;
        let names =
            self.shell.peek(|scheduler, _| Vec::from_iter(scheduler.ledger().answers.keys().cloned()));
        for name in names {
            while !self.fold_into(&name).await? {}
        }
        Ok(())
    }

    /// The last version that only answers have made of this one.
    pub fn latest(&self, name: &Name, version: Digest) -> Digest {
        let shared = self.shared();
        let Some(folded) = shared.folded.get(name) else { return version };
        std::iter::successors(Some(version), |known| folded.get(known).copied()).last().unwrap_or(version)
    }

    /// Gives false if the dataset changed meanwhile. The answers of one that has been removed or is damaged stay
    /// in the ledger, until it is added again.
    async fn fold_into(&self, name: &Name) -> Result<bool, Status> {
        let found = self.shell.peek(|scheduler, _| {
            let ledger = scheduler.ledger();
            Some((*ledger.datasets.get(name)?, ledger.answers.get(name)?.clone()))
        });
        let Some((old, answers)) = found else { return Ok(true) };
        let (count, dataset) = (answers.len(), self.store.dataset(old).await);
        let dataset = match dataset {
            Err(error @ Error::Unavailable(_)) => return Err(store_status(error)),
            dataset => tokio::task::spawn_blocking(|| tutti_dataset::with_answers(dataset?, answers)),
        };
        let dataset = match dataset.await.map_err(std::io::Error::from)? {
            Ok(dataset) => dataset,
            Err(error) => {
                tracing::warn!(dataset = %name, %error, "{count} answers are kept, but cannot be added");
                return Ok(true);
            }
        };
        let permit = self.collector.permit().await;
        let [new, files] = self.store.put_dataset(&dataset).await.map_err(store_status)?;
        if self.shell.is_writable() {
            permit.check("dataset", vec![new, files]).await?;
        }
        Ok(self.shell.peek(|scheduler, _| {
            let is_current = scheduler.ledger().datasets.get(name) == Some(&old);
            if is_current {
                scheduler.record(Event::Folded(name.clone(), new, count));
                self.shared().folded.entry(name.clone()).or_default().insert(old, new);
            }
            is_current
        }))
    }
}
