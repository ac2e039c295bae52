//! Scales with round ticks.

use std::borrow::Borrow;

/// Maps values to percent of the way along an axis.
pub(crate) struct Axis {
    pub low: f64,
    pub high: f64,
    /// Each tick's value and label.
    pub ticks: Vec<(f64, String)>,
    logarithmic: bool,
}

impl Axis {
    /// An axis with the given ends and ticks.
    pub fn new(low: f64, high: f64, ticks: Vec<(f64, String)>) -> Self {
        Self { low, high, ticks, logarithmic: false }
    }

    /// For shares, in percent. It spans ten points or more, so that a trifle does not fill the picture.
    pub fn shares(values: impl IntoIterator<Item = f64>) -> Self {
        let [low, high] = extent(values);
        let pad = ((0.1 - (high - low)) / 2.0).max(0.01);
        let low = (low - pad).clamp(0.0, 0.9);
        Self::round(low, (high + pad).clamp(0.1, 1.0), |share| format!("{:.0}%", 100.0 * share))
    }

    /// For losses, which often fall by orders of magnitude. It is logarithmic when they do.
    pub fn losses(values: impl IntoIterator<Item = f64>) -> Self {
        let [low, high] = extent(values.into_iter().filter(|&loss| loss > 0.0));
        if high <= 100.0 * low {
            return Self::round(0.0, high, |loss| (loss as f32).to_string());
        }
        let (first, last) = (low.log10().floor() as i32, high.log10().ceil() as i32);
        let label =
            |power: i32| if power.abs() > 3 { format!("1e{power}") } else { 10_f32.powi(power).to_string() };
        let powers = (first..=last).rev().step_by((last - first) as usize / 8 + 1);
        let ticks = powers.map(|power| (10_f64.powi(power), label(power))).collect();
        Self { low: 10_f64.powi(first), high: 10_f64.powi(last), ticks, logarithmic: true }
    }

    /// For the whole numbers from `first` to `last`, with room for a bar at each and about `most` ticks.
    pub fn counts(first: usize, last: usize, most: usize) -> Self {
        let step = round_step(((last - first) as f64 / most as f64).max(1.0)) as usize;
        let ticks = (first..=last).filter(|count| count % step == 0).map(|n| (n as f64, n.to_string()));
        Self::new(first as f64 - 0.5, last as f64 + 0.5, ticks.collect())
    }

    /// The least span of about five round steps that holds `low` and `high`.
    pub fn round(low: f64, high: f64, label: impl Fn(f64) -> String) -> Self {
        let step = round_step((high - low) / 5.0);
        let (first, last) = ((low / step + SLACK).floor() as i32, (high / step - SLACK).ceil() as i32);
        let ticks = (first..=last).map(|tick| f64::from(tick) * step).map(|value| (value, label(value)));
        Self::new(f64::from(first) * step, f64::from(last) * step, ticks.collect())
    }

    /// Percent of the way along, to two decimals. A value beyond an end is put at that end.
    pub fn place(&self, value: impl Borrow<f64>) -> f64 {
        let scale = |value: f64| if self.logarithmic { value.ln() } else { value };
        let along = scale(value.borrow().clamp(self.low, self.high)) - scale(self.low);
        (10_000.0 * along / (scale(self.high) - scale(self.low))).round() / 100.0
    }
}

/// Keeps a rounding error from adding a whole tick.
const SLACK: f64 = 1e-9;

/// The least of 1, 2, 5, 10, 20, ... (or their tenths, and so on) that is `least` or more.
fn round_step(least: f64) -> f64 {
    let power = 10_f64.powf(least.log10().floor());
    power * [1.0, 2.0, 5.0].into_iter().find(|factor| factor + SLACK >= least / power).unwrap_or(10.0)
}

/// The least and greatest finite value, or 1 and 1 if there is none.
fn extent(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    let finite = values.into_iter().filter(|value| value.is_finite());
    finite.map(|value| [value; 2]).reduce(|[a, b], [c, d]| [a.min(c), b.max(d)]).unwrap_or([1.0; 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: &Axis) -> String {
        axis.ticks.iter().map(|(_, label)| label.as_str()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn shares_stay_within_all_and_nothing() {
        assert_eq!(labels(&Axis::shares([0.0, 1.0])), "0% 20% 40% 60% 80% 100%");
        assert_eq!(labels(&Axis::shares([0.78, 0.93])), "75% 80% 85% 90% 95%");
        assert_eq!(labels(&Axis::shares([1.0])), "90% 92% 94% 96% 98% 100%");
        assert_eq!(labels(&Axis::shares([0.0])), "0% 2% 4% 6% 8% 10%");
    }

    #[test]
    fn losses_over_many_decades_are_logarithmic() {
        assert_eq!(labels(&Axis::losses([0.69, 0.11])), "0 0.2 0.4 0.6 0.8");
        let axis = Axis::losses([0.69, 0.0002, 0.0, f64::INFINITY]);
        assert_eq!(labels(&axis), "1 0.1 0.01 0.001 1e-4");
        assert_eq!([0.0, 0.01, 1.0].map(|loss| axis.place(loss)), [0.0, 50.0, 100.0]);
    }

    #[test]
    fn counts_have_whole_ticks() {
        assert_eq!(labels(&Axis::counts(1, 1, 10)), "1");
        assert_eq!(labels(&Axis::counts(0, 4, 10)), "0 1 2 3 4");
        assert_eq!(labels(&Axis::counts(1, 200, 5)), "50 100 150 200");
    }
}
