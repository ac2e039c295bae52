//! One dataset's answers and claims, which all its desks share. Only reading it costs time that grows with the dataset.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use tokio::time::Instant;
use tonic::Status;
use tutti_core::{ClipId, Digest, Name, Rate};
use tutti_proto::v1::given::Reply as Said;
use tutti_proto::{required, v1};
use tutti_store::{Answer, Choices, Clip, Dataset, FileRef, Files, Origin, Question, Reply};

use super::desk::{Ask, Desk, Guess};

/// How long a claim outlasts its page's last call. A browser wakes a hidden page only once a minute.
const CLAIM: Duration = Duration::from_secs(90);
/// The most cards that one call is dealt.
const MOST_DEALT: u32 = 8;

pub(super) type Key = (ClipId, Question);

pub(super) struct Book {
    pub name: Name,
    pub version: Option<Digest>,
    pub used: Instant,
    pub rate: Rate,
    pub desks: HashMap<String, Desk>,
    clips: Clips,
    answers: Vec<Answer>,
    /// Each question's answers, as indices into those.
    replies: HashMap<Key, Vec<usize>>,
    /// The seat that holds each claimed question, and until when.
    claims: HashMap<Key, (String, Instant)>,
}

#[derive(Default)]
pub(super) struct Clips {
    files: Files,
    /// Each clip with its file, and whether its source labels it. Sorted.
    all: Vec<(ClipId, u32, bool)>,
    drawn: HashMap<ClipId, BTreeSet<Choices>>,
}

impl Clips {
    fn find(&self, clip: ClipId) -> Option<(ClipId, u32, bool)> {
        Some(self.all[self.all.binary_search_by_key(&clip, |&(id, ..)| id).ok()?])
    }

    fn file(&self, clip: ClipId) -> Option<FileRef<'_>> {
        self.find(clip).map(|(_, file, _)| self.files.at(file as usize))
    }

    pub fn is_labelled(&self, clip: ClipId) -> bool {
        self.find(clip).is_some_and(|(.., by_source)| by_source)
    }

    /// Any question but an audit's would show the guess for a drawn clip, and have it trained on.
    pub fn can_ask(&self, clip: ClipId, question: &Question) -> bool {
        let is_meant = match (question, self.drawn.get(&clip)) {
            (Question::Audit(choices), drawn) => drawn.is_some_and(|drawn| drawn.contains(choices)),
            (_, drawn) => drawn.is_none(),
        };
        is_meant && self.file(clip).is_some()
    }
}

impl Book {
    pub fn new(name: Name) -> Self {
        Self {
            name,
            version: None,
            used: Instant::now(),
            rate: Rate::default(),
            desks: HashMap::new(),
            clips: Clips::default(),
            answers: Vec::new(),
            replies: HashMap::new(),
            claims: HashMap::new(),
        }
    }

    /// Takes in a version of the dataset, and the answers that have been given since.
    pub fn read(&mut self, version: Digest, dataset: Dataset, unfolded: Vec<Answer>) {
        let by_source = |clip: &Clip| clip.label.is_some_and(|label| label.origin == Origin::Source);
        let mut all =
            Vec::from_iter(dataset.clips.iter().map(|clip| (dataset.id(clip), clip.file, by_source(clip))));
        all.sort_unstable();
        let answers: Vec<_> = dataset.history().cloned().chain(unfolded).collect();
        (self.version, self.rate) = (Some(version), dataset.rate);
        self.clips = Clips { drawn: dataset.audits.drawn(), files: dataset.files, all };
        self.answers.clear();
        self.replies.clear();
        for desk in self.desks.values_mut() {
            desk.reset(&self.clips);
        }
        answers.iter().for_each(|answer| self.hear(answer));
    }

    pub fn add(&mut self, id: String, mut desk: Desk) {
        desk.reset(&self.clips);
        for (index, answer) in self.answers.iter().enumerate() {
            let replies = self.replies(&(answer.clip, answer.question.clone()));
            desk.hear(answer, replies.partition_point(|&other| other <= index));
        }
        self.desks.insert(id, desk);
    }

    pub fn is_live(&self) -> bool {
        self.desks.values().any(Desk::is_live)
    }

    pub fn can_ask(&self, clip: ClipId, question: &Question) -> bool {
        self.clips.can_ask(clip, question)
    }

