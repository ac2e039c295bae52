//! The command line.

use std::path::PathBuf;

use clap::builder::RangedI64ValueParser;
use clap::{Args, Parser, Subcommand};
use tutti_coordinator::job::MAX_MEMBERS;
use tutti_core::{Name, Strategy};

const DATASET_HELP: &str = "A DATASET is a stored name, a SOURCE, or NAME=SOURCE. A SOURCE is a path or a \
    bucket's URL: a folder of audio (unlabelled, or labelled by class subfolders or label files), a table such as \
    path,label[,start,end,group], or one audio file. `tutti dataset add` has flags for how to read it.";

/// How often the paper repeats RTQ, and each point of its retraining.
pub const PAPER_TRIALS: u32 = 10;

/// Tells how accurate an audio classifier is on data that nobody has labelled, and which clips to label next.
#[derive(Parser)]
#[command(version, after_help = DATASET_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Subcommand)]
pub enum Command {
    /// Do the whole job on small synthesised sets, in a few minutes
    Demo {
        /// Where the audio and the results go
        #[arg(long, value_name = "DIR", default_value = "tutti-demo")]
        out: PathBuf,
    },
    /// Train, calibrate and estimate, and write the report, predictions and queues
    #[command(after_help = DATASET_HELP)]
    Run(Run),
    /// Train an ensemble, and calibrate it on its validation set
    #[command(after_help = DATASET_HELP)]
    Train {
        /// What to call the ensemble
        name: Name,
        /// The labelled dataset to train on
        #[arg(long, value_name = "DATASET")]
        train: String,
        #[command(flatten)]
        training: Training,
        #[command(flatten)]
        detach: Detach,
    },
    /// Fit an ensemble's estimate on more labelled datasets
    #[command(after_help = DATASET_HELP)]
    Calibrate {
        /// The ensemble
        name: Name,
        /// Labelled datasets that it was not trained on
        #[arg(required = true, value_name = "DATASET")]
        datasets: Vec<String>,
        /// Take these, given by name, out of its calibration
        #[arg(long, conflicts_with = "detach")]
        remove: bool,
        #[command(flatten)]
        detach: Detach,
    },
    /// Estimate an ensemble's accuracy on datasets
    #[command(after_help = DATASET_HELP)]
    Estimate(Estimate),
    /// Write an ensemble's report as one HTML file
    #[command(after_help = DATASET_HELP)]
    Report(Report),
    /// Write each clip's class, votes and probability as CSV
    #[command(after_help = DATASET_HELP)]
    Predict(Listing),
    /// Write the clips most worth labelling as CSV
    #[command(after_help = DATASET_HELP)]
    Queue {
        #[command(flatten)]
        listing: Listing,
        #[command(flatten)]
        queue: Queue,
        /// Decides a random queue [default: 0]
        #[arg(long, value_name = "N")]
        seed: Option<u64>,
        #[command(flatten)]
        export: crate::commands::export::Arguments,
    },
    /// Write a random sample to label, after which `estimate` gives a true confidence interval
    #[command(after_help = DATASET_HELP)]
    Audit {
        #[command(flatten)]
        listing: Listing,
        /// The clips in the sample [default: as last drawn, or 100]
        #[arg(short = 'n', value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        size: Option<u32>,
        #[command(flatten)]
        export: crate::commands::export::Arguments,
    },
    /// Label a queue or an audit in the browser
    #[command(after_help = DATASET_HELP)]
    Label(crate::commands::label::Arguments),
    /// Show the jobs, workers, learning curves, ensembles and reports in the browser
    Pages(crate::commands::pages::Opening),
    /// Train a new ensemble on an old one's data and more labels, and compare the two
    #[command(after_help = DATASET_HELP)]
    Retrain(crate::commands::retrain::Arguments),
    /// Learn a new sound from a few dozen labels, with a forest that asks for them one by one
    #[command(after_help = DATASET_HELP)]
    Learn(crate::commands::learn::Arguments),
    /// Run the paper's experiments on your datasets, and write their tables and figures
    Study(Study),
    /// Add, inspect and label datasets
    #[command(subcommand)]
    Dataset(DatasetCommand),
    /// Inspect, export and remove ensembles
    #[command(subcommand)]
    Ensemble(EnsembleCommand),
    /// Watch, cancel and resume jobs
    #[command(subcommand)]
    Job(JobCommand),
    /// Show the jobs and workers, or one job's tasks and failed attempts
    Status {
        /// A job's id
        job: Option<String>,
    },
    /// Delete the stored objects that nothing names
    Gc,
    /// Check this machine's devices, and say what a GPU lacks
    Doctor,
    /// Measure how fast this machine trains and infers
    Bench(crate::commands::bench::Arguments),
    /// Serve the store to workers and clients on other machines
    Coordinator(Serve),
    /// Work for a coordinator, on every GPU here or else on the CPU
    Worker,
    /// Print the script that completes Tutti's commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct Run {
    /// The labelled dataset to train on
    #[arg(long, value_name = "DATASET", required_unless_present = "ensemble")]
    pub train: Option<String>,
    /// What to call the new ensemble [default: the training set's name]
    #[arg(long)]
    pub name: Option<Name>,
    /// Use this ensemble in place of training one
    #[arg(long, value_name = "NAME", conflicts_with_all = ["train", "name", "validation", "Recipe"])]
    pub ensemble: Option<Name>,
    /// The datasets to estimate
    #[arg(long, value_name = "DATASET", num_args = 1.., required_unless_present = "train")]
    pub estimate: Vec<String>,
    /// The folder or bucket prefix for the results
    #[arg(long, value_name = "DIR", default_value = "results")]
    pub out: String,
    #[command(flatten)]
    pub training: Training,
    #[command(flatten)]
    pub queue: Queue,
    #[command(flatten)]
    pub rtq: Rtq,
    /// Exit with 3 if an estimate is under this share, such as 0.85
    #[arg(long, value_name = "SHARE", value_parser = share, requires = "estimate", conflicts_with = "detach")]
    pub fail_below: Option<f64>,
    #[command(flatten)]
    pub detach: Detach,
}

