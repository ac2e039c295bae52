//! Between messages and the types of `tutti-core`. Whatever a peer sent is checked on the way in.

use std::num::NonZeroU32;
use std::str::FromStr;

use tutti_core::{
    Digest, Extractor, Labels, LeaseId, MemberSpec, ParseError, Precision, Queue, Recipe, Strategy, Task,
    TaskKey,
};

use crate::v1::{self, extractor::Kind};

/// A message that does not say what it must.
#[derive(Debug, thiserror::Error)]
pub enum Malformed {
    /// A field is unset or zero.
    #[error("{0} must be given")]
    Missing(&'static str),
    /// A field's text is not what it should be.
    #[error(transparent)]
    Text(#[from] ParseError),
}

impl From<Malformed> for tonic::Status {
    fn from(error: Malformed) -> Self {
        Self::invalid_argument(error.to_string())
    }
}

/// A field that must be set.
pub fn required<T>(field: Option<T>, name: &'static str) -> Result<T, Malformed> {
    field.ok_or(Malformed::Missing(name))
}

/// A field that holds an id or a name.
pub fn parse<T: FromStr<Err = ParseError>>(text: &str) -> Result<T, Malformed> {
    Ok(text.parse()?)
}

/// A repeated field of digests.
pub fn digests(texts: &[String]) -> Result<Vec<Digest>, Malformed> {
    texts.iter().map(|text| parse(text)).collect()
}

/// Digests, as a repeated field.
pub fn texts(digests: &[Digest]) -> Vec<String> {
    digests.iter().map(Digest::to_string).collect()
}

impl From<Option<Precision>> for v1::Precision {
    fn from(precision: Option<Precision>) -> Self {
        match precision {
            None => Self::Auto,
            Some(Precision::F32) => Self::F32,
            Some(Precision::Bf16) => Self::Bf16,
        }
    }
}

impl v1::Precision {
    /// The value of a field that holds `precision`.
    pub fn field(precision: impl Into<Option<Precision>>) -> i32 {
        Self::from(precision.into()).into()
    }

    /// The precision, unless it is left to the devices.
    pub fn fixed(self) -> Option<Precision> {
        match self {
            Self::Auto => None,
            Self::F32 => Some(Precision::F32),
            Self::Bf16 => Some(Precision::Bf16),
        }
    }
}

impl v1::JobState {
    /// What people and metrics call it.
    pub fn word(self) -> String {
        self.as_str_name().trim_start_matches("JOB_STATE_").to_lowercase()
    }
}

impl From<Recipe> for v1::Recipe {
    fn from(Recipe { epochs, batch, seed, precision }: Recipe) -> Self {
        Self { epochs: epochs.get(), batch: batch.get(), seed, precision: v1::Precision::field(precision) }
    }
}

impl TryFrom<v1::Recipe> for Recipe {
    type Error = Malformed;

    fn try_from(recipe: v1::Recipe) -> Result<Self, Malformed> {
        Ok(Self {
            epochs: required(NonZeroU32::new(recipe.epochs), "epochs")?,
            batch: required(NonZeroU32::new(recipe.batch), "batch")?,
            seed: recipe.seed,
            precision: required(recipe.precision().fixed(), "precision")?,
        })
    }
}

impl From<Extractor> for v1::Extractor {
    fn from(extractor: Extractor) -> Self {
        let (kind, precision) = match extractor {
            Extractor::LogMel => (Kind::LogMel(v1::Empty {}), None),
            Extractor::Vggish(weights) => (Kind::Vggish(weights.to_string()), None),
            Extractor::Embeddings(member, precision) => {
                (Kind::Embeddings(member.to_string()), Some(precision))
            }
            Extractor::Table => (Kind::Table(v1::Empty {}), None),
        };
        Self { kind: Some(kind), precision: v1::Precision::field(precision) }
    }
}

impl TryFrom<v1::Extractor> for Extractor {
    type Error = Malformed;

    fn try_from(extractor: v1::Extractor) -> Result<Self, Malformed> {
        let precision = extractor.precision().fixed();
        Ok(match required(extractor.kind, "kind")? {
            Kind::LogMel(_) => Self::LogMel,
            Kind::Vggish(weights) => Self::Vggish(parse(&weights)?),
            Kind::Embeddings(member) => Self::Embeddings(parse(&member)?, required(precision, "precision")?),
            Kind::Table(_) => Self::Table,
        })
    }
}

impl v1::Trees {
    /// Where their features come from.
    pub fn extractor(&self) -> Result<Extractor, Malformed> {
        required(self.extractor.clone(), "extractor")?.try_into()
    }
}

impl v1::Ensemble {
    /// How many members it has, be they networks or trees.
    pub fn size(&self) -> usize {
        self.trees.as_ref().map_or(self.members.len(), |trees| trees.count as usize)
    }
}

impl From<LeaseId> for v1::LeaseRef {
    fn from(lease: LeaseId) -> Self {
        Self { task: lease.task.0.to_string(), attempt: lease.attempt }
    }
}

impl TryFrom<v1::LeaseRef> for LeaseId {
    type Error = Malformed;

    fn try_from(lease: v1::LeaseRef) -> Result<Self, Malformed> {
        Ok(Self { task: TaskKey(parse(&lease.task)?), attempt: lease.attempt })
    }
}

impl From<Labels> for v1::label::Labels {
    fn from(labels: Labels) -> Self {
        match labels {
            Labels::Guesses { member } => Self::Guesses(member),
            Labels::Answers(Queue { strategy, clips, seed }) => {
                Self::Answers(v1::Answers { strategy: v1::Strategy::from(strategy).into(), clips, seed })
            }
        }
    }
}

impl From<v1::label::Labels> for Labels {
    fn from(labels: v1::label::Labels) -> Self {
        match labels {
            v1::label::Labels::Guesses(member) => Self::Guesses { member },
            v1::label::Labels::Answers(answers @ v1::Answers { clips, seed, .. }) => {
                Self::Answers(Queue { strategy: answers.strategy().into(), clips, seed })
            }
        }
    }
}

impl From<Strategy> for v1::Strategy {
    fn from(strategy: Strategy) -> Self {
        match strategy {
            Strategy::Bins => Self::Bins,
            Strategy::Confidence => Self::Confidence,
            Strategy::Spread => Self::Spread,
            Strategy::Random => Self::Random,
        }
    }
}

impl From<v1::Strategy> for Strategy {
    fn from(strategy: v1::Strategy) -> Self {
        Self::ALL.into_iter().find(|&known| v1::Strategy::from(known) == strategy).unwrap_or_default()
    }
}

impl v1::Counting {
    fn new(training: &Digest, dataset: &Digest, predictions: &[Digest]) -> Self {
        Self { training: training.to_string(), dataset: dataset.to_string(), predictions: texts(predictions) }
    }

    fn read(&self) -> Result<(Digest, Digest, Vec<Digest>), Malformed> {
        Ok((parse(&self.training)?, parse(&self.dataset)?, digests(&self.predictions)?))
    }
}

impl From<&Task> for v1::lease::Task {
    fn from(task: &Task) -> Self {
        match task {
            Task::Train { training, member, from } => Self::Train(v1::Train {
                training: training.to_string(),
                recipe: Some(member.recipe.into()),
                member: member.index,
                from: from.map(|from| from.to_string()),
            }),
            Task::Referee { training } => Self::Referee(training.to_string()),
            Task::Infer { members, referee, part, precision } => Self::Infer(v1::Infer {
                members: texts(members),
                referee: referee.to_string(),
                part: part.to_string(),
                precision: v1::Precision::field(*precision),
            }),
            Task::Tally { training, dataset, predictions } => {
                Self::Tally(v1::Counting::new(training, dataset, predictions))
            }
            Task::Shift { members, referee, set, shift, precision } => Self::Shift(v1::Shift {
                members: texts(members),
                referee: referee.to_string(),
                set: set.to_string(),
                shift: shift.clone(),
                precision: v1::Precision::field(*precision),
            }),
            Task::Audit { training, dataset, predictions, draw } => Self::Audit(v1::Audit {
                of: Some(v1::Counting::new(training, dataset, predictions)),
                draw: *draw,
            }),
            Task::Prepare { batch } => Self::Prepare(batch.to_string()),
            Task::Vote { predictions } => Self::Vote(v1::Vote { predictions: texts(predictions) }),
            Task::Sweep { training, dataset, predictions } => {
                Self::Sweep(v1::Counting::new(training, dataset, predictions))
            }
            Task::Label { training, dataset, predictions, labels } => Self::Label(v1::Label {
                of: Some(v1::Counting::new(training, dataset, predictions)),
                labels: Some((*labels).into()),
            }),
            Task::Extract { extractor, part } => {
                Self::Extract(v1::Extract { extractor: Some((*extractor).into()), part: part.to_string() })
            }
            Task::Classify { forest, features } => {
                Self::Classify(v1::Classify { forest: forest.to_string(), features: features.to_string() })
            }
            Task::Score { member, set, precision } => Self::Score(v1::Score {
                member: member.to_string(),
                set: set.to_string(),
                precision: v1::Precision::field(*precision),
            }),
        }
    }
}

impl TryFrom<v1::lease::Task> for Task {
    type Error = Malformed;

    fn try_from(task: v1::lease::Task) -> Result<Self, Malformed> {
        Ok(match task {
            v1::lease::Task::Train(train) => Self::Train {
                training: parse(&train.training)?,
                member: MemberSpec {
                    recipe: required(train.recipe, "recipe")?.try_into()?,
                    index: train.member,
                },
                from: train.from.as_deref().map(parse).transpose()?,
            },
            v1::lease::Task::Referee(training) => Self::Referee { training: parse(&training)? },
            v1::lease::Task::Infer(infer) => Self::Infer {
                members: digests(&infer.members)?.into(),
                referee: parse(&infer.referee)?,
                part: parse(&infer.part)?,
                precision: infer.precision().fixed(),
            },
            v1::lease::Task::Tally(tally) => {
                let (training, dataset, predictions) = tally.read()?;
                Self::Tally { training, dataset, predictions }
            }
            v1::lease::Task::Shift(shift) => Self::Shift {
                members: digests(&shift.members)?.into(),
                referee: parse(&shift.referee)?,
                set: parse(&shift.set)?,
                precision: shift.precision().fixed(),
                shift: shift.shift,
            },
            v1::lease::Task::Audit(audit) => {
                let (training, dataset, predictions) = required(audit.of, "of")?.read()?;
                Self::Audit { training, dataset, predictions, draw: audit.draw }
            }
            v1::lease::Task::Prepare(batch) => Self::Prepare { batch: parse(&batch)? },
            v1::lease::Task::Vote(vote) => Self::Vote { predictions: digests(&vote.predictions)? },
            v1::lease::Task::Sweep(sweep) => {
                let (training, dataset, predictions) = sweep.read()?;
                Self::Sweep { training, dataset, predictions }
            }
            v1::lease::Task::Label(label) => {
                let (training, dataset, predictions) = required(label.of, "of")?.read()?;
                Self::Label {
                    training,
                    dataset,
                    predictions,
                    labels: required(label.labels, "labels")?.into(),
                }
            }
            v1::lease::Task::Extract(extract) => Self::Extract {
                extractor: required(extract.extractor, "extractor")?.try_into()?,
                part: parse(&extract.part)?,
            },
            v1::lease::Task::Classify(classify) => {
                Self::Classify { forest: parse(&classify.forest)?, features: parse(&classify.features)? }
            }
            v1::lease::Task::Score(score) => Self::Score {
                member: parse(&score.member)?,
                set: parse(&score.set)?,
                precision: score.precision().fixed(),
            },
        })
    }
}
