//! Starting and stopping a coordinator.

use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use object_store::PutMode;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tonic::service::InterceptorLayer;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Server, ServerTlsConfig};
use tutti_proto::{Connection, Join, dismissal, v1};
use tutti_store::{Backend, Store};
use tutti_web::Upstream;

use crate::collect::Collector;
use crate::desks::Desks;
use crate::journal::Journal;
use crate::ledger::{Claim, Event, Ledger};
use crate::service::{Door, Service};
use crate::shell::Shell;
use crate::{Error, Identity};

/// How long a coordinator that is stopping waits for its store.
const LAST_WRITE: Duration = Duration::from_secs(5);
/// Every worker that is alive makes a call within a term.
const LAST_CALLS: Duration = crate::scheduler::TERM;
/// How long a caller may leave a ping unanswered. On a slow link a ping queues behind relayed data.
const CALLER_SILENCE: Duration = Duration::from_secs(20);

/// What a coordinator is for.
#[derive(Clone, Debug)]
pub enum Role {
    /// It answers one command's questions from the journal as it was, and claims nothing.
    Reader,
    /// It lives inside a command, on loopback.
    Embedded,
    /// It outlives its clients.
    Standing {
        /// Where it listens.
        listen: SocketAddr,
        /// The `HOST:PORT` at which others reach it, if that is not this machine's name and that port.
        advertise: Option<String>,
    },
}

/// How to run a coordinator.
#[derive(Clone)]
pub struct Options {
    /// What it is for.
    pub role: Role,
    /// Its secrets.
    pub identity: Identity,
    /// Where its store is, for callers that can reach it themselves.
    pub store: String,
    /// The version of the kernels that new jobs are to use.
    pub numerics: u32,
}

/// A store's journal, read to its end: enough to find the running coordinator, or to become the next.
pub struct Replayed {
    backend: Backend,
    journal: Journal,
    ledger: Ledger,
}

impl Replayed {
    /// Reads the journal.
    pub async fn read(backend: &Backend) -> Result<Self, Error> {
        let (journal, ledger) = Journal::replay(backend, random()).await?;
        Ok(Self { backend: backend.clone(), journal, ledger })
    }

    /// The last coordinator to start, unless it resigned. It may have died since.
    pub fn claim(&self) -> Option<&Claim> {
        self.ledger.claim.as_ref()
    }

    /// Whether anything has been written since.
    pub async fn is_outdated(&self) -> Result<bool, Error> {
        self.journal.is_overtaken().await
    }

    /// Claims the store, which stops any coordinator that has it, and serves it.
    ///
    /// An embedded one gives [`Error::Replaced`] if the journal has grown since it was read: read it again.
    pub async fn start(self, options: Options) -> Result<Coordinator, Error> {
        let Self { backend, mut journal, mut ledger } = self;
        let Options { role, identity, store, numerics } = options;
        let (standing, writable) = (matches!(role, Role::Standing { .. }), !matches!(role, Role::Reader));
        let tls = Server::builder().tls_config(ServerTlsConfig::new().identity(identity.tls));
        let server = tls.map_err(|error| {
            // The error itself says only "transport error".
            Error::Tls(std::error::Error::source(&error).unwrap_or(&error).to_string().into())
        })?;
        // The port is open before it is claimed, so whoever reads the claim can connect.
        let (listener, claim) = listen(&role, identity.fingerprint.0.clone()).await?;
        let mut store_mark = Vec::new();
        if writable {
            require_conditional_writes(&backend).await?;
            store_mark = backend.fetch(&Backend::MARK.into()).await?.unwrap_or_default().into();
            let claimed = [Event::Claimed(claim.clone())];
            match standing {
                true => journal.overtake(&claimed, &mut ledger).await?,
                false => journal.append(&claimed).await?,
            }
            ledger.apply(Event::Claimed(claim.clone()));
        }

        let shell = Shell::new(ledger, standing, writable);
        let collector = Arc::new(Collector::new(shell.clone(), backend.clone()));
        let greeting = v1::Greeting { standing, store, store_mark, free_bytes: None };
        // One that only reads must still show the answers that wait in the journal.
        let objects = if writable { Store::new(backend) } else { Store::new(backend).overlaid() };
        let Identity { token, fingerprint, .. } = identity;
        let join = Join { address: claim.local_address, token, fingerprint };
        let pages = |address| v1::Pages {
            origin: format!("https://{address}"),
            token: join.token.for_pages().reveal().into(),
        };
        let service = Service {
            pages: claim.address.as_ref().map(pages),
            desks: Arc::new(Desks::new(shell.clone(), collector.clone(), objects.clone(), standing)),
            curves: Arc::default(),
            shell: shell.clone(),
            collector: collector.clone(),
            store: objects.clone(),
            greeting,
            numerics,
        };
        let (dismissed, is_dismissed) = watch::channel(false);
        let dismiss = move |request| if *is_dismissed.borrow() { Err(dismissal()) } else { Ok(request) };
        let mut routes = service.routes().into_axum_router().layer(InterceptorLayer::new(dismiss));
        routes = routes.layer(InterceptorLayer::new(Door(join.token.clone())));
        if standing {
            let connection = Connection::new(&join).expect("the address is that of our own socket");
            let (_, itself) = watch::channel(Upstream { connection, store: objects.clone() });
            routes = routes.merge(tutti_web::routes(itself, join.token.for_pages()));
        }
        let serving = server
            .http2_keepalive_interval(Some(CALLER_SILENCE / 4))
            .http2_keepalive_timeout(Some(CALLER_SILENCE))
            .add_routes(routes.into())
            .serve_with_incoming_shutdown(TcpIncoming::from(listener).with_nodelay(Some(true)), {
                let shell = shell.clone();
                async move { shell.closed().await }
            });
        // It winds down by itself once the shell closes, telling its callers so.
        tokio::spawn(serving);

        let mut duties = JoinSet::new();
        if writable {
            let (shell, collector) = (shell.clone(), collector.clone());
            duties.spawn(async move {
                let chores = futures::future::join(shell.tick(), collector.keep_sweeping());
                let end = tokio::select! {
                    end = shell.write(journal) => end,
                    _ = chores => Ok(()),
                };
                shell.close();
                end
            });
        }
        Ok(Coordinator { join, address: claim.address, store: objects, shell, collector, duties, dismissed })
    }
}

