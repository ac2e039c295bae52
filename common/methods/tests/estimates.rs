//! The estimate's contract, and its edge cases.

use serde_json::json;
use tutti_methods::{DatasetEstimate, Error, Estimates, Estimator, Evidence, Tally, Unlike, estimate};

/// Two classes. Each group is (clips, members that choose class 1, label); a member is 75% sure.
fn tally(members: usize, groups: &[(usize, usize, Option<u16>)]) -> Tally {
    let mut tally = Tally::new(members, 2);
    for &(clips, votes, label) in groups {
        let row = |member| if member < votes { [0.25, 0.75] } else { [0.75, 0.25] };
        let probabilities = Vec::from_iter((0..members).flat_map(row));
        (0..clips).for_each(|_| tally.add(&probabilities, label));
    }
    tally
}

/// Five members, `scale` times ten clips: MCQ 0.8 and accuracy 0.82.
fn validation(scale: usize) -> Tally {
    tally(5, &[(7 * scale, 5, Some(1)), (scale, 5, Some(0)), (2 * scale, 3, Some(1))])
}

fn estimates(calibration: Tally, dataset: Tally) -> Result<Estimates, Error> {
    estimate(
        &["no".into(), "yes".into()],
        &[Evidence::new("held", calibration)],
        &[Evidence::new("new", dataset)],
    )
}

fn one(calibration: Tally, dataset: Tally) -> DatasetEstimate {
    estimates(calibration, dataset).expect("both have clips").datasets.remove(0)
}

fn width(dataset: &DatasetEstimate) -> f64 {
    dataset.range[1] - dataset.range[0]
}

#[test]
fn json_has_the_documented_keys() {
    let mut dataset = tally(4, &[(1, 0, None), (3, 3, None)]);
    dataset.leave_out();
    let estimates = estimates(tally(4, &[(1, 4, Some(1)), (1, 2, Some(1))]), dataset).unwrap();
    let json = serde_json::to_value(&estimates).unwrap();
    assert_eq!(serde_json::from_value::<Estimates>(json.clone()).unwrap(), estimates);
    for (pointer, expected) in [
        ("/members", json!(4)),
        ("/k", json!(1)),
        ("/classes", json!(["no", "yes"])),
        ("/estimator", json!("saq")),
        ("/datasets/0/name", json!("new")),
        ("/datasets/0/clips", json!(4)),
        ("/datasets/0/bins", json!([1, 3, 0])),
        ("/datasets/0/predicted", json!([1, 3])),
        ("/datasets/0/qualities", json!({"saq": 0.5625, "mcq": 0.25, "eaq": 0.65625, "gde": 0.625})),
        ("/datasets/0/estimates/mcq", json!(0.375)),
        ("/datasets/0/estimates/doc", json!(0.78125)),
        ("/datasets/0/estimate", json["datasets"][0]["estimates"]["saq"].clone()),
        ("/datasets/0/accuracy", json!(null)),
        ("/datasets/0/vote_accuracy", json!(null)),
        ("/datasets/0/audit", json!(null)),
        ("/datasets/0/trained_on", json!(1)),
        ("/calibration/lines/mcq", json!({"slope": 1.5, "intercept": 0.0})),
        ("/calibration/points/0/accuracy", json!(0.75)),
        ("/calibration/points/0/vote_accuracy", json!(0.5)),
        ("/calibration/points/0/baseline", json!(1.0)),
    ] {
        assert_eq!(json.pointer(pointer), Some(&expected), "{pointer}");
    }
}

#[test]
fn tallies_and_estimates_survive_postcard() {
    let both = (validation(1), estimates(validation(1), validation(2)).unwrap());
    assert_eq!(
        postcard::from_bytes::<(Tally, Estimates)>(&postcard::to_stdvec(&both).unwrap()).unwrap(),
        both
    );
}

