//! `tutti learn --simulate`.

use std::path::Path;

use tracing::info;
use tutti_core::settings::Settings;
use tutti_dataset::{FeatureTable, Known, Topic};
use tutti_methods::learning::{Features, Problem, Setup, Simulation, Start};

use super::{Arguments, StartWith, topics};
use crate::commands::estimates::percent;
use crate::error::{Error, Result};
use crate::outputs::Folder;
use crate::print::{self, count, table};

/// What a simulation runs on.
pub struct Material {
    pub topics: Vec<Topic>,
    /// The dataset's rows, then the examples'.
    pub features: Features,
    pub known: Known,
    pub examples: Vec<Known>,
    /// For each of the dataset's rows, whether it is of a recording that an example is of too.
    pub leaked: Vec<bool>,
}

pub async fn out(settings: &Settings, arguments: &Arguments) -> Result<Folder> {
    Folder::open(settings, &arguments.out.clone().unwrap_or_else(|| format!("results/{}", arguments.name)))
        .await
}

/// Simulates on a table of features, for which there need be neither audio nor a store.
pub async fn on_table(settings: &Settings, arguments: &Arguments) -> Result<()> {
    let FeatureTable { features, known, notes, .. } = FeatureTable::read(Path::new(&arguments.dataset))?;
    notes.iter().for_each(|note| info!("{}: {note}", arguments.dataset));
    let (topics, leaked) = (topics::choose(arguments, &known, &[], None)?, vec![false; features.rows()]);
    check(&topics, &known)?;
    let material = Material { topics, features, known, examples: Vec::new(), leaked };
    run(settings, arguments, &out(settings, arguments).await?, material).await
}

/// Refuses a topic that the labels cannot answer for.
pub fn check(topics: &[Topic], known: &Known) -> Result<()> {
    let Some(topic) = topics.iter().find(|topic| known.labelled(topic).is_empty()) else { return Ok(()) };
    let labels = [known.classes(), known.sounds()].concat().join(", ");
    Err(Error::mistake(format!(
        "a simulation is answered by the labels that came with the data, and none says {}; {}",
        topic.classes().join(" or "),
        if labels.is_empty() { "there are none".into() } else { format!("there are {labels}") }
    )))
}

pub async fn run(settings: &Settings, arguments: &Arguments, out: &Folder, material: Material) -> Result<()> {
    let setup =
        Setup { queries: arguments.queries as usize, trials: arguments.trials as usize, seed: settings.seed };
    let (name, start) = (arguments.name.to_string(), arguments.start);
    let simulate = move || {
        let bar = print::bar(material.topics.len() as u64).with_prefix("simulating");
        let simulate = |topic| {
            tutti_methods::learning::simulate(&material.problem(topic, &name, start)?, setup)
                .map_err(Error::mistake)
        };
        bar.wrap_iter(material.topics.iter()).map(simulate).collect::<Result<Vec<_>>>()
    };
    let simulations = tokio::task::spawn_blocking(simulate).await.map_err(Error::failure)??;

    let json = serde_json::to_value(&simulations).map_err(Error::failure)?;
    out.write("simulation.json", format!("{json}\n").into()).await?;
    out.write("curves.csv", tutti_report::simulation_curves(&simulations)).await?;
    for (number, simulation) in (1..).zip(&simulations) {
        // A label may be any text, so it is the number that keeps the files apart.
        let plain = simulation.name.replace(|letter: char| !letter.is_alphanumeric(), "_");
        let prefix = if simulations.len() > 1 { format!("{number}.{plain:.48}.") } else { String::new() };
        for (what, svg) in tutti_report::simulation_figures(simulation) {
            out.write(&format!("{prefix}{what}.svg"), svg.into()).await?;
        }
    }
    info!("wrote simulation.json, curves.csv and the figures to {}", out.location);
    print::result(settings, &json, &Vec::from_iter(simulations.iter().map(describe)).join("\n"))
}

impl Material {
    fn problem(&self, topic: &Topic, name: &str, start: StartWith) -> Result<Problem<'_>> {
        let mut labelled = self.known.labelled(topic);
        labelled.retain(|&(row, _)| !self.leaked[row]);
        let (classes, positive) = (topic.classes(), topics::positive(topic, name, &labelled));
        let start = match start {
            _ if !self.examples.is_empty() => {
                Start::Examples(Known::examples(&self.examples, topic, name, self.leaked.len()))
            }
            StartWith::Each => Start::OneOf((0..classes.len() as u16).collect()),
            StartWith::Positive => Start::OneOf(vec![
                positive
                    .ok_or_else(|| Error::mistake("with more than two classes, none is the positive one"))?,
            ]),
            StartWith::None => Start::OneOf(Vec::new()),
        };
        let name = if let Topic::Sound(sound) = topic { sound } else { name }.into();
        let (features, groups) = (&self.features, &self.known.groups);
        Ok(Problem { name, classes, positive, features, labelled, groups, start })
    }
}

fn describe(simulation: &Simulation) -> String {
    let Simulation { name, active, random, best, start, .. } = simulation;
    let last = active.f_measure.len() - 1;
    let marks =
        [0, 10, 25, 50, 100, 200, 500, 1000].into_iter().filter(|&answers| answers < last).chain([last]);
    let row = |answers: usize| {
        let figures = [active, random].map(|curve| format!("{:.3}", curve.f_measure[answers]));
        let shares = [active, random].into_iter().filter_map(|curve| curve.positives[answers].map(percent));
        Vec::from_iter([answers.to_string()].into_iter().chain(figures).chain(shares))
    };
    let heading = ["answers", "F-measure", "at random", "positives", "at random"];
    let heading = &heading[..if simulation.positive.is_some() { 5 } else { 3 }];
    let classes =
        simulation.classes.iter().zip(&simulation.clips).map(|(class, clips)| format!("{class} {clips}"));
    format!(
        "{name}: {}; {}, each from {}\n\n{}\n\
         The F-measure is {}. With all {} labels it is {:.3}.\n\
         The validation folds were best after {}, where it is {:.3}.\n",
        Vec::from_iter(classes).join(", "),
        count(simulation.trials.len(), "trial"),
        count(*start, "label"),
        table(heading, marks.map(row)),
        simulation
            .positive
            .as_ref()
            .map_or("the mean over the classes".into(), |class| format!("that of {class}")),
        simulation.reference_labels,
        simulation.reference,
        count(*best, "answer"),
        active.f_measure[*best],
    )
}
