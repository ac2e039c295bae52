//! Forests that learn from a dataset's labels. The features are held here, and no fit runs on an async thread.

mod live;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tonic::Status;
use tutti_core::{Digest, Name};
use tutti_dataset::{Known, Topic};
use tutti_methods::learning::{Features, Labelled, Learner, MAX_CLASSES, Turn};
use tutti_proto::{parse, v1};
use tutti_store::{Dataset, Store, TrainingSet};

pub(crate) use self::live::{After, Live};
use crate::collect::Collector;
use crate::error::{store_status, unreadable};
use crate::job::{Extraction, Trees, Version};
use crate::ledger::Event;
use crate::resolve::{named, refusal};
use crate::shell::Shell;

/// All that stays the same from one answer to the next.
pub(crate) struct Lesson {
    extraction: Extraction,
    seed: u64,
    /// The dataset to learn on, then any examples.
    datasets: Vec<(Version, Dataset)>,
    /// A row for each of their clips.
    features: Features,
    subjects: Vec<Subject>,
}

/// A forest that is to be made.
struct Subject {
    name: Name,
    topic: Topic,
    /// Each clip once, with its row in the dataset to learn on if it is there too.
    examples: Vec<(Labelled, Option<usize>)>,
}

/// Some labels of a subject, and what they lead to.
pub(crate) struct Fit {
    labelled: Vec<Labelled>,
    turn: Turn,
}

/// One for each subject.
pub(crate) type Fits = Vec<Arc<Fit>>;

impl Lesson {
    /// `parts` are the features that `extraction` gave. The labels are those that the datasets have now.
    pub async fn read(
        (shell, store): (&Shell, &Store),
        request: &v1::Lesson,
        extraction: Extraction,
        parts: &[Digest],
    ) -> Result<Self, Status> {
        let (current, mut datasets) =
            (shell.read(|scheduler| scheduler.ledger().datasets.clone()).await?, Vec::new());
        for input in &extraction.inputs {
            let name = input.dataset.name.clone();
            let digest = *named(&current, "dataset", &parse(&name)?)?;
            let dataset = store.dataset(digest).await.map_err(|error| unreadable(&name, error))?;
            if crate::resolve::parts(extraction.extractor, &dataset) != input.parts {
                return Err(tutti_proto::changed_meanwhile(&name));
            }
            datasets.push((Version { name, digest }, dataset));
        }
        let ([(version, dataset), examples @ ..], [_, ..]) = (&datasets[..], &request.topics[..]) else {
            return Err(Status::invalid_argument("a lesson needs a topic and a dataset"));
        };
        let features =
            tutti_dataset::read_features(store, parts).await.map_err(|error| refusal(version, error))?;

        let known = Vec::from_iter(examples.iter().map(|(_, examples)| Known::of(examples)));
        let ids = examples.iter().flat_map(|(_, set)| set.clips.iter().map(|clip| set.id(clip)));
        let (ids, first) = (Vec::from_iter(ids), dataset.clips.len());
        let rows = if ids.is_empty() { HashMap::new() } else { dataset.rows() };
        let subject = |v1::Topic { ensemble, classes }: &v1::Topic| {
            if !(2..=MAX_CLASSES).contains(&classes.len()) {
                return Err(Status::invalid_argument(format!("a topic has 2 to {MAX_CLASSES} classes")));
            }
            let topic = Topic::of_forest(classes.clone());
            let (mut examples, mut seen) = (Known::examples(&known, &topic, ensemble, first), HashSet::new());
            examples.retain(|(row, _)| seen.insert(ids[row - first]));
            let examples =
                examples.into_iter().map(|it| (it, rows.get(&ids[it.0 - first]).copied())).collect();
            Ok(Subject { name: parse(ensemble)?, examples, topic })
        };
        let subjects = request.topics.iter().map(subject).collect::<Result<_, _>>()?;
        Ok(Self { extraction, seed: request.seed, datasets, features, subjects })
    }

    pub fn dataset(&self) -> &Dataset {
        &self.datasets[0].1
    }

    pub fn dataset_name(&self) -> Result<Name, Status> {
        Ok(parse(&self.datasets[0].0.name)?)
    }

