//! The forest and its loop, on clouds of points.

use std::collections::BTreeSet;

use tutti_core::Draws;
use tutti_methods::learning::{Features, Labelled, Learner, Problem, Setup, Start, TREES, simulate};

const WIDTH: usize = 9;

/// Each class is a cube of side 1, moved by `apart` from the one before along the first three features.
fn clouds(classes: &[u16], apart: f32) -> Features {
    let mut draws = Draws::new(3);
    let cells = classes.iter().flat_map(|&class| (0..WIDTH).map(move |at| if at < 3 { class } else { 0 }));
    Features::new(WIDTH, cells.map(|class| draws.between(0.0, 1.0) + apart * f32::from(class)).collect())
}

fn one_in(every: usize, clips: usize) -> Vec<u16> {
    (0..clips).map(|row| u16::from(row % every == 0)).collect()
}

fn labels(classes: &[u16]) -> Vec<Labelled> {
    classes.iter().copied().enumerate().collect()
}

fn problem<'a>(features: &'a Features, classes: &[u16], groups: &'a [usize], start: &[u16]) -> Problem<'a> {
    let names: Vec<_> = BTreeSet::from_iter(classes).into_iter().map(|class| format!("c{class}")).collect();
    let (positive, start) = ((names.len() == 2).then_some(1), Start::OneOf(start.into()));
    Problem {
        name: "clouds".into(),
        classes: names,
        positive,
        features,
        labelled: labels(classes),
        groups,
        start,
    }
}

#[test]
fn next_clip_is_the_one_of_least_mean_probability() {
    let classes = one_in(2, 400);
    let features = clouds(&classes, 0.4);
    let turn = Learner { features: &features, classes: 2, seed: 0 }
        .turn(&labels(&classes[..40]), &Vec::from_iter(40..400));
    assert_eq!(BTreeSet::from_iter(turn.order.clone()), (40..400).collect());
    let probabilities = turn.forest.unwrap().probabilities(&features, &turn.order);
    let confidence = |trees: &[f32]| (trees.iter().step_by(2).sum::<f32>() / TREES as f32 - 0.5).abs();
    let confidences: Vec<_> = probabilities.chunks(2 * TREES).map(confidence).collect();
    assert!(confidences.windows(2).all(|pair| pair[0] <= pair[1] + 1e-6));
    assert!(confidences[0] < 0.02 && confidences[359] > 0.45);
}

#[test]
fn turn_depends_on_the_seed_and_not_on_threads_or_the_order_of_labels() {
    let classes = one_in(3, 300);
    let (features, mut labelled) = (clouds(&classes, 0.3), labels(&classes[..60]));
    let turn = |threads, seed, labelled: &[Labelled]| {
        let learner = Learner { features: &features, classes: 2, seed };
        let threads = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        threads.install(|| learner.turn(labelled, &Vec::from_iter(60..300)))
    };
    let first = turn(1, 0, &labelled);
    labelled.reverse();
    assert!(turn(3, 0, &labelled) == first);
    assert!(turn(1, 1, &labelled).forest != first.forest);
}

#[test]
fn with_one_class_labelled_an_unlike_clip_is_asked_about() {
    let classes = one_in(8, 400);
    let features = clouds(&classes, 30.0);
    for seed in 0..10 {
        let turn = Learner { features: &features, classes: 2, seed }.turn(&[(1, 0)], &Vec::from_iter(2..400));
        assert_eq!((turn.forest, classes[turn.order[0]]), (None, 1), "seed {seed}");
    }
}

#[test]
fn asking_finds_a_rare_class_sooner_than_random_sampling_from_every_start() {
    let (classes, groups) = (one_in(25, 1500), Vec::from_iter(0..1500));
    let features = clouds(&classes, 0.8);
    for start in [&[0, 1][..], &[1], &[]] {
        let setup = Setup { queries: 40, trials: 5, seed: 0 };
        let found = simulate(&problem(&features, &classes, &groups, start), setup).unwrap();
        let [active, random] =
            [&found.active, &found.random].map(|it| (it.f_measure[40], it.positives[40].unwrap()));
        assert!(
            active.0 > 0.9 && 1.0 - active.0 < (1.0 - random.0) / 3.0,
            "from {start:?}: {active:?} {random:?}"
        );
        assert!(active.1 > 0.2 && random.1 < 0.1, "from {start:?}: {active:?} {random:?}");
        assert!(found.reference > 0.9);
        assert_eq!(
            (found.start, found.reference_labels, &found.clips[..]),
            (start.len(), 800, &[1440, 60][..])
        );
    }
}

#[test]
fn several_classes_are_learnt_from_no_labels_and_no_test_clip_is_asked_about() {
    let classes: Vec<_> = (0..150).map(|row| row % 5).collect();
    let (features, groups) = (clouds(&classes, 1.5), Vec::from_iter(0..150));
    let setup = Setup { queries: 1000, trials: 2, seed: 0 };
    let found = simulate(&problem(&features, &classes, &groups, &[]), setup).unwrap();
    assert!(found.active.f_measure[0] == 0.0 && found.active.f_measure[25] > 0.9, "{:?}", found.active);
    assert_eq!(found.active.positives, [None; 81]);
    for trial in &found.trials {
        for asked in [&trial.active, &trial.random] {
            assert_eq!(BTreeSet::from_iter(&asked.rows), BTreeSet::from_iter(&trial.pool));
            assert_eq!(asked.f_measure[80], trial.reference);
        }
        assert!(trial.test.len() == 50 && trial.test.iter().all(|row| !trial.pool.contains(row)));
    }
}

#[test]
fn class_that_lies_in_one_group_is_refused() {
    let (classes, groups) = (one_in(10, 100), Vec::from_iter((0..100).map(|row| row % 10)));
    let features = clouds(&classes, 1.0);
    let error =
        simulate(&problem(&features, &classes, &groups, &[0, 1]), Setup { queries: 1, trials: 1, seed: 0 });
    assert!(error.unwrap_err().to_string().starts_with("\"c1\" is too rare to simulate: it labels 10 "));
}
