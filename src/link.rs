//! Finding a coordinator: one to join, or else one to start inside this process.

use std::io;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tonic::{Code, Status, Streaming};
use tracing::{debug, warn};
use tutti_coordinator::ledger::Claim;
use tutti_coordinator::{Coordinator, Identity, Replayed, Role};
use tutti_core::settings::Settings;
use tutti_proto::{Connection, Fingerprint, Join, explain, host_name, is_transient, v1};

use crate::error::{Error, Result};
use crate::session::Need;
use crate::wiring::Home;

/// How long a command tries to reach the coordinator that it is to join. Most often, the address is simply wrong.
const FIRST_PATIENCE: Duration = Duration::from_secs(5);
pub const RETRY: Duration = Duration::from_millis(500);
pub const REPLAY_AGAIN: Duration = Duration::from_secs(2);

pub struct Link {
    pub connection: Connection,
    pub greeting: v1::Greeting,
    /// While this is open, `gc` spares what the command stores.
    pub attachment: Streaming<v1::Greeting>,
    pub hosted: Option<Coordinator>,
}

/// Greets a coordinator, waiting up to `patience` for it to come up.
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

/// Whether the journal grows within the time that a command at work can go without writing.
async fn is_written_to(replayed: &Replayed, settings: &Settings) -> Result<bool> {
    let deadline =
        Instant::now() + Duration::from_secs(settings.checkpoint_seconds.into()) * 3 / 2 + FIRST_PATIENCE;
    while Instant::now() < deadline {
        sleep(REPLAY_AGAIN).await;
        if replayed.is_outdated().await? {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Link {
    pub async fn join(join: &Join) -> Result<Self> {
        let connection = Connection::new(join)?;
        let (greeting, attachment) = greet(&connection, FIRST_PATIENCE).await?;
        Ok(Self { connection, greeting, attachment, hosted: None })
    }

    /// Joins the coordinator that the store names, or else becomes it.
    pub async fn find(home: &Home, settings: &Settings, need: Need) -> Result<Self> {
        let mut waited = false;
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
                    // A command on another machine cannot be joined, and shows life only by what it writes.
                    Err(_) if *host != host_name() => {
                        if !std::mem::replace(&mut waited, true) {
                            warn!(
                                "waiting for a command on {host} to finish with this store; to work from \
                                 several machines at once, start `tutti coordinator`"
                            );
                        }
                        if is_written_to(&replayed, settings).await? {
                            continue;
                        }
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
                    let link = Self::join(coordinator.local_join()).await?;
                    return Ok(Self { hosted: Some(coordinator), ..link });
                }
            }
        }
    }

    pub async fn to_claimant(claim: &Claim, identity: Identity) -> Result<Self, Status> {
        let address =
            if claim.host == host_name() { Some(&claim.local_address) } else { claim.address.as_ref() };
        let address =
            address.ok_or_else(|| Status::unavailable("it listens only on its own machine"))?.clone();
        let join =
            Join { address, token: identity.token, fingerprint: Fingerprint(claim.fingerprint.clone()) };
        let connection = Connection::new(&join)?;
        let (greeting, attachment) = connection.attach().await?;
        Ok(Self { connection, greeting, attachment, hosted: None })
    }
}
