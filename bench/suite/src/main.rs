//! Measures every estimator's error on real audio. docs/estimates.md describes the suite and gives its results.

mod infer;
mod output;
mod problems;
mod referee;
mod score;
mod train;

use std::path::{Path, PathBuf};

use clap::Parser;
use tutti_core::DeviceChoice;
use tutti_nets::Engine;

use crate::problems::Problem;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
enum Command {
    /// Trains and runs each problem's members. It goes on from what WORK holds.
    Run {
        /// The folder that holds vocal/ and multiclass/.
        data: PathBuf,
        /// Where members and their output are kept.
        work: PathBuf,
        #[arg(long, default_value_t = 21, value_parser = clap::value_parser!(u32).range(2..))]
        members: u32,
        #[arg(long, default_value = "auto")]
        device: DeviceChoice,
        /// Only these problems, so that several processes can share the work.
        #[arg(long, num_args = 1..)]
        problems: Vec<String>,
    },
    /// Prints the tables, for the ensembles that WORK holds so far.
    Score {
        work: PathBuf,
        /// Only the first so many of each ensemble.
        #[arg(long, value_parser = clap::value_parser!(u32).range(2..))]
        members: Option<u32>,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match Command::parse() {
        Command::Run { data, work, members, device, problems: names } => {
            let mut problems = problems::read(&data).await?;
            if let Some(name) = names.iter().find(|&name| problems.iter().all(|known| known.name != *name)) {
                return Err(format!("there is no problem {name}").into());
            }
            problems.retain(|problem| names.is_empty() || names.contains(&problem.name));
            run(&Engine::open(device)?, &problems, &work, members)
        }
        Command::Score { work, members } => score::print(&work, members.unwrap_or(u32::MAX) as usize),
    }
}

fn run(engine: &Engine, problems: &[Problem], work: &Path, members: u32) -> Result<()> {
    for problem in problems {
        for index in 0..members {
            train::member(engine, work, problem, index)?;
        }
        let calls = referee::calls(problem)?;
        for epochs in problem.epochs {
            infer::ensemble(engine, work, problem, epochs, members, &calls)?;
        }
    }
    Ok(())
}
