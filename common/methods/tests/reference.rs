//! Real predictions, from the ensemble that `fixtures/README.md` describes.

use tutti_methods::{Estimates, Estimator, Tally, estimate};

const MANUAL: &str = include_str!("../../../docs/estimates.md");
const MEMBERS: usize = 11;
const SETS: [(&str, &str); 4] = [
    ("validation", include_str!("fixtures/validation.csv")),
    ("indie", include_str!("fixtures/indie.csv")),
    ("jamendo", include_str!("fixtures/jamendo.csv")),
    ("instrumental", include_str!("fixtures/instrumental.csv")),
];

/// A clip's label, and each member's probability of singing.
type Clip = (u16, [f32; MEMBERS]);

fn sets() -> [Vec<Clip>; 4] {
    let clips =
        |file: &str| csv::Reader::from_reader(file.as_bytes()).deserialize().collect::<Result<_, _>>();
    SETS.map(|(_, file)| clips(file).expect("a well-formed fixture"))
}

/// Each set's tally, for the members whose bits are set in `chosen`.
fn tallies(sets: &[Vec<Clip>; 4], chosen: u32) -> [(String, Tally); 4] {
    std::array::from_fn(|set| {
        let mut tally = Tally::new(chosen.count_ones() as usize, 2);
        for (label, singing) in &sets[set] {
            let members = (0..MEMBERS).filter(|member| chosen >> member & 1 == 1);
            tally.add(&Vec::from_iter(members.flat_map(|m| [1.0 - singing[m], singing[m]])), Some(*label));
        }
        (SETS[set].0.into(), tally)
    })
}

fn estimates(calibration: &[(String, Tally)], datasets: &[(String, Tally)]) -> Estimates {
    estimate(&["nosing".into(), "sing".into()], calibration, datasets).expect("every set is labelled")
}

#[test]
fn figures_are_those_computed_in_python() {
    let tallies = tallies(&sets(), (1 << MEMBERS) - 1);
    let estimates = estimates(&tallies[..1], &tallies);
    assert_eq!(estimates.k, 2);
    for dataset in &estimates.datasets[1..] {
        let [low, high] = dataset.range.map(|end| 100.0 * end);
        assert!(
            MANUAL.contains(&format!("| {low:.1}% to {high:.1}% |")),
            "the manual should say {low} to {high}"
        );
    }
    let rows = estimates.datasets.iter().map(|d| {
        let (accuracy, vote) = (d.accuracy.unwrap(), d.vote_accuracy.unwrap());
        let [mcq, eaq] = Estimator::ALL.map(|e| d.qualities[&e]);
        let [by_mcq, by_eaq] = Estimator::ALL.map(|e| 100.0 * (d.estimates[&e].unwrap() - accuracy));
        format!("{accuracy:.4} {vote:.4} {mcq:.4} {eaq:.4} {by_mcq:+.1} {by_eaq:+.1}").replace("-0.0", "+0.0")
    });
    assert_eq!(
        Vec::from_iter(rows),
        [
            "0.9489 0.9790 0.8819 0.9462 +0.0 +0.0",
            "0.8616 0.9091 0.7898 0.9062 -1.2 +4.7",
            "0.8760 0.9104 0.7522 0.8953 -6.7 +2.2",
            "0.6895 0.7540 0.4355 0.7753 -22.1 +8.8",
        ]
    );
}

/// The table in docs/estimates.md. Every choice of members is an ensemble, and estimates each set that it is
/// not calibrated on.
#[test]
fn range_holds_the_accuracy_as_often_as_the_manual_says() {
    let sets = sets();
    let schemes: [(&str, &[usize]); 3] =
        [("`validation`", &[0b0001]), ("any one set", &[1, 2, 4, 8]), ("the other three", &[14, 13, 11, 7])];
    let mut table = Vec::new();
    for members in [11, 5, 3, 2] {
        let choices = (0..1_u32 << MEMBERS).filter(|chosen| chosen.count_ones() == members);
        let ensembles: Vec<_> = choices.map(|chosen| tallies(&sets, chosen)).collect();
        for (scheme, splits) in schemes {
            let mut cases = Vec::new();
            for (tallies, split) in
                ensembles.iter().flat_map(|tallies| splits.iter().map(move |s| (tallies, s)))
            {
                let side = |bit| {
                    Vec::from_iter((0..4).filter(|n| split >> n & 1 == bit).map(|n| tallies[n].clone()))
                };
                cases.extend(estimates(&side(1), &side(0)).datasets.iter().map(|dataset| {
                    let ([low, high], accuracy) = (dataset.range, dataset.accuracy.unwrap());
                    [(low..=high).contains(&accuracy).into(), high - low, (dataset.estimate - accuracy).abs()]
                }));
            }
            let [held, width, error] =
                [0, 1, 2].map(|n| 100.0 * cases.iter().map(|case| case[n]).sum::<f64>() / cases.len() as f64);
            table.push(format!(
                "| {members} | {scheme} | {} | {error:.1} | {held:.0}% | {width:.1} |",
                cases.len()
            ));
        }
    }
    let table = table.join("\n");
    assert!(MANUAL.contains(&table), "the manual should say\n{table}");
}
