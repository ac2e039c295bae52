//! The suite behind docs/estimates.md.

mod infer;
mod problems;
mod train;

use std::path::PathBuf;

use clap::Parser;
use tutti_core::DeviceChoice;
use tutti_nets::Engine;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Args {
    data: PathBuf,
    work: PathBuf,
    members: u32,
    only: Vec<String>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    let problems = problems::read(&args.data).await?;
    let engine = Engine::open(DeviceChoice::Cpu)?;
    for index in 0..args.members {
        for problem in problems.iter().filter(|p| args.only.contains(&p.name)) {
            train::member(&engine, &args.work, problem, index)?;
            for epochs in problem.epochs {
                infer::member(
                    &engine,
                    &train::path(&args.work, problem, epochs, index),
                    problem,
                    index == 0,
                )?;
            }
        }
    }
    Ok(())
}
