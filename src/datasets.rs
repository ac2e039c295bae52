//! From a DATASET argument to a stored dataset, adding its source on the way.

use std::path::Path;

use tonic::Code;
use tracing::{info, warn};
use tutti_core::{Digest, Name, Rate};
use tutti_dataset::{Listed, Source};
use tutti_proto::{parse, unknown, v1};
use tutti_store::{Dataset, Options, Roster, TrainingSet};

use crate::draft::Draft;
use crate::error::{Error, Result};
use crate::session::Session;
use crate::{decoding, print, reading};

/// How often a change is redone when other commands keep changing the same dataset.
const TRIES: usize = 10;
/// The most skipped files that are logged one by one.
const SKIPS_LOGGED: usize = 20;

/// What a command's datasets will be heard with. A source that it adds on the way is read at the same rate.
#[derive(Clone)]
pub enum Company {
    /// An ensemble's training set.
    Ensemble(Digest),
    /// The dataset that is to be trained on.
    Training(Name),
}

/// The name of the dataset that `argument` means: a stored name, a path or URL, or `NAME=SOURCE`.
pub async fn resolve(session: &mut Session, argument: &str) -> Result<Name> {
    let path = Path::new(argument);
    if !path.exists() {
        if let Some((name, source)) = argument.split_once('=').filter(|(name, _)| !name.contains('/')) {
            let name = name.parse()?;
            return add(session, &name, source, None).await.map(|_| name);
        }
        if let Ok(name) = argument.parse::<Name>() {
            let catalog = session.catalog().await?;
            return find(&catalog, &name)
                .map(|_| name)
                .map_err(|unknown| Error::mistake(format!("{unknown}; nor is it a path")));
        }
    }

    let whole = match argument.contains("://") {
        // This refuses a URL that holds a secret, before any message can quote it.
        true => argument.parse::<tutti_store::Location>().map(|_| path.into())?,
        false => path.canonicalize().map_err(|cause| Error::mistake(format!("{argument}: {cause}")))?,
    };
    let last = path.file_name().or(whole.file_name()).unwrap_or_default().to_string_lossy();
    let name: Name =
        last.parse().map_err(|why| Error::mistake(format!("{why}; give it one, as NAME={argument}")))?;
    if let Ok(digest) = find(&session.catalog().await?, &name) {
        let owner = &session.store.roster(digest).await?.source;
        if !is_same_source(owner, argument) {
            if name.as_str() == argument && !tutti_dataset::holds_audio(path) {
                return Ok(name);
            }
            return Err(Error::mistake(format!(
                "the name {name} belongs to {owner}, not to {}\n  \
                 if the dataset has moved, write {name}={argument}; if this is another, {name}-2={argument}",
                whole.display()
            )));
        }
    }
    add(session, &name, argument, None).await.map(|_| name)
}

/// [`resolve`] for each of several, as the names that a job takes.
pub async fn resolve_all(session: &mut Session, arguments: &[String]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for argument in arguments {
        names.push(resolve(session, argument).await?.to_string());
    }
    Ok(names)
}

/// Reads `source` as the dataset `name`. With no `options`, as it was last read, and tells how in the log.
/// Gives its version.
pub async fn add(
    session: &mut Session,
    name: &Name,
    source: &str,
    options: Option<Options>,
) -> Result<Digest> {
    let known = match find(&session.catalog().await?, name) {
        Ok(digest) => Some((digest, session.store.roster(digest).await?)),
        Err(_) => None,
    };
    let stored = known.as_ref().map(|(_, dataset)| dataset);
    let same = stored.is_some_and(|stored| is_same_source(&stored.source, source));
    if session.versions.contains_key(name) && !same {
        return Err(Error::mistake(format!("the name {name} is given to two sources")));
    }
    let (on_the_way, before) = (options.is_none(), stored.map(|stored| &stored.options));
    let options = match (options, before) {
        (Some(options), _) => options,
        (None, Some(before)) if same => before.clone(),
        (None, _) => Options { rate: rate_of_company(session).await?, ..Options::default() },
    };
    if let Some(before) = before.filter(|&before| *before != options && *before != Options::default()) {
        warn!("{name}: these flags replace those that it was added with: {}", reading::typed(before));
    }

    let instance_credentials = session.settings.instance_credentials;
    let source = Source { path: source.into(), options, instance_credentials };
    let draft = Draft::find(session, name, source.options.rate).await?;
    let before = known.as_ref().map(|&(digest, _)| digest);
    let version = if let Some((digest, stored)) = known
        && tutti_dataset::is_unchanged(stored, &source).await
    {
        session.versions.insert(name.clone(), digest);
        digest
    } else {
        let (version, dataset) = read(session, name, &source, &draft).await?;
        if on_the_way && before != Some(version) {
            let [clips, files] = [(dataset.clips.len(), "clip"), (dataset.files.len(), "file")]
                .map(|(n, noun)| print::count(n, noun));
            info!("{name}: {clips} from {files}");
            dataset.notes.iter().for_each(|note| info!("{name}: {note}"));
        }
        version
    };
    draft.discard().await;
    let dataset = session.store.roster(version).await?;
    if !dataset.skipped.is_empty() {
        for skipped in dataset.skipped.iter().take(SKIPS_LOGGED) {
            warn!("{name}: skipped {}: {}", skipped.path, skipped.reason);
        }
        let files = print::count(dataset.skipped.len(), "file");
        warn!("{name}: {files} skipped in all; `tutti dataset show` lists them");
    }
    Ok(version)
}

