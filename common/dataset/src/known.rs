//! What is known of some clips, and what that says of a thing to be learnt.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use tutti_methods::learning::Labelled;
use tutti_store::{Answer, Dataset, Question, YES};

use crate::classes::{self, key};
use crate::labels::source_classes;

/// What one forest learns.
#[derive(Clone, Debug, PartialEq)]
pub enum Topic {
    /// Which of these classes a clip is of.
    Classes(Vec<String>),
    /// Whether a clip has this sound, whatever else it has.
    Sound(String),
}

impl Topic {
    /// Each of `classes` once, sorted, and as it is first spelt.
    pub fn of_classes(classes: impl IntoIterator<Item = String>) -> Self {
        let mut seen = HashSet::new();
        let classes = BTreeSet::from_iter(classes.into_iter().filter(|class| seen.insert(key(class))));
        Self::Classes(classes.into_iter().collect())
    }

    /// What a forest that has these classes learnt.
    pub fn of_forest(classes: Vec<String>) -> Self {
        let sound = classes.first().cloned().map(Self::Sound);
        sound.filter(|sound| sound.classes() == classes).unwrap_or(Self::Classes(classes))
    }

    /// The forest's classes. Those of a sound are it and "not" it.
    pub fn classes(&self) -> Vec<String> {
        match self {
            Self::Classes(classes) => classes.clone(),
            Self::Sound(sound) => vec![sound.clone(), format!("not {sound}")],
        }
    }

    /// The index of the class `name`, however that is spelt.
    pub fn class(&self, name: &str) -> Option<u16> {
        self.classes().iter().position(|class| key(class) == key(name)).map(|class| class as u16)
    }

    /// The class that a forest called `name` is after: its sound, or the class of that name.
    pub fn namesake(&self, name: &str) -> Option<u16> {
        if let Self::Sound(_) = self { Some(0) } else { self.class(name) }
    }
}

/// The classes, yes/no labels and groups of the rows of a table, or of the clips of a dataset.
#[derive(Clone, Debug, Default)]
pub struct Known {
    /// Each row's group.
    pub groups: Vec<usize>,
    /// Each name once, in one spelling: the source's, then those that only answers have given.
    names: Vec<String>,
    /// How many of those are the source's.
    from_source: usize,
    /// The source's class for each row, as an index into `names`.
    classes: Vec<Option<usize>>,
    /// The same for the rows whose class someone was asked for.
    answered: BTreeMap<usize, usize>,
    /// Under its key: each sound's name, and the rows that are known to have or to lack it.
    sounds: BTreeMap<String, (String, BTreeMap<usize, bool>)>,
    /// A row and a sound's key, where the row's class was given after its yes or no.
    reclassed: BTreeSet<(usize, String)>,
}

