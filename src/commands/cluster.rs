//! `tutti coordinator` and `tutti worker`.

use std::convert::Infallible;
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use tracing::{info, warn};
use tutti_coordinator::{Coordinator, Replayed, Role};
use tutti_core::settings::Settings;
use tutti_proto::{Connection, check_address, v1};
use tutti_worker::Device;

use super::batch::Batch;
use crate::admin::Admin;
use crate::args::Serve;
use crate::error::{Error, Result};
use crate::link::greet;
use crate::print;
use crate::signals::stop_asked;
use crate::wiring::{self, Home};
use crate::working::Working;

pub async fn coordinator(settings: &Settings, serve: &Serve) -> Result<()> {
    let batch = Batch::of(serve)?;
    if let Some(address) = &settings.advertise {
        check_address(address).map_err(|why| Error::mistake(format!("advertise: {why}")))?;
    }
    let admin = Admin::start(settings).await?;
    let home = Home::open(settings)?;
    let identity = match (&settings.certificate, &settings.key) {
        (Some(certificate), Some(key)) => home.identity(settings)?.with_certificate(certificate, key)?,
        (None, None) => home.identity(settings)?,
        _ => return Err(Error::mistake("--certificate and --key go together")),
    };
    let options = home
        .options(Role::Standing { listen: settings.listen, advertise: settings.advertise.clone() }, identity);
    let mut coordinator = Replayed::read(&home.backend).await?.start(options.clone()).await?;
    let stop = stop_asked();
    info!(store = options.store, address = coordinator.join().address, "serving");
    hand_out_join_string(settings, &coordinator)?;
    admin.ready(coordinator.metrics()).await;
    let (join, if_stopped) = (coordinator.local_join().clone(), batch.as_ref().map(|_| Error::Drained));
    let command = async {
        match batch {
            Some(batch) => batch.run(settings, &join, patience(settings)).await,
            None => std::future::pending().await,
        }
    };
    let ended = tokio::select! {
        stopped = coordinator.stopped() => return Ok(stopped?),
        () = stop => {
            info!("stopping; jobs go on when a coordinator is next started on this store");
            if_stopped.map_or(Ok(()), Err)
        }
        ended = command => {
            coordinator.dismiss().await;
            ended
        }
    };
    coordinator.resign().await;
    ended
}

fn patience(settings: &Settings) -> Option<Duration> {
    settings.patience_seconds.map(|seconds| Duration::from_secs(seconds.get().into()))
}

/// The join string is a secret, so it never goes where a log collector could read it.
fn hand_out_join_string(settings: &Settings, coordinator: &Coordinator) -> Result<()> {
    let join = coordinator.join().reveal();
    match &settings.join_file {
        Some(file) => write_private(file, &format!("{join}\n"))
            .map_err(|cause| Error::mistake(format!("cannot write {}: {cause}", file.display()))),
        None if std::io::stdout().is_terminal() => {
            let text = format!("On each machine, run:\n\n  TUTTI_JOIN={join} tutti worker");
            print::result(settings, &serde_json::json!({ "join": join }), &text)
        }
        None => {
            warn!("the join string is shown only on a terminal; --join-file FILE writes it to a file");
            Ok(())
        }
    }
}

/// The file appears whole, with mode 0600.
fn write_private(file: &Path, text: &str) -> std::io::Result<()> {
    let file = std::path::absolute(file)?;
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
    draft.write_all(text.as_bytes())?;
    draft.persist(file)?;
    Ok(())
}

pub async fn worker(settings: &Settings) -> Result<()> {
    let Err(end) = work(settings).await;
    match end {
        Error::Dismissed(why) => {
            info!("{why}");
            Ok(())
        }
        error => Err(error),
    }
}

/// Greets the coordinator, however long that takes. With a patience, to outlast it is a fault of the set-up, which
/// starting again would not mend.
async fn await_coordinator(connection: &Connection, settings: &Settings) -> Result<v1::Greeting> {
    match greet(connection, patience(settings).unwrap_or(Duration::MAX)).await {
        Err(Error::Failure(trouble)) => Err(Error::Mistake(trouble)),
        greeted => Ok(greeted?.0),
    }
}

async fn work(settings: &Settings) -> Result<Infallible> {
    let mut stop = std::pin::pin!(stop_asked());
    let admin = Admin::start(settings).await?;
    let join = wiring::join(settings)?;
    let join = join.ok_or_else(|| {
        Error::mistake("a worker needs --join, --join-file or TUTTI_JOIN, from `tutti coordinator`")
    })?;
    let (choice, connection) = (settings.device, Connection::new(&join)?);
    let devices = tokio::select! {
        checked = tokio::task::spawn_blocking(move || Device::open_checked(choice)) => checked.map_err(Error::failure)??,
        () = &mut stop => return Err(Error::Drained),
    };
    let greeting = tokio::select! {
        greeted = await_coordinator(&connection, settings) => greeted?,
        () = &mut stop => return Err(Error::Drained),
    };
    for device in &devices {
        info!(coordinator = join.address, "working on {}", device.engine);
    }
    // The coordinator has every worker's figures.
    admin.ready(|| "# EOF\n".into()).await;
    let store = wiring::joined_store(settings, &connection, &greeting).await;
    let mut working = Working::start(wiring::standing_worker(settings, connection.clone(), store, devices));
    let deserted = async {
        while let Some(patience) = patience(settings) {
            tokio::time::sleep(patience / 10).await;
            await_coordinator(&connection, settings).await?;
        }
        std::future::pending().await
    };
    tokio::select! {
        error = working.failed() => return Err(error),
        ended = deserted => return ended,
        () = stop => {}
    }
    info!("checkpointing, and handing back leases");
    working.drain().await;
    Err(Error::Drained)
}