#[derive(Args)]
pub struct Estimate {
    /// The ensemble
    #[arg(required_unless_present = "predictions")]
    pub name: Option<Name>,
    /// The datasets
    #[arg(required_unless_present = "predictions", value_name = "DATASET")]
    pub datasets: Vec<String>,
    /// Estimate any other ensemble, from CSV or Parquet with the columns clip, member and one for each class
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "calibration")]
    #[arg(conflicts_with_all = ["name", "datasets", "rtq", "rtq_trials", "detach"])]
    pub predictions: Vec<PathBuf>,
    /// That ensemble's predictions on labelled data, with a column label too
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "predictions", conflicts_with = "name")]
    pub calibration: Vec<PathBuf>,
    #[command(flatten)]
    pub rtq: Rtq,
    /// Exit with 3 if an estimate is under this share, such as 0.85
    #[arg(long, value_name = "SHARE", value_parser = share, conflicts_with = "detach")]
    pub fail_below: Option<f64>,
    #[command(flatten)]
    pub detach: Detach,
}

#[derive(Args)]
pub struct Report {
    /// The ensemble
    pub name: Name,
    /// The datasets to estimate [default: those that it has been estimated on]
    #[arg(value_name = "DATASET")]
    pub datasets: Vec<String>,
    /// The file or object to write
    #[arg(long, value_name = "FILE", default_value = "report.html")]
    pub out: String,
    #[command(flatten)]
    pub rtq: Rtq,
}

#[derive(Args)]
pub struct Study {
    /// The study's datasets and experiments, in TOML
    pub file: PathBuf,
    /// The folder that its paths start from [default: the file's]
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// The folder or bucket prefix for the results [default: results/NAME]
    #[arg(long, value_name = "DIR")]
    pub out: Option<String>,
    #[command(flatten)]
    pub recipe: Recipe,
    /// Trials of RTQ and of retraining, in place of the file's
    #[arg(long, value_name = "N", value_parser = networks())]
    pub trials: Option<u32>,
    #[command(flatten)]
    pub detach: Detach,
}