impl Known {
    pub(crate) fn new<'a>(
        classes: impl Iterator<Item = Option<&'a str>> + Clone,
        groups: Vec<usize>,
    ) -> Self {
        let spellings = classes::spellings(classes.clone().flatten());
        let names = Vec::from_iter(BTreeSet::from_iter(spellings.values().cloned()));
        let index = |class: &str| names.partition_point(|name| *name < spellings[class]);
        let classes = classes.map(|class| class.map(index)).collect();
        Self { groups, classes, from_source: names.len(), names, ..Self::default() }
    }

    /// What a dataset's source says.
    pub fn from_source(dataset: &Dataset) -> Self {
        let mut firsts = HashMap::new();
        let of_files = dataset
            .files
            .iter()
            .enumerate()
            .map(|(index, file)| *firsts.entry(file.group.ok_or(file.recording.digest)).or_insert(index));
        let of_files: Vec<_> = of_files.collect();
        let groups = dataset.clips.iter().map(|clip| of_files[clip.file as usize]).collect();
        let mut known = Self::new(source_classes(dataset).map(|(_, class)| class), groups);
        for (sound, clips) in &dataset.sounds {
            known.sounds.insert(key(sound), (sound.clone(), clips.clone()));
        }
        known
    }

    /// That, and every answer but an audit's.
    pub fn of(dataset: &Dataset) -> Self {
        let mut known = Self::from_source(dataset);
        let rows = dataset.rows();
        for answer in &dataset.imported {
            rows.get(&answer.clip).into_iter().for_each(|&row| known.hear(row, answer));
        }
        known
    }

    /// Takes in an answer on a row, in place of any earlier one to that question.
    pub fn hear(&mut self, row: usize, Answer { question, reply, .. }: &Answer) {
        match question {
            Question::Queue => self.set_class(row, reply.class()),
            Question::Has(sound) => self.set_sound(sound, row, reply.class().map(|class| class == YES)),
            Question::Audit(_) => {}
        }
    }

    fn set_class(&mut self, row: usize, class: Option<&str>) {
        self.answered.remove(&row);
        let Some(class) = class else { return };
        let earlier = self.sounds.iter().filter(|(_, (_, rows))| rows.contains_key(&row));
        self.reclassed.extend(earlier.map(|(sound, _)| (row, sound.clone())));
        let exact = self.names.iter().position(|name| name == class);
        let found = exact.or_else(|| self.names.iter().position(|name| key(name) == key(class)));
        self.answered.insert(row, found.unwrap_or(self.names.len()));
        self.names.extend(found.is_none().then(|| class.into()));
    }

    pub(crate) fn set_sound(&mut self, sound: &str, row: usize, has: Option<bool>) {
        self.reclassed.remove(&(row, key(sound)));
        let (_, rows) = self.sounds.entry(key(sound)).or_insert_with(|| (sound.into(), BTreeMap::new()));
        match has {
            Some(has) => rows.insert(row, has),
            None => rows.remove(&row),
        };
    }

    /// Each sound, and which of these `rows`, by their places there, are known to have or to lack it.
    pub(crate) fn sounds_of(&self, rows: &[usize]) -> Vec<(String, BTreeMap<usize, bool>)> {
        let among = |known: &BTreeMap<usize, bool>| {
            rows.iter().enumerate().filter_map(|(at, row)| Some((at, *known.get(row)?))).collect()
        };
        self.sounds.values().map(|(sound, known)| (sound.clone(), among(known))).collect()
    }

    /// The source's names, then those of the answers that stand.
    fn names(&self) -> impl Iterator<Item = &String> + Clone {
        let added = BTreeSet::from_iter(self.answered.values().filter(|&&name| name >= self.from_source));
        self.names[..self.from_source]
            .iter()
            .chain(Vec::from_iter(added).into_iter().map(|&at| &self.names[at]))
    }

    /// The classes, of which a clip has one, sorted. A class that has a "not" is a sound instead, unless it is the
    /// source's and the "not" is only an answer.
    pub fn classes(&self) -> Vec<String> {
        let names = self.names();
        let denied = [self.from_source, usize::MAX].map(|among| {
            BTreeSet::from_iter(names.clone().take(among).filter_map(|name| denial(name)).map(key))
        });
        let is_class = |&(at, name): &(usize, &String)| {
            denial(name).is_none() && !denied[usize::from(at >= self.from_source)].contains(&key(name))
        };
        Vec::from_iter(BTreeSet::from_iter(names.enumerate().filter(is_class).map(|(_, name)| name.clone())))
    }

    /// The sounds that some clip is known to have or to lack.
    pub fn sounds(&self) -> Vec<String> {
        let denied = self.names().filter_map(|name| denial(name));
        let sounds = denied.chain(self.sounds.values().map(|(name, _)| name.as_str()));
        BTreeMap::from_iter(sounds.map(|name| (key(name), name.to_owned()))).into_values().collect()
    }

    /// The rows that are known to be of one of the topic's classes.
    ///
    /// A sound that is among the classes is absent from the clips of the others. Other labels say nothing of it.
    /// Of two answers that speak of a sound, the later holds.
    pub fn labelled(&self, topic: &Topic) -> Vec<Labelled> {
        let (classes, mut answers, mut otherwise) = (self.classes(), None, None);
        if let Topic::Sound(sound) = topic {
            otherwise = classes.iter().any(|class| topic.class(class).is_some()).then_some(1);
            answers = self.sounds.get(&key(sound)).map(|(_, rows)| rows);
        }
        let indices: HashMap<_, _> = topic.classes().iter().map(|class| key(class)).zip(0..).collect();
        let meaning = |name: &String| {
            indices.get(&key(name)).copied().or(otherwise.filter(|_| classes.binary_search(name).is_ok()))
        };
        let meanings: Vec<_> = self.names.iter().map(meaning).collect();
        let is_reclassed =
            |row| matches!(topic, Topic::Sound(sound) if self.reclassed.contains(&(row, key(sound))));
        let class = |row: usize| match (answers.and_then(|rows| rows.get(&row)), self.answered.get(&row)) {
            (Some(_), Some(&answer)) if meanings[answer].is_some() && is_reclassed(row) => meanings[answer],
            (Some(has), _) => Some(u16::from(!has)),
            (None, Some(&answer)) => meanings[answer],
            (None, None) => meanings[self.classes[row]?],
        };
        (0..self.classes.len()).filter_map(|row| Some((row, class(row)?))).collect()
    }

    /// [`Self::labelled`], for sets of examples whose rows come in turn after `rows` others. Where no row of a set has
    /// a label, all are of the namesake of `name`.
    pub fn examples(sets: &[Self], topic: &Topic, name: &str, mut rows: usize) -> Vec<Labelled> {
        let mut examples = Vec::new();
        for set in sets {
            let labelled = match topic.namesake(name).filter(|_| set.is_empty()) {
                Some(class) => (0..set.classes.len()).map(|row| (row, class)).collect(),
                None => set.labelled(topic),
            };
            examples.extend(labelled.into_iter().map(|(row, class)| (rows + row, class)));
            rows += set.classes.len();
        }
        examples
    }

    /// Whether nothing is known of any row.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.sounds.is_empty()
    }
}

/// The sound that a class such as "not guitar" denies.
fn denial(class: &str) -> Option<&str> {
    class.split_once(' ').filter(|(not, _)| not.eq_ignore_ascii_case("not")).map(|(_, sound)| sound.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_later_of_a_class_and_a_yes_or_no_holds() {
        let mut known = Known::new([Some("owl"), Some("wren"), None].into_iter(), vec![0, 1, 2]);
        let last = |known: &Known, sound: &str| known.labelled(&Topic::Sound(sound.into())).pop();
        known.set_sound("owl", 2, Some(true));
        known.set_sound("rain", 2, Some(true));
        known.set_class(2, Some("wren"));
        assert_eq!([last(&known, "owl"), last(&known, "rain")], [Some((2, 1)), Some((2, 0))]);
        known.set_class(2, None);
        assert_eq!(last(&known, "owl"), Some((2, 0)), "undoing the class brings back the yes");
        known.set_class(2, Some("wren"));
        known.set_sound("owl", 2, Some(true));
        assert_eq!(last(&known, "owl"), Some((2, 0)));
    }
}
