//! The coordinator's figures: `cargo bench -p tutti-coordinator`.
//!
//! Each goes to stderr as it is measured, and all to stdout as JSON. Name parts after `--` to run only those.
//! `trials MEMBERS WORKERS SECONDS BYTES` is this side of `bench/ray_tune.py`. The load stays on loopback,
//! and needs about 1,100 open files in each of two processes.

mod makespan;
mod process;
mod stand_in;
mod timings;

use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::makespan::{Case, MIXES};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const PARTS: [&str; 4] = ["makespan", "dead_worker", "restart", "throughput"];

#[tokio::main]
async fn main() -> Result<()> {
    let given: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = given.iter().map(String::as_str).filter(|&word| word != "--bench").collect();
    let figures = match arguments[..] {
        [process::SERVE, site] => return process::serve(site.as_ref()).await,
        // `cargo test --all-targets` runs this too, without that flag.
        _ if arguments.len() == given.len() => return Ok(()),
        ["trials", members, workers, seconds, bytes] => {
            let length = Duration::try_from_secs_f64(seconds.parse()?)?;
            timings::trials(members.parse()?, workers.parse()?, length, bytes.parse()?).await?
        }
        [] => measure(&PARTS).await?,
        _ => measure(&arguments).await?,
    };
    println!("{figures}");
    Ok(())
}

async fn measure(parts: &[&str]) -> Result<Value> {
    let mut figures = Map::from_iter([("debug_assertions".into(), cfg!(debug_assertions).into())]);
    for &part in parts {
        let figure = match part {
            "makespan" => makespans(),
            "dead_worker" => timings::dead_worker().await?,
            "restart" => timings::restart().await?,
            "throughput" => timings::throughput().await?,
            _ => return Err(format!("{part:?} is not one of {}", PARTS.join(", ")).into()),
        };
        if part != "makespan" {
            eprintln!("{part}: {figure:#}");
        }
        figures.insert(part.into(), figure);
    }
    Ok(figures.into())
}

fn makespans() -> Value {
    let mixes = MIXES.map(|(mix, _)| format!("{mix:>18}")).concat();
    eprintln!("makespan: time over the best schedule's (hand-overs)\nmembers training hand-over{mixes}");
    let mut figures = Vec::new();
    for members in [21, 9, 4] {
        for (training_seconds, hand_over_seconds) in [(60.0, 0.5), (600.0, 0.5), (600.0, 2.0), (3600.0, 2.0)]
        {
            let case = Case { members, training_seconds, hand_over_seconds };
            eprint!("{members:7} {training_seconds:6} s {hand_over_seconds:7} s");
            for (mix, speeds) in MIXES {
                let ran = case.run(&speeds);
                eprint!("{:>18}", format!("{:.2}% ({})", 100.0 * ran.excess, ran.hand_overs));
                figures.push(json!({ "mix": mix, "case": case, "ran": ran }));
            }
            eprintln!();
        }
    }
    figures.into()
}
