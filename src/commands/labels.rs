//! `tutti dataset import-labels` and `export-labels`.

use std::cell::Cell;
use std::path::Path;

use serde_json::json;
use tutti_core::Name;
use tutti_store::Dataset;

use super::{ensemble, forest};
use crate::datasets;
use crate::error::{Error, Result};
use crate::outputs::Sheet;
use crate::print::{self, count};
use crate::session::Session;
use crate::tables::Rows;

pub async fn import(session: &mut Session, argument: &str, file: &Path) -> Result<()> {
    let name = datasets::resolve(session, argument).await?;
    let (mut known, mut sounds) = (Vec::new(), Vec::new());
    for ensemble in session.catalog().await?.ensembles {
        let classes = ensemble::training_set(session, &ensemble).await?.classes;
        match forest::sound(&ensemble, &classes) {
            Some(sound) => sounds.push(sound),
            None => known.extend(classes),
        }
    }
    known.sort();
    known.dedup();
    let imported = Cell::new(0);
    let label = async |current: Option<Dataset>| {
        let current = current.filter(|dataset| !dataset.clips.is_empty());
        let current =
            current.ok_or_else(|| Error::mistake(format!("the dataset {name} has been removed")))?;
        let (labelled, changes) = tutti_dataset::import_labels(&current, file, &known, &sounds)?;
        imported.set(changes);
        Ok(labelled)
    };
    datasets::update(session, &name, label).await?;
    let text = format!("{name}: {} added or changed", count(imported.get(), "label"));
    print::result(&session.settings, &json!({ "name": name, "imported": imported.get() }), &text)
}

pub async fn export(session: &mut Session, name: &Name, out: Option<&str>) -> Result<()> {
    let dataset = datasets::current(session, name).await?;
    let sheet = Sheet::open(&session.settings, out).await?;
    let (rows, labels, mut csv) = (Rows::new(&dataset), tutti_dataset::all_labels(&dataset), Vec::new());
    let labelled = rows.in_order().into_iter().flat_map(|index| {
        let rows = &rows;
        labels[index].iter().map(move |(class, origin)| (rows.row(index), *class, origin))
    });
    tutti_report::write_labels(&mut csv, labelled).map_err(Error::failure)?;
    sheet.write(&session.settings, csv, labels.iter().filter(|labels| !labels.is_empty()).count()).await
}
