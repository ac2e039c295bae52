//! A real coordinator in a process of its own, on a folder that is synced to disk.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;
use tutti_coordinator::{Identity, Options, Replayed, Role};
use tutti_proto::Join;
use tutti_store::Backend;

use crate::Result;

/// The argument that makes this program the coordinator.
pub const SERVE: &str = "serve";

/// A store and the secrets beside it. They are in Cargo's folder, since the system's may be in memory.
pub struct Site(TempDir);

impl Site {
    pub fn new() -> Result<Self> {
        let site = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?);
        std::fs::create_dir(site.store())?;
        Ok(site)
    }

    pub fn store(&self) -> PathBuf {
        store_in(self.0.path())
    }

    pub fn backend(&self) -> Result<Backend> {
        Ok(Backend::in_folder(&self.store())?)
    }

    /// Starts a coordinator, and returns once it listens.
    pub fn start(&self) -> Result<Process> {
        let mut command = Command::new(std::env::current_exe()?);
        let mut child =
            command.arg(SERVE).arg(self.0.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut join = String::new();
        BufReader::new(child.stdout.take().expect("it is piped")).read_line(&mut join)?;
        Ok(Process { child, join: join.parse()? })
    }
}

fn store_in(site: &Path) -> PathBuf {
    site.join("store")
}

/// Dropping it kills it, as `kill -9` does.
pub struct Process {
    child: Child,
    pub join: Join,
}

impl Process {
    /// The most memory that it has had resident, where Linux can say.
    pub fn peak_megabytes(&self) -> Option<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
        Some(peak.trim().parse::<f64>().ok()? * 1024.0 / 1e6)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _gone_already = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Serves until the benchmark ends.
pub async fn serve(site: &Path) -> Result<()> {
    let store = store_in(site);
    let options = Options {
        role: Role::Standing { listen: ([127, 0, 0, 1], 0).into(), advertise: None },
        identity: Identity::kept_in(&site.join("secrets.json"))?,
        store: store.display().to_string(),
        numerics: 1,
    };
    let coordinator = Replayed::read(&Backend::in_folder(&store)?).await?.start(options).await?;
    println!("{}", coordinator.local_join().reveal());
    tokio::task::spawn_blocking(|| std::io::stdin().read_to_end(&mut Vec::new())).await??;
    Ok(())
}
