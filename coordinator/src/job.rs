//! What a job is asked to do, and the ensembles that jobs make.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tutti_core::{Digest, Extractor, Name, ParseError, Precision, Recipe, Strategy};
use tutti_methods::study::Role;
use tutti_store::Format;

/// The most members in an ensemble.
pub const MAX_MEMBERS: u32 = 1000;

/// Names a job by its spec, so that asking again for the same thing finds the same job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId(u64);

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:012x}", self.0)
    }
}

impl FromStr for JobId {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        u64::from_str_radix(text, 16).map(Self).map_err(|_| ParseError::new(text, "a job's id"))
    }
}

/// One version of a dataset, with the name that it had.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// For people.
    pub name: String,
    /// The stored dataset.
    pub digest: Digest,
}

/// Trained members, and what their estimates rest on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ensemble {
    /// What they were trained on, and how.
    pub training: Training,
    /// The stored members, in order.
    pub members: Vec<Digest>,
    /// The stored referee, which learnt from what they did.
    pub referee: Digest,
    /// The validation set, then the labelled sets that were added.
    pub calibration: Vec<Tallied>,
}

impl Ensemble {
    /// Adds labelled sets. One that is already there, by name or by content, is replaced where it stands.
    pub fn calibrate(&mut self, sets: impl IntoIterator<Item = Tallied>) {
        for set in sets {
            let same = |old: &&mut Tallied| old.dataset.name == set.dataset.name || old.tally == set.tally;
            match self.calibration.iter_mut().find(same) {
                Some(old) => *old = set,
                None => self.calibration.push(set),
            }
        }
    }
}

/// The other kind of ensemble: a forest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trees {
    /// The stored forest.
    pub forest: Digest,
    /// Its classes and the clips that it learnt from, as a stored training set. Their audio is not kept for it.
    pub set: Digest,
    /// The dataset that it asked about, as that was when it began to. That version may have been deleted.
    pub dataset: Version,
    /// The datasets of examples that it learnt from too.
    pub examples: Vec<String>,
    /// Where its features come from.
    pub extractor: Extractor,
    /// The root of its randomness.
    pub seed: u64,
}

/// All that decides an ensemble's members, their number aside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Training {
    /// The dataset that the user gave.
    pub dataset: Version,
    /// The stored training set, which was drawn from it.
    pub set: Digest,
    /// The number of clips in that set.
    pub clips: u64,
    /// How each member is trained.
    pub recipe: Recipe,
    /// Set if it retrains another ensemble, whose `dataset` it then has.
    pub parent: Option<Box<Parent>>,
}

impl Training {
    /// The recipe for training a network from scratch.
    pub fn full_recipe(&self) -> Recipe {
        let epochs = self.parent.as_ref().and_then(|parent| parent.warm);
        Recipe { epochs: epochs.unwrap_or(self.recipe.epochs), ..self.recipe }
    }

    /// The member whose weights member `index` starts from.
    pub fn start(&self, index: u32) -> Option<Digest> {
        self.parent.as_ref().and_then(|parent| parent.warm.map(|_| parent.members[index as usize]))
    }
}

/// What a retrained ensemble came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parent {
    /// The name that it had then.
    pub name: String,
    /// Its members, which may since have been deleted.
    pub members: Vec<Digest>,
    /// For a warm start, the epochs that training from scratch would have taken.
    pub warm: Option<NonZeroU32>,
    /// The datasets whose labels were added.
    pub datasets: Vec<Version>,
    /// How many labels were new or changed.
    pub labels: u64,
}

/// A dataset on which an ensemble's votes have been counted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tallied {
    /// The dataset.
    pub dataset: Version,
    /// The stored tally.
    pub tally: Digest,
    /// For a calibration set, the name of each synthetic shift, and the stored tally under it.
    pub shifted: Vec<(String, Digest)>,
}

/// A job, with every name that it was given pinned to content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobSpec {
    /// What it does.
    pub work: Work,
    /// What its inference computes in, unless that is left to each device. A training has its own.
    pub precision: Option<Precision>,
    /// The version of the kernels that its tasks need.
    pub numerics: u32,
}

/// The kinds of job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Work {
    /// One ensemble over some datasets.
    Run(Run),
    /// The paper's experiments.
    Study(Study),
    /// A new ensemble from an old one and more labels.
    Retrain(Box<Retrain>),
    /// Decoding a source in a bucket.
    Prepare(Preparation),
    /// The features of some datasets.
    Extraction(Extraction),
    /// A forest over some datasets.
    Forest(ForestRun),
}

/// The features of some datasets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extraction {
    /// Which features.
    pub extractor: Extractor,
    /// The datasets.
    pub inputs: Vec<Input>,
}

/// A forest over some datasets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForestRun {
    /// Its name.
    pub ensemble: Name,
    /// The forest that had the name.
    pub trees: Trees,
    /// The datasets.
    pub inputs: Vec<Input>,
}

/// Decoding a source in a bucket. The client makes the dataset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Preparation {
    /// For people.
    pub dataset: Name,
    /// Each stored batch, with its number of files and their bytes.
    pub batches: Vec<(Digest, u64, u64)>,
}

/// A new ensemble beside the one that it came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retrain {
    /// Estimates the old members as if they had the new training set, and so on the same clips.
    pub before: Run,
    /// Trains, calibrates and estimates the new.
    pub after: Run,
}

/// One ensemble over some datasets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The name of the ensemble that it makes or uses.
    pub ensemble: Name,
    /// Where that ensemble's members come from.
    pub members: Members,
    /// The datasets that they run over.
    pub inputs: Vec<Input>,
}

