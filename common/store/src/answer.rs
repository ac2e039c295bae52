//! What listeners have said of a dataset's clips.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use tutti_core::ClipId;

use crate::{Choices, Dataset};

/// The class that affirms a [`Question::Has`].
pub const YES: &str = "yes";
/// The class that denies it.
pub const NO: &str = "no";

/// One entry of a dataset's history. Of those for one clip and question, the last holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// The clip.
    pub clip: ClipId,
    /// What was asked.
    pub question: Question,
    /// What was said.
    pub reply: Reply,
    /// Whether it was read from the dataset's source, which is then a table that Tutti wrote.
    pub from_source: bool,
}

/// What a listener can be asked of a clip.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Question {
    /// Its class, which becomes its label.
    Queue,
    /// Which of these classes it is of, for audits alone.
    Audit(Choices),
    /// Whether it has this sound: [`YES`] or [`NO`]. A clip may have any number of sounds, so none is its label.
    Has(String),
}

/// What a listener can say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    /// The name of a class.
    Class(String),
    /// They cannot tell.
    Unsure,
    /// The clip is as if nobody had answered.
    Withdrawn,
}

impl Reply {
    /// The class that it names, if any.
    pub fn class(&self) -> Option<&str> {
        match self {
            Self::Class(class) => Some(class),
            Self::Unsure | Self::Withdrawn => None,
        }
    }
}

impl<F> Dataset<F> {
    /// Every answer. Those to one question come oldest first.
    pub fn history(&self) -> impl Iterator<Item = &Answer> {
        self.imported.iter().chain(&self.audits.answers)
    }

    /// The reply that holds for each clip that has one.
    pub fn replies(&self, question: &Question) -> HashMap<ClipId, &Reply> {
        let answers = self.history().filter(|answer| answer.question == *question);
        let mut last: HashMap<_, _> = answers.map(|answer| (answer.clip, &answer.reply)).collect();
        last.retain(|_, reply| **reply != Reply::Withdrawn);
        last
    }
}
