//! `tutti dataset`.

use serde_json::json;
use tutti_proto::parse;

use super::contents::{classes, show, summary};
use super::labels;
use crate::args::DatasetCommand;
use crate::datasets;
use crate::error::Result;
use crate::print::{self, table};
use crate::session::Session;

pub async fn perform(session: &mut Session, command: DatasetCommand) -> Result<()> {
    match command {
        DatasetCommand::Add { name, source, reading } => {
            let version = datasets::add(session, &name, &source, Some(reading.options()?)).await?;
            show(&session.settings, &name, &session.store.dataset(version).await?)
        }
        DatasetCommand::List => list(session).await,
        DatasetCommand::Show { name } => {
            let dataset = datasets::current(session, &name).await?;
            show(&session.settings, &name, &dataset)
        }
        DatasetCommand::Remove { name } => {
            let naming =
                datasets::naming(&name, None, Some(datasets::find(&session.catalog().await?, &name)?));
            session.call(async |mut client| client.name_dataset(naming.clone()).await).await?;
            let text = format!("removed the dataset {name}; `tutti gc` frees its space");
            print::result(&session.settings, &json!({ "removed": name }), &text)
        }
        DatasetCommand::ImportLabels { dataset, file } => labels::import(session, &dataset, &file).await,
        DatasetCommand::ExportLabels { name, out } => labels::export(session, &name, out.as_deref()).await,
    }
}

async fn list(session: &mut Session) -> Result<()> {
    let (mut summaries, mut rows) = (Vec::new(), Vec::new());
    for version in session.catalog().await?.datasets {
        let dataset = datasets::load(session, &version.name, parse(&version.digest)?).await?;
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
