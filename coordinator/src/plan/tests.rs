//! A study's plan, which has each kind of task that networks need.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use tutti_core::{Recipe, Strategy};
use tutti_methods::study::Role;

use super::*;
use crate::job::{Arm, Input, Members, Purpose, Retraining, Rtq, Run, Splits, Study, Training, Version};

fn study(members: u32, trials: u32) -> JobSpec {
    let digest = |name: &str| Digest::of(name.as_bytes());
    let version = |name: &str| Version { name: name.into(), digest: digest(name) };
    let input =
        |purpose, name: &str| Input::new(purpose, version(name), vec![(digest(&format!("{name} part")), 40)]);
    let [epochs, batch] = [3, 10].map(|count| NonZeroU32::new(count).unwrap());
    let recipe = Recipe { epochs, batch, seed: 0, precision: Precision::F32 };
    let training =
        Training { dataset: version("train"), set: digest("set"), clips: 100, recipe, parent: None };
    let inputs = vec![
        Input { shifted: Some((digest("few"), 20)), ..input(Purpose::Calibrate, "held") },
        Input { rtq: Some(Rtq { trials, clips: 40 }), audit: Some(0), ..input(Purpose::Estimate, "test") },
        input(Purpose::Measure, "pool"),
    ];
    let arm = Arm {
        run: Run { ensemble: "s-songs".parse().unwrap(), members: Members::Train(training, members), inputs },
        datasets: vec![Splits { name: "radio".into(), role: Role::Other, test: 1, train: Some(2) }],
        retraining: vec![Retraining {
            dataset: "radio".into(),
            pool: 2,
            test: (digest("scored"), 40),
            labels: vec![10, 20],
            trials,
            strategies: vec![Strategy::Bins, Strategy::Random],
            warm: false,
        }],
    };
    let work = Work::Study(Study { name: "s".parse().unwrap(), arms: vec![arm] });
    JobSpec { work, precision: Some(Precision::F32), numerics: 1 }
}

/// Does the job's tasks, and gives each stage's name and the tasks that it needed.
fn work_off(spec: &JobSpec, results: &mut BTreeMap<TaskKey, Digest>) -> Vec<(&'static str, Vec<Planned>)> {
    let mut stages = Vec::new();
    while let Err(stage) = advance(spec, |key| results.get(&key).copied()) {
        let result = |planned: &Planned| Digest::of(&planned.key.0.0);
        let new =
            stage.tasks.into_iter().filter(|planned| results.insert(planned.key, result(planned)).is_none());
        stages.push((stage.name, new.collect()));
    }
    stages
}

fn trained(stages: &[(&str, Vec<Planned>)]) -> Vec<usize> {
    stages.iter().map(|(_, tasks)| tasks.iter().filter_map(|planned| planned.task.member()).count()).collect()
}

#[test]
fn no_task_is_handed_out_with_a_stand_in_for_its_input() {
    let (spec, mut asked) = (study(3, 2), BTreeSet::new());
    let mut results = BTreeMap::new();
    while let Err(stage) = advance(&spec, |key| {
        asked.insert(key.0.short());
        results.get(&key).copied()
    }) {
        for Planned { key, task, .. } in stage.tasks {
            let task = format!("{task:?}");
            assert!(!asked.iter().any(|key| task.contains(key)), "{task}");
            results.insert(key, Digest::of(&key.0.0));
        }
    }
}

#[test]
fn a_study_trains_each_network_once_and_a_larger_one_only_the_new() {
    let mut results = BTreeMap::new();
    let stages = work_off(&study(3, 2), &mut results);
    let names = Vec::from_iter(stages.iter().map(|&(name, _)| name));
    assert_eq!(
        names,
        ["training", "fitting the referee", "predicting", "counting votes", "retraining", "scoring"]
    );
    // In each trial, one for RTQ and two strategies at two sizes. With no labels added, it is a member.
    assert_eq!(trained(&stages), [3, 0, 0, 0, 2 * 5, 0]);
    assert_eq!(trained(&work_off(&study(3, 3), &mut results)), [0, 5, 0]);
    assert_eq!(trained(&work_off(&study(3, 4), &mut results)), [0, 6, 0], "the fourth member is not there");
}

#[test]
fn the_work_of_later_stages_is_known_from_the_start() {
    let spec = study(3, 2);
    let foreseen = advance(&spec, |_| None).unwrap_err().later_work;
    let stages = work_off(&spec, &mut BTreeMap::new());
    assert_eq!(
        foreseen,
        stages[1..].iter().flat_map(|(_, tasks)| tasks).map(|it| it.steps * it.step_work).sum::<u64>()
    );
}
