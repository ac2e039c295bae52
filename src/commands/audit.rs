//! `tutti audit`.

use std::collections::HashMap;

use tracing::info;
use tutti_core::{Digest, Draws};
use tutti_dataset::Stated;
use tutti_methods::AuditDesign;
use tutti_proto::{required, v1};
use tutti_store::{Dataset, Draw, Question};

use super::export::{self, Questions, Target};
use super::{ensemble, work};
use crate::args::{Detach, Listing};
use crate::datasets;
use crate::error::{Error, Result};
use crate::session::Session;
use crate::tables::{Rows, Voted};

/// The clips in a first audit, unless the user says otherwise.
const CLIPS: usize = 100;

/// An audit, as far as it has been answered.
pub struct Sample {
    /// The version that has its draw.
    pub version: Digest,
    pub dataset: Dataset,
    /// How many clips were drawn.
    pub size: usize,
    /// The indices of those that have no answer, in the order of the draw.
    pub open: Vec<usize>,
}

/// Writes the unanswered clips of an audit.
pub async fn audit(
    session: &mut Session,
    listing: &Listing,
    size: Option<u32>,
    export: &export::Arguments,
) -> Result<()> {
    let request = work::using_either(session, &listing.name, Detach::default()).await?;
    let target = Target::open(&session.settings, listing, export).await?;
    let (result, voted) = work::vote(session, request, &listing.dataset).await?;
    let ensemble = required(result.ensemble, "ensemble")?;
    let Sample { version, dataset, size, open } = sample(session, &voted, &ensemble, size).await?;
    if !open.is_empty() {
        let (name, left) = (&voted.name, open.len());
        info!(
            "{name}: {left} of the audit's {size} clips need a label, or \"unsure\"; then run `tutti dataset import-labels`"
        );
    }
    let classes = &ensemble::training_set(session, &ensemble).await?.classes;
    let origin = Stated::Asked(Question::Audit(tutti_dataset::choices(classes)));
    let (rows, mut table) = (Rows::new(&dataset), Vec::new());
    tutti_report::write_audit(&mut table, &origin.to_string(), open.iter().map(|&at| rows.row(at)))
        .map_err(Error::failure)?;
    target.write(session, Questions { version, clips: &open, classes, origin, votes: None, table }).await
}

/// The audit of that size. It is drawn only if none has been, so that asking again cannot change the sample.
pub async fn sample(
    session: &mut Session,
    voted: &Voted,
    ensemble: &v1::Ensemble,
    size: Option<u32>,
) -> Result<Sample> {
    let training = ensemble::training_set(session, ensemble).await?;
    let trained_on = tutti_dataset::trained_on(&voted.dataset, &training);
    let population = tutti_dataset::population(&voted.dataset, &trained_on);
    let candidates: Vec<_> =
        voted.votes.each.iter().copied().enumerate().filter(|&(clip, _)| !trained_on[clip]).collect();
    let name = voted.name.parse()?;
    if candidates.is_empty() {
        return Err(Error::mistake(format!("every clip of {name} was trained on, so none is left to audit")));
    }

    let size = size.map(|size| candidates.len().min(size as usize));
    let choices = tutti_dataset::choices(&training.classes);
    let fits = |draw: &&Draw| {
        (draw.population, draw.choices) == (population, choices)
            && size.is_none_or(|size| size == draw.clips.len())
    };
    let draws = Draws::new(session.settings.seed).of("audit").at(population);
    let freeze = async |current: Option<Dataset>| {
        let changed = || tutti_proto::changed_meanwhile(&voted.name);
        let mut dataset =
            current.filter(|current| current.parts == voted.dataset.parts).ok_or_else(changed)?;
        if !dataset.audits.draws.iter().any(|draw| fits(&draw)) {
            let (design, drawn) =
                AuditDesign::draw(&candidates, ensemble.size(), size.unwrap_or(CLIPS), &draws);
            let clips = drawn.into_iter().map(|clip| voted.dataset.id(&voted.dataset.clips[clip])).collect();
            let classes = training.classes.clone();
            dataset.audits.draws.push(Draw { population, classes, choices, design, clips });
        }
        Ok(dataset)
    };
    let (version, dataset) = datasets::update(session, &name, freeze).await?;

    let draw = dataset.audits.draws.iter().rfind(fits).expect("it is drawn by now");
    let answered = dataset.replies(&Question::Audit(choices));
    let open = draw.clips.iter().filter(|clip| !answered.contains_key(clip));
    let places: HashMap<_, _> = open.zip(0_usize..).collect();
    let found =
        dataset.clips.iter().enumerate().filter_map(|(at, clip)| Some((*places.get(&dataset.id(clip))?, at)));
    let mut open: Vec<_> = found.collect();
    open.sort_unstable();
    let size = draw.clips.len();
    if open.is_empty() {
        info!("{name}: all {size} clips of its audit are answered; a larger -n narrows the interval");
    }
    Ok(Sample { version, dataset, size, open: open.into_iter().map(|(_, at)| at).collect() })
}
