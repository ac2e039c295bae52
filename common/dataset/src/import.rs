//! From the rows that someone has filled in to a dataset's answers.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use tutti_core::ClipId;
use tutti_store::{Answer, Choices, Dataset, NO, Question, Reply, YES};

use crate::classes::{self, key};
use crate::labels::{source_classes, yes_or_no};
use crate::sheets::{self, Filled, Stated};
use crate::{Error, Fault, Topic, UNSURE, reply_in_words, with_answers};

/// Adds the labels of a filled-in queue or audit, all or none. Gives the new version, and how many changed.
///
/// A queue's label must be "unsure", or one of the dataset's classes or of `known`, unless there are none at all.
/// Failing that, it may affirm or deny one of `sounds`, and is then a yes or a no, and never the clip's class.
pub fn import_labels(
    dataset: &Dataset,
    file: &Path,
    known: &[String],
    sounds: &[String],
) -> Result<(Dataset, usize), Error> {
    let filled = sheets::read(file)?;
    let (queues, audits) = (Queues::new(dataset, known, sounds, &filled), Audits::of(dataset));
    let from_source: HashMap<_, _> =
        source_classes(dataset).map(|(clip, class)| (dataset.id(&clip), class)).collect();
    let mut standing: HashMap<_, _> =
        dataset.history().map(|it| ((it.clip, &it.question), &it.reply)).collect();
    standing.retain(|_, reply| **reply != Reply::Withdrawn);

    let (mut answers, mut seen) = (Vec::new(), HashMap::new());
    for Filled { place, clip, label, stated } in filled {
        let source = *from_source.get(&clip).ok_or_else(|| place.error(Fault::UnknownClip(clip)))?;
        let is_sources = source.is_some_and(|class| key(class) == key(&label));
        let answer = match stated {
            // An exported row, as it was written.
            Some(Stated::Source) if is_sources => continue,
            Some(Stated::Asked(has @ Question::Has(_))) => yes_or_no(label).map(|reply| (has, reply)),
            Some(Stated::Asked(Question::Audit(choices))) => audits.answer(clip, label, Some(choices)),
            Some(Stated::SomeAudit) => audits.answer(clip, label, None),
            None if audits.drawn.contains_key(&clip) => audits.answer(clip, label, None),
            None | Some(Stated::Source | Stated::Asked(Question::Queue)) => queues.answer(label),
        };
        let (question, reply) = answer.map_err(|fault| place.error(fault))?;
        let is_new = match standing.get(&(clip, &question)) {
            Some(holds) => holds.class().map(key) != reply.class().map(key),
            None => question != Question::Queue || !is_sources,
        };
        match seen.insert((clip, question.clone()), (reply.clone(), place.clone())) {
            Some((other, other_place)) if other != reply => {
                let [class, other] = [&reply, &other].map(|reply| reply_in_words(reply).into());
                let at = dataset.rate.seconds(clip.first);
                return Err(place.error(Fault::TwoClasses { at, class, other, other_place }));
            }
            None if is_new => answers.push(Answer { clip, question, reply, from_source: false }),
            _ => {}
        }
    }
    let changed = answers.len();
    Ok((with_answers(dataset.clone(), answers)?, changed))
}

/// Classes by their keys.
struct Spellings(HashMap<String, String>);

impl Spellings {
    /// Of two spellings the later stays.
    fn of<'a>(classes: impl IntoIterator<Item = &'a String>) -> Self {
        Self(classes.into_iter().map(|class| (key(class), class.clone())).collect())
    }

    fn reply(&self, label: &str) -> Option<Reply> {
        let class = self.0.get(&key(label)).cloned().map(Reply::Class);
        class.or_else(|| (key(label) == UNSURE).then_some(Reply::Unsure))
    }
}

fn unknown<'a>(label: String, among: impl IntoIterator<Item = &'a Spellings>) -> Fault {
    let known = BTreeSet::from_iter(among.into_iter().flat_map(|spellings| spellings.0.values().cloned()));
    Fault::UnknownLabel { label, known: known.into_iter().collect() }
}

/// What a queue's labels can say.
struct Queues {
    classes: Spellings,
    /// Those of the classes that are a yes or a no.
    of_sounds: HashMap<String, (Question, Reply)>,
}

impl Queues {
    fn new(dataset: &Dataset, known: &[String], sounds: &[String], filled: &[Filled]) -> Self {
        let overruled = dataset.overruled.iter().map(|(_, class)| class);
        let mut classes = Spellings::of(known.iter().chain(overruled).chain(&dataset.classes));
        let mut of_sounds = HashMap::new();
        for sound in sounds {
            for (class, said) in Topic::Sound(sound.clone()).classes().into_iter().zip([YES, NO]) {
                if let Entry::Vacant(spelling) = classes.0.entry(key(&class)) {
                    spelling.insert(class.clone());
                    of_sounds.insert(class, (Question::Has(sound.clone()), Reply::Class(said.into())));
                }
            }
        }
        if classes.0.is_empty() {
            let is_class = |row: &&Filled| !matches!(row.stated, Some(Stated::Asked(Question::Has(_))));
            let typed = filled.iter().filter(is_class).map(|row| row.label.as_str());
            classes = Spellings::of(classes::spellings(typed.filter(|label| key(label) != UNSURE)).values());
        }
        Self { classes, of_sounds }
    }

    fn answer(&self, label: String) -> Result<(Question, Reply), Fault> {
        let reply = self.classes.reply(&label).ok_or_else(|| unknown(label, [&self.classes]))?;
        let of_sound = reply.class().and_then(|class| self.of_sounds.get(class)).cloned();
        Ok(of_sound.unwrap_or((Question::Queue, reply)))
    }
}

/// What a dataset's audits ask, and of which clips.
struct Audits {
    drawn: HashMap<ClipId, BTreeSet<Choices>>,
    classes: HashMap<Choices, Spellings>,
}

impl Audits {
    fn of(dataset: &Dataset) -> Self {
        let draws = dataset.audits.draws.iter();
        let classes = draws.map(|draw| (draw.choices, Spellings::of(&draw.classes))).collect();
        Self { drawn: dataset.audits.drawn(), classes }
    }

    /// A row that does not say which audit it is of answers the one that its label fits.
    fn answer(
        &self,
        clip: ClipId,
        label: String,
        stated: Option<Choices>,
    ) -> Result<(Question, Reply), Fault> {
        let asked = self.drawn.get(&clip).into_iter().flatten().copied();
        let asked = Vec::from_iter(asked.filter(|&choices| stated.is_none_or(|stated| stated == choices)));
        let mut fitting = asked.iter().filter_map(|it| Some((*it, self.classes[it].reply(&label)?)));
        match (fitting.next(), fitting.next()) {
            (Some((choices, reply)), None) => Ok((Question::Audit(choices), reply)),
            (Some(_), Some(_)) => Err(Fault::WhichAudit(label)),
            (None, _) if asked.is_empty() => Err(Fault::NotDrawn(clip)),
            (None, _) => Err(unknown(label, asked.iter().map(|choices| &self.classes[choices]))),
        }
    }
}