    /// Each subject's labels, by what is `known` of the dataset. That overrules an example of the same clip.
    pub fn labels(&self, known: &Known) -> Vec<Vec<Labelled>> {
        let labels = |subject: &Subject| {
            let own = known.labelled(&subject.topic);
            let is_open = |twin: usize| own.binary_search_by_key(&twin, |&(row, _)| row).is_err();
            let examples = subject.examples.iter().filter(|(_, twin)| twin.is_none_or(is_open));
            own.iter().copied().chain(examples.map(|&(example, _)| example)).collect()
        };
        self.subjects.iter().map(labels).collect()
    }

    /// Fits the subjects whose labels are not those of their `earlier` fit. This takes a core's time.
    pub fn fit(&self, labels: Vec<Vec<Labelled>>, earlier: &[Arc<Fit>]) -> Fits {
        let fit = |(at, labelled): (usize, Vec<Labelled>)| {
            if let Some(same) = earlier.get(at).filter(|fit| fit.labelled == labelled) {
                return same.clone();
            }
            let learner = Learner {
                features: &self.features,
                classes: self.subjects[at].topic.classes().len(),
                seed: self.seed,
            };
            let is_open = |row: &usize| labelled.binary_search_by_key(row, |&(row, _)| row).is_err();
            let pool: Vec<_> = (0..self.dataset().clips.len()).filter(is_open).collect();
            Arc::new(Fit { turn: learner.turn(&labelled, &pool), labelled })
        };
        labels.into_iter().enumerate().map(fit).collect()
    }

    /// Stores the forests that are not among those `saved`, and gives each its subject's name.
    pub async fn save(
        &self,
        (shell, store, collector): (&Shell, &Store, &Collector),
        fits: &[Arc<Fit>],
        saved: &[Arc<Fit>],
    ) -> Result<(), Status> {
        for (Subject { name, topic, .. }, fit) in self.subjects.iter().zip(fits) {
            let is_new = !saved.iter().any(|saved| Arc::ptr_eq(saved, fit));
            let Some(forest) = fit.turn.forest.as_ref().filter(|_| is_new) else { continue };
            let (set, permit) = (self.training_set(topic, &fit.labelled), collector.permit().await);
            let (forest, set) = tokio::try_join!(store.put(forest), store.put(&set)).map_err(store_status)?;
            let extractor = self.extraction.extractor;
            permit.check("forest", [forest, set].into_iter().chain(extractor.weights()).collect()).await?;
            let (dataset, examples) = (
                self.datasets[0].0.clone(),
                self.datasets[1..].iter().map(|(it, _)| it.name.clone()).collect(),
            );
            let trees = Trees { forest, set, dataset, examples, extractor, seed: self.seed };
            let named = shell.commit(|scheduler, _| {
                if scheduler.ledger().ensembles.contains_key(name) {
                    return Err(tutti_proto::name_is_taken(name.as_str(), "networks"));
                }
                if scheduler.ledger().forests.get(name) != Some(&trees) {
                    scheduler.record(Event::ForestNamed(name.clone(), trees));
                }
                Ok(())
            });
            named.await??;
        }
        Ok(())
    }

    fn training_set(&self, topic: &Topic, labelled: &[Labelled]) -> TrainingSet {
        let (classes, rate, mut first) = (topic.classes(), self.dataset().rate, 0);
        let mut set = TrainingSet { classes, rate, ..TrainingSet::default() };
        for (_, dataset) in &self.datasets {
            let rows = first..first + dataset.clips.len();
            let own = labelled.iter().filter(|(row, _)| rows.contains(row));
            set = tutti_dataset::with_examples(&set, dataset, own.map(|&(row, class)| (row - first, class)));
            first = rows.end;
        }
        set
    }

    pub fn summary(&self, fits: &[Arc<Fit>]) -> v1::Learnt {
        let labelled = |(subject, fit): (&Subject, &Arc<Fit>)| {
            let mut clips = vec![0; subject.topic.classes().len()];
            fit.labelled.iter().for_each(|&(_, class)| clips[usize::from(class)] += 1);
            v1::Labelled { clips, unlabelled: fit.turn.order.len() as u64, fitted: fit.turn.forest.is_some() }
        };
        v1::Learnt { topics: self.subjects.iter().zip(fits).map(labelled).collect(), desk: None }
    }
}
