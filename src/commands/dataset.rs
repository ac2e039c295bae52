//! `tutti dataset`.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};
use tutti_core::Name;
use tutti_dataset::UNSURE;
use tutti_proto::parse;
use tutti_store::{Dataset, Origin};

use super::ensemble;
use crate::args::DatasetCommand;
use crate::datasets;
use crate::error::{Error, Result};
use crate::outputs::Sheet;
use crate::print::{self, count, rough_time, table};
use crate::session::Session;
use crate::tables::Rows;

pub async fn perform(session: &mut Session, command: DatasetCommand) -> Result<()> {
    match command {
        DatasetCommand::Add { name, source, unlabelled } => {
            let dataset = datasets::add(session, &name, &source, Some(unlabelled)).await?;
            show(session, &name, &dataset)
        }
        DatasetCommand::List => list(session).await,
        DatasetCommand::Show { name } => {
            let dataset = read(session, &name).await?;
            show(session, &name, &dataset)
        }
        DatasetCommand::Remove { name } => {
            let naming =
                datasets::naming(&name, None, Some(datasets::find(&session.catalog().await?, &name)?));
            session.call(async |mut client| client.name_dataset(naming.clone()).await).await?;
            let text = format!("removed the dataset {name}; `tutti gc` frees its space");
            print::result(&session.settings, &json!({ "removed": name }), &text)
        }
        DatasetCommand::ImportLabels { dataset, file } => import_labels(session, &dataset, &file).await,
        DatasetCommand::ExportLabels { name, out } => export_labels(session, &name, out.as_deref()).await,
    }
}

async fn read(session: &mut Session, name: &Name) -> Result<Dataset> {
    let digest = datasets::find(&session.catalog().await?, name)?;
    Ok(session.store.get(digest).await?)
}

/// The number of clips in each class.
fn classes(dataset: &Dataset) -> BTreeMap<&str, usize> {
    let mut counts = vec![0; dataset.classes.len()];
    dataset
        .clips
        .iter()
        .filter_map(|clip| clip.label)
        .for_each(|label| counts[usize::from(label.class)] += 1);
    dataset.classes.iter().map(String::as_str).zip(counts).collect()
}

fn duration(dataset: &Dataset) -> f64 {
    dataset.rate.seconds(dataset.files.iter().map(|file| file.recording.samples).sum())
}

fn summary(name: &str, dataset: &Dataset) -> Value {
    json!({
        "name": name,
        "source": dataset.source,
        "clips": dataset.clips.len(),
        "files": dataset.files.len(),
        "seconds": duration(dataset),
        "classes": classes(dataset),
        "audited": dataset.audits.answered().len(),
        "skipped": dataset.skipped,
    })
}

fn show(session: &Session, name: &Name, dataset: &Dataset) -> Result<()> {
    let (clips, files) = (count(dataset.clips.len(), "clip"), count(dataset.files.len(), "file"));
    let mut text =
        format!("{name}: {clips} from {files} ({}) in {}\n\n", rough_time(duration(dataset)), dataset.source);
    let unlabelled = ("(no label)", dataset.clips.iter().filter(|clip| clip.label.is_none()).count());
    let rows = classes(dataset).into_iter().chain([unlabelled].into_iter().filter(|&(_, clips)| clips > 0));
    text += &table(["class", "clips"], rows.map(|(class, clips)| [class.into(), clips.to_string()]));
    if !dataset.audits.draws.is_empty() {
        let (answered, drawn) = (dataset.audits.answered().len(), dataset.audits.drawn().len());
        text += &format!("\n{answered} of the {} drawn for audits are answered\n", count(drawn, "clip"));
    }
    if !dataset.skipped.is_empty() {
        let rows = dataset.skipped.iter().map(|skipped| [skipped.path.clone(), skipped.reason.clone()]);
        text += &format!("\n{}", table([&format!("{} skipped", dataset.skipped.len()), "reason"], rows));
    }
    print::result(&session.settings, &summary(name.as_str(), dataset), &text)
}

async fn list(session: &mut Session) -> Result<()> {
    let (mut summaries, mut rows) = (Vec::new(), Vec::new());
    for version in session.catalog().await?.datasets {
        let dataset: Dataset = session.store.get(parse(&version.digest)?).await?;
        summaries.push(summary(&version.name, &dataset));
        let counts = [dataset.clips.len(), classes(&dataset).values().sum(), dataset.classes.len()];
        let [clips, labelled, classes] = counts.map(|count| count.to_string());
        rows.push([version.name, clips, labelled, classes, dataset.source]);
    }
    print::result(
        &session.settings,
        &summaries.into(),
        &table(["dataset", "clips", "labelled", "classes", "source"], rows),
    )
}

async fn import_labels(session: &mut Session, argument: &str, file: &Path) -> Result<()> {
    let name = datasets::resolve(session, argument).await?;
    let mut known = Vec::new();
    for ensemble in session.catalog().await?.ensembles {
        known.extend(ensemble::training_set(session, &ensemble).await?.classes);
    }
    known.sort();
    known.dedup();
    let imported = Cell::new(0);
    let label = async |current: Option<Dataset>| {
        let current = current.filter(|dataset| !dataset.clips.is_empty());
        let current =
            current.ok_or_else(|| Error::mistake(format!("the dataset {name} has been removed")))?;
        let (labelled, changes) = tutti_dataset::import_labels(&current, file, &known)?;
        imported.set(changes);
        Ok(labelled)
    };
    datasets::update(session, &name, label).await?;
    let text = format!("{name}: {} added or changed", count(imported.get(), "label"));
    print::result(&session.settings, &json!({ "name": name, "imported": imported.get() }), &text)
}

async fn export_labels(session: &mut Session, name: &Name, out: Option<&str>) -> Result<()> {
    let dataset = read(session, name).await?;
    let sheet = Sheet::open(&session.settings, out).await?;
    let (rows, mut csv) = (Rows::new(&dataset), Vec::new());
    let audited = dataset.audits.answered();
    let labels_of = |index: usize| {
        let clip = &dataset.clips[index];
        let own = clip.label.map(|label| {
            let origin = match label.origin {
                Origin::Source => "source",
                Origin::Queue => "queue",
            };
            (index, dataset.classes[usize::from(label.class)].as_str(), origin)
        });
        own.into_iter()
            .chain(audited.get(&dataset.id(clip)).map(|class| (index, class.unwrap_or(UNSURE), "audit")))
    };
    let labels: Vec<_> = rows.in_order().into_iter().flat_map(labels_of).collect();
    let labelled = labels.iter().map(|&(index, class, origin)| (rows.row(index), class, origin));
    tutti_report::write_labels(&mut csv, labelled).map_err(Error::failure)?;
    sheet.write(&session.settings, csv, labels.len()).await
}
