//! Where a desk's questions come from: a list, or something that chooses each in turn.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use tonic::Status;
use tutti_core::{ClipId, Digest};
use tutti_proto::{parse, v1};
use tutti_store::{Answer, Format, NO, Question, Reply, YES};

use super::book::{Book, Clips, Key};

/// A question to put to a listener.
#[derive(Clone, Debug)]
pub(crate) struct Ask {
    pub clip: ClipId,
    pub question: Question,
    pub guess: Option<Guess>,
}

/// What the ensemble would answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Guess {
    pub class: String,
    pub votes: u32,
    pub members: u32,
    pub probability: f32,
}

/// Decides a live desk's next question from the answers so far. Its dataset's other desks wait while it works.
#[tonic::async_trait]
pub(crate) trait Chooser: Send {
    /// Takes in an answer on the dataset, which replaces any earlier one for that clip and question. It is told of
    /// them all when the desk opens, and again if the dataset changes in another way. This must be quick.
    fn hear(&mut self, answer: &Answer);

    /// The best question for which `free` holds. A call is never dropped half way.
    async fn next(
        &mut self,
        free: &(dyn for<'a> Fn(ClipId, &'a Question) -> bool + Sync),
    ) -> Result<Option<Ask>, Status>;

    /// How it is getting on, in a line.
    fn note(&self) -> String;
}

/// A queue or an audit, as it was when its desk opened.
#[derive(Serialize, Deserialize)]
pub(super) struct List {
    choice: String,
    classes: Vec<String>,
    offers: Vec<Offer>,
}

#[derive(Serialize, Deserialize)]
struct Offer {
    clip: ClipId,
    guess: Option<Guess>,
    /// Its replies before this many do not answer this list.
    since: usize,
    /// Whether it is asked even if its source labels it.
    regardless: bool,
}

impl Format for List {
    const KIND: &'static str = "queue";
}

impl List {
    pub fn new(request: v1::DeskRequest, book: &Book) -> Result<Self, Status> {
        let v1::DeskRequest { audit, classes, offers, choice, again, .. } = request;
        let (question, mut seen) = (question(audit, &classes), HashSet::new());
        let offers = offers.into_iter().map(|v1::Offer { clip, guess }| {
            let clip = parse(&clip)?;
            book.file(clip)?;
            if !seen.insert(clip) || audit && (guess.is_some() || !book.can_ask(clip, &question)) {
                return Err(Status::invalid_argument(format!(
                    "{clip} is offered twice, or for an audit with a guess or without being drawn"
                )));
            }
            let since = if again { book.replies(&(clip, question.clone())).len() } else { 0 };
            let guess = guess.map(|v1::Guess { class, votes, members, probability }| Guess {
                class,
                votes,
                members,
                probability,
            });
            Ok(Offer { clip, guess, since, regardless: again || audit })
        });
        Ok(Self { choice, classes, offers: offers.collect::<Result<_, _>>()? })
    }
}

fn question(audit: bool, classes: &[String]) -> Question {
    if audit { Question::Audit(tutti_dataset::choices(classes)) } else { Question::Queue }
}

pub(super) struct Desk {
    pub classes: Vec<String>,
    /// What it asks, where it does not ask after one sound.
    question: Question,
    source: Source,
}

enum Source {
    Listed {
        stored: Digest,
        choice: String,
        offers: Vec<Offer>,
        /// The index of each offer that can still be made.
        places: HashMap<ClipId, usize>,
        unanswered: BTreeSet<usize>,
    },
    Live {
        chooser: Box<dyn Chooser>,
        /// What it has asked, and whether that has an answer.
        asked: HashMap<Key, bool>,
    },
}

impl Desk {
    pub fn listed(stored: Digest, List { choice, classes, offers }: List, audit: bool) -> Self {
        let source =
            Source::Listed { stored, choice, offers, places: HashMap::new(), unanswered: BTreeSet::new() };
        Self { question: question(audit, &classes), classes, source }
    }

