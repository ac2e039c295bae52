//! A store that a test can look into, take away and fill up.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use futures::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::path::Path as Key;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStoreExt, RetryConfig};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tutti_store::{Backend, OBJECTS, Saved, Store};

use super::{free_address, service};
use crate::support::{Process, eventually};

const BUCKET: &str = "bucket";
const PREFIX: &str = "lab";
const ACCESS_KEY: &str = "test-access";
pub const SECRET_KEY: &str = "test-secret-key";
/// No object but a checkpoint is larger.
const CHECKPOINT_BYTES: u64 = 8 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A folder, which the coordinator relays.
    Relay,
    /// A bucket in a MinIO of its own.
    S3,
}

pub struct Storage {
    minio: Option<Minio>,
    backend: Backend,
    runtime: Runtime,
    disk: Disk,
}

struct Minio {
    program: String,
    address: String,
    process: Option<Process>,
}

impl Storage {
    pub fn folder() -> Self {
        Self::new(Kind::Relay).unwrap()
    }

    /// Unless it needs a service that is not there.
    pub fn new(kind: Kind) -> Option<Self> {
        Self::on(kind, Disk { folder: tempfile::tempdir().unwrap(), mounted: false })
    }

    /// On a file system of its own. MinIO keeps deleted objects for minutes, so it has room for all of a trial's.
    pub fn on_a_small_disk(kind: Kind) -> Option<Self> {
        service("TUTTI_TEST_MOUNTS")?;
        let folder = tempfile::tempdir().unwrap();
        let mount = Command::new("mount")
            .args(["-t", "tmpfs", "-o", "size=600m", "tmpfs"])
            .arg(folder.path())
            .status();
        assert!(mount.unwrap().success());
        Self::on(kind, Disk { folder, mounted: true })
    }

