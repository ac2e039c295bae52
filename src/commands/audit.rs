//! `tutti audit`.

use std::collections::HashMap;

use tracing::info;
use tutti_core::Draws;
use tutti_methods::AuditDesign;
use tutti_proto::required;
use tutti_store::{Dataset, Draw};

use super::{ensemble, work};
use crate::args::Listing;
use crate::datasets;
use crate::error::{Error, Result};
use crate::session::Session;
use crate::tables::Rows;

/// The clips in a first audit, unless the user says otherwise.
const CLIPS: usize = 100;

/// Writes the unanswered clips of an audit. It is drawn only if none of that size has been, so that asking
/// again cannot change the sample.
pub async fn audit(session: &mut Session, listing: &Listing, size: Option<u32>) -> Result<()> {
    let (sheet, result, voted) = work::vote(session, listing).await?;
    let ensemble = required(result.ensemble, "ensemble")?;
    let trained_on =
        tutti_dataset::trained_on(&voted.dataset, &ensemble::training_set(session, &ensemble).await?);
    let population = tutti_dataset::population(&voted.dataset, &trained_on);
    let candidates: Vec<_> =
        voted.votes.each.iter().copied().enumerate().filter(|&(clip, _)| !trained_on[clip]).collect();
    let name = voted.name.parse()?;
    if candidates.is_empty() {
        return Err(Error::mistake(format!("every clip of {name} was trained on, so none is left to audit")));
    }

    let size = size.map(|size| candidates.len().min(size as usize));
    let fits =
        |draw: &&Draw| draw.population == population && size.is_none_or(|size| size == draw.clips.len());
    let draws = Draws::new(session.settings.seed).of("audit").at(population);
    let freeze = async |current: Option<Dataset>| {
        let changed = || Error::failure(format!("another command changed the dataset {name} meanwhile"));
        let mut dataset =
            current.filter(|current| current.parts == voted.dataset.parts).ok_or_else(changed)?;
        if !dataset.audits.draws.iter().any(|draw| fits(&draw)) {
            let (design, drawn) =
                AuditDesign::draw(&candidates, ensemble.members.len(), size.unwrap_or(CLIPS), &draws);
            let clips = drawn.into_iter().map(|clip| voted.dataset.id(&voted.dataset.clips[clip])).collect();
            dataset.audits.draws.push(Draw { population, design, clips });
        }
        Ok(dataset)
    };
    let dataset = datasets::update(session, &name, freeze).await?;

    let (draw, answered) =
        (dataset.audits.draws.iter().rfind(fits).expect("it is drawn by now"), dataset.audits.answered());
    let open = draw.clips.iter().filter(|clip| !answered.contains_key(clip));
    let places: HashMap<_, _> = open.zip(0_usize..).collect();
    let found =
        dataset.clips.iter().enumerate().filter_map(|(at, clip)| Some((*places.get(&dataset.id(clip))?, at)));
    let mut open: Vec<_> = found.collect();
    open.sort_unstable();
    match open.len() {
        0 => info!(
            "{name}: all {} clips of its audit are answered; a larger -n narrows the interval",
            draw.clips.len()
        ),
        left => info!(
            "{name}: {left} of the audit's {} clips need a label, or \"unsure\"; then run `tutti dataset import-labels`",
            draw.clips.len()
        ),
    }
    let (rows, mut csv) = (Rows::new(&dataset), Vec::new());
    tutti_report::write_audit(&mut csv, open.iter().map(|&(_, at)| rows.row(at))).map_err(Error::failure)?;
    sheet.write(&session.settings, csv, open.len()).await
}
