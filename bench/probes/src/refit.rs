//! Times the turns of the learning loop on a table of features, and prints their milliseconds as a JSON array.

use std::error::Error;
use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;
use tutti_dataset::{FeatureTable, Topic};
use tutti_methods::learning::Learner;

#[derive(Parser)]
struct Arguments {
    /// A table in which every row is known to have or to lack the sound
    table: PathBuf,
    /// The sound to learn
    sound: String,
    /// The labels at the first turn: those of the first rows
    labels: usize,
    /// The turns to take
    turns: usize,
}

fn main() -> Result<(), Box<dyn Error>> {
    let Arguments { table, sound, labels, turns } = Arguments::parse();
    let FeatureTable { features, known, .. } = FeatureTable::read(&table)?;
    let truth = known.labelled(&Topic::Sound(sound));
    let (mut labelled, mut pool) = (truth[..labels].to_vec(), Vec::from_iter(labels..truth.len()));
    let (learner, mut milliseconds) = (Learner { features: &features, classes: 2, seed: 0 }, Vec::new());
    for _ in 0..turns {
        let began = Instant::now();
        let next = learner.turn(&labelled, &pool).order[0];
        milliseconds.push(began.elapsed().as_secs_f64() * 1e3);
        labelled.push(truth[next]);
        pool.retain(|&row| row != next);
    }
    println!("{milliseconds:?}");
    Ok(())
}
