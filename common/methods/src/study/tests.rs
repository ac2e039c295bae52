//! The paper's figures from its authors' own points, and the sweep against counting each size apart.

use tutti_core::Draws;

use super::*;
use crate::Vote;
use crate::fixtures::paper;

fn roles(count: usize, own: usize) -> Vec<Role> {
    (0..count).map(|at| if at == own { Role::Own } else { Role::Other }).collect()
}

#[test]
fn the_authors_points_give_the_papers_errors_and_correlations() {
    let figures = [0, 1].map(|own| {
        let [mcq, rtq] = &paper()[own];
        [(Method::Mcq, mcq), (Method::Rtq, rtq)].map(|(method, points)| {
            let fit = Fit::new(method, &roles(12, own), points);
            let [many, one] = [fit.leave_one_out, fit.one_set].map(|error| 100.0 * error.unwrap());
            format!("{many:.3} {one:.3} {:.3}", fit.correlation.unwrap())
        })
    });
    assert_eq!(
        figures,
        [["1.849 2.510 0.957", "7.022 12.602 -0.265"], ["1.273 1.426 0.976", "4.518 21.708 -0.498"]]
    );
}

#[test]
fn an_unseen_dataset_moves_no_line() {
    let points = [[0.5, 0.5], [0.75, 0.625], [1.0, 0.75], [0.25, 0.875]];
    let fit = Fit::new(Method::Mcq, &[Role::Own, Role::Other, Role::Other, Role::Unseen], &points);
    let without = Fit::new(Method::Mcq, &roles(3, 0), &points[..3]);
    assert_eq!(
        (fit.line, fit.correlation, fit.one_set),
        (without.line, without.correlation, without.one_set)
    );
    assert_eq!([fit.leave_one_out, fit.unseen, fit.unseen_one_set], [Some(0.0), Some(0.5), Some(0.625)]);
    assert_eq!(without.unseen, None);
}

#[test]
fn too_few_or_equal_datasets_give_no_figure() {
    let two = Fit::new(Method::Mcq, &roles(2, 0), &[[0.5, 0.5], [0.75, 0.5]]);
    assert_eq!([two.leave_one_out, two.correlation, two.one_set], [None, None, Some(0.25)]);
    // Three tenths do not add up exactly, so their mean is not quite any of them.
    let equal = Fit::new(Method::Mcq, &roles(3, 0), &[[0.1, 0.5], [0.1, 0.6], [0.1, 0.9]]);
    assert_eq!((equal.line, equal.leave_one_out, equal.correlation), (None, None, None));
}

/// Clips on which each of 7 members is right with a chance that varies from clip to clip, around `skill`.
fn clips(seed: u64, skill: f32) -> Vec<(Vec<f32>, u16)> {
    let mut draws = Draws::new(seed);
    let clip = |_| {
        let (label, ease) = (draws.below(3), draws.between(0.0, skill));
        let row = |at: usize| draws.between(0.0, 1.0) + if at % 3 == label { ease } else { 0.0 };
        ((0..7 * 3).map(row).collect(), label as u16)
    };
    (0..200).map(clip).collect()
}

fn sweep(clips: &[(Vec<f32>, u16)]) -> Sweep {
    let mut sweep = Sweep::default();
    clips.iter().for_each(|(probabilities, label)| sweep.add(probabilities, 3, *label));
    sweep
}

#[test]
fn a_sweep_is_the_vote_of_each_size_of_ensemble() {
    let clips = clips(0, 1.0);
    let sweep = sweep(&clips);
    for (members, k) in (1..=7).flat_map(|members| (1..=5).map(move |k| (members, k))) {
        let agreed =
            clips.iter().filter(|(all, _)| members - (Vote::of(&all[..members * 3], 3).votes as usize) < k);
        let right = clips.iter().flat_map(|(all, label)| {
            all.chunks(3).take(members).filter(move |row| Vote::of(row, 3).class == *label)
        });
        let expected = [agreed.count() as f64 / 200.0, right.count() as f64 / (200 * members) as f64];
        assert_eq!(sweep.point(members, k), expected, "{members} members, k = {k}");
    }
    assert_eq!(sweep.ks(7), 1..5);
}

#[test]
fn k_and_members_are_chosen_on_the_training_splits_alone() {
    let sweeps = |seed: u64| Vec::from_iter((1..=4).map(|n| sweep(&clips(seed + n, n as f32 / 2.0))));
    let (roles, trains) = (roles(4, 0), sweeps(0));
    let choice = Choice::new(&roles, &sweeps(10), &trains);
    assert_eq!(choice.chosen, Choice::new(&roles, &sweeps(20), &trains).chosen);

    let (members, k) = choice.chosen.unwrap();
    let points = Vec::from_iter(trains.iter().map(|sweep| sweep.point(members, k)));
    let least = Fit::new(Method::Mcq, &roles, &points).leave_one_out;
    assert!(choice.by_k.iter().chain(&choice.by_members).all(|setting| setting.train_leave_one_out >= least));
    assert_eq!(Choice::new(&roles, &sweeps(10), &trains[..2]).chosen, None);
}

#[test]
fn the_standard_error_is_that_of_a_sample() {
    let point =
        |accuracies: &[f64]| Retrained { strategy: Strategy::Bins, labels: 1, accuracies: accuracies.into() };
    assert_eq!((point(&[0.5, 0.75]).accuracy(), point(&[0.5, 0.75]).standard_error()), (0.625, Some(0.125)));
    assert_eq!(point(&[0.5]).standard_error(), None);
}
