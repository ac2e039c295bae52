//! An audit's draw and its interval.

use std::collections::BTreeSet;

use tutti_core::Draws;
use tutti_methods::{Audit, AuditDesign, Vote};

const MEMBERS: usize = 5;

/// Each group is (clips, members that choose class 1).
fn clips(groups: &[(usize, usize)]) -> Vec<Vec<f32>> {
    let clip =
        |votes| (0..MEMBERS).flat_map(|m| if m < votes { [0.25, 0.75] } else { [0.75, 0.25] }).collect();
    groups.iter().flat_map(|&(clips, votes)| vec![clip(votes); clips]).collect()
}

fn draw(clips: &[Vec<f32>], n: usize) -> (AuditDesign, Vec<usize>) {
    let votes: Vec<_> = clips.iter().map(|clip| Vote::of(clip, 2)).enumerate().collect();
    AuditDesign::draw(&votes, MEMBERS, n, &Draws::new(0))
}

/// `answer` is given a clip's place in the draw.
fn audit(clips: &[Vec<f32>], n: usize, answer: impl Fn(usize) -> Option<u16>) -> Option<Audit> {
    let (design, drawn) = draw(clips, n);
    let answers: Vec<_> =
        drawn.iter().enumerate().map(|(at, &clip)| (&clips[clip][..], answer(at))).collect();
    design.measure(&answers, 2)
}

#[test]
fn any_size_gives_that_many_distinct_clips_and_a_sound_interval() {
    let clips = clips(&[(40, 5), (1, 4), (3, 3), (9, 2), (2, 1), (20, 0)]);
    for n in 0..80 {
        let drawn = draw(&clips, n).1;
        assert_eq!([drawn.len(), BTreeSet::from_iter(&drawn).len()], [n.min(75); 2]);
        let found = audit(&clips, n, |_| Some(1));
        assert_eq!(found.is_some(), n > 0);
        if let Some(Audit { interval: [low, high], accuracy, .. }) = found {
            assert!(0.0 <= low && low <= accuracy && accuracy <= high && high <= 1.0, "{n}: {found:?}");
        }
    }
    assert_eq!(audit(&[], 10, |_| Some(1)), None);
}

#[test]
fn rare_class_is_drawn_and_keeps_its_true_weight() {
    let clips = clips(&[(5, 5), (995, 0)]);
    assert_eq!(draw(&clips, 30).1.iter().filter(|&&clip| clip < 5).count(), 2);
    assert!((audit(&clips, 30, |_| Some(0)).unwrap().accuracy - 0.995).abs() < 1e-12);
}

#[test]
fn larger_draw_holds_the_smaller_and_its_order_hides_the_strata() {
    let clips = clips(&[(500, 5), (100, 4), (50, 3), (350, 0)]);
    let [small, large] = [50, 120].map(|n| draw(&clips, n).1);
    assert!(small.iter().all(|clip| large.contains(clip)));
    assert!(large.windows(2).filter(|pair| (pair[0] < 500) != (pair[1] < 500)).count() > 40);
}

#[test]
fn faultless_sample_keeps_wilsons_width() {
    let [low, high] = audit(&clips(&[(100_000, 5)]), 30, |_| Some(1)).unwrap().interval;
    // scipy.stats.binomtest(30, 30).proportion_ci(method="wilson")
    assert!((low - 0.8865).abs() < 1e-4 && high == 1.0, "{low}");
}

#[test]
fn whole_dataset_leaves_no_doubt_but_the_unsure() {
    let clips = clips(&[(10, 4)]);
    let sure = audit(&clips, 10, |_| Some(1)).unwrap();
    let unsure = audit(&clips, 10, |at| (at > 0).then_some(1)).unwrap();
    let shown = |audit: Audit| format!("{} {:.2?} {:.2?}", audit.unsure, audit.interval, audit.vote_interval);
    assert_eq!([sure, unsure].map(shown), ["0 [0.80, 0.80] [1.00, 1.00]", "1 [0.74, 0.80] [0.90, 1.00]"]);
    assert!((unsure.accuracy - 0.8).abs() < 1e-9 && (unsure.vote_accuracy - 1.0).abs() < 1e-9, "{unsure:?}");
    assert_eq!(audit(&clips, 10, |_| None), None);
}
