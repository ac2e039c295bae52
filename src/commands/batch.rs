//! `tutti coordinator -- COMMAND`: a cluster that lasts as long as one command.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tracing::info;
use tutti_core::settings::Settings;
use tutti_proto::{Connection, Join, v1};

use crate::args::{Cli, Command, Serve};
use crate::error::{Error, Result};
use crate::session::{Need, Session};

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// A command that is known to be well formed.
pub struct Batch {
    command: Command,
    need: Need,
}

impl Batch {
    /// The command that a coordinator is to run, unless it has none.
    pub fn of(serve: &Serve) -> Result<Option<Self>> {
        let malformed =
            |why: clap::Error| Error::mistake(why.to_string().trim_start_matches("error: ").trim_end());
        let Some(Cli { command, .. }) = serve.batch().map_err(malformed)? else { return Ok(None) };
        let need = super::need(&command).ok_or_else(|| {
            Error::mistake(format!("`{}` does not run on a cluster", serve.command.join(" ")))
        })?;
        Ok(Some(Self { command, need }))
    }

    /// Runs it on the coordinator that `join` names. It fails if there is no worker for as long as `patience`.
    pub async fn run(self, settings: &Settings, join: &Join, patience: Option<Duration>) -> Result<()> {
        let connection = Connection::new(join)?;
        // The workers decide the precision, and one of them must be there to hear that the run has ended.
        info!("waiting for a worker");
        await_worker(&connection, patience).await?;
        let settings =
            Settings { join: Some(join.reveal()), store_overrides_join: false, ..settings.clone() };
        let mut session = Session::open(settings, self.need).await?;
        let deserted = async {
            loop {
                sleep(LOOK_EVERY).await;
                await_worker(&connection, patience).await?;
            }
        };
        tokio::select! {
            ended = super::perform(&mut session, self.command) => ended,
            ended = deserted => ended,
        }
    }
}

async fn await_worker(connection: &Connection, patience: Option<Duration>) -> Result<()> {
    let (began, mut client) = (Instant::now(), connection.coordinator());
    // While the store is away there is no status, and no telling whether workers are.
    while client
        .get_status(v1::JobRef::default())
        .await
        .is_ok_and(|status| status.get_ref().workers.is_empty())
    {
        if let Some(patience) = patience.filter(|&patience| began.elapsed() >= patience) {
            return Err(Error::failure(format!("there has been no worker for {} s", patience.as_secs())));
        }
        sleep(LOOK_EVERY).await;
    }
    Ok(())
}
