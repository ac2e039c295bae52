//! The clips to learn from, what is known of them, and their features.

use std::collections::HashSet;
use std::sync::Arc;

use tracing::{info, warn};
use tutti_core::{Extractor, Name, Recipe};
use tutti_dataset::{Known, Topic};
use tutti_nets::Vggish;
use tutti_proto::{digests, parse, required, v1};
use tutti_store::Dataset;

use super::simulate::{self, Material};
use super::{Arguments, topics};
use crate::commands::{ensemble, work};
use crate::datasets::{self, Company};
use crate::error::{Error, Result};
use crate::follow::follow;
use crate::session::Session;

/// What the arguments name, once it is all in the store.
pub struct Sources {
    pub topics: Vec<Topic>,
    extractor: Extractor,
    clips: Source,
    examples: Option<Source>,
}

struct Source {
    name: Name,
    dataset: Arc<Dataset>,
    known: Known,
}

impl Source {
    async fn read(session: &mut Session, name: Name, known: fn(&Dataset) -> Known) -> Result<Self> {
        let digest = datasets::find(&session.catalog().await?, &name)?;
        let dataset = session.dataset(digest).await?;
        Ok(Self { name, known: known(&dataset), dataset })
    }
}

impl Sources {
    /// What the flags leave open is as it was for `earlier`, the forest that is being taken up again.
    pub async fn read(
        session: &mut Session,
        arguments: &Arguments,
        earlier: Option<&v1::Ensemble>,
    ) -> Result<Self> {
        let (asked, trees) = (asked(session, arguments).await?, earlier.and_then(|it| it.trees.as_ref()));
        let name = datasets::resolve(session, &arguments.dataset).await?;
        let learnt_on = earlier.and_then(|it| Some((&it.name, &it.trained_on.as_ref()?.name)));
        if let Some((forest, other)) =
            learnt_on.filter(|(_, other)| *other != name.as_str() && arguments.examples.is_none())
        {
            return Err(Error::mistake(format!(
                "{forest} was learnt on {other}, not on {name}\n  \
                 `--examples {other}` goes on from those labels, in place of any earlier examples; to start afresh, choose another name"
            )));
        }
        // A simulation goes by the source's labels alone, as those that a person was asked for are the hardest.
        let clips =
            Source::read(session, name, if arguments.simulate { Known::from_source } else { Known::of })
                .await?;
        session.company = Some(Company::Training(clips.name.clone()));
        let examples = match (&arguments.examples, trees.and_then(|trees| trees.examples.as_deref())) {
            (Some(given), _) => Some(examples(session, arguments, given).await?),
            (None, Some(name)) => {
                let (catalog, name) = (session.catalog().await?, name.parse()?);
                datasets::find(&catalog, &name).is_ok().then_some(name)
            }
            (None, None) => None,
        };
        let dropped = trees.and_then(|trees| trees.examples.as_ref());
        if let Some(dropped) = dropped.filter(|old| examples.as_ref().is_none_or(|new| new.as_str() != *old))
        {
            warn!("the forest no longer learns from the examples in {dropped}");
        }
        let examples = match examples {
            Some(name) if name == clips.name => {
                return Err(Error::mistake(format!(
                    "{name} cannot be its own examples; its labels count anyway"
                )));
            }
            Some(name) => Some(Source::read(session, name, Known::of).await?),
            None => None,
        };

        let before = trees.map(v1::Trees::extractor).transpose()?;
        let is_table = !clips.dataset.features.is_empty();
        let extractor =
            asked.or(before).unwrap_or(if is_table { Extractor::Table } else { Extractor::LogMel });
        if let Some(name) = &arguments.embeddings {
            let networks = ensemble::find(session, name).await?;
            tutti_dataset::check_rate(&clips.dataset, &ensemble::training_set(session, &networks).await?)?;
        }
        let topic = match earlier {
            Some(earlier) => Some(Topic::of_forest(ensemble::training_set(session, earlier).await?.classes)),
            None => None,
        };
        let topics = topics::choose(arguments, &clips.known, examples.as_ref().map(|it| &it.known), topic)?;
        for topic in &topics {
            info!("learning to tell {} from {extractor}", topic.classes().join(" / "));
        }
        if let Some(Source { name, dataset, .. }) = examples.as_ref().filter(|it| it.known.is_empty()) {
            info!("{name} has no labels, so all its {} clips are taken for positives", dataset.clips.len());
        }
        Ok(Self { topics, extractor, clips, examples })
    }

    /// Has the workers compute the features, and gives their job with its result.
    pub async fn extract(&self, session: &mut Session) -> Result<(String, v1::JobResult)> {
        let sources = [Some(&self.clips), self.examples.as_ref()].into_iter().flatten();
        let datasets = sources.map(|source| source.name.to_string()).collect();
        let extraction = Some(v1::Extraction { extractor: Some(self.extractor.into()), datasets });
        let job = work::submit(session, v1::JobRequest { extraction, ..Default::default() }).await?;
        follow(session, &job).await.map(|result| (job, result))
    }

    pub async fn for_simulation(self, session: &mut Session) -> Result<Material> {
        simulate::check(&self.topics, &self.clips.known)?;
        let (_, result) = self.extract(session).await?;
        let features = tutti_dataset::read_features(&session.store, &digests(&result.features)?).await?;
        let Self { topics, clips: Source { dataset, known, .. }, examples, .. } = self;
        let files = examples.iter().flat_map(|examples| &examples.dataset.files);
        let heard: HashSet<_> = files.map(|file| file.recording.digest).collect();
        let leaked = dataset.clips.iter().map(|clip| heard.contains(&dataset.file(clip).recording.digest));
        Ok(Material {
            topics,
            features,
            known,
            examples: examples.map(|it| it.known),
            leaked: leaked.collect(),
        })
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

/// The name of the examples. A path is read as NAME-examples, unless a dataset is called so.
async fn examples(session: &mut Session, arguments: &Arguments, given: &str) -> Result<Name> {
    let is_named = session.catalog().await?.datasets.iter().any(|dataset| dataset.name == given);
    if is_named || !std::path::Path::new(given).exists() {
        return datasets::resolve(session, given).await;
    }
    let name = format!("{}-examples", arguments.name).parse()?;
    datasets::add(session, &name, given, None).await.map(|_| name)
}