#[test]
fn bins_are_as_many_as_can_occur_and_k_scales_with_members() {
    for (members, classes, bins, k) in [
        (21, 2, 11, 4),
        (21, 10, 19, 4),
        (5, 10, 5, 1),
        (4, 2, 3, 1),
        (7, 3, 5, 1),
        (8, 2, 5, 2),
        (1, 2, 1, 1),
    ] {
        // The most disputed clip that there can be.
        let mut tally = Tally::new(members, classes);
        let votes =
            (0..members).flat_map(|member| (0..classes).map(move |c| f32::from(c == member % classes)));
        tally.add(&Vec::from_iter(votes), Some(0));
        let sets = [Evidence::new("", tally)];
        let estimates = estimate(&vec![String::new(); classes], &sets, &sets).unwrap();
        assert_eq!(estimates.datasets[0].bins, [vec![0; bins - 1], vec![1]].concat());
        assert_eq!(estimates.k, k);
    }
}

#[test]
fn eaq_takes_the_largest_mean_even_where_the_vote_differs() {
    let mut dataset = Tally::new(3, 2);
    dataset.add(&[0.625, 0.375, 0.625, 0.375, 0.0625, 0.9375], None);
    let dataset = one(tally(3, &[(1, 3, Some(1))]), dataset);
    assert_eq!((dataset.predicted, dataset.qualities[&Estimator::Eaq]), (vec![1, 0], 0.5625));
}

#[test]
fn labels_of_a_dataset_move_no_estimate() {
    let [none, right, wrong] =
        [None, Some(1), Some(0)].map(|label| one(validation(10), tally(5, &[(60, 5, label), (40, 4, None)])));
    assert_eq!([none.accuracy, right.accuracy, wrong.accuracy], [None, Some(1.0), Some(0.0)]);
    for other in [right, wrong] {
        assert_eq!(
            (&other.estimates, other.estimate, other.range),
            (&none.estimates, none.estimate, none.range)
        );
        assert_eq!((other.clips, other.labelled), (100, 60));
    }
}

#[test]
fn unlabelled_and_trained_on_clips_move_no_calibration() {
    let mut partly = validation(1);
    partly.add(&[0.4, 0.6, 0.4, 0.6, 0.4, 0.6, 0.6, 0.4, 0.6, 0.4], None);
    partly.leave_out();
    assert_eq!(estimates(partly, validation(3)), estimates(validation(1), validation(3)));
}

#[test]
fn few_clips_on_either_side_give_a_wide_range() {
    let unanimous = |clips| tally(5, &[(clips, 5, None)]);
    assert!(width(&one(validation(1000), validation(1000))) < 0.35);
    assert!(width(&one(validation(1000), validation(1))) > 0.5);
    assert!(width(&one(validation(1), validation(1000))) > 0.5);
    assert!(width(&one(validation(1000), unanimous(1))) > 0.7);
    // All agree and all are right, so the plain standard error would be 0.
    assert!(width(&one(tally(5, &[(3, 5, Some(1))]), unanimous(10_000))) > 0.4);
}

#[test]
fn dataset_is_flagged_by_its_agreement_or_its_sound() {
    let heard = |mut tally: Tally, centre: f32| {
        (0..1000).for_each(|clip| tally.hear(&[centre + [-1.0, 1.0][clip % 2]], true));
        tally
    };
    let (sure, split) = (|| tally(5, &[(1000, 5, Some(1))]), || tally(5, &[(1000, 3, Some(1))]));
    let [same, other, far] = [0.1, 0.4, 0.7].map(|centre| one(heard(sure(), 0.0), heard(sure(), centre)));
    assert_eq!([&same.unlike[..], &other.unlike, &far.unlike], [&[][..], &[], &[Unlike::Sound]]);
    assert!(same.estimate == far.estimate && same.range[0] > other.range[0]);
    assert_eq!(one(sure(), split()).unlike, [Unlike::Dissent]);
    assert_eq!(one(split(), sure()).unlike, [Unlike::Agreement]);

    let mut partly = heard(sure(), 0.0);
    (0..9000).for_each(|_| partly.hear(&[0.7], false));
    assert_eq!(one(partly, heard(sure(), 0.7)).unlike, [Unlike::Sound]);
}