/// Where a job's members come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Members {
    /// It trains this many.
    Train(Training, u32),
    /// They exist.
    Of(Ensemble),
}

/// A dataset that a job runs its members over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    /// What for.
    pub purpose: Purpose,
    /// The dataset.
    pub dataset: Version,
    /// Its parts, each with its number of clips. For [`Extractor::Table`], each part's features.
    pub parts: Vec<(Digest, u32)>,
    /// Set to measure its RTQ.
    pub rtq: Option<Rtq>,
    /// The stored clips to put through the synthetic shifts, and their number.
    pub shifted: Option<(Digest, u64)>,
    /// The index of its audit's draw, if that has answers and speaks of this ensemble.
    pub audit: Option<u32>,
}

impl Input {
    /// A dataset on which nothing is measured but what its purpose needs.
    pub fn new(purpose: Purpose, dataset: Version, parts: Vec<(Digest, u32)>) -> Self {
        Self { purpose, dataset, parts, rtq: None, shifted: None, audit: None }
    }
}

/// How a dataset's RTQ is measured.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rtq {
    /// The networks to train on it.
    pub trials: u32,
    /// Its clips that the ensemble did not train on, which are those that they train on.
    pub clips: u64,
}

/// Why a job runs its members over a dataset.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    /// To add it to the ensemble's calibration.
    Calibrate,
    /// To estimate the accuracy on it.
    Estimate,
    /// For the predictions alone. Its labels are not looked at.
    Predict,
    /// Only for what is measured besides: the RTQ of a set that is calibrated on already, or a study's figures.
    Measure,
}

/// The paper's experiments, on the user's datasets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Study {
    /// For people.
    pub name: Name,
    /// One for each ensemble.
    pub arms: Vec<Arm>,
}

/// One ensemble's share of a study.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arm {
    /// Trains it, and runs it over every split.
    pub run: Run,
    /// The study's datasets.
    pub datasets: Vec<Splits>,
    /// Its experiments of queue against random.
    pub retraining: Vec<Retraining>,
}

/// A dataset of a study, as indices into the inputs of an arm's run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Splits {
    /// Its name in the study.
    pub name: String,
    /// What it is to this arm's ensemble.
    pub role: Role,
    /// Its test split.
    pub test: usize,
    /// Its training split, if that helps to choose k and the number of members.
    pub train: Option<usize>,
}

/// An experiment that adds labels from a queue, and as many at random.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retraining {
    /// The name in the study of the dataset that they come from.
    pub dataset: String,
    /// The clips to choose among, as an index into the run's inputs.
    pub pool: usize,
    /// The stored clips to score on, and their number.
    pub test: (Digest, u64),
    /// The numbers of labels to add, rising.
    pub labels: Vec<u32>,
    /// The networks to train for each number and each strategy.
    pub trials: u32,
    /// The strategies, random among them.
    pub strategies: Vec<Strategy>,
    /// Whether each network starts from its member's weights.
    pub warm: bool,
}

impl Format for JobSpec {
    const KIND: &'static str = "job";
}

impl JobSpec {
    /// The id of this job.
    pub fn id(&self) -> JobId {
        Digest::of(&tutti_store::seal(self)).short().parse().expect("twelve hex digits fit an id")
    }

    /// One for each ensemble of networks that it makes or uses.
    pub fn runs(&self) -> Vec<&Run> {
        match &self.work {
            Work::Run(run) => vec![run],
            Work::Study(study) => study.arms.iter().map(|arm| &arm.run).collect(),
            Work::Retrain(retrain) => vec![&retrain.before, &retrain.after],
            Work::Prepare(_) | Work::Extraction(_) | Work::Forest(_) => Vec::new(),
        }
    }

    /// What it does, in words.
    pub fn title(&self) -> String {
        let names = |inputs: &[Input]| Vec::from_iter(inputs.iter().map(|it| &*it.dataset.name)).join(", ");
        match &self.work {
            Work::Extraction(it) => format!("compute {} for {}", it.extractor, names(&it.inputs)),
            Work::Forest(run) => format!("{}: predict {}", run.ensemble, names(&run.inputs)),
            Work::Run(run) => run.title(),
            Work::Prepare(preparation) => format!("prepare {}", preparation.dataset),
            Work::Study(study) => format!("study {}", study.name),
            Work::Retrain(retrain) => {
                format!("{}: retrain {}", retrain.after.ensemble, retrain.before.ensemble)
            }
        }
    }
}

impl Run {
    /// What its members were, or will be, trained on.
    pub fn training(&self) -> &Training {
        match &self.members {
            Members::Train(training, _) => training,
            Members::Of(ensemble) => &ensemble.training,
        }
    }

    fn title(&self) -> String {
        let names = |purpose| {
            let inputs = self.inputs.iter().filter(|input| input.purpose == purpose);
            inputs.map(|input| input.dataset.name.as_str()).collect::<Vec<_>>().join(", ")
        };
        let first = match &self.members {
            Members::Train(training, 1) => ("train", format!("1 member on {}", training.dataset.name)),
            Members::Train(training, count) => {
                ("train", format!("{count} members on {}", training.dataset.name))
            }
            Members::Of(_) => ("calibrate on", names(Purpose::Calibrate)),
        };
        let steps = [first, ("estimate", names(Purpose::Estimate)), ("predict", names(Purpose::Predict))];
        let steps =
            steps.iter().filter(|(_, what)| !what.is_empty()).map(|(verb, what)| format!("{verb} {what}"));
        let steps = steps.collect::<Vec<_>>().join("; ");
        format!("{}: {}", self.ensemble, if steps.is_empty() { "fit its calibration" } else { &steps })
    }
}