/// A running coordinator. Dropping it stops it as a crash would.
pub struct Coordinator {
    join: Join,
    address: Option<String>,
    store: Store,
    shell: Arc<Shell>,
    collector: Arc<Collector>,
    duties: JoinSet<Result<(), Error>>,
    dismissed: watch::Sender<bool>,
}

impl Coordinator {
    /// How to reach it from this machine.
    pub fn local_join(&self) -> &Join {
        &self.join
    }

    /// How to reach it from others.
    pub fn join(&self) -> Join {
        Join {
            address: self.address.clone().unwrap_or_else(|| self.join.address.clone()),
            ..self.join.clone()
        }
    }

    /// The objects that its answers name.
    pub fn store(&self) -> Store {
        self.store.clone()
    }

    /// Gives its metrics in the OpenMetrics text format, each time it is called.
    pub fn metrics(&self) -> impl Fn() -> String + use<> {
        let shell = self.shell.clone();
        move || shell.metrics()
    }

    /// Whether it still serves.
    pub fn is_serving(&self) -> bool {
        self.shell.closed().now_or_never().is_none()
    }

    /// Waits until it can no longer write the journal.
    pub async fn stopped(&mut self) -> Result<(), Error> {
        match self.duties.join_next().await {
            Some(Ok(end)) => end,
            Some(Err(crash)) => std::panic::resume_unwind(crash.into_panic()),
            None => Ok(()),
        }
    }

    /// Tells the workers that there will be no more work, so that they end.
    pub async fn dismiss(&self) {
        self.dismissed.send_replace(true);
        tokio::time::sleep(LAST_CALLS).await;
    }

    /// Stops, leaving word in the journal so that the next command need not look for it.
    pub async fn resign(mut self) {
        if self.duties.is_empty() || !self.is_serving() {
            return;
        }
        let tidy = async {
            let _left_for_the_next = self.collector.sweep().await;
            self.shell.peek(|scheduler, _| scheduler.record(Event::Resigned));
            self.stopped().await
        };
        if timeout(LAST_WRITE, tidy).await.is_err() {
            tracing::debug!("stopped without a last word in the journal");
        }
    }
}

impl Drop for Coordinator {
    fn drop(&mut self) {
        self.shell.close();
    }
}

async fn listen(role: &Role, fingerprint: String) -> Result<(TcpListener, Claim), Error> {
    let asked = match role {
        Role::Standing { listen, .. } => *listen,
        Role::Reader | Role::Embedded => (Ipv4Addr::LOCALHOST, 0).into(),
    };
    let failed = |cause| Error::Listen(asked, cause);
    let listener = TcpListener::bind(asked).await.map_err(failed)?;
    let bound = listener.local_addr().map_err(failed)?;
    let host = tutti_proto::host_name();
    let (local, public) = match bound.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST.into(), format!("{host}:{}", bound.port())),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST.into(), format!("{host}:{}", bound.port())),
        ip => (ip, bound.to_string()),
    };
    let address = match role {
        Role::Standing { advertise, .. } => Some(advertise.clone().unwrap_or(public)),
        Role::Reader | Role::Embedded => None,
    };
    let local_address = SocketAddr::new(local, bound.port()).to_string();
    Ok((listener, Claim { host, local_address, address, fingerprint }))
}

/// The journal rests on create-only writes, which some S3 look-alikes take and ignore.
async fn require_conditional_writes(backend: &Backend) -> Result<(), Error> {
    for _ in 0..2 {
        let mark = format!("{:016x}", random());
        match backend.keys().put_opts(&Backend::MARK.into(), mark.into(), PutMode::Create.into()).await {
            Ok(_) => {}
            Err(object_store::Error::AlreadyExists { .. }) => return Ok(()),
            Err(error) => return Err(Error::Store(error.into())),
        }
    }
    Err(Error::Unconditional)
}

/// Each `RandomState` has keys of its own, which start from the operating system's generator.
fn random() -> u64 {
    RandomState::new().hash_one(std::process::id())
}
