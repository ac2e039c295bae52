//! Summing up values that change over time.

/// The mean over time of each of `width` values, then the standard deviation of each, from `[time][width]`.
pub fn summarise(frames: &[f32], width: usize) -> Vec<f32> {
    let count = (frames.len() / width).max(1) as f64;
    let mean_of = |term: &dyn Fn(usize, f64) -> f64| {
        let mut sums = vec![0.0; width];
        for frame in frames.chunks_exact(width) {
            sums.iter_mut().zip(frame).enumerate().for_each(|(at, (sum, &x))| *sum += term(at, x.into()));
        }
        sums.into_iter().map(|sum| sum / count).collect::<Vec<f64>>()
    };
    let means = mean_of(&|_, x| x);
    let deviations = mean_of(&|at, x| (x - means[at]).powi(2)).into_iter().map(f64::sqrt);
    means.iter().copied().chain(deviations).map(|value| value as f32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summary_is_the_means_then_the_population_deviations() {
        assert_eq!(summarise(&[1.0, 7.0, 5.0, 7.0], 2), [3.0, 7.0, 2.0, 0.0]);
        assert_eq!(summarise(&[], 1), [0.0, 0.0]);
    }
}
