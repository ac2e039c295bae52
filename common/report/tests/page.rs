//! report.html, for ensembles that are simulated. The pages stay in `target/tmp/`, to be looked at.

use tutti_core::Draws;
use tutti_methods::{Audit, Estimates, Evidence, Tally, Unlike, estimate};
use tutti_report::{Recording, Report, html};

/// Ensembles of so many members have a referee.
const REFEREED: usize = 7;

/// Each member is right on a clip with a chance that falls with the clip's and the dataset's difficulty.
fn tally(members: usize, classes: usize, difficulty: f32, clips: usize, labelled: usize) -> Tally {
    let (mut tally, mut draws) = (Tally::new(members, classes), Draws::new(difficulty.to_bits().into()));
    for clip in 0..clips {
        let label = draws.below(classes).min(draws.below(classes));
        let wrong = draws.between(0.0, 1.0).powf(1.0 / difficulty) * 0.8;
        let mut probabilities = vec![0.2 * wrong / classes as f32; members * classes];
        for member in probabilities.chunks_mut(classes) {
            let step = if draws.between(0.0, 1.0) < wrong { 1 + draws.below(classes - 1) } else { 0 };
            member[(label + step) % classes] += 1.0 - 0.2 * wrong;
        }
        probabilities.iter_mut().for_each(|p| *p = p.min(1.0));
        let call = (label + usize::from(wrong > 0.3)) % classes;
        tally.add_called(
            &probabilities,
            (members == REFEREED).then_some(call as u16),
            (clip < labelled).then_some(label as u16),
        );
    }
    tally
}

/// Of every three datasets one is labelled, one is not, and one is partly labelled and partly trained on.
fn estimates(name: &str, members: usize, classes: usize, points: usize, datasets: usize) -> Estimates {
    let named = |kind: &str, n: usize| format!("{}{kind} {n}", if n.is_multiple_of(4) { name } else { "" });
    let shift = |n| (format!("{name}shift {n}"), tally(members, classes, 0.08 + 0.02 * n as f32, 128, 128));
    let point = |n| Evidence {
        shifted: (0..10).map(shift).collect(),
        ..Evidence::new(named("validation", n), tally(members, classes, 0.07 + 0.03 * n as f32, 381, 381))
    };
    let dataset = |n: usize| {
        let mut tally = tally(members, classes, 0.11 + 0.05 * n as f32, 1200, [1200, 0, 90][n % 3]);
        (0..[0, 0, 17][n % 3]).for_each(|_| tally.leave_out());
        Evidence { rtq: (n == 1).then_some(0.8), ..Evidence::new(named("songs", n), tally) }
    };
    let classes: Vec<_> = (0..classes).map(|n| named("class", n)).collect();
    estimate(&classes, &Vec::from_iter((0..points).map(point)), &Vec::from_iter((0..datasets).map(dataset)))
        .expect("every set has clips")
}

fn page(file: &str, text: &str, estimates: &Estimates, epochs: usize) -> String {
    let mut draws = Draws::new(0);
    let mut curve =
        || (0..epochs).map(|e| draws.between(0.6, 0.8) / (1.0 + e as f32 / 4.0).powi(2)).collect();
    let losses: Vec<_> = (0..estimates.members).map(|_| curve()).collect();
    let provenance =
        [("Seed".into(), "0".into()), (format!("Trained on {text}"), format!("{text} 3fa9c01b77de"))];
    let notice = format!("{text}These data are synthetic.");
    let ensemble = &format!("{text}vocal");
    let page = html(&Report {
        ensemble,
        estimates,
        losses: &losses,
        recordings: &[vec![Recording {
            path: format!("{text}live/07.ogg"),
            clips: 40,
            disputed: 31,
            dissent: 0.27,
        }]],
        provenance: &provenance,
        notice: Some(&notice),
    });
    std::fs::write(format!("{}/{file}.html", env!("CARGO_TARGET_TMPDIR")), &page).expect("a writable folder");
    page
}