#[derive(Args, Clone, Copy)]
pub struct Rtq {
    /// Measure RTQ too, which trains new networks on each dataset
    #[arg(long)]
    rtq: bool,
    /// The same, with this many networks for each [default: 10]
    #[arg(long, value_name = "N", value_parser = networks())]
    rtq_trials: Option<u32>,
}

impl Rtq {
    /// None, unless RTQ was asked for.
    pub fn trials(self) -> u32 {
        self.rtq_trials.unwrap_or(if self.rtq { PAPER_TRIALS } else { 0 })
    }
}

pub fn networks() -> RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=i64::from(MAX_MEMBERS))
}

fn share(text: &str) -> Result<f64, &'static str> {
    let number = text
        .strip_suffix('%')
        .map_or_else(|| text.parse(), |percent| percent.parse().map(|p: f64| p / 100.0));
    number.ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("write it as 0.85 or as 85%")
}

#[derive(Args, Default)]
pub struct Training {
    /// A labelled dataset to calibrate on [default: recordings held out of the training set]
    #[arg(long, value_name = "DATASET")]
    pub validation: Option<String>,
    #[command(flatten)]
    pub recipe: Recipe,
}

#[derive(Args, Default)]
pub struct Recipe {
    /// Networks in the ensemble [default: 21]
    #[arg(long, value_name = "N", value_parser = networks())]
    pub members: Option<u32>,
    /// Passes over the training set [default: 200]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub epochs: Option<u32>,
    /// Clips in a step [default: 150]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub batch: Option<u32>,
    /// The root of all randomness [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
}

#[derive(Args, Clone, Copy, Default)]
pub struct Detach {
    /// Leave the job with a standing coordinator and return; repeat the command later for its results
    #[arg(long)]
    pub detach: bool,
}

#[derive(Args)]
pub struct Listing {
    /// The ensemble
    pub name: Name,
    /// The dataset
    pub dataset: String,
    /// The file or object to write [default: stdout]
    #[arg(long, value_name = "FILE")]
    pub out: Option<String>,
}

#[derive(Args, Clone, Copy)]
#[group(skip)]
pub struct Queue {
    /// The most clips in a queue
    #[arg(short = 'n', value_name = "N", default_value_t = Queue::LENGTH)]
    pub length: u32,
    /// Its order: bins, confidence, spread or random
    #[arg(long, default_value_t)]
    pub strategy: Strategy,
    /// Queue clips that have a label too, to have those labels checked
    #[arg(long)]
    pub include_labelled: bool,
}

impl Queue {
    pub const LENGTH: u32 = 200;
}

