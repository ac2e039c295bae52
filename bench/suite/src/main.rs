//! Measures every estimator's error on real audio. docs/estimates.md describes the suite and gives its results.

mod infer;
mod output;
mod problems;
mod score;
mod train;

use std::path::{Path, PathBuf};

use clap::Parser;
use tutti_core::DeviceChoice;
use tutti_nets::Engine;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
enum Command {
    /// Trains and runs each problem's members. It goes on from what WORK holds.
    Run {
        /// The folder that holds vocal/ and multiclass/fsdd.csv.
        data: PathBuf,
        /// Where members and their output are kept.
        work: PathBuf,
        #[arg(long, default_value_t = 3)]
        members: u32,
        #[arg(long, default_value = "auto")]
        device: DeviceChoice,
    },
    /// Prints the tables, for the members that WORK holds so far.
    Score { work: PathBuf },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match Command::parse() {
        Command::Run { data, work, members, device } => run(&data, &work, members, device).await,
        Command::Score { work } => score::print(&work),
    }
}

/// Goes member by member, so that a run cut short has something of every problem.
async fn run(data: &Path, work: &Path, members: u32, device: DeviceChoice) -> Result<()> {
    let (engine, problems) = (Engine::open(device)?, problems::read(data).await?);
    for index in 0..members {
        for problem in &problems {
            train::member(&engine, work, problem, index)?;
            for epochs in problem.epochs {
                infer::member(&engine, &train::path(work, problem, epochs, index), problem, index == 0)?;
            }
        }
    }
    Ok(())
}
