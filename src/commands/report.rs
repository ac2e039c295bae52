//! report.html, for `tutti report` and `tutti run`.

use futures::TryStreamExt;
use serde_json::json;
use tutti_core::Digest;
use tutti_proto::{digests, parse, required, v1};
use tutti_report::Report;
use tutti_store::{Clip, Dataset, Member};

use super::{ensemble, estimates, work};
use crate::args::{self, Detach};
use crate::error::Result;
use crate::follow::follow;
use crate::outputs::Folder;
use crate::session::Session;
use crate::tables::Voted;
use crate::{datasets, print};

pub async fn report(session: &mut Session, arguments: args::Report) -> Result<()> {
    let request = work::using(session, &arguments.name, Detach::default()).await?;
    let (folder, file) = Folder::of_file(&session.settings, &arguments.out).await?;
    let estimate = datasets::resolve_all(session, &arguments.datasets).await?;
    let (estimate_as_before, rtq_trials) = (estimate.is_empty(), arguments.rtq.trials());
    let id =
        work::submit(session, v1::JobRequest { estimate, estimate_as_before, rtq_trials, ..request }).await?;
    let result = follow(session, &id).await?;
    folder.write(&file, html(session, &result, None).await?.into()).await?;
    let out = format!("{}/{file}", folder.location);
    let text = format!("wrote the report on {} to {out}", print::count(result.datasets.len(), "dataset"));
    print::result(&session.settings, &json!({ "out": out, "datasets": result.datasets.len() }), &text)
}

/// The report of a finished job.
pub async fn html(session: &mut Session, result: &v1::JobResult, notice: Option<&str>) -> Result<String> {
    let (ensemble, estimates) = (required(result.ensemble.as_ref(), "ensemble")?, &estimates::of(result)?);
    let members = session.store.get_each::<Member>(&digests(&ensemble.members)?);
    let losses: Vec<_> = members.map_ok(|member| member.losses).try_collect().await?;

    let mut provenance = vec![
        ("Tutti".into(), env!("CARGO_PKG_VERSION").into()),
        ("Recipe".into(), format!("SCNN-18, {}", ensemble::recipe(ensemble)?)),
    ];
    if result.rtq_trials > 0 {
        provenance.push(("RTQ".into(), print::count(result.rtq_trials as usize, "trial")));
    }
    provenance.extend(ensemble.parent.iter().map(|parent| ("Parent".into(), ensemble::descent(parent))));
    let added = ensemble.parent.iter().flat_map(|parent| &parent.datasets);
    let trained_on = ensemble.trained_on.iter().chain(added).map(|version| ("Trained on", version));
    for (role, version) in
        trained_on.chain(ensemble.calibration.iter().map(|version| ("Calibrated on", version)))
    {
        provenance
            .push((role.into(), identify(&version.name, &*session.dataset(parse(&version.digest)?).await?)));
    }
    let (training, mut recordings) = (ensemble::training_set(session, ensemble).await?, Vec::new());
    for predicted in &result.datasets {
        let Voted { name, dataset, votes } = Voted::read(session, predicted).await?;
        provenance.push(("Estimated".into(), identify(&name, &dataset)));
        let paths = dataset.clips.iter().map(|clip| dataset.file(clip).path.as_str());
        let clips = paths.zip(votes.each).zip(tutti_dataset::trained_on(&dataset, &training));
        let fresh = clips.filter_map(|(clip, trained_on)| (!trained_on).then_some(clip));
        recordings.push(tutti_report::disputed(fresh, estimates.members));
    }
    let members = Vec::from_iter(ensemble.members.iter().map(|digest| format!("{digest:.12}")));
    provenance.push(("Members".into(), members.join(" ")));

    let (losses, recordings, provenance) = (&losses, &recordings, &provenance);
    Ok(tutti_report::html(&Report {
        ensemble: &ensemble.name,
        estimates,
        losses,
        recordings,
        provenance,
        notice,
    }))
}

/// A dataset's name and size, and a hash of its audio and labels that is the same wherever its files lie.
fn identify(name: &str, dataset: &Dataset) -> String {
    let class = |clip: &Clip| clip.label.map_or("", |label| &dataset.classes[usize::from(label.class)]);
    let mut clips: Vec<_> = dataset.clips.iter().map(|clip| (dataset.id(clip), class(clip))).collect();
    clips.sort_unstable();
    let listed: String = clips.iter().map(|(clip, class)| format!("{clip},{class}\n")).collect();
    format!("{name}: {}, hash {:.16}", print::count(clips.len(), "clip"), Digest::of(listed.as_bytes()))
}