async fn rate_of_company(session: &mut Session) -> Result<Rate> {
    Ok(match session.company.clone() {
        None => Rate::default(),
        Some(Company::Ensemble(set)) => session.store.get::<TrainingSet>(set).await?.rate,
        Some(Company::Training(name)) => {
            let version = find(&session.catalog().await?, &name)?;
            session.store.roster(version).await?.rate
        }
    })
}

async fn read(
    session: &mut Session,
    name: &Name,
    source: &Source,
    draft: &Draft,
) -> Result<(Digest, Dataset)> {
    let next = async |session: &mut Session, previous: Option<Dataset>| {
        let previous = draft.added_to(previous);
        let listed = Listed::new(source, previous.as_ref()).await?;
        let packed = decoding::decode(session, name, &listed, draft).await?;
        Ok(listed.finish(&session.store, packed).await?)
    };
    revise(session, name, next).await
}

/// Makes the next version of a dataset from its current one, afresh if another command got in between.
pub async fn update(
    session: &mut Session,
    name: &Name,
    next: impl AsyncFn(Option<Dataset>) -> Result<Dataset>,
) -> Result<(Digest, Dataset)> {
    revise(session, name, async |_, previous| next(previous).await).await
}

/// [`update`], for a change that needs the session.
async fn revise(
    session: &mut Session,
    name: &Name,
    next: impl AsyncFn(&mut Session, Option<Dataset>) -> Result<Dataset>,
) -> Result<(Digest, Dataset)> {
    let mut tries = 0;
    loop {
        let catalog = session.catalog().await?;
        let current = find(&catalog, name).ok();
        let previous = match (current, catalog.removed.iter().find(|removed| removed.name == name.as_str())) {
            (Some(version), _) => Some(load(session, name.as_str(), version).await?),
            // Only its labels are sure to be there still.
            (None, Some(removed)) => {
                let Roster { imported, audits, .. } = session.store.get(parse(&removed.digest)?).await?;
                Some(Dataset { imported, audits, ..Dataset::default() })
            }
            (None, None) => None,
        };
        tries += 1;
        let dataset = match next(session, previous).await {
            // A new version ends the job that decoded for it, which this command may have been following too.
            Err(Error::Mistake(_))
                if tries < TRIES && find(&session.catalog().await?, name).ok() != current =>
            {
                continue;
            }
            dataset => dataset?,
        };
        let [digest, _] = session.store.put_dataset(&dataset).await?;
        session.versions.insert(name.clone(), digest);
        if Some(digest) == current {
            return Ok((digest, dataset));
        }
        let naming = naming(name, Some(digest), current);
        match session.try_call(async |mut client| client.name_dataset(naming.clone()).await).await? {
            Err(status) if status.code() == Code::Aborted && tries < TRIES => {}
            named => return Ok(named.map(|_| (digest, dataset))?),
        }
    }
}

pub fn naming(name: &Name, digest: Option<Digest>, replaces: Option<Digest>) -> v1::DatasetNaming {
    let [digest, replaces] = [digest, replaces].map(|digest| digest.map(|digest| digest.to_string()));
    v1::DatasetNaming { name: name.to_string(), digest, replaces }
}

/// The current version of the dataset `name`.
pub fn find(catalog: &v1::Catalog, name: &Name) -> Result<Digest> {
    match catalog.datasets.iter().find(|dataset| dataset.name == name.as_str()) {
        Some(dataset) => Ok(parse(&dataset.digest)?),
        None => {
            Err(unknown("dataset", name.as_str(), catalog.datasets.iter().map(|dataset| &*dataset.name))
                .into())
        }
    }
}

/// The dataset `name`, as it is now.
pub async fn current(session: &mut Session, name: &Name) -> Result<Dataset> {
    let version = find(&session.catalog().await?, name)?;
    load(session, name.as_str(), version).await
}

/// A version of the dataset `name`. If it is damaged, the error says which dataset must be mended.
pub async fn load(session: &Session, name: &str, version: Digest) -> Result<Dataset> {
    let dataset = session.store.dataset(version).await;
    dataset.map_err(|error| Error::failure(format!("dataset {name}: {error}")))
}

/// Whether `given` is the source that a dataset has `stored`, however it is written.
pub fn is_same_source(stored: &str, given: &str) -> bool {
    let on_disk = |source| Path::new(source).canonicalize().ok();
    stored == given.trim_end_matches('/')
        || on_disk(stored).is_some_and(|stored| Some(stored) == on_disk(given))
}