#[test]
fn dataset_without_doubt_is_flagged_once_it_has_clips_enough_to_show_that() {
    let set = |sure: f32, clips| {
        let mut tally = Tally::new(2, 2);
        (0..clips).for_each(|_| tally.add(&[sure, 1.0 - sure].repeat(2), Some(0)));
        tally
    };
    let is_flagged = |(sure, clips)| one(set(0.95, 500), set(sure, clips)).unlike == [Unlike::Agreement];
    assert_eq!([(1.0, 300), (1.0, 100), (0.99, 300)].map(is_flagged), [true, false, false]);
}

#[test]
fn vote_gains_on_a_member_only_where_members_dissent() {
    let [sure, split] = [5, 3].map(|votes| one(validation(10), tally(5, &[(100, votes, None)])));
    // 3/5, less the (3/5)² + (2/5)² of a member.
    assert!(
        sure.vote_estimate == sure.estimate && (split.vote_estimate - split.estimate - 0.08).abs() < 1e-12
    );
}

#[test]
fn mcq_has_no_figure_where_it_is_zero_on_the_calibration() {
    let dataset = one(tally(5, &[(100, 4, Some(1))]), tally(5, &[(100, 5, None)]));
    assert_eq!(dataset.estimates[&Estimator::Mcq], None);
    assert!(dataset.estimate > 0.8);
}

#[test]
fn atc_stands_in_for_a_lone_members_agreement_with_itself() {
    let mut unsure = tally(1, &[(1, 1, None)]);
    unsure.add(&[0.5, 0.5], None);
    let estimates = estimates(tally(1, &[(3, 1, Some(1)), (1, 1, Some(0))]), unsure).unwrap();
    let dataset = &estimates.datasets[0];
    // Three in four of the clips that are as sure as the labelled ones, and none of the others.
    assert_eq!((estimates.estimator, dataset.estimate, dataset.range), (Estimator::Atc, 0.375, [0.0, 1.0]));
    assert!(dataset.vote_estimate == 0.375 && !dataset.estimates.contains_key(&Estimator::Gde));
}

#[test]
fn class_mix_recovers_a_change_of_proportions() {
    // Members recognise 90% of class 0, and 60% of class 1.
    let set = |no, yes: usize| tally(5, &[(no, 0, Some(0)), (no, 1, Some(0)), (2 * yes, 3, Some(1))]);
    for (no, yes) in [(10, 90), (100, 0), (0, 100)] {
        let dataset = one(set(50, 50), set(no, yes));
        // Members this poor move the reported mix a quarter of the way from their own choices.
        let expected = 0.25 * yes as f64 / 100.0 + 0.75 * (0.1 + 0.5 * yes as f64 / 100.0);
        assert!((dataset.class_mix[1] - expected).abs() < 2e-3, "{:?}", dataset.class_mix);
        assert!((dataset.estimates[&Estimator::Mix].unwrap() - dataset.accuracy.unwrap()).abs() < 2e-3);
    }
}

#[test]
fn shifts_fit_their_line_and_rtq_is_taken_as_it_is_until_five_sets_have_it() {
    // GDE is 1 - 0.4 d and accuracy 1 - 0.2 d, where d is the share of disputed clips.
    let set = |disputed: usize| tally(5, &[(10 - disputed, 5, Some(1)), (disputed, 4, Some(1))]);
    let held = |n: usize| Evidence {
        shifted: vec![("hiss".into(), set(7))],
        rtq: Some(0.9 - n as f64 / 10.0),
        ..Evidence::new("held", set(n))
    };
    let new = [Evidence { rtq: Some(0.3), ..Evidence::new("new", set(9)) }];
    for (sets, by_rtq) in [(1, 0.3), (4, 0.3), (5, 0.88)] {
        let estimates =
            estimate(&["no".into(), "yes".into()], &Vec::from_iter((0..sets).map(held)), &new).unwrap();
        let figure = |estimator| estimates.datasets[0].estimates[&estimator].unwrap();
        assert!(
            (figure(Estimator::Rtq) - by_rtq).abs() < 1e-9 && (figure(Estimator::Shifts) - 0.82).abs() < 1e-9
        );
        assert_eq!(estimates.calibration.shifted[0].name, "held, hiss");
    }
    let plain = one(validation(1), validation(1)).estimates;
    assert!(!plain.contains_key(&Estimator::Rtq) && !plain.contains_key(&Estimator::Shifts));
}

