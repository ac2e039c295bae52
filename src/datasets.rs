//! From a DATASET argument to a stored dataset, adding its source on the way.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tonic::Code;
use tracing::{info, warn};
use tutti_core::{Digest, Name};
use tutti_dataset::Progress;
use tutti_proto::{parse, unknown, v1};
use tutti_store::Dataset;

use crate::draft::Draft;
use crate::error::{Error, Result};
use crate::print;
use crate::session::Session;

/// How often a change is redone when other commands keep changing the same dataset.
const TRIES: usize = 10;
/// The most skipped files that are logged one by one.
const SKIPS_LOGGED: usize = 20;

/// The name of the dataset that `argument` means: a stored name, a path, or `NAME=PATH`.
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

    let whole =
        local(argument)?.canonicalize().map_err(|cause| Error::mistake(format!("{argument}: {cause}")))?;
    let last = path.file_name().or(whole.file_name()).unwrap_or_default().to_string_lossy();
    let name: Name =
        last.parse().map_err(|why| Error::mistake(format!("{why}; give it one, as NAME={argument}")))?;
    if let Ok(digest) = find(&session.catalog().await?, &name) {
        let owner = session.dataset(digest).await?.source.clone();
        if !is_same_source(&owner, path) {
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

/// Reads `source` as the dataset `name`. `unlabelled` unset keeps what was chosen when it was last read.
pub async fn add(
    session: &mut Session,
    name: &Name,
    source: &str,
    unlabelled: Option<bool>,
) -> Result<Arc<Dataset>> {
    let source = local(source)?;
    let draft = Draft::find(session, name).await?;
    let dataset = match unchanged(session, name, source, unlabelled).await? {
        Some(dataset) => dataset,
        None => Arc::new(read(session, name, source, unlabelled, &draft).await?),
    };
    draft.discard().await;
    for skipped in dataset.skipped.iter().take(SKIPS_LOGGED) {
        warn!("{name}: skipped {}: {}", skipped.path, skipped.reason);
    }
    if !dataset.skipped.is_empty() {
        let files = print::count(dataset.skipped.len(), "file");
        warn!("{name}: {files} skipped in all; `tutti dataset show` lists them");
    }
    Ok(dataset)
}

/// The dataset `name`, if reading `source` would only give it back.
async fn unchanged(
    session: &mut Session,
    name: &Name,
    source: &Path,
    unlabelled: Option<bool>,
) -> Result<Option<Arc<Dataset>>> {
    let Ok(digest) = find(&session.catalog().await?, name) else { return Ok(None) };
    let dataset = session.dataset(digest).await?;
    if unlabelled == Some(!dataset.unlabelled) || !tutti_dataset::is_current(dataset.clone(), source).await {
        return Ok(None);
    }
    session.versions.insert(name.clone(), digest);
    Ok(Some(dataset))
}

async fn read(
    session: &mut Session,
    name: &Name,
    source: &Path,
    unlabelled: Option<bool>,
    draft: &Draft,
) -> Result<Dataset> {
    let store = session.store.clone();
    let interval = Duration::from_secs(session.settings.checkpoint_seconds.into());
    let read_already = session.versions.contains_key(name);
    let next = async |previous: Option<Dataset>| {
        let same = previous.as_ref().filter(|previous| is_same_source(&previous.source, source));
        if read_already && same.is_none() {
            return Err(Error::mistake(format!("the name {name} is given to two sources")));
        }
        let unlabelled = unlabelled.unwrap_or(same.is_some_and(|previous| previous.unlabelled));
        let (bar, (save, saved)) = (print::bar(0), watch::channel(Vec::new()));
        let bar = bar.with_prefix("reading").with_message(name.to_string());
        let last_save = Mutex::new(Instant::now());
        let progress = Arc::new(move |Progress { done, of, stored }: Progress| {
            bar.set_length(of);
            bar.set_position(done);
            if let Some(mut last) = last_save.lock().ok().filter(|last| last.elapsed() >= interval) {
                *last = Instant::now();
                save.send_replace(stored());
            }
        });
        let known = draft.added_to(previous.as_ref());
        let known = known.as_ref().or(previous.as_ref());
        let reading = tutti_dataset::prepare(&store, source, unlabelled, known, progress);
        let prepared = tokio::join!(reading, draft.follow(saved)).0?;
        let dataset = prepared.dataset;
        if previous.as_ref() != Some(&dataset) {
            let [clips, files] = [(dataset.clips.len(), "clip"), (dataset.files.len(), "file")]
                .map(|(n, noun)| print::count(n, noun));
            info!("{name}: {clips} from {files}");
            prepared.notes.iter().for_each(|note| info!("{name}: {note}"));
        }
        Ok(dataset)
    };
    update(session, name, next).await
}

/// Makes the next version of a dataset from its current one, afresh if another command got in between.
pub async fn update(
    session: &mut Session,
    name: &Name,
    next: impl AsyncFn(Option<Dataset>) -> Result<Dataset>,
) -> Result<Dataset> {
    let mut tries = 0;
    loop {
        let catalog = session.catalog().await?;
        let current = find(&catalog, name).ok();
        let previous = match (current, catalog.removed.iter().find(|removed| removed.name == name.as_str())) {
            (Some(digest), _) => Some(Arc::unwrap_or_clone(session.take_dataset(digest).await?)),
            // Only its labels are sure to be there still.
            (None, Some(removed)) => {
                let Dataset { imported, audits, .. } = session.store.get(parse(&removed.digest)?).await?;
                Some(Dataset { imported, audits, ..Dataset::default() })
            }
            (None, None) => None,
        };
        let dataset = next(previous).await?;
        let digest = session.store.put(&dataset).await?;
        session.versions.insert(name.clone(), digest);
        if Some(digest) == current {
            return Ok(dataset);
        }
        let naming = naming(name, Some(digest), current);
        tries += 1;
        match session.try_call(async |mut client| client.name_dataset(naming.clone()).await).await? {
            Err(status) if status.code() == Code::Aborted && tries < TRIES => {}
            named => return Ok(named.map(|_| dataset)?),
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

fn local(source: &str) -> Result<&Path> {
    match source.contains("://") {
        true => Err(Error::mistake("a dataset's source must be a path on this machine, not a URL")),
        false => Ok(Path::new(source)),
    }
}

fn is_same_source(stored: &str, given: &Path) -> bool {
    Path::new(stored)
        .canonicalize()
        .is_ok_and(|stored| given.canonicalize().is_ok_and(|given| stored == given))
}
