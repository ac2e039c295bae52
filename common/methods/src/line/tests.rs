//! The calibration rule, and the paper's results from its authors' own points.

use super::*;
use crate::fixtures::{paper, scipy};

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

/// For each point, how far it lies from the line that `fit` gives for all the others, if it gives one.
fn leave_one_out(points: &[[f64; 2]], fit: impl Fn(&[[f64; 2]]) -> Option<Line>) -> Vec<f64> {
    let error = |(index, &[quality, accuracy]): (usize, &[f64; 2])| {
        let others = [&points[..index], &points[index + 1..]].concat();
        Some((fit(&others)?.at(quality) - accuracy).abs())
    };
    points.iter().enumerate().filter_map(error).collect()
}

#[test]
fn leave_one_out_errors_are_the_papers() {
    assert_eq!(paper().map(|[mcq, _]| in_points(leave_one_out(&mcq, Line::fit))), ["1.849", "1.273"]);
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
    let expected: [[f64; 2]; 2] = scipy("lines");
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
