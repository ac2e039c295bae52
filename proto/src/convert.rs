//! Between messages and the types of `tutti-core`. Whatever a peer sent is checked on the way in.

use std::num::NonZeroU32;
use std::str::FromStr;

use tutti_core::{Digest, LeaseId, MemberSpec, ParseError, Precision, Recipe, Task, TaskKey};

use crate::v1;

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

/// The refusal of a name that no `kind` of thing has, with some of the names that there are.
pub fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> tonic::Status {
    let known: Vec<_> = known.take(20).collect();
    let known = if known.is_empty() { "none".into() } else { known.join(", ") };
    tonic::Status::not_found(format!("there is no {kind} named {name:?}; the store has {known}"))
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

    /// The precision, unless it is left to the coordinator.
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

impl From<&Task> for v1::lease::Task {
    fn from(task: &Task) -> Self {
        match task {
            Task::Train { training, member } => Self::Train(v1::Train {
                training: training.to_string(),
                recipe: Some(member.recipe.into()),
                member: member.index,
            }),
            Task::Infer { members, part, precision } => Self::Infer(v1::Infer {
                members: texts(members),
                part: part.to_string(),
                precision: v1::Precision::field(*precision),
            }),
            Task::Tally { training, dataset, predictions } => Self::Tally(v1::Tally {
                training: training.to_string(),
                dataset: dataset.to_string(),
                predictions: texts(predictions),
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
            },
            v1::lease::Task::Infer(infer) => Self::Infer {
                members: digests(&infer.members)?.into(),
                part: parse(&infer.part)?,
                precision: required(infer.precision().fixed(), "precision")?,
            },
            v1::lease::Task::Tally(tally) => Self::Tally {
                training: parse(&tally.training)?,
                dataset: parse(&tally.dataset)?,
                predictions: digests(&tally.predictions)?,
            },
        })
    }
}
