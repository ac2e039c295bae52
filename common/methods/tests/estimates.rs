//! The estimate's contract, and its edge cases.

use serde_json::json;
use tutti_methods::{DatasetEstimate, Error, Estimates, Estimator, Tally, estimate};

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
    estimate(&["no".into(), "yes".into()], &[("held".into(), calibration)], &[("new".into(), dataset)])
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
    let (range, eaq) = (estimates.datasets[0].range, estimates.calibration.lines[&Estimator::Eaq].unwrap());
    assert!((eaq.slope - 0.75 / 0.625).abs() < 1e-12);
    let expected = json!({
        "members": 4, "k": 1, "classes": ["no", "yes"], "estimator": "mcq",
        "datasets": [{
            "name": "new", "clips": 4, "bins": [1, 3, 0],
            "qualities": {"mcq": 0.25, "eaq": 0.65625},
            "estimates": {"mcq": 0.375, "eaq": eaq.slope * 0.65625},
            "estimate": 0.375, "range": range,
            "accuracy": null, "vote_accuracy": null, "baseline": null,
            "labelled": 0, "trained_on": 1, "calibrated_on": false, "predicted": [1, 3],
        }],
        "calibration": {
            "lines": {"mcq": {"slope": 1.5, "intercept": 0.0}, "eaq": {"slope": eaq.slope, "intercept": 0.0}},
            "points": [{
                "name": "held", "clips": 2, "qualities": {"mcq": 0.5, "eaq": 0.625},
                "accuracy": 0.75, "vote_accuracy": 0.5, "baseline": 1.0,
            }],
        },
    });
    assert_eq!(serde_json::to_value(&estimates).unwrap(), expected);
    assert_eq!(serde_json::from_value::<Estimates>(expected).unwrap(), estimates);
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
        let sets = [(String::new(), tally)];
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
    assert!(width(&one(validation(1000), validation(1000))) < 0.13);
    assert!(width(&one(validation(1000), validation(1))) > 0.35);
    assert!(width(&one(validation(1), validation(1000))) > 0.35);
    assert!(width(&one(validation(1000), unanimous(1))) > 0.7);
    // All agree and all are right, so the plain standard error would be 0.
    assert!(width(&one(tally(5, &[(3, 5, Some(1))]), unanimous(10_000))) > 0.4);
}

#[test]
fn range_spans_every_estimator() {
    let dataset = one(validation(1000), tally(5, &[(2000, 5, None), (8000, 4, None)]));
    let [mcq, eaq] = Estimator::ALL.map(|estimator| dataset.estimates[&estimator].unwrap());
    assert!(eaq - mcq > 0.5 && dataset.range[0] < mcq - 0.06 && eaq < dataset.range[1], "{dataset:?}");
}

#[test]
fn estimate_past_one_keeps_its_range() {
    let dataset = one(tally(5, &[(5000, 5, Some(1)), (5000, 4, Some(1))]), tally(5, &[(10_000, 5, None)]));
    assert_eq!((dataset.estimate, dataset.range[1]), (1.0, 1.0));
    assert!(dataset.range[0] < 0.94);
}

#[test]
fn eaq_stands_in_where_the_calibrations_mcq_is_zero() {
    let estimates = estimates(tally(5, &[(100, 4, Some(1))]), tally(5, &[(100, 5, None)])).unwrap();
    let dataset = &estimates.datasets[0];
    assert_eq!((estimates.estimator, dataset.estimates[&Estimator::Mcq]), (Estimator::Eaq, None));
    assert!((dataset.estimate - 0.8 / 0.65 * 0.75).abs() < 1e-12 && width(dataset) > 0.12, "{dataset:?}");
}

#[test]
fn eaq_stands_in_for_a_lone_members_agreement_with_itself() {
    let mut unsure = Tally::new(1, 2);
    unsure.add(&[0.5, 0.5], None);
    let estimates = estimates(tally(1, &[(3, 1, Some(1)), (1, 1, Some(0))]), unsure).unwrap();
    assert_eq!((estimates.estimator, estimates.datasets[0].estimate), (Estimator::Eaq, 0.5));
    let many = || tally(1, &[(10_000, 1, Some(1))]);
    assert_eq!(one(many(), many()).range, [0.0, 1.0]);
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
