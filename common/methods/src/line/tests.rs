//! The calibration rule, and the paper's results from its authors' own points.

use super::*;

const PAPER: [&str; 2] = [
    include_str!("../../tests/fixtures/paper_jamendo.csv"),
    include_str!("../../tests/fixtures/paper_fmac1.csv"),
];

/// For each training set, the twelve points as `[mcq, accuracy]` and as `[rtq, rtq_accuracy]`. The first
/// point of Jamendo's, and the second of FMA-C-1's, is that training set's own test set.
pub(crate) fn paper() -> [[Vec<[f64; 2]>; 2]; 2] {
    PAPER.map(|file| {
        let rows =
            csv::Reader::from_reader(file.as_bytes()).into_deserialize::<(String, f64, f64, f64, f64)>();
        let rows =
            rows.map(Result::unwrap).map(|(_, accuracy, mcq, of_rtq, rtq)| ([mcq, accuracy], [rtq, of_rtq]));
        let (mcq, rtq) = rows.unzip();
        [mcq, rtq]
    })
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = Vec::from_iter(values);
    values.iter().sum::<f64>() / values.len() as f64
}

fn in_points(errors: impl IntoIterator<Item = f64>) -> String {
    format!("{:.3}", 100.0 * mean(errors))
}

/// The errors on all the points that are not `chosen`.
fn errors_on_the_rest(line: Line, points: &[[f64; 2]], chosen: &[[f64; 2]]) -> Vec<f64> {
    points.iter().filter(|point| !chosen.contains(point)).map(|&[x, y]| (line.at(x) - y).abs()).collect()
}

#[test]
fn leave_one_out_errors_are_the_papers() {
    assert_eq!(paper().map(|[mcq, _]| in_points(leave_one_out(&mcq, Line::fit))), ["1.849", "1.273"]);
    // The paper frees RTQ's line though it slopes down, which the rule would not.
    assert_eq!(
        paper().map(|[_, rtq]| in_points(leave_one_out(&rtq, Line::least_squares))),
        ["7.022", "4.518"]
    );
}

#[test]
fn one_set_errors_are_the_papers() {
    let errors = [0, 1].map(|own| {
        let [mcq, rtq] = &paper()[own];
        // With one set, the paper takes RTQ as it is.
        [(Line::fit(&[mcq[own]]).unwrap(), mcq), (Line::fit_rtq(&[rtq[own]]), rtq)]
            .map(|(line, points)| in_points(errors_on_the_rest(line, points, &[points[own]])))
    });
    assert_eq!(errors, [["2.510", "12.602"], ["1.426", "21.708"]]);
}

#[test]
fn correlations_are_the_papers() {
    // The two regressions' slopes multiply to r².
    let correlation = |points: Vec<[f64; 2]>| {
        let swapped: Vec<_> = points.iter().map(|&[x, y]| [y, x]).collect();
        let [a, b] = [points, swapped].map(|points| Line::least_squares(&points).unwrap().slope);
        format!("{:.3}", (a * b).sqrt().copysign(a))
    };
    assert_eq!(paper().map(|both| both.map(correlation)), [["0.957", "-0.265"], ["0.976", "-0.498"]]);
}

#[test]
fn on_few_of_the_papers_sets_the_rule_beats_a_free_line() {
    let over_all_choices = |count: u32, fit: fn(&[[f64; 2]]) -> Option<Line>| {
        paper().map(|[mcq, _]| {
            in_points((0..1_u32 << 12).filter(|choice| choice.count_ones() == count).flat_map(|choice| {
                let chosen: Vec<_> = (0..12).filter(|n| choice >> n & 1 == 1).map(|n| mcq[n]).collect();
                errors_on_the_rest(fit(&chosen).unwrap(), &mcq, &chosen)
            }))
        })
    };
    assert_eq!(over_all_choices(1, Line::fit), ["2.897", "1.527"]);
    assert_eq!(over_all_choices(2, Line::fit), ["2.423", "1.322"]);
    assert_eq!(over_all_choices(2, Line::least_squares), ["6.705", "4.116"]);
    assert_eq!(over_all_choices(5, Line::fit), ["2.115", "1.167"]);
    assert_eq!(over_all_choices(5, Line::least_squares), ["2.384", "1.522"]);
}

#[test]
fn line_is_free_only_on_five_spread_sets_that_rise() {
    let fit = |qualities: &[f64], slope: f64| {
        Line::fit(&Vec::from_iter(qualities.iter().map(|&q| [q, 0.5 + slope * q]))).unwrap()
    };
    let free = fit(&[0.9, 0.5, 0.7, 0.6, 0.8], 0.4);
    assert!((free.slope - 0.4).abs() < 1e-12 && (free.intercept - 0.5).abs() < 1e-12, "{free:?}");
    assert_eq!(fit(&[0.5, 0.6, 0.7, 0.8], 0.4).intercept, 0.0);
    assert_eq!(fit(&[0.5, 0.6, 0.7, 0.8, 0.9], -0.4).intercept, 0.0);
    assert_eq!(fit(&[0.9, 0.901, 0.902, 0.903, 0.904], 0.4).intercept, 0.0);
    assert_eq!(fit(&[0.5, 0.9, 0.5, 0.9, 0.5, 0.9], 0.4).intercept, 0.0);
}

#[test]
fn lines_are_scikit_learns() {
    let [[mcq, _], _] = paper();
    let expected: [[f64; 2]; 2] = crate::fixtures::scipy("lines");
    for (line, [slope, intercept]) in
        [Line::through([0.0; 2], &mcq), Line::fit(&mcq)].into_iter().zip(expected)
    {
        let line = line.unwrap();
        assert!((line.slope - slope).abs() < 1e-12 && (line.intercept - intercept).abs() < 1e-12, "{line:?}");
    }
}

#[test]
fn equal_qualities_give_no_free_line() {
    assert_eq!(Line::least_squares(&[[0.1, 0.2], [0.1, 0.5], [0.1, 0.9]]), None);
}

#[test]
fn accuracy_is_kept_within_zero_and_one() {
    let line = Line { slope: 2.0, intercept: -0.5 };
    assert_eq!([0.0, 0.5, 1.0].map(|quality| line.at(quality)), [0.0, 0.5, 1.0]);
}
