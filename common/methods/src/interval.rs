//! Wilson's interval, for means of values that lie in [0, 1].

/// Normal deviates that enclose 90%.
pub(crate) const Z_90: f64 = 1.644_853_626_951_472_2;
/// Normal deviates that enclose 95%.
pub(crate) const Z_95: f64 = 1.959_963_984_540_054;
/// Normal deviates that enclose 99%.
pub(crate) const Z_99: f64 = 2.575_829_303_548_900_4;

/// Wilson's interval for a share of some clips. It serves any mean of values in [0, 1], whose variance is no larger.
pub(crate) fn wilson(share: f64, clips: f64, z: f64) -> [f64; 2] {
    score(share, share * (1.0 - share), clips, z)
}

/// The means that a sample's `mean` lies within `z` standard errors of, each by its own variance.
///
/// A lower mean is taken to come from values of 0 that the sample missed, and a higher one from values of 1.
/// That is the worst case, and it keeps the interval wide when a few clips all agree. For values that are
/// all 0 or 1, this is Wilson's interval.
pub(crate) fn score(mean: f64, variance: f64, size: f64, z: f64) -> [f64; 2] {
    let pull = z * z / size;
    // Moving a share of the values to a bound that is `room` away shifts the mean by d, and makes the variance
    // variance + d (room - variance / room) - d². The interval ends where d² is `pull` times that.
    let reach = |room: f64| {
        if room <= 0.0 {
            return 0.0;
        }
        let slope = pull * (room - variance / room);
        ((slope + (slope * slope + 4.0 * (1.0 + pull) * pull * variance).sqrt()) / (2.0 + 2.0 * pull))
            .min(room)
    };
    [mean - reach(mean), mean + reach(1.0 - mean)]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::scipy;

    #[test]
    fn wilson_is_scipys() {
        let cases: Vec<[f64; 6]> = scipy("wilson");
        for [right, clips, ends @ ..] in cases {
            let found = [Z_90, Z_95].map(|z| wilson(right / clips, clips, z));
            assert!(
                found.as_flattened().iter().zip(ends).all(|(a, b)| (a - b).abs() < 1e-12),
                "{right} of {clips}"
            );
        }
    }

    #[test]
    fn ends_are_where_the_score_test_turns() {
        // Half the values are 0.6 and half 1.
        let [low, high] = score(0.8, 0.04, 30.0, Z_95);
        for (end, bound) in [(low, 0.0), (high, 1.0)] {
            let moved = (end - 0.8) / (bound - 0.8);
            let variance = (1.0 - moved) * 0.68 + moved * bound - end * end;
            assert!(((end - 0.8).abs() / (variance / 30.0).sqrt() - Z_95).abs() < 1e-9);
        }
    }
}
