//! `tutti study`.

mod file;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use tracing::info;
use tutti_core::Name;
use tutti_core::settings::Settings;
use tutti_methods::study::Findings;
use tutti_proto::v1;
use tutti_report::{Published, Study, study_figures, study_tables};

use self::file::StudyFile;
use super::work;
use crate::error::{Error, Result};
use crate::outputs::Folder;
use crate::session::Session;
use crate::{args, datasets, print};

/// The tables that are printed as well as written.
const PRINTED: [&str; 3] = ["accuracy", "errors", "retraining"];

/// A path, and the name that it is to be stored under.
type Source = (Name, PathBuf);

pub async fn study(session: &mut Session, arguments: args::Study) -> Result<()> {
    work::check(session, arguments.detach)?;
    let file = StudyFile::read(&arguments.file)?;
    let name = match &file.name {
        Some(name) => name.clone(),
        None => arguments.file.file_stem().unwrap_or_default().to_string_lossy().parse()?,
    };
    let folder = arguments.data.as_deref().or(arguments.file.parent()).unwrap_or(Path::new(""));
    let (splits, sources) = locate(&name, &file, folder, &session.catalog().await?)?;
    let study = study_request(&session.settings, &name, &file, &arguments, splits);
    let rtq_trials = arguments.trials.filter(|_| file.rtq_trials > 0).unwrap_or(file.rtq_trials);
    tutti_coordinator::check_study(&study, rtq_trials)?;
    let missing = sources.iter().filter(|(_, path)| !path.exists());
    let missing: String = missing.map(|(_, path)| format!("\n  {}", path.display())).collect();
    if !missing.is_empty() {
        return Err(Error::mistake(format!(
            "{} names data that are not there; paths start from its own folder, or from --data DIR:{missing}",
            arguments.file.display()
        )));
    }
    let out =
        Folder::open(&session.settings, &arguments.out.unwrap_or_else(|| format!("results/{name}"))).await?;
    for (stored, path) in sources {
        datasets::add(session, &stored, &path.to_string_lossy(), None).await?;
    }

    let id = work::submit(session, v1::JobRequest { study: Some(study), rtq_trials, ..Default::default() })
        .await?;
    let Some(result) = work::outcome(session, &id, arguments.detach).await? else { return Ok(()) };
    let json = result.findings_json();
    let study = Study { findings: &findings(json)?, published: &file.published };
    out.write("study.json", format!("{json}\n").into()).await?;
    let (tables, figures) = (study_tables(&study), study_figures(&study));
    for table in &tables {
        out.write(&format!("{}.csv", table.name), table.csv()).await?;
    }
    let written = [print::count(tables.len(), "table"), print::count(figures.len(), "figure")];
    for (name, svg) in figures {
        out.write(&name, svg.into()).await?;
    }
    info!("wrote study.json, {} to {}", written.join(" and "), out.location);
    show(&session.settings, json, &file.published)
}

/// The study's datasets by their stored names, and the sources that are to be read under some of those.
fn locate(
    study: &Name,
    file: &StudyFile,
    folder: &Path,
    catalog: &v1::Catalog,
) -> Result<(Vec<v1::StudySet>, Vec<Source>)> {
    let (mut splits, mut sources) = (Vec::new(), Vec::new());
    for file::Splits { name, train, test, unseen } in &file.datasets {
        let mut stored = |split: &str, given: &String| -> Result<String> {
            let path = folder.join(given);
            if !path.exists() && catalog.datasets.iter().any(|dataset| dataset.name == *given) {
                info!("{name}: its {split} split is the stored dataset {given}");
                return Ok(given.clone());
            }
            let stored = format!("{study}-{name}-{split}");
            sources.push((stored.parse()?, path));
            Ok(stored)
        };
        let train = train.as_ref().map(|train| stored("train", train)).transpose()?;
        splits.push(v1::StudySet {
            name: name.to_string(),
            train,
            test: stored("test", test)?,
            unseen: *unseen,
        });
    }
    Ok((splits, sources))
}

/// Flags beat the file, which beats the settings.
fn study_request(
    settings: &Settings,
    name: &Name,
    file: &StudyFile,
    flags: &args::Study,
    datasets: Vec<v1::StudySet>,
) -> v1::Study {
    let retraining = |given: &file::Retraining| v1::Retraining {
        ensemble: given.ensemble.to_string(),
        dataset: given.dataset.to_string(),
        labels: given.labels.clone(),
        trials: flags.trials.unwrap_or(given.trials),
        strategies: given.strategies.iter().map(|&strategy| v1::Strategy::from(strategy).into()).collect(),
        warm: given.warm,
    };
    let count =
        |flag: Option<u32>, filed: Option<NonZeroU32>, set| flag.unwrap_or(filed.unwrap_or(set).get());
    v1::Study {
        name: name.to_string(),
        datasets,
        ensembles: file.ensembles.iter().map(Name::to_string).collect(),
        retraining: file.retraining.iter().map(retraining).collect(),
        members: count(flags.recipe.members, file.members, settings.members),
        epochs: count(flags.recipe.epochs, file.epochs, settings.epochs),
        batch: count(flags.recipe.batch, file.batch, settings.batch),
        seed: flags.recipe.seed.or(file.seed).unwrap_or(settings.seed),
    }
}

fn findings(json: &str) -> Result<Findings> {
    serde_json::from_str(json).map_err(|cause| Error::failure(format!("bad findings: {cause}")))
}

/// Prints a study's main tables, each published figure in brackets beside its own.
pub fn show(settings: &Settings, json: &str, published: &BTreeMap<String, Published>) -> Result<()> {
    if settings.json {
        return print::to_stdout(format!("{json}\n").as_bytes());
    }
    let mut text = String::from("Accuracies and qualities are in percent, and errors in points.");
    text += if published.is_empty() { "\n" } else { " Published figures are in brackets.\n" };
    for table in study_tables(&Study { findings: &findings(json)?, published }) {
        let rows: Vec<_> = table.rows().collect();
        let mut columns: Vec<(String, Vec<String>)> = Vec::new();
        for (at, heading) in table.header.iter().enumerate() {
            let cells = rows.iter().map(|row| row[at].clone());
            match columns.last_mut().filter(|_| heading.starts_with("published_")) {
                Some((_, own)) => {
                    let beside = own.iter_mut().zip(cells).filter(|(_, cell)| !cell.is_empty());
                    beside.for_each(|(own, cell)| *own += &format!(" ({cell})"));
                }
                None => columns.push((heading.replace('_', " "), cells.collect())),
            }
        }
        columns.retain(|(_, cells)| cells.iter().any(|cell| !cell.is_empty()));
        if PRINTED.contains(&table.name) && !rows.is_empty() {
            let row = |at: usize| columns.iter().map(|(_, cells)| cells[at].clone()).collect::<Vec<_>>();
            let heading: Vec<_> = columns.iter().map(|(heading, _)| heading).collect();
            text += &format!("\n{}", print::table(heading, (0..rows.len()).map(row)));
        }
    }
    print::to_stdout(text.as_bytes())
}