    pub fn live(classes: Vec<String>, chooser: Box<dyn Chooser>) -> Self {
        Self { classes, question: Question::Queue, source: Source::Live { chooser, asked: HashMap::new() } }
    }

    pub fn is_live(&self) -> bool {
        matches!(self.source, Source::Live { .. })
    }

    pub fn is_from(&self, list: Digest) -> bool {
        matches!(self.source, Source::Listed { stored, .. } if stored == list)
    }

    /// Whether whoever asks for `list` should join the work here.
    pub fn goes_on_with(&self, list: &List) -> bool {
        matches!(&self.source, Source::Listed { choice, unanswered, .. } if *choice == list.choice && !unanswered.is_empty())
    }

    pub fn key(&self, card: &v1::CardRef) -> Result<Key, Status> {
        let has = card.has.clone().filter(|_| self.is_live());
        Ok((parse(&card.clip)?, has.map_or_else(|| self.question.clone(), Question::Has)))
    }

    pub fn has_class(&self, question: &Question, class: &str) -> bool {
        match question {
            Question::Has(_) => [YES, NO].contains(&class),
            Question::Queue | Question::Audit(_) => self.classes.iter().any(|known| known == class),
        }
    }

    /// Forgets all answers, to hear them again. From now on it offers only what can be asked of `clips`.
    pub fn reset(&mut self, clips: &Clips) {
        if let Source::Listed { offers, places, unanswered, .. } = &mut self.source {
            let stands = |offer: &Offer| {
                clips.can_ask(offer.clip, &self.question)
                    && (offer.regardless || !clips.is_labelled(offer.clip))
            };
            let standing = offers.iter().zip(0..).filter(|(offer, _)| stands(offer));
            *places = standing.map(|(offer, place)| (offer.clip, place)).collect();
            *unanswered = places.values().copied().collect();
        }
    }

    /// Takes in the last of the `replies` that a question has had.
    pub fn hear(&mut self, answer: &Answer, replies: usize) {
        let stands = answer.reply != Reply::Withdrawn;
        match &mut self.source {
            Source::Listed { offers, places, unanswered, .. } => {
                match places.get(&answer.clip).filter(|_| answer.question == self.question) {
                    Some(place) if stands && replies > offers[*place].since => unanswered.remove(place),
                    Some(&place) => unanswered.insert(place),
                    None => false,
                };
            }
            Source::Live { chooser, asked } => {
                asked.entry((answer.clip, answer.question.clone())).and_modify(|done| *done = stands);
                chooser.hear(answer);
            }
        }
    }

    /// The next question that is `unclaimed`. A list knows which of its own are open; a chooser is told by `is_new`.
    pub async fn next(
        &mut self,
        unclaimed: impl Fn(ClipId, &Question) -> bool + Sync,
        is_new: impl Fn(ClipId, &Question) -> bool + Sync,
    ) -> Result<Option<Ask>, Status> {
        match &mut self.source {
            Source::Listed { offers, unanswered, .. } => {
                let mut open = unanswered.iter().map(|&place| &offers[place]);
                let offer = open.find(|offer| unclaimed(offer.clip, &self.question));
                Ok(offer.map(|Offer { clip, guess, .. }| Ask {
                    clip: *clip,
                    question: self.question.clone(),
                    guess: guess.clone(),
                }))
            }
            Source::Live { chooser, asked } => {
                let ask = chooser
                    .next(&|clip, question| is_new(clip, question) && unclaimed(clip, question))
                    .await?;
                asked.extend(ask.iter().map(|ask| ((ask.clip, ask.question.clone()), false)));
                Ok(ask)
            }
        }
    }

    /// A deal of no cards, which says how far the work has got.
    pub fn progress(&self) -> v1::Deal {
        match &self.source {
            Source::Listed { places, unanswered, .. } => v1::Deal {
                done: (places.len() - unanswered.len()) as u32,
                total: Some(places.len() as u32),
                ..Default::default()
            },
            Source::Live { chooser, asked } => v1::Deal {
                done: asked.values().filter(|done| **done).count() as u32,
                note: chooser.note(),
                ..Default::default()
            },
        }
    }
}
