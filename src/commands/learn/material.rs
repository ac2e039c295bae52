//! The clips to learn from, what is known of them, and their features.

use std::collections::HashSet;

use tracing::info;
use tutti_core::{Extractor, Recipe};
use tutti_dataset::{Known, Topic};
use tutti_nets::Vggish;
use tutti_proto::{digests, parse, required, v1};

use super::examples::{self, Set};
use super::simulate::{self, Material};
use super::{Arguments, topics};
use crate::commands::{ensemble, work};
use crate::datasets::{self, Company};
use crate::error::Result;
use crate::follow::follow;
use crate::session::Session;

/// What the arguments name, once it is all in the store.
pub struct Sources {
    pub topics: Vec<Topic>,
    extractor: Extractor,
    /// The dataset to learn on, then the sets of examples.
    datasets: Vec<Set>,
    known: Known,
    examples: Vec<Known>,
}

impl Sources {
    /// What the flags leave open is as it was for the first of `earlier`, the forests that are being taken up again.
    pub async fn read(
        session: &mut Session,
        arguments: &Arguments,
        earlier: &[v1::Ensemble],
    ) -> Result<Self> {
        let (asked, trees) =
            (asked(session, arguments).await?, earlier.first().and_then(|it| it.trees.as_ref()));
        let name = datasets::resolve(session, &arguments.dataset).await?;
        let clips = datasets::current(session, &name).await?;
        // A simulation goes by the source's labels alone, as those that a person was asked for are the hardest.
        let known = if arguments.simulate { Known::from_source(&clips) } else { Known::of(&clips) };
        let mut forests = Vec::new();
        for forest in earlier {
            forests.push((forest, Topic::of_forest(ensemble::training_set(session, forest).await?.classes)));
        }
        session.company = Some(Company::Training(name.clone()));
        let given = examples::given(session, arguments, &name).await?;

        let before = trees.map(v1::Trees::extractor).transpose()?;
        let is_table = !clips.features.is_empty();
        let extractor =
            asked.or(before).unwrap_or(if is_table { Extractor::Table } else { Extractor::LogMel });
        if let Some(name) = &arguments.embeddings {
            let networks = ensemble::find(session, name).await?;
            tutti_dataset::check_rate(&clips, &ensemble::training_set(session, &networks).await?)?;
        }
        let known_of = |sets: &[Set]| Vec::from_iter(sets.iter().map(|(_, dataset)| Known::of(dataset)));
        let topic = forests.first().map(|(_, topic)| topic.clone());
        let topics = topics::choose(arguments, &known, &known_of(&given), topic)?;
        let (mut sets, mut seen) = (Vec::new(), HashSet::new());
        for forest in &forests {
            sets.extend(examples::inherited(session, forest, &topics, &name).await?);
        }
        sets.extend(given);
        sets.retain(|(name, _)| seen.insert(name.clone()));
        let examples = known_of(&sets);
        for topic in &topics {
            info!("learning to tell {} from {extractor}", topic.classes().join(" / "));
        }
        for ((name, dataset), _) in sets.iter().zip(&examples).filter(|(_, known)| known.is_empty()) {
            info!("{name} has no labels, so all its {} clips are taken for positives", dataset.clips.len());
        }
        Ok(Self { topics, extractor, datasets: [vec![(name, clips)], sets].concat(), known, examples })
    }

    /// Has the workers compute the features, and gives their job with its result.
    pub async fn extract(&self, session: &mut Session) -> Result<(String, v1::JobResult)> {
        let datasets = self.datasets.iter().map(|(name, _)| name.to_string()).collect();
        let extraction = Some(v1::Extraction { extractor: Some(self.extractor.into()), datasets });
        let job = work::submit(session, v1::JobRequest { extraction, ..Default::default() }).await?;
        follow(session, &job).await.map(|result| (job, result))
    }

    pub async fn for_simulation(self, session: &mut Session) -> Result<Material> {
        simulate::check(&self.topics, &self.known)?;
        let (_, result) = self.extract(session).await?;
        let features = tutti_dataset::read_features(&session.store, &digests(&result.features)?).await?;
        let Self { topics, datasets, known, examples, .. } = self;
        let (dataset, files) =
            (&datasets[0].1, datasets[1..].iter().flat_map(|(_, examples)| examples.files.iter()));
        let heard: HashSet<_> = files.map(|file| file.recording.digest).collect();
        let leaked = dataset.clips.iter().map(|clip| heard.contains(&dataset.file(clip).recording.digest));
        Ok(Material { topics, features, known, examples, leaked: leaked.collect() })
    }
}

/// The extractor that the flags name, if they do.
async fn asked(session: &mut Session, arguments: &Arguments) -> Result<Option<Extractor>> {
    Ok(match (&arguments.vggish, &arguments.embeddings) {
        (Some(file), _) => Some(Extractor::Vggish(session.store.put(&Vggish::read_weights(file)?).await?)),
        (None, Some(name)) => {
            let networks = ensemble::networks(session, name).await?;
            let recipe = Recipe::try_from(required(networks.recipe, "recipe")?)?;
            Some(Extractor::Embeddings(
                parse(required(networks.members.first(), "members")?)?,
                recipe.precision,
            ))
        }
        (None, None) => arguments.log_mel.then_some(Extractor::LogMel),
    })
}
