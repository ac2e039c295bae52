//! A command's dealings with its coordinator, whatever becomes of that, and with its own worker.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tonic::{Response, Status};
use tracing::debug;
use tutti_coordinator::{Coordinator, Replayed};
use tutti_core::settings::Settings;
use tutti_core::{Digest, Name};
use tutti_proto::v1::coordinator_client::CoordinatorClient;
use tutti_proto::{Connection, Transport, explain, is_transient, stopped, v1};
use tutti_store::Store;
use tutti_worker::Device;

use crate::datasets::Company;
use crate::error::{Error, Result};
use crate::link::{Link, REPLAY_AGAIN, RETRY};
use crate::wiring::{self, Home};
use crate::working::Working;

/// How long one call is tried. A job that is being watched is waited for without limit.
const PATIENCE: Duration = Duration::from_secs(60);

/// What a command needs of a coordinator.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// Only answers.
    Read,
    /// Changes to names and jobs.
    Write,
    /// Workers too.
    Compute,
}

pub struct Session {
    pub settings: Settings,
    pub store: Store,
    /// The version of each dataset that this command has read from a source.
    pub versions: BTreeMap<Name, Digest>,
    /// What decides the rate of a source that is added on the way.
    pub company: Option<Company>,
    need: Need,
    /// Unset when a join string names the coordinator.
    home: Option<Home>,
    link: Link,
    /// This machine's devices, once they have been needed.
    devices: Vec<Device>,
    worker: Option<Working>,
}

/// A coordinator that only reads may have made objects that are not in the store.
fn store_of(home: &Home, link: &Link) -> Store {
    link.hosted.as_ref().map_or_else(|| Store::new(home.backend.clone()), Coordinator::store)
}

impl Session {
    pub async fn open(settings: Settings, need: Need) -> Result<Self> {
        let join = if settings.store_overrides_join { None } else { wiring::join(&settings)? };
        let (home, link, store) = match join {
            Some(join) => {
                let link = Link::join(&join).await?;
                let store = wiring::joined_store(&settings, &link.connection, &link.greeting).await;
                (None, link, store)
            }
            None => {
                let home =
                    if need == Need::Read { Home::open_to_read(&settings) } else { Home::open(&settings) }?;
                let link = Link::find(&home, &settings, need).await?;
                let store = store_of(&home, &link);
                (Some(home), link, store)
            }
        };
        Ok(Self {
            settings,
            store,
            versions: BTreeMap::new(),
            company: None,
            need,
            home,
            link,
            devices: Vec::new(),
            worker: None,
        })
    }

    /// Whether jobs outlive this command.
    pub fn is_standing(&self) -> bool {
        self.link.greeting.standing
    }

    /// The room that the store had when this command came, unless it is a bucket.
    pub fn free_bytes(&self) -> Option<u64> {
        self.link.greeting.free_bytes
    }

    /// The devices that this command computes on. With a standing coordinator, its workers do instead.
    pub fn devices(&mut self) -> Result<&[Device]> {
        if self.devices.is_empty() && self.need == Need::Compute && !self.is_standing() {
            self.devices = Device::open(self.settings.device)?;
        }
        Ok(&self.devices)
    }

    /// Sees to it that a watched job has a worker.
    pub fn start_worker(&mut self) -> Result<()> {
        if self.worker.is_none() && !self.is_standing() {
            let devices = self.devices()?.to_vec();
            let worker =
                wiring::embedded_worker(&self.settings, self.connection(), self.store.clone(), devices);
            self.worker = Some(Working::start(worker));
        }
        Ok(())
    }

    /// Ends only if this command's own worker does.
    pub async fn worker_failed(&mut self) -> Error {
        match &mut self.worker {
            Some(worker) => worker.failed().await,
            None => std::future::pending().await,
        }
    }

    pub fn connection(&self) -> Connection {
        self.link.connection.clone()
    }

    pub fn client(&self) -> CoordinatorClient<Transport> {
        self.link.connection.coordinator()
    }

    /// Makes a call, again after a break, and of the next coordinator if this one has gone.
    pub async fn call<T>(
        &mut self,
        call: impl AsyncFn(CoordinatorClient<Transport>) -> Result<Response<T>, Status>,
    ) -> Result<T> {
        Ok(self.try_call(call).await??)
    }

    /// [`Self::call`], for a caller that can act on a refusal.
    pub async fn try_call<T>(
        &mut self,
        call: impl AsyncFn(CoordinatorClient<Transport>) -> Result<Response<T>, Status>,
    ) -> Result<Result<T, Status>> {
        self.try_call_on(async |to| call(to.coordinator()).await).await
    }

    /// [`Self::call`], of any service.
    pub async fn call_on<T>(
        &mut self,
        call: impl AsyncFn(Connection) -> Result<Response<T>, Status>,
    ) -> Result<T> {
        Ok(self.try_call_on(call).await??)
    }

    async fn try_call_on<T>(
        &mut self,
        call: impl AsyncFn(Connection) -> Result<Response<T>, Status>,
    ) -> Result<Result<T, Status>> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match call(self.connection()).await {
                Err(status) if is_transient(&status) && Instant::now() < deadline => {
                    self.recover(&status).await?
                }
                answer => return Ok(answer.map(Response::into_inner)),
            }
        }
    }

    pub async fn catalog(&mut self) -> Result<v1::Catalog> {
        self.call(async |mut client| client.get_catalog(v1::Empty {}).await).await
    }

    /// Waits until this coordinator has gone, and looks for the next.
    pub async fn outlast_coordinator(&mut self) -> Result<()> {
        let ended = self.link.attachment.message().await;
        self.recover(&ended.err().unwrap_or_else(stopped)).await
    }

    /// Finds a coordinator again after `broken`.
    pub async fn recover(&mut self, broken: &Status) -> Result<()> {
        debug!(error = explain(broken), "a call to the coordinator failed");
        match (self.link.connection.attach().await, &self.home) {
            (Ok((greeting, attachment)), _)
                if self.link.hosted.as_ref().is_none_or(Coordinator::is_serving) =>
            {
                (self.link.greeting, self.link.attachment) = (greeting, attachment);
            }
            (Err(status), None) if !is_transient(&status) => return Err(status.into()),
            (_, None) => {}
            // A standing coordinator comes back, perhaps at another address, and its workers wait for it.
            (_, Some(home)) if self.link.greeting.standing => {
                if let Ok(replayed) = Replayed::read(&home.backend).await
                    && let Some(claim) = replayed.claim()
                    && let Ok(link) = Link::to_claimant(claim, home.identity(&self.settings)?).await
                {
                    self.link = link;
                    return Ok(());
                }
                sleep(REPLAY_AGAIN).await;
            }
            (_, Some(home)) => {
                self.worker = None;
                self.link.hosted = None;
                self.link = Link::find(home, &self.settings, self.need).await?;
                self.store = store_of(home, &self.link);
                return Ok(());
            }
        }
        sleep(RETRY).await;
        Ok(())
    }

    /// Stops this command's worker and coordinator, losing nothing.
    pub async fn close(self) {
        if let Some(worker) = self.worker {
            worker.drain().await;
        }
        if let Some(coordinator) = self.link.hosted {
            coordinator.resign().await;
        }
    }
}