#[derive(Subcommand)]
pub enum DatasetCommand {
    /// Read a source into the store, or read again what changed in it
    Add {
        /// What to call it
        name: Name,
        /// A folder, a table or other label file, an audio file or an HDF5 file: a path, or a bucket's URL
        source: String,
        #[command(flatten)]
        reading: Box<crate::reading::Reading>,
    },
    /// List the datasets
    List,
    /// Show what a dataset holds, how its source was understood, and what was skipped
    Show {
        /// The dataset
        name: Name,
    },
    /// Remove a dataset's name. Its imported labels come back if the name is added again
    Remove {
        /// The dataset
        name: Name,
    },
    /// Take in the labels of a filled-in queue or audit
    ImportLabels {
        /// The dataset that was queued or audited
        dataset: String,
        /// A CSV with the columns clip and label, Label Studio's export as .json, or Audacity's labels as .txt
        file: PathBuf,
    },
    /// Write every labelled clip as CSV
    ExportLabels {
        /// The dataset
        name: Name,
        /// The file or object to write [default: stdout]
        #[arg(long, value_name = "FILE")]
        out: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum EnsembleCommand {
    /// List the ensembles
    List,
    /// Show an ensemble's recipe, calibration sets and members
    Show {
        /// The ensemble
        name: Name,
    },
    /// Write each member as safetensors, for PyTorch
    Export {
        /// The ensemble
        name: Name,
        /// The folder or bucket prefix
        dir: String,
    },
    /// Remove an ensemble's name
    Remove {
        /// The ensemble
        name: Name,
    },
}

#[derive(Subcommand)]
pub enum JobCommand {
    /// Follow a job to its end, and show its estimates
    Watch {
        /// The job's id
        job: String,
    },
    /// Stop a job, keeping its checkpoints
    Cancel {
        /// The job's id
        job: String,
    },
    /// Go on with a job that was interrupted, cancelled or failed
    Resume {
        /// The job's id
        job: String,
        #[command(flatten)]
        detach: Detach,
    },
}

#[derive(Args)]
pub struct Serve {
    /// Where to listen [default: 0.0.0.0:7171]
    #[arg(long, value_name = "IP:PORT")]
    pub listen: Option<String>,
    /// The address to put in the join string [default: this machine's name and that port]
    #[arg(long, value_name = "HOST:PORT")]
    pub advertise: Option<String>,
    /// A certificate chain in PEM, in place of the generated one
    #[arg(long, value_name = "FILE")]
    pub certificate: Option<String>,
    /// Its key, in PEM
    #[arg(long, value_name = "FILE")]
    pub key: Option<String>,
    /// A command to run once a worker has joined. When it ends, so do the coordinator and the workers
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

impl Serve {
    /// The command after `--`, if there is one.
    pub fn batch(&self) -> Result<Option<Cli>, clap::Error> {
        let words = ["tutti"].into_iter().chain(self.command.iter().map(String::as_str));
        (!self.command.is_empty()).then(|| Cli::try_parse_from(words)).transpose()
    }
}

/// Settings that any command takes. Each can also be set in `tutti.toml`, or as a `TUTTI_*` variable.
#[derive(Args)]
#[command(next_help_heading = "Settings")]
pub struct Global {
    /// A folder, or an s3://, gs:// or az:// prefix [default: .tutti]
    #[arg(long, global = true, value_name = "URL")]
    store: Option<String>,
    /// The join string of a running coordinator
    #[arg(long, global = true, value_name = "STRING")]
    join: Option<String>,
    /// A file with the join string: `coordinator` writes it, and other commands read it
    #[arg(long, global = true, value_name = "FILE")]
    join_file: Option<String>,
    /// Print results as JSON
    #[arg(long, global = true)]
    json: bool,
    /// auto, cpu, cuda or cuda:N [default: auto]
    #[arg(long, global = true)]
    device: Option<String>,
    /// auto, f32 or bf16 [default: auto]
    #[arg(long, global = true)]
    precision: Option<String>,
    /// A job of higher priority is served first [default: 0]
    #[arg(long, global = true, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// error, warn, info or debug [default: info]
    #[arg(long, global = true, value_name = "LEVEL")]
    log: Option<String>,
    /// text or json [default: text]
    #[arg(long, global = true, value_name = "FORMAT")]
    log_format: Option<String>,
}

impl Cli {
    /// The settings that were given as flags, by key. Of two with one key, the later holds.
    pub fn flags(&self) -> Vec<(&'static str, String)> {
        // A coordinator and its command are one process, with one set of settings.
        let mut flags = match &self.command {
            Command::Coordinator(serve) if let Ok(Some(batch)) = serve.batch() => batch.flags(),
            _ => Vec::new(),
        };
        macro_rules! take {
            ($from:expr => $($key:ident),*) => {{
                $(flags.extend($from.$key.as_ref().map(|value| (stringify!($key), value.to_string())));)*
            }};
        }
        take!(self.global => store, join, join_file, device, precision, priority, log, log_format);
        match &self.command {
            Command::Run(Run { training, .. }) | Command::Train { training, .. } => {
                take!(training.recipe => members, epochs, batch, seed);
            }
            Command::Queue { seed, .. } => flags.extend(seed.map(|seed| ("seed", seed.to_string()))),
            Command::Learn(learn) => take!(learn => seed),
            Command::Bench(bench) => take!(bench => batch, members),
            Command::Coordinator(serve) => take!(serve => listen, advertise, certificate, key),
            _ => {}
        }
        flags.extend(self.global.json.then(|| ("json", true.to_string())));
        flags
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_arguments_are_consistent() {
        super::Cli::command().debug_assert();
    }
}
