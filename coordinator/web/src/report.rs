//! A finished job's report, for the pages and for report.html.

use futures::TryStreamExt;
use tonic::Status;
use tutti_core::Digest;
use tutti_methods::Estimates;
use tutti_proto::words::{self, count};
use tutti_proto::{digests, parse, required, store_status, v1};
use tutti_report::Report;
use tutti_store::{Clip, Format, Member, Roster, Store, TrainingSet, Votes};

/// The report of a finished job, as one page of HTML.
pub async fn report(store: &Store, result: &v1::JobResult, notice: Option<&str>) -> Result<String, Status> {
    let ensemble = required(result.ensemble.as_ref(), "ensemble")?;
    let estimates: &Estimates = &serde_json::from_str(&result.estimates_json)
        .map_err(|cause| Status::data_loss(format!("bad estimates: {cause}")))?;
    let members = store.get_each::<Member>(&digests(&ensemble.members)?);
    let losses: Vec<_> = members.map_ok(|member| member.losses).try_collect().await.map_err(store_status)?;

    let mut provenance = vec![
        ("Tutti".into(), env!("CARGO_PKG_VERSION").into()),
        ("Recipe".into(), format!("SCNN-18, {}", words::recipe(ensemble)?)),
    ];
    if result.rtq_trials > 0 {
        provenance.push(("RTQ".into(), count(result.rtq_trials as usize, "trial")));
    }
    provenance.extend(ensemble.parent.iter().map(|parent| ("Parent".into(), words::descent(parent))));
    let added = ensemble.parent.iter().flat_map(|parent| &parent.datasets);
    for (role, versions) in [
        ("Trained on", Vec::from_iter(ensemble.trained_on.iter().chain(added))),
        ("Calibrated on", Vec::from_iter(&ensemble.calibration)),
    ] {
        for version in versions {
            provenance.push((role.into(), identify(&version.name, &read(store, &version.digest).await?)));
        }
    }
    let (training, mut recordings) = (read::<TrainingSet>(store, &ensemble.training).await?, Vec::new());
    for predicted in &result.datasets {
        let version = required(predicted.dataset.as_ref(), "dataset")?;
        let dataset = store.roster(parse(&version.digest)?).await.map_err(store_status)?;
        let votes: Votes = read(store, &predicted.votes).await?;
        provenance.push(("Estimated".into(), identify(&version.name, &dataset)));
        let paths = dataset.clips.iter().map(|clip| dataset.path(clip));
        let clips = paths.zip(votes.each).zip(tutti_dataset::trained_on(&dataset, &training));
        let fresh = clips.filter_map(|(clip, trained_on)| (!trained_on).then_some(clip));
        recordings.push(tutti_report::disputed(fresh, estimates.members));
    }
    let members = Vec::from_iter(ensemble.members.iter().map(|digest| format!("{digest:.12}")));
    provenance.push(("Members".into(), members.join(" ")));
    provenance.extend(ensemble.referee.iter().map(|digest| ("Referee".into(), format!("{digest:.12}"))));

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

async fn read<T: Format>(store: &Store, digest: &str) -> Result<T, Status> {
    store.get(parse(digest)?).await.map_err(store_status)
}

/// A dataset's name and size, and a hash of its audio and labels that is the same wherever its files lie.
fn identify(name: &str, dataset: &Roster) -> String {
    let class = |clip: &Clip| clip.label.map_or("", |label| &dataset.classes[usize::from(label.class)]);
    let mut clips: Vec<_> = dataset.clips.iter().map(|clip| (dataset.id(clip), class(clip))).collect();
    clips.sort_unstable();
    let listed: String = clips.iter().map(|(clip, class)| format!("{clip},{class}\n")).collect();
    format!("{name}: {}, hash {:.16}", count(clips.len(), "clip"), Digest::of(listed.as_bytes()))
}
