//! One module for each family of commands.

mod audit;
mod batch;
pub mod bench;
mod cluster;
mod contents;
mod dataset;
mod doctor;
mod ensemble;
mod estimates;
pub mod export;
mod forest;
mod gc;
pub mod label;
mod labels;
pub mod learn;
pub mod pages;
mod predictions;
mod report;
pub mod retrain;
mod run;
mod status;
mod study;
mod work;

use std::path::Path;
use std::sync::atomic::Ordering;

use clap::CommandFactory;
use tutti_core::settings::{LogFormat, Settings};
use tutti_core::telemetry;

pub use self::work::submit;
use crate::args::{Cli, Command, DatasetCommand, EnsembleCommand, JobCommand};
use crate::error::{Error, LOGS_ARE_JSON, Result};
use crate::session::{Need, Session};
use crate::{print, signals};

pub async fn run(cli: Cli) -> Result<()> {
    if let Command::Completions { shell } = cli.command {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "tutti", &mut script);
        return print::to_stdout(&script);
    }
    let settings = settings(&cli)?;
    telemetry::init(&settings, print::to_stderr)?;
    LOGS_ARE_JSON.store(settings.log_format == LogFormat::Json, Ordering::Relaxed);
    let Some(need) = need(&cli.command) else { return perform_alone(&settings, cli.command).await };
    let mut session = Session::open(settings, need).await?;
    let ended = tokio::select! {
        biased;
        () = signals::interrupted() => None,
        ended = perform(&mut session, cli.command) => Some(ended),
    };
    let interrupted = match session.is_standing() {
        true => "interrupted. Any job that was submitted goes on: see `tutti status`",
        false => "interrupted. Nothing is lost: the same command goes on from here",
    };
    session.close().await;
    ended.unwrap_or_else(|| Err(Error::failure(interrupted)))
}

fn settings(cli: &Cli) -> Result<Settings> {
    let variables = std::env::vars_os()
        .filter_map(|(key, value)| Some((key.into_string().ok()?, value.into_string().ok()?)));
    Ok(Settings::load(Path::new("tutti.toml"), variables.collect(), &cli.flags())?)
}

/// What a command needs of a coordinator, unless it has no session with one.
fn need(command: &Command) -> Option<Need> {
    Some(match command {
        Command::Coordinator(_)
        | Command::Worker
        | Command::Doctor
        | Command::Bench(_)
        | Command::Completions { .. } => return None,
        Command::Estimate(arguments) if !arguments.predictions.is_empty() => return None,
        Command::Learn(arguments) if arguments.simulates_on_a_table() => return None,
        Command::Status { .. }
        | Command::Dataset(
            DatasetCommand::List | DatasetCommand::Show { .. } | DatasetCommand::ExportLabels { .. },
        )
        | Command::Ensemble(
            EnsembleCommand::List | EnsembleCommand::Show { .. } | EnsembleCommand::Export { .. },
        ) => Need::Read,
        Command::Gc
        | Command::Pages(_)
        | Command::Dataset(_)
        | Command::Ensemble(_)
        | Command::Job(JobCommand::Cancel { .. }) => Need::Write,
        _ => Need::Compute,
    })
}

async fn perform_alone(settings: &Settings, command: Command) -> Result<()> {
    match command {
        Command::Coordinator(serve) => cluster::coordinator(settings, &serve).await,
        Command::Worker => cluster::worker(settings).await,
        Command::Estimate(arguments) => {
            let found = predictions::estimate(&arguments.predictions, &arguments.calibration)?;
            estimates::show_foreign(settings, &found)?;
            estimates::check(&found, arguments.fail_below)
        }
        Command::Learn(arguments) => learn::on_table(settings, &arguments).await,
        Command::Doctor => doctor::doctor(settings).await,
        Command::Bench(arguments) => bench::bench(settings, arguments).await,
        _ => unreachable!("the rest have a session"),
    }
}

async fn perform(session: &mut Session, command: Command) -> Result<()> {
    // A device that cannot be had should be an error now, not after the audio has been read.
    session.devices()?;
    match command {
        Command::Demo { out } => run::demo(session, &out).await,
        Command::Run(arguments) => run::run(session, arguments).await,
        Command::Train { name, train, training, detach } => {
            work::train(session, &name, &train, &training, detach).await
        }
        Command::Calibrate { name, datasets, remove: true, .. } => {
            work::uncalibrate(session, name, datasets).await
        }
        Command::Calibrate { name, datasets, detach, .. } => {
            work::calibrate(session, &name, &datasets, detach).await
        }
        Command::Estimate(arguments) => work::estimate(session, arguments).await,
        Command::Report(arguments) => report::report(session, arguments).await,
        Command::Audit { listing, size, export } => audit::audit(session, &listing, size, &export).await,
        Command::Label(arguments) => label::label(session, arguments).await,
        Command::Pages(opening) => pages::serve(session, &opening, "/").await,
        Command::Retrain(arguments) => retrain::retrain(session, arguments).await,
        Command::Learn(arguments) => learn::learn(session, arguments).await,
        Command::Study(arguments) => study::study(session, arguments).await,
        Command::Predict(listing) => work::predict(session, &listing).await,
        Command::Queue { listing, queue, export, .. } => work::queue(session, &listing, queue, &export).await,
        Command::Dataset(command) => dataset::perform(session, command).await,
        Command::Ensemble(command) => ensemble::perform(session, command).await,
        Command::Job(command) => work::job(session, command).await,
        Command::Status { job } => status::status(session, job).await,
        Command::Gc => gc::gc(session).await,
        Command::Coordinator(_)
        | Command::Worker
        | Command::Doctor
        | Command::Bench(_)
        | Command::Completions { .. } => {
            unreachable!("these have no session")
        }
    }
}
