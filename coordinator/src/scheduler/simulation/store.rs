//! A store in memory that fails on demand.

use std::sync::{Arc, Mutex, MutexGuard};
use std::{fmt, mem};

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use tutti_core::Draws;

use crate::ledger::Event;

/// Clones share everything.
#[derive(Clone, Debug)]
pub struct Faulty {
    /// What is stored, for looking at without faults.
    pub inner: Arc<InMemory>,
    state: Arc<Mutex<State>>,
}

#[derive(Debug)]
pub struct State {
    draws: Draws,
    /// The chance that a request goes wrong.
    pub flakiness: f32,
    pub away: bool,
    /// The events in the record that is being appended, so that the checks need not trust the journal's
    /// format.
    pub appending: Vec<Event>,
    /// Those of each record that has been stored since the checks last looked.
    pub landed: Vec<Vec<Event>>,
    /// Puts that timed out, and are still on their way.
    late: Vec<Put>,
    pub stored_but_failed: u64,
}

#[derive(Clone, Debug)]
struct Put(Path, PutPayload, PutOptions, Vec<Event>);

impl Faulty {
    pub fn new(draws: Draws) -> Self {
        let (appending, landed, late) = Default::default();
        let state =
            State { draws, flakiness: 0.0, away: false, appending, landed, late, stored_but_failed: 0 };
        Self { inner: Arc::default(), state: Arc::new(Mutex::new(state)) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn land_late_puts(&self) {
        let late = mem::take(&mut self.state().late);
        late.into_iter().for_each(|put| drop(self.land(put)));
    }

    fn land(&self, Put(key, payload, options, events): Put) -> Result<PutResult> {
        let stored = at_once(self.inner.put_opts(&key, payload, options))?;
        if key.as_ref().starts_with("journal/") {
            self.state().landed.push(events);
        }
        Ok(stored)
    }

    fn reach(&self) -> Result<()> {
        let mut state = self.state();
        let fails = state.away || state.draws.between(0.0, 1.0) < state.flakiness;
        if fails { Err(failure()) } else { Ok(()) }
    }

    fn stream<T: Send + 'static>(
        &self,
        items: BoxStream<'static, Result<T>>,
    ) -> BoxStream<'static, Result<T>> {
        self.reach().map_or_else(|error| stream::iter([Err(error)]).boxed(), |()| items)
    }
}

/// Nothing in memory ever waits.
pub fn at_once<T>(future: impl Future<Output = T>) -> T {
    future.now_or_never().unwrap()
}

fn failure() -> object_store::Error {
    object_store::Error::Generic { store: "faulty", source: "it timed out".into() }
}

impl fmt::Display for Faulty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad("faulty")
    }
}

#[async_trait]
impl ObjectStore for Faulty {
    async fn put_opts(&self, key: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let put = Put(key.clone(), payload, options, self.state().appending.clone());
        if self.reach().is_ok() {
            return self.land(put);
        }
        let way = self.state().draws.below(4);
        match way {
            _ if self.state().away => {}
            0 => {}
            1 => self.state().late.push(put),
            _ => {
                self.land(put.clone())?;
                self.state().stored_but_failed += 1;
                if way == 2 {
                    // The client library tries again, and meets its own write.
                    return self.land(put);
                }
            }
        }
        Err(failure())
    }

    async fn get_opts(&self, key: &Path, options: GetOptions) -> Result<GetResult> {
        self.reach()?;
        self.inner.get_opts(key, options).await
    }

    fn delete_stream(&self, keys: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.stream(self.inner.delete_stream(keys))
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.stream(self.inner.list(prefix))
    }

    async fn put_multipart_opts(&self, _: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        unreachable!("a multipart upload cannot be conditional")
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        unreachable!("the journal has no folders")
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        unreachable!("the journal copies nothing")
    }
}
