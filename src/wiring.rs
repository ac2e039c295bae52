//! From settings to the parts that they describe.

use std::path::PathBuf;
use std::time::Duration;

use tokio::time::timeout;
use tutti_coordinator::{Identity, Options, Role};
use tutti_core::Digest;
use tutti_core::settings::Settings;
use tutti_proto::{Connection, Join, v1};
use tutti_store::{Backend, Location, Store};
use tutti_worker::{Device, DiskCache, Worker};

use crate::error::{Error, Result};

/// How long a bucket has to show that it is the coordinator's.
const BUCKET_PATIENCE: Duration = Duration::from_secs(5);

/// A store that this process reaches itself.
pub struct Home {
    pub backend: Backend,
    /// With a folder's path made canonical, so that one store has one name.
    location: Location,
}

impl Home {
    /// Opens the store of the settings, making it if need be.
    pub fn open(settings: &Settings) -> Result<Self> {
        let home = Self::reach(settings)?;
        if let Location::Folder(folder) = &home.location {
            let refused =
                |cause| format!("this command must write to the store {}: {cause}", folder.display());
            tempfile::tempfile_in(folder).map_err(|cause| Error::Mistake(refused(cause.kind())))?;
        }
        Ok(home)
    }

    fn reach(settings: &Settings) -> Result<Self> {
        let location: Location = settings.store.parse()?;
        let backend = location.open(settings.instance_credentials)?;
        let location = match location {
            Location::Folder(folder) => Location::Folder(folder.canonicalize().map_err(Error::failure)?),
            bucket => bucket,
        };
        Ok(Self { backend, location })
    }

    /// Opens it only if it is there, so that looking leaves no folder behind.
    pub fn open_to_read(settings: &Settings) -> Result<Self> {
        match settings.store.parse()? {
            Location::Folder(folder) if !folder.exists() => {
                tracing::warn!("there is no store at {}", folder.display());
                let nothing = Backend::new(object_store::memory::InMemory::new());
                Ok(Self { backend: nothing, location: Location::Folder(folder) })
            }
            _ => Self::reach(settings),
        }
    }

    /// The secrets of this store's coordinators. Each store has its own, so a join string opens only one.
    pub fn identity(&self, settings: &Settings) -> Result<Identity> {
        let own = format!("{}.json", Digest::of(self.location.to_string().as_bytes()).short());
        let file = settings
            .secrets
            .clone()
            .or_else(|| Some(user_folder("XDG_STATE_HOME", ".local/state")?.join(own)));
        let file = file
            .ok_or_else(|| Error::mistake("there is no home folder to keep secrets in: set TUTTI_SECRETS"))?;
        Identity::kept_in(&file)
            .map_err(|why| Error::mistake(format!("{why}\n  TUTTI_SECRETS names another file")))
    }

    pub fn options(&self, role: Role, identity: Identity) -> Options {
        Options { role, identity, store: self.location.to_string(), numerics: tutti_nets::NUMERICS_VERSION }
    }
}

/// Tutti's folder in one of the user's base directories.
fn user_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    let set = std::env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(set.or_else(|| Some(std::env::home_dir()?.join(in_home)))?.join("tutti"))
}

/// Where a worker keeps what it would rather not fetch again, or hold in memory.
fn cache_folder(settings: &Settings) -> Option<PathBuf> {
    settings.cache.clone().or_else(|| user_folder("XDG_CACHE_HOME", ".cache"))
}

/// The system's temporary folder comes last, because it is often in memory.
pub fn scratch_folder(settings: &Settings) -> PathBuf {
    cache_folder(settings).unwrap_or_else(std::env::temp_dir)
}

/// A command's own worker, which reads the store as the command does.
pub fn embedded_worker(
    settings: &Settings,
    connection: Connection,
    store: Store,
    devices: Vec<Device>,
) -> Worker {
    Worker {
        connection,
        cached: store.clone(),
        store,
        scratch: scratch_folder(settings),
        instance_credentials: settings.instance_credentials,
        devices,
        embedded: true,
        checkpoint_every: Duration::from_secs(settings.checkpoint_seconds.into()),
    }
}

/// The worker of `tutti worker`, which keeps copies of what it reads.
pub fn standing_worker(
    settings: &Settings,
    connection: Connection,
    store: Store,
    devices: Vec<Device>,
) -> Worker {
    let limit = u64::from(settings.cache_gigabytes) * 1_000_000_000;
    let cached = match cache_folder(settings) {
        Some(folder) => Store::new(DiskCache { distant: store.clone(), folder, limit }),
        None => store.clone(),
    };
    Worker { cached, embedded: false, ..embedded_worker(settings, connection, store, devices) }
}

/// The coordinator that the settings name, if they name one.
pub fn join(settings: &Settings) -> Result<Option<Join>> {
    let text = match (&settings.join, &settings.join_file) {
        (Some(text), _) => text.clone(),
        (None, Some(file)) => std::fs::read_to_string(file).map_err(|cause| {
            Error::mistake(format!("cannot read the join string from {}: {cause}", file.display()))
        })?,
        (None, None) => return Ok(None),
    };
    Ok(Some(text.parse()?))
}

/// A joined coordinator's store: its bucket, if this process can reach that, and otherwise its relay.
pub async fn joined_store(settings: &Settings, connection: &Connection, greeting: &v1::Greeting) -> Store {
    if let Ok(bucket @ Location::Bucket(_)) = greeting.store.parse() {
        match same_bucket(settings, &bucket, &greeting.store_mark).await {
            Ok(backend) => return Store::new(backend),
            Err(why) => tracing::info!("reaching the store through the coordinator, because {why}"),
        }
    }
    connection.relay()
}

/// With this machine's endpoint and credentials the same URL may be someone else's bucket, which must not
/// be sent any audio.
async fn same_bucket(settings: &Settings, bucket: &Location, mark: &[u8]) -> Result<Backend> {
    let backend = bucket.open(settings.instance_credentials)?;
    let found = timeout(BUCKET_PATIENCE, backend.fetch(&Backend::MARK.into())).await;
    match found.map_err(|_| Error::failure(format!("{bucket} does not answer")))?? {
        Some(found) if found == mark => Ok(backend),
        _ => Err(Error::failure(format!("{bucket} is another bucket here than on the coordinator"))),
    }
}
