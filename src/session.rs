//! A command's link to a coordinator: one that it joins, or one that it starts inside its own process.

use std::io;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tonic::{Code, Response, Status, Streaming};
use tracing::{debug, warn};
use tutti_coordinator::ledger::Claim;
use tutti_coordinator::{Coordinator, Identity, Replayed, Role};
use tutti_core::settings::Settings;
use tutti_proto::v1::coordinator_client::CoordinatorClient;
use tutti_proto::{Connection, Fingerprint, Join, Transport, explain, host_name, is_transient, v1};
use tutti_store::Store;
use tutti_worker::{Device, Worker};

use crate::error::{Error, Result};
use crate::wiring::{self, Home, Working};

/// How long one call is tried. A job that is being watched is waited for without limit.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long the first call to a joined coordinator is: most often, its address is simply wrong.
const FIRST_PATIENCE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(500);
const REPLAY_AGAIN: Duration = Duration::from_secs(2);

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
    need: Need,
    /// Unset when a join string names the coordinator.
    home: Option<Home>,
    link: Link,
    /// This machine's devices, once they have been needed.
    devices: Vec<Device>,
    worker: Option<Working>,
}

struct Link {
    connection: Connection,
    greeting: v1::Greeting,
    _attachment: Streaming<v1::Greeting>,
    hosted: Option<Coordinator>,
}

impl Session {
    pub async fn open(settings: Settings, need: Need) -> Result<Self> {
        let (home, link, store) = match wiring::join(&settings)? {
            Some(join) => {
                let link = Link::join(&join, FIRST_PATIENCE).await?;
                let store = wiring::joined_store(&settings, &link.connection, &link.greeting).await;
                (None, link, store)
            }
            None => {
                let home =
                    if need == Need::Read { Home::open_to_read(&settings) } else { Home::open(&settings) }?;
                let (link, store) =
                    (Link::find(&home, &settings, need, false).await?, Store::new(home.backend.clone()));
                (Some(home), link, store)
            }
        };
        Ok(Self { settings, store, need, home, link, devices: Vec::new(), worker: None })
    }

    /// Whether jobs outlive this command.
    pub fn is_standing(&self) -> bool {
        self.link.greeting.standing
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
            self.worker = Some(Working::start(Worker {
                devices: self.devices()?.to_vec(),
                connection: self.link.connection.clone(),
                store: self.store.clone(),
                cached: self.store.clone(),
                embedded: true,
                checkpoint_every: Duration::from_secs(self.settings.checkpoint_seconds.into()),
            }));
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
        let deadline = Instant::now() + PATIENCE;
        loop {
            match call(self.client()).await {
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

    /// Finds a coordinator again after `broken`.
    pub async fn recover(&mut self, broken: &Status) -> Result<()> {
        debug!(error = explain(broken), "a call to the coordinator failed");
        match (self.link.connection.attach().await, &self.home) {
            (Ok((greeting, attachment)), _)
                if self.link.hosted.as_ref().is_none_or(Coordinator::is_serving) =>
            {
                (self.link.greeting, self.link._attachment) = (greeting, attachment);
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
                let displaced = self.link.hosted.take().is_some();
                self.link = Link::find(home, &self.settings, self.need, displaced).await?;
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

/// Greets the coordinator that `join` names, waiting up to `patience` for it to come up.
pub async fn greet(
    connection: &Connection,
    patience: Duration,
) -> Result<(v1::Greeting, Streaming<v1::Greeting>)> {
    let (began, mut failures) = (Instant::now(), 0_u32);
    loop {
        let status = match connection.attach().await {
            Err(status) if is_transient(&status) => status,
            answer => return Ok(answer?),
        };
        let trouble =
            format!("cannot reach the coordinator at {}: {}", connection.address(), explain(&status));
        if began.elapsed() >= patience {
            return Err(Error::Failure(trouble));
        }
        failures += 1;
        if failures.is_power_of_two() && began.elapsed() >= FIRST_PATIENCE {
            warn!("{trouble}; trying again");
        }
        sleep(RETRY).await;
    }
}

/// Whether `failure` to reach a coordinator proves that it is gone: its port on this machine is closed, or
/// another server's.
fn has_died(claim: &Claim, failure: &Status) -> bool {
    let mut causes = std::iter::successors(std::error::Error::source(failure), |error| error.source());
    let closed = causes.any(|cause| {
        cause
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
    });
    claim.host == host_name() && (closed || failure.code() == Code::PermissionDenied)
}

impl Link {
    async fn join(join: &Join, patience: Duration) -> Result<Self> {
        let connection = Connection::new(join)?;
        let (greeting, _attachment) = greet(&connection, patience).await?;
        Ok(Self { connection, greeting, _attachment, hosted: None })
    }

    /// Joins the coordinator that the store names, or else becomes it.
    async fn find(home: &Home, settings: &Settings, need: Need, displaced: bool) -> Result<Self> {
        loop {
            let replayed = Replayed::read(&home.backend).await?;
            if let Some(claim) = replayed.claim() {
                let host = &claim.host;
                match Self::to_claimant(claim, home.identity(settings)?).await {
                    Ok(link) => return Ok(link),
                    Err(_) if need == Need::Read => {}
                    Err(status) if status.code() == Code::Unauthenticated => {
                        return Err(Error::mistake(format!(
                            "a coordinator on {host} has this store, with secrets that are not yours: pass --join"
                        )));
                    }
                    Err(status) if status.code() == Code::FailedPrecondition => return Err(status.into()),
                    // Taking over would stop a coordinator that may be serving a whole cluster.
                    Err(status) if claim.address.is_some() && !has_died(claim, &status) => {
                        return Err(Error::failure(format!(
                            "the standing coordinator on {host} has this store, and does not answer: {}\n  \
                             if it has gone for good, `tutti coordinator` takes its place",
                            explain(&status)
                        )));
                    }
                    // Taking it back would only make the two take it from each other for ever.
                    Err(_) if displaced && *host != host_name() => {
                        return Err(Error::failure(format!(
                            "a command on {host} has taken over this store. Nothing is lost; to work from \
                             several machines at once, start `tutti coordinator` and join it"
                        )));
                    }
                    Err(status) => {
                        debug!(error = explain(&status), "taking over from the coordinator on {host}")
                    }
                }
            }
            let options = match need {
                Need::Read => home.options(Role::Reader, Identity::generate()),
                Need::Write | Need::Compute => home.options(Role::Embedded, home.identity(settings)?),
            };
            match replayed.start(options).await {
                Err(tutti_coordinator::Error::Replaced) => {}
                started => {
                    let coordinator = started?;
                    let link = Self::join(coordinator.local_join(), FIRST_PATIENCE).await?;
                    return Ok(Self { hosted: Some(coordinator), ..link });
                }
            }
        }
    }

    async fn to_claimant(claim: &Claim, identity: Identity) -> Result<Self, Status> {
        let address =
            if claim.host == host_name() { Some(&claim.local_address) } else { claim.address.as_ref() };
        let address =
            address.ok_or_else(|| Status::unavailable("it listens only on its own machine"))?.clone();
        let join =
            Join { address, token: identity.token, fingerprint: Fingerprint(claim.fingerprint.clone()) };
        let connection = Connection::new(&join)?;
        let (greeting, _attachment) = connection.attach().await?;
        Ok(Self { connection, greeting, _attachment, hosted: None })
    }
}
