//! The checkpoint of a long reading: the files stored so far, as a dataset without clips.

use std::cell::Cell;

use tokio::sync::watch;
use tutti_core::{Digest, Name, Rate};
use tutti_proto::Transport;
use tutti_proto::v1::coordinator_client::CoordinatorClient;
use tutti_store::{Dataset, File, Files, Store};

use crate::datasets::{find, naming};
use crate::error::Result;
use crate::session::Session;

/// It has a name like any dataset, so that `gc` spares it and the user can see it and remove it. It only
/// saves time, so failing to keep it is no error.
pub struct Draft {
    name: Name,
    rate: Rate,
    /// What an earlier reading left.
    files: Files,
    version: Cell<Option<Digest>>,
    client: CoordinatorClient<Transport>,
    store: Store,
}

impl Draft {
    /// The draft of the dataset `of`, which is empty unless a reading of it at `rate` was cut short.
    pub async fn find(session: &mut Session, of: &Name, rate: Rate) -> Result<Self> {
        let name = format!("{of:.45} (being read)").parse()?;
        let version = find(&session.catalog().await?, &name).ok();
        let left = match version {
            Some(digest) => session.store.dataset(digest).await?,
            None => Dataset::default(),
        };
        let files = if left.rate == rate { left.files } else { Files::default() };
        Ok(Self {
            name,
            rate,
            files,
            version: version.into(),
            client: session.client(),
            store: session.store.clone(),
        })
    }

    /// `previous`, knowing the draft's files too, if there are any.
    pub fn added_to(&self, previous: Option<Dataset>) -> Option<Dataset> {
        if self.files.is_empty() {
            return previous;
        }
        let mut known = previous.unwrap_or_default();
        if known.rate != self.rate {
            known = Dataset {
                rate: self.rate,
                imported: known.imported,
                audits: known.audits,
                ..Dataset::default()
            };
        }
        self.files.iter().for_each(|file| known.files.push(file.into()));
        Some(known)
    }

    /// Keeps each list of files that is sent, until the sender goes.
    pub async fn follow(&self, mut stored: watch::Receiver<Vec<File>>) {
        while stored.changed().await.is_ok() {
            let files = Files::from_iter(stored.borrow_and_update().iter().cloned());
            if files.len() > self.files.len()
                && let Ok([digest, _]) =
                    self.store.put_dataset(&Dataset { files, rate: self.rate, ..Dataset::default() }).await
            {
                self.rename(Some(digest)).await;
            }
        }
    }

    pub async fn discard(&self) {
        self.rename(None).await;
    }

    async fn rename(&self, version: Option<Digest>) {
        let naming = naming(&self.name, version, self.version.get());
        if version != self.version.get() && self.client.clone().name_dataset(naming).await.is_ok() {
            self.version.set(version);
        }
    }
}