#[test]
fn estimate_range_and_true_accuracy_come_before_any_section() {
    let mut estimates = estimates("", 5, 2, 1, 3);
    estimates.datasets[2].accuracy = Some(0.9);
    estimates.datasets.iter_mut().for_each(|dataset| (dataset.estimate, dataset.range) = (0.9, [0.85, 0.97]));
    let first = &mut estimates.datasets[0];
    (first.estimate, first.range, first.accuracy) = (0.8712, [0.8, 0.9049], Some(0.7777));
    estimates.datasets[1].unlike = vec![Unlike::Dissent, Unlike::Sound];
    let (interval, vote_interval) = ([0.82, 0.93], [0.86, 0.97]);
    estimates.datasets[2].audit =
        Some(Audit { clips: 100, unsure: 2, accuracy: 0.885, interval, vote_accuracy: 0.93, vote_interval });
    let page = page("three", "", &estimates, 12);
    let mut rest = page.split("<h2>").next().unwrap();
    for text in [
        "synthetic",
        "songs 0",
        "1,200 clips",
        "87.1%",
        "80.0% to 90.5%",
        "77.8%",
        "out of range",
        "songs 1",
        "songs 2",
        "17 training clips left out",
        "82.0% to 93.0%",
        "on 90 clips",
        "songs 1</bdi></b> is unlike the calibration data: the members agree far less on it, and it sounds",
        "tutti audit",
        "100 clips, 2 of them unsure",
    ] {
        rest = rest.split_once(text).unwrap_or_else(|| panic!("{text:?} is missing or out of order")).1;
    }
    let sections: Vec<_> = page.split("<h2>").skip(1).filter_map(|rest| rest.split('<').next()).collect();
    assert_eq!(
        sections.join("; "),
        "Votes; Calibration; Class by class; The estimators side by side; Learning curves; \
         The most disputed recordings; What produced this; Method"
    );
    // On an axis from 75% to 100%.
    assert!(page.contains(r#"<circle class="accent" cx="48.48%" cy="50%""#));
}

#[test]
fn names_stay_text() {
    let name = r#""><script>alert('x')</script>&amp;"#;
    let page = page("markup", name, &estimates(name, 3, 2, 1, 1), 2);
    assert!(!page.contains("<script") && !page.contains("'x'"));
    assert!(page.contains("&#34;&#62;&#60;script&#62;alert(&#39;x&#39;)&#60;/script&#62;&#38;amp;songs 0"));
}

#[test]
fn page_fetches_nothing_and_is_the_same_each_time() {
    let name = "Field_recordings_from_the_northern_transect_March_2027_second_pass_resampled ";
    let [page, again] = [(); 2].map(|()| page("twelve", name, &estimates(name, 21, 10, 12, 12), 200));
    assert_eq!(page, again);
    for fetch in ["<script", "<link", "<img", "src=", "href=", "url(", "@import"] {
        assert!(!page.contains(fetch), "{fetch}");
    }
}

#[test]
fn every_shape_of_ensemble_draws_only_finite_numbers() {
    for (members, classes, points, datasets, epochs) in
        [(21, 2, 1, 1, 200), (1, 2, 1, 1, 1), (2, 40, 6, 2, 0), (5, 2, 2, 0, 3)]
    {
        let page = page(
            &format!("members{members}"),
            "",
            &estimates("", members, classes, points, datasets),
            epochs,
        );
        assert!(!page.contains("NaN") && !page.contains("inf"));
        assert_eq!(page.contains("Learning curves"), epochs > 0);
        assert_eq!(page.contains("No dataset has been estimated"), datasets == 0);
        assert_eq!(page.contains("31 others"), classes == 40);
    }
}

#[test]
fn estimator_without_a_line_says_so() {
    let mut split = Tally::new(2, 2);
    split.add(&[0.9, 0.1, 0.3, 0.7], Some(0));
    let sets = [Evidence::new("split", split)];
    let page = page("no-line", "", &estimate(&["a".into(), "b".into()], &sets, &sets).unwrap(), 3);
    assert!(page.contains("No line: accuracy does not rise with MCQ"));
    assert!(!page.contains("NaN"));
}

#[test]
fn a_blend_is_explained_with_the_share_of_each_line_and_the_referees_accuracy() {
    let mut blended = estimates("", REFEREED, 2, 1, 3);
    (blended.calibration.referee_weight, blended.calibration.points[0].referee_accuracy) =
        (Some(0.7), Some(0.9123));
    let [with, without] = [page("blend", "", &blended, 9), page("saq", "", &estimates("", 5, 2, 1, 3), 9)];
    for words in
        ["their referee (RAQ)", "RAQ (70% of the estimate)", "SAQ (30% of the estimate)", "<td>91.2%</td>"]
    {
        assert!(with.contains(words), "{words}");
    }
    assert!(without.contains("SAQ (the estimate)") && !without.to_lowercase().contains("referee"));
}

#[test]
fn precision_and_recall_are_shown_for_a_labelled_set() {
    let mut estimates = estimates("", 5, 2, 1, 0);
    let point = &mut estimates.calibration.points[0];
    (point.precision[1], point.recall[1]) = (Some(0.123), Some(0.045));
    assert!(page("classes", "", &estimates, 0).contains("<td>12.3%</td><td>4.5%</td>"));
}
