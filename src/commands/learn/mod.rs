//! `tutti learn`.

mod examples;
mod lesson;
mod material;
mod simulate;
mod topics;

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum, value_parser};
use tutti_core::Name;
use tutti_dataset::FeatureTable;

use self::material::Sources;
pub use self::simulate::on_table;
use super::pages::Opening;
use crate::error::Result;
use crate::session::Session;

#[derive(Args)]
pub struct Arguments {
    /// The sound to learn, and what to call its forest
    name: Name,
    /// A dataset, or a table of features: .npz, .npy or .parquet
    dataset: String,
    /// Learn whether a clip has each of these, with a forest NAME-SOUND for each if there are several
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = label, conflicts_with = "classes")]
    sounds: Vec<String>,
    /// Learn which one of these a clip is
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = label)]
    classes: Vec<String>,
    /// Start from these too: a folder of positives, or any labelled dataset. It can be repeated, and is remembered
    #[arg(long, value_name = "DIR")]
    examples: Vec<String>,
    /// Learn from VGGish's embeddings, by torchvggish's weights: vggish-10086976.pth
    #[arg(long, value_name = "FILE", group = "extractor")]
    vggish: Option<PathBuf>,
    /// Learn from this ensemble's embeddings
    #[arg(long, value_name = "ENSEMBLE", group = "extractor")]
    embeddings: Option<Name>,
    /// Learn from log-mel statistics [default, unless DATASET is a table or the forest used other features]
    #[arg(long, group = "extractor")]
    log_mel: bool,
    /// The root of all randomness [default: 0, or as before]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Fit on the labels that there are, and ask for none
    #[arg(long, conflicts_with_all = ["simulate", "Opening"])]
    fit: bool,
    #[command(flatten)]
    opening: Opening,
    /// Let the dataset's own labels answer, and compare with random sampling and with all the labels
    #[arg(long, conflicts_with = "Opening", help_heading = "Simulation")]
    simulate: bool,
    /// The questions in a trial
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(1..=10_000))]
    #[arg(requires = "simulate", help_heading = "Simulation")]
    queries: u32,
    /// Each five share a test set, and validate on one fold each
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u32).range(1..=1000))]
    #[arg(requires = "simulate", help_heading = "Simulation")]
    trials: u32,
    /// The labels that a trial starts with
    #[arg(long, default_value = "each", conflicts_with = "examples")]
    #[arg(requires = "simulate", help_heading = "Simulation")]
    start: StartWith,
    /// The folder or bucket prefix for the curves [default: results/NAME]
    #[arg(long, value_name = "DIR", requires = "simulate", help_heading = "Simulation")]
    out: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum StartWith {
    /// One of each class
    Each,
    /// One positive
    Positive,
    /// No label
    None,
}

fn label(text: &str) -> Result<String, &'static str> {
    let fit = |text: &&str| !text.is_empty() && !text.contains(char::is_control);
    Some(text.trim()).filter(fit).map(String::from).ok_or("a label needs a name, without control characters")
}

impl Arguments {
    /// Whether all that it needs is in the table that it names.
    pub fn simulates_on_a_table(&self) -> bool {
        let hears =
            !self.examples.is_empty() || self.vggish.is_some() || self.embeddings.is_some() || self.log_mel;
        let path = Path::new(&self.dataset);
        self.simulate && !hears && FeatureTable::is_at(path) && (path.exists() || !self.dataset.contains('='))
    }
}

pub async fn learn(session: &mut Session, arguments: Arguments) -> Result<()> {
    if !arguments.simulate {
        return lesson::run(session, &arguments).await;
    }
    let out = simulate::out(&session.settings, &arguments).await?;
    let material = Sources::read(session, &arguments, &[]).await?.for_simulation(session).await?;
    simulate::run(&session.settings, &arguments, &out, material).await
}