    pub fn file(&self, clip: ClipId) -> Result<FileRef<'_>, Status> {
        let file = self.clips.file(clip);
        file.ok_or_else(|| Status::not_found(format!("the dataset {} has no clip {clip}", self.name)))
    }

    pub fn replies(&self, key: &Key) -> &[usize] {
        self.replies.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn hear(&mut self, answer: &Answer) {
        let replies = self.replies.entry((answer.clip, answer.question.clone())).or_default();
        replies.push(self.answers.len());
        self.answers.push(answer.clone());
        self.desks.values_mut().for_each(|desk| desk.hear(answer, replies.len()));
    }

    pub async fn deal(&mut self, hand: v1::Hand, now: Instant) -> Result<v1::Deal, Status> {
        let v1::Hand { desk: id, seat, holding, want } = hand;
        let Self { desks, claims, clips, replies, answers, .. } = self;
        let desk = desks.get_mut(&id).expect("the caller has seen to that");
        claims.retain(|_, (holder, until)| *holder != seat && *until > now);
        let others = claims.values().map(|(holder, _)| holder).collect::<HashSet<_>>().len() as u32;
        let mut lost = Vec::new();
        for card in holding {
            let key = desk.key(&card)?;
            if !clips.can_ask(key.0, &key.1)
                || claims.entry(key).or_insert((seat.clone(), now + CLAIM)).0 != seat
            {
                lost.push(card);
            }
        }

        let mut asks = Vec::new();
        for _ in 0..want.min(MOST_DEALT) {
            let last = |key: Key| Some(&answers[*replies.get(&key)?.last()?].reply);
            // A queue's "unsure" does not say what it was unsure of.
            let is_new = |clip, question: &Question| {
                last((clip, question.clone())).is_none_or(|reply| *reply == Reply::Withdrawn)
                    && last((clip, Question::Queue)) != Some(&Reply::Unsure)
                    && clips.can_ask(clip, question)
            };
            let unclaimed = |clip, question: &Question| !claims.contains_key(&(clip, question.clone()));
            let Some(ask) = desk.next(unclaimed, is_new).await? else { break };
            claims.insert((ask.clip, ask.question.clone()), (seat.clone(), now + CLAIM));
            asks.push(ask);
        }
        let progress = desk.progress();
        let cards = asks.into_iter().map(|ask| self.card(ask)).collect::<Result<_, _>>()?;
        Ok(v1::Deal { cards, lost, others, ..progress })
    }

    /// The reply to record, unless this repeats a call that has had its effect.
    pub fn judge(&mut self, given: &v1::Given, key: &Key, now: Instant) -> Result<Option<Reply>, Status> {
        let (replies, after) = (self.replies(key), given.after as usize);
        let reply_at = |place: usize| replies.get(place).map(|&index| self.answers[index].reply.clone());
        let said = required(given.reply.as_ref(), "reply")?;
        let reply = match said {
            Said::Class(class) if self.desks[&given.desk].has_class(&key.1, class) => {
                Reply::Class(class.clone())
            }
            Said::Class(class) => {
                return Err(Status::invalid_argument(format!("{class:?} is not a class here")));
            }
            Said::Unsure(_) => Reply::Unsure,
            Said::UndoTo(0) => Reply::Withdrawn,
            Said::UndoTo(count) => required(reply_at(*count as usize - 1), "a reply to go back to")?,
        };
        let is_repeat = given.repeated && reply_at(after).as_ref() == Some(&reply);
        if !is_repeat && !self.clips.can_ask(key.0, &key.1) {
            return Err(Status::aborted("the clip has been drawn for an audit, or has left the dataset"));
        }
        if !is_repeat && replies.len() != after {
            return Err(Status::aborted("someone else has answered this clip meanwhile"));
        }
        if matches!(said, Said::UndoTo(_)) {
            self.claims.insert(key.clone(), (given.seat.clone(), now + CLAIM));
        }
        Ok((!is_repeat).then_some(reply))
    }

    fn card(&self, Ask { clip, question, guess }: Ask) -> Result<v1::Card, Status> {
        let word = |&index: &usize| tutti_dataset::reply_in_words(&self.answers[index].reply).to_owned();
        let earlier = self.replies(&(clip, question.clone())).iter().map(word).collect();
        let has = if let Question::Has(sound) = question { Some(sound) } else { None };
        Ok(v1::Card {
            id: Some(v1::CardRef { clip: clip.to_string(), has }),
            guess: guess.map(|Guess { class, votes, members, probability }| v1::Guess {
                class,
                votes,
                members,
                probability,
            }),
            path: self.file(clip)?.path.into(),
            start: self.rate.seconds(clip.first),
            earlier,
        })
    }
}

#[cfg(test)]
mod tests {
    use tutti_store::Store;

    use super::super::desk::List;
    use super::*;

    #[tokio::test]
    async fn a_claim_lasts_while_it_is_renewed_and_then_goes_to_another_seat() {
        let file = tempfile::Builder::new().suffix(".wav").tempfile().unwrap();
        std::fs::write(&file, tutti_audio::wav(&[1; tutti_core::CLIP_SAMPLES])).unwrap();
        let source = tutti_dataset::Source::new(file.path());
        let dataset = tutti_dataset::prepare(&Store::in_memory(), &source, None).await.unwrap();
        let clip = dataset.id(&dataset.clips[0]).to_string();
        let (mut book, digest, began) = (Book::new("d".parse().unwrap()), Digest::of(b""), Instant::now());
        book.read(digest, dataset, Vec::new());
        let offers = vec![v1::Offer { clip: clip.clone(), guess: None }];
        let list = List::new(v1::DeskRequest { offers, ..Default::default() }, &book).unwrap();
        book.add(String::new(), Desk::listed(digest, list, false));

        for (second, seat, holds, dealt_and_lost) in [
            (0, "a", false, (1, 0)),
            (60, "a", true, (0, 0)),
            (149, "b", false, (0, 0)),
            (151, "b", false, (1, 0)),
            (152, "a", true, (0, 1)),
        ] {
            let holding = Vec::from_iter(holds.then(|| v1::CardRef { clip: clip.clone(), has: None }));
            let hand = v1::Hand { seat: seat.into(), holding, want: 1, ..Default::default() };
            let deal = book.deal(hand, began + Duration::from_secs(second)).await.unwrap();
            assert_eq!((deal.cards.len(), deal.lost.len()), dealt_and_lost, "at {second} s");
        }
    }
}