    fn on(kind: Kind, disk: Disk) -> Option<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        fs::create_dir_all(disk.data()).unwrap();
        if kind == Kind::Relay {
            return Some(Self {
                minio: None,
                backend: Backend::in_folder(&disk.data()).unwrap(),
                runtime,
                disk,
            });
        }
        let minio = Minio { program: service("TUTTI_TEST_MINIO")?, address: free_address(), process: None };
        fs::create_dir(disk.data().join(BUCKET)).unwrap();
        let bucket = AmazonS3Builder::new()
            .with_endpoint(format!("http://{}", minio.address))
            .with_allow_http(true)
            .with_access_key_id(ACCESS_KEY)
            .with_secret_access_key(SECRET_KEY)
            .with_bucket_name(BUCKET)
            .with_retry(RetryConfig { max_retries: 1, ..RetryConfig::default() });
        let backend = Backend::new(PrefixStore::new(bucket.build().unwrap(), PREFIX));
        let mut storage = Self { minio: Some(minio), backend, runtime, disk };
        storage.bring_back();
        Some(storage)
    }

    pub fn url(&self) -> String {
        match self.minio {
            Some(_) => format!("s3://{BUCKET}/{PREFIX}"),
            None => self.disk.data().display().to_string(),
        }
    }

    /// The variables that a process needs to reach it.
    pub fn credentials(&self) -> Vec<(&'static str, String)> {
        let variables = self.minio.iter().flat_map(|minio| {
            [
                ("AWS_ENDPOINT_URL", format!("http://{}", minio.address)),
                ("AWS_ALLOW_HTTP", "true".into()),
                ("AWS_ACCESS_KEY_ID", ACCESS_KEY.into()),
                ("AWS_SECRET_ACCESS_KEY", SECRET_KEY.into()),
            ]
        });
        variables.collect()
    }

    /// Kills MinIO, or moves the folder.
    pub fn take_away(&mut self) {
        match &mut self.minio {
            Some(minio) => minio.process = None,
            None => fs::rename(self.disk.data(), self.disk.away()).unwrap(),
        }
    }

    pub fn bring_back(&mut self) {
        let Some(minio) = &mut self.minio else {
            // A write that was under way may have made the folder again. A mount would hide that too.
            let _seldom_there = fs::remove_dir_all(self.disk.data());
            return fs::rename(self.disk.away(), self.disk.data()).unwrap();
        };
        let mut command = Command::new(&minio.program);
        command.args(["server", "--address", &minio.address]).arg(self.disk.data()).env_clear().envs([
            ("HOME", self.disk.folder.path().to_str().unwrap()),
            ("MINIO_ROOT_USER", ACCESS_KEY),
            ("MINIO_ROOT_PASSWORD", SECRET_KEY),
            ("MINIO_UPDATE", "off"),
            ("MINIO_CALLHOME_ENABLE", "off"),
            ("MINIO_BROWSER", "off"),
        ]);
        let process = minio.process.insert(Process::start(command));
        // An open port is not enough.
        let stores = || self.runtime.block_on(self.backend.keys().put(&"ready".into(), "".into())).is_ok();
        assert!(eventually(stores), "{}{}", process.stdout(), process.stderr());
    }

    /// Keeps the disk full while `meanwhile` runs, as someone's runaway log would.
    pub fn while_full(&self, meanwhile: impl FnOnce()) {
        let path = self.disk.folder.path().join("runaway.log");
        let mut file = File::create(&path).unwrap();
        let mut fill = move || {
            let full = std::iter::repeat_with(|| file.write_all(&[0; 1 << 16])).find_map(Result::err);
            assert_eq!(full.unwrap().kind(), ErrorKind::StorageFull);
        };
        fill();
        std::thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                while ended.recv_timeout(Duration::from_millis(10)) == Err(mpsc::RecvTimeoutError::Timeout) {
                    fill();
                }
            });
            meanwhile();
        });
        fs::remove_file(path).unwrap();
    }

    pub fn keys(&self, prefix: &str) -> Vec<String> {
        self.sizes(prefix).into_iter().map(|(key, _)| key).collect()
    }

    fn sizes(&self, prefix: &str) -> Vec<(String, u64)> {
        let listing = async {
            let objects = self.backend.keys().list(Some(&prefix.into()));
            objects.map_ok(|object| (object.location.into(), object.size)).try_collect().await
        };
        self.runtime.block_on(listing).unwrap()
    }

    pub fn read(&self, key: &str) -> Option<Vec<u8>> {
        self.runtime.block_on(self.backend.fetch(&key.into())).unwrap().map(Into::into)
    }

    pub fn write(&self, key: &str, bytes: Vec<u8>) {
        self.runtime.block_on(self.backend.keys().put(&Key::parse(key).unwrap(), bytes.into())).unwrap();
    }

    pub fn delete(&self, key: &str) {
        self.runtime.block_on(self.backend.delete(&key.into())).unwrap();
    }

    /// Changes one bit of an object. Doing so again mends it.
    pub fn flip(&self, key: &str) {
        let mut bytes = self.read(key).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        self.write(key, bytes);
    }

    /// The keys of the stored checkpoints.
    pub fn checkpoints(&self) -> Vec<String> {
        self.sizes(OBJECTS)
            .into_iter()
            .filter(|(_, size)| *size > CHECKPOINT_BYTES)
            .map(|(key, _)| key)
            .collect()
    }

    /// The step of the checkpoint under `key`.
    pub fn step(&self, key: &str) -> u64 {
        let (store, digest) =
            (Store::new(self.backend.clone()), key.rsplit('/').next().unwrap().parse().unwrap());
        self.runtime.block_on(store.get::<Saved>(digest)).unwrap().checkpoint.step
    }

    /// Where a folder's `key` is on the disk.
    pub fn path(&self, key: impl AsRef<Path>) -> PathBuf {
        self.disk.data().join(key)
    }
}

struct Disk {
    folder: TempDir,
    mounted: bool,
}

impl Disk {
    fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    fn away(&self) -> PathBuf {
        self.folder.path().join("away")
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        if self.mounted {
            Command::new("umount").arg("--lazy").arg(self.folder.path()).status().unwrap();
        }
    }
}