#[test]
fn what_cannot_be_measured_is_refused_by_name() {
    let refusal = |calibration, dataset| estimates(calibration, dataset).unwrap_err().to_string();
    let (mut trained_on, mut broken) = (Tally::new(5, 2), validation(1));
    (0..3).for_each(|_| trained_on.leave_out());
    for bad in [f32::NAN, f32::INFINITY, -0.1, 1.5] {
        broken.add(&[[0.5; 9].as_slice(), &[bad]].concat(), None);
    }
    assert_eq!(
        [
            refusal(validation(1), trained_on.clone()),
            refusal(trained_on, validation(1)),
            refusal(validation(1), Tally::new(5, 2)),
            refusal(tally(5, &[(9, 5, None)]), validation(1)),
            refusal(validation(1), broken),
            refusal(validation(1), tally(4, &[(9, 4, None)])),
        ],
        [
            r#"every clip of "new" was trained on (3 in all), so none is left to measure"#,
            r#"every clip of "held" was trained on (3 in all), so none is left to measure"#,
            r#""new" has no clips"#,
            r#"cannot calibrate on "held": it has no labelled clip that was not trained on"#,
            r#"the members' output is not a probability on 4 of the clips of "new""#,
            r#""new" was voted on with (4, 2) members and classes, where (5, 2) were expected"#,
        ]
    );
    assert_eq!(estimate(&[], &[], &[]), Err(Error::Uncalibrated));
}

/// Unanimous members. Each group is (clips, their class, the referee's, label).
fn refereed(members: usize, groups: &[(usize, u16, u16, u16)]) -> Tally {
    let mut tally = Tally::new(members, 2);
    for &(clips, choice, call, label) in groups {
        let probabilities = [[0.95, 0.05], [0.05, 0.95]][usize::from(choice)].repeat(members);
        (0..clips).for_each(|_| tally.add_called(&probabilities, Some(call), Some(label)));
    }
    tally
}

/// Members that are 90% right on either class, and a referee that is always right.
fn trusted(members: usize) -> Tally {
    refereed(members, &[(450, 0, 0, 0), (50, 1, 0, 0), (450, 1, 1, 1), (50, 0, 1, 1)])
}

#[test]
fn a_mistake_that_all_members_share_lowers_every_figure_and_is_flagged() {
    let all = estimates(trusted(3), refereed(3, &[(400, 0, 0, 0), (600, 1, 0, 0)])).unwrap();
    let found = &all.datasets[0];
    assert_eq!((all.estimator, &found.unlike[..]), (Estimator::Blend, &[Unlike::Referee][..]));
    let figures =
        [found.estimates[&Estimator::Saq].unwrap(), found.estimate, found.vote_estimate, found.class_mix[0]];
    assert_eq!(format!("{figures:.2?}"), "[0.91, 0.40, 0.40, 1.00]");
    assert!(found.range[0] < 0.4 && (0.65..0.7).contains(&found.range[1]), "{:?}", found.range);
}

#[test]
fn a_lone_member_is_judged_by_its_referee_if_that_is_any_good() {
    let guessing = refereed(1, &[(50, 0, 0, 0), (50, 0, 1, 0), (50, 1, 0, 1), (50, 1, 1, 1)]);
    let [good, bad] = [trusted(1), guessing]
        .map(|held| estimates(held, refereed(1, &[(4, 0, 0, 0), (6, 1, 0, 0)])).unwrap());
    assert_eq!([good.estimator, bad.estimator], [Estimator::Raq, Estimator::Atc]);
    assert!((good.datasets[0].estimate - 0.4).abs() < 1e-9);
}
