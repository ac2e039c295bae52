//! Batch norm, as a few numbers for each channel.

use crate::layers::{EPSILON, Layer};

/// A layer's batch norm under known statistics: `activation * scale + shift`.
#[derive(Debug)]
pub struct Norm {
    pub scale: Vec<f32>,
    pub shift: Vec<f32>,
    pub mean: Vec<f32>,
    inverse_deviation: Vec<f64>,
}

/// The gradient that reaches an activation through the batch's statistics: `activation * slope + offset`.
pub struct Feedback {
    pub slope: Vec<f32>,
    pub offset: Vec<f32>,
}

impl Norm {
    /// `statistics` are the layer's own: means, then variances.
    pub fn new(layer: &Layer, trunk: &[f32], statistics: &[f32]) -> Self {
        let [_, _, gamma, beta] = layer.split(trunk);
        let (mean, variance) = statistics.split_at(layer.filters);
        let inverse_deviation: Vec<_> =
            variance.iter().map(|&v| (f64::from(v) + EPSILON).sqrt().recip()).collect();
        let scale: Vec<_> =
            gamma.iter().zip(&inverse_deviation).map(|(&g, d)| (f64::from(g) * d) as f32).collect();
        let shift = (0..layer.filters).map(|c| f64::from(beta[c]) - f64::from(mean[c]) * f64::from(scale[c]));
        Self {
            shift: shift.map(|shift| shift as f32).collect(),
            scale,
            mean: mean.to_vec(),
            inverse_deviation,
        }
    }

    /// Finishes the gradients of gamma and beta, and gives what they imply for the `count` activations of
    /// each channel. `sums` comes as the sums of `gradient * (activation - mean)`, then those of `gradient`.
    pub fn backward(&self, sums: &mut [f32], count: usize) -> Feedback {
        let (of_gamma, of_beta) = sums.split_at_mut(self.scale.len());
        let channel = |(c, of_gamma): (usize, &mut f32)| {
            *of_gamma = (f64::from(*of_gamma) * self.inverse_deviation[c]) as f32;
            let share = -f64::from(self.scale[c]) / count as f64;
            let slope = share * f64::from(*of_gamma) * self.inverse_deviation[c];
            (slope as f32, (share * f64::from(of_beta[c]) - slope * f64::from(self.mean[c])) as f32)
        };
        let (slope, offset) = of_gamma.iter_mut().enumerate().map(channel).unzip();
        Feedback { slope, offset }
    }
}
