//! Deleting objects, safely while jobs run.
//!
//! An object is named by its content, so one that is being deleted can be stored again at any moment. The
//! unsafe order is: someone stores X; we delete X; they name X. So X is marked as doomed in the journal
//! first, and stays marked until it is gone. Whoever would name X first takes a [`Permit`], under which marks
//! neither come nor go, and checks that X is unmarked and there.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;
use object_store::path::Path;
use tokio::sync::{RwLock, RwLockReadGuard};
use tonic::Status;
use tutti_core::Digest;
use tutti_proto::v1;
use tutti_store::{Backend, OBJECTS, Store, key};

use crate::error::store_status;
use crate::ledger::Event;
use crate::roots::Roots;
use crate::scheduler::Time;
use crate::shell::Shell;

const REQUESTS_AT_ONCE: usize = 32;
/// The most objects that are deleted on the strength of one write to the journal.
const DELETIONS_IN_A_BATCH: usize = 128;
const SWEEP_INTERVAL: Duration = Duration::from_secs(2);
/// Some stores keep times only to the second.
const CLOCK_GRAIN: Duration = Duration::from_secs(1);

pub(crate) struct Collector {
    shell: Arc<Shell>,
    backend: Backend,
    marks: RwLock<()>,
    /// Two sweeps at once could delete an object after the first had lifted its mark.
    sweeping: tokio::sync::Mutex<()>,
    /// When each attached client came. It may yet name whatever it has stored since.
    attached: Mutex<Vec<std::sync::Weak<Time>>>,
}

/// Leave to make the ledger depend on objects.
pub(crate) struct Permit<'a> {
    collector: &'a Collector,
    _marks: RwLockReadGuard<'a, ()>,
}

impl Permit<'_> {
    /// Whether all of `digests` are stored, and will stay so.
    pub async fn can_name(&self, digests: Vec<Digest>) -> Result<bool, Status> {
        let Collector { shell, backend, .. } = self.collector;
        if shell.peek(|scheduler, _| digests.iter().any(|digest| scheduler.ledger().doomed.contains(digest)))
        {
            return Ok(false);
        }
        let found = stream::iter(digests).map(|digest| async move { backend.has(&key(digest)).await });
        found.buffer_unordered(REQUESTS_AT_ONCE).try_all(async |found| found).await.map_err(store_status)
    }

    /// [`Self::can_name`] for `what` the caller has just stored, and will store again if it is refused.
    pub async fn check(&self, what: &str, digests: Vec<Digest>) -> Result<(), Status> {
        match self.can_name(digests).await? {
            true => Ok(()),
            false => Err(Status::unavailable(format!("an earlier copy of the {what} is being collected"))),
        }
    }
}

impl Collector {
    pub fn new(shell: Arc<Shell>, backend: Backend) -> Self {
        Self {
            shell,
            backend,
            marks: RwLock::default(),
            sweeping: Default::default(),
            attached: Mutex::default(),
        }
    }

    pub async fn permit(&self) -> Permit<'_> {
        Permit { collector: self, _marks: self.marks.read().await }
    }

    /// The room that is left in the store, if it is a folder.
    pub fn free_bytes(&self) -> Option<u64> {
        self.backend.free_bytes()
    }

    /// Spares whatever is stored from now on, for as long as the result is kept.
    pub fn spare_uploads(&self) -> Arc<Time> {
        let since = Arc::new(self.shell.now());
        let mut attached = self.attached.lock().expect("no panic can happen under this lock");
        attached.retain(|client| client.strong_count() > 0);
        attached.push(Arc::downgrade(&since));
        since
    }

    /// Deletes superseded checkpoints as they come.
    pub async fn keep_sweeping(&self) {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            if let Err(status) = self.sweep().await {
                tracing::debug!(error = status.message(), "doomed objects stay for now");
            }
        }
    }

    /// Deletes the doomed objects.
    ///
    /// A coordinator that was suspended may have been replaced by one that has since deleted them, lifted
    /// their marks and named new copies. So each batch is marked again just before it goes, which a replaced
    /// coordinator cannot do.
    pub async fn sweep(&self) -> Result<(), Status> {
        let _alone = self.sweeping.lock().await;
        let doomed = self.shell.peek(|scheduler, _| Vec::from_iter(scheduler.ledger().doomed.clone()));
        for batch in doomed.chunks(DELETIONS_IN_A_BATCH) {
            self.shell.commit(|scheduler, _| scheduler.record(Event::Doomed(batch.to_vec()))).await?;
            let deleted = stream::iter(batch.to_vec())
                .map(|digest| async move { self.backend.delete(&key(digest)).await });
            deleted.buffer_unordered(REQUESTS_AT_ONCE).try_collect::<()>().await.map_err(store_status)?;
            let _marks = self.marks.write().await;
            self.shell.peek(|scheduler, _| scheduler.record(Event::Deleted(batch.to_vec())));
        }
        Ok(())
    }

    /// Deletes every object that nothing names, and that nobody may be about to.
    pub async fn collect(&self) -> Result<v1::Collected, Status> {
        let cutoff = self.cutoff().await.map_err(store_status)?;
        let mut garbage = self.stored_before(cutoff).await.map_err(store_status)?;
        {
            let _marks = self.marks.write().await;
            let roots = self.shell.commit(|scheduler, _| {
                let (roots, jobs, tasks) = Roots::of(scheduler.ledger());
                scheduler.record(Event::Forgotten(jobs, tasks));
                roots
            });
            let live = roots.await?.reach(&Store::new(self.backend.clone())).await.map_err(store_status)?;
            garbage.retain(|digest, _| !live.contains(digest));
            self.shell
                .peek(|scheduler, _| scheduler.record(Event::Doomed(garbage.keys().copied().collect())));
        }
        self.sweep().await?;
        let backend = self.backend.clone();
        let drafts = tokio::task::spawn_blocking(move || backend.delete_drafts(cutoff));
        let mut sizes = drafts.await.map_err(std::io::Error::from)??;
        sizes.extend(garbage.into_values());
        Ok(v1::Collected { objects: sizes.len() as u64, bytes: sizes.iter().sum() })
    }

    /// A moment before any open lease or attached client began.
    async fn cutoff(&self) -> Result<SystemTime, tutti_store::Error> {
        // Objects carry the store's time, which need not be ours.
        let (keys, clock) = (self.backend.keys(), Path::from("clock"));
        self.backend.confirm().await?;
        keys.put(&clock, "".into()).await?;
        let store_now = keys.head(&clock).await?.last_modified;
        let clients = self.attached.lock().expect("no panic can happen under this lock").clone();
        let busy_for = self.shell.peek(|scheduler, now| {
            let starts =
                clients.iter().filter_map(|client| Some(*client.upgrade()?)).chain(scheduler.storing_since());
            now.saturating_sub(starts.min().unwrap_or(now))
        });
        Ok((store_now - (busy_for + CLOCK_GRAIN)).into())
    }

    /// The size of each object that was stored before `cutoff`.
    async fn stored_before(&self, cutoff: SystemTime) -> Result<BTreeMap<Digest, u64>, tutti_store::Error> {
        let settled = self.backend.keys().list(Some(&OBJECTS.into())).try_filter_map(async |object| {
            let digest = object.location.filename().and_then(|name| name.parse().ok());
            Ok(digest
                .filter(|_| SystemTime::from(object.last_modified) < cutoff)
                .map(|digest| (digest, object.size)))
        });
        Ok(settled.try_collect().await?)
    }
}
