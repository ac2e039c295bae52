//! `tutti dataset`.

use std::cell::Cell;
use std::path::Path;

use serde_json::json;
use tutti_core::Name;
use tutti_dataset::UNSURE;
use tutti_proto::parse;
use tutti_store::{Dataset, Origin};

use super::contents::{classes, show, summary};
use super::ensemble;
use crate::args::DatasetCommand;
use crate::datasets;
use crate::error::{Error, Result};
use crate::outputs::Sheet;
use crate::print::{self, count, table};
use crate::session::Session;
use crate::tables::Rows;

pub async fn perform(session: &mut Session, command: DatasetCommand) -> Result<()> {
    match command {
        DatasetCommand::Add { name, source, reading } => {
            let dataset = datasets::add(session, &name, &source, Some(reading.options()?)).await?;
            show(&session.settings, &name, &dataset)
        }
        DatasetCommand::List => list(session).await,
        DatasetCommand::Show { name } => {
            let dataset = read(session, &name).await?;
            show(&session.settings, &name, &dataset)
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
