//! Desks whose choosers live in memory, and that are open only while a command holds them.

use std::sync::{Arc, Weak};

use tonic::Status;
use tutti_core::{Digest, Name};
use tutti_proto::v1;

use super::desk::Desk;
use super::{Chooser, Desks};

/// What the id of such a desk starts with.
pub(super) const LIVE: &str = "live-";

/// Keeps its desk open.
pub(crate) struct Held {
    desks: Arc<Desks>,
    dataset: Name,
    pub view: Arc<v1::Desk>,
}

impl Desks {
    /// Opens a desk at which `chooser` decides each next question, in place of any other of these names.
    pub async fn open_live(
        self: &Arc<Self>,
        ensemble: &Name,
        dataset: Name,
        classes: Vec<String>,
        chooser: Box<dyn Chooser>,
    ) -> Result<Held, Status> {
        let id = format!("{LIVE}{}", Digest::of(format!("{ensemble}/{dataset}").as_bytes()).short());
        let mut book = self.book(&dataset).await?;
        book.add(id.clone(), Desk::live(classes, chooser));
        let view = Arc::new(v1::Desk {
            id: id.clone(),
            ensemble: ensemble.to_string(),
            dataset: dataset.to_string(),
            live: true,
            ..Default::default()
        });
        self.shared().live.insert(id, Arc::downgrade(&view));
        Ok(Held { desks: self.clone(), dataset, view })
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let (desks, id, view) = (self.desks.clone(), self.view.id.clone(), Arc::downgrade(&self.view));
        let Some(book) = desks.shared().books.get(&self.dataset).cloned() else { return };
        tokio::spawn(async move {
            let (mut book, mut shared) = (book.lock().await, desks.shared());
            if shared.live.get(&id).is_some_and(|current| Weak::ptr_eq(current, &view)) {
                shared.live.remove(&id);
                book.desks.remove(&id);
            }
        });
    }
}
