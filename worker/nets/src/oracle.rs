//! Checks fused kernels against Burn's own operations on the CPU, layer by layer, forward and backward.
//!
//! The whole network's gradient is ill-conditioned: one rounding can flip a ReLU or a pooling window. So
//! the oracle starts every layer from what the kernels stored, which lets the tolerances be tight.

use burn::tensor::module::batch_norm_train;
use burn::tensor::{Device, FloatDType, Tensor};
use tutti_core::{Draws, FRAMES, FREQUENCIES, SPECTROGRAM_LEN};

use crate::layers::{EPSILON, FEATURES, LAYERS, Layer};
use crate::parameters::{self, read, upload};
use crate::trunk::plain;

/// What f32 may lose over a layer's sums.
pub const F32: f64 = 1e-4;
/// What one rounding to bf16 may lose.
const BF16: f64 = 1.0 / 256.0;

/// What goes into a pass forward and back.
pub struct Sample {
    pub spectrograms: Vec<f32>,
    pub trunk: Vec<f32>,
    pub of_features: Vec<f32>,
}

/// What kernels made of a [`Sample`].
#[derive(Clone, Default, PartialEq)]
pub struct Trace {
    pub features: Vec<f32>,
    pub statistics: Vec<f32>,
    pub gradients: Vec<f32>,
    /// Each layer's stored ReLU outputs, as `[clip][row][column][filter]`.
    pub activations: Vec<Vec<f32>>,
    /// The gradient of each layer's output after pooling, likewise.
    pub of_outputs: Vec<Vec<f32>>,
}

/// One result of one layer, beside the oracle's.
#[derive(Clone, Debug, thiserror::Error)]
#[error("layer {layer}'s {what} off by {error:.1e}, with {tolerance:.1e} allowed")]
pub struct Comparison {
    layer: usize,
    what: &'static str,
    /// The distance between the two, as a share of the oracle's length.
    error: f64,
    tolerance: f64,
}

impl Comparison {
    /// How much of the tolerance the error takes.
    pub fn share(&self) -> f64 {
        self.error / self.tolerance
    }

    /// A NaN does not pass.
    pub fn passes(&self) -> bool {
        self.share() < 1.0
    }
}

impl Sample {
    /// Noise as uneven as music's spectrum, and, as the second clip, silence, in which every pooling window
    /// is a tie.
    #[cfg(feature = "gpu")]
    pub fn noise(clips: usize) -> Self {
        let mut draws = Draws::new(0).of("spectrograms");
        let mut magnitude =
            |n| if n / SPECTROGRAM_LEN == 1 { 0.0 } else { 20.0 * draws.between(0.0, 1.0).powi(6) };
        Self::new((0..clips * SPECTROGRAM_LEN).map(&mut magnitude).collect())
    }

    /// With weights that take every path: under a negative gamma the least activation wins its window, and
    /// under a zero gamma all tie.
    pub fn new(spectrograms: Vec<f32>) -> Self {
        let mut draws = Draws::new(0);
        let mut trunk = parameters::initial(&draws.of("weights"), 1).trunk;
        for layer in &LAYERS {
            let (own, [_, biases, gammas, betas]) = (&mut trunk[layer.parameters()], layer.parts());
            own[biases.start..betas.end].iter_mut().for_each(|value| *value += draws.between(-0.2, 0.2));
            own[gammas.clone()].iter_mut().step_by(5).for_each(|gamma| *gamma = -*gamma);
            own[gammas].iter_mut().step_by(13).for_each(|gamma| *gamma = 0.0);
        }
        let features = spectrograms.len() / SPECTROGRAM_LEN * FEATURES;
        Self { spectrograms, trunk, of_features: (0..features).map(|_| draws.between(-1.0, 1.0)).collect() }
    }

    /// Its trunk, with these statistics and no head.
    #[cfg(feature = "gpu")]
    pub fn member(&self, statistics: Vec<f32>) -> tutti_store::Member {
        let weights = tutti_store::Parameters { trunk: self.trunk.clone(), head: Vec::new() };
        tutti_store::Member { weights, statistics, losses: Vec::new() }
    }

    pub fn clips(&self) -> usize {
        self.spectrograms.len() / SPECTROGRAM_LEN
    }

    /// Every result of every layer, from kernels whose products take operands of this type.
    pub fn compare(&self, trace: &Trace, operands: FloatDType) -> Vec<Comparison> {
        LAYERS.iter().flat_map(|layer| self.compare_layer(layer, trace, operands)).collect()
    }

    fn compare_layer(&self, layer: &Layer, trace: &Trace, operands: FloatDType) -> Vec<Comparison> {
        let mut comparisons = Vec::new();
        let mut note = |what, tolerance, error| {
            comparisons.push(Comparison { layer: layer.index + 1, what, error, tolerance })
        };
        let weights = flat(&self.trunk);
        let [kernel, bias, gamma, beta] = plain::split(layer, &weights).map(tracked);
        let activations = |layer: &Layer| self.channels_first(&trace.activations[layer.index], layer, [1, 1]);
        let of_output =
            |layer: &Layer| self.channels_first(&trace.of_outputs[layer.index], layer, layer.pool);
        let input = match layer.previous() {
            None => {
                upload(self.spectrograms.clone(), [self.clips(), 1, FRAMES, FREQUENCIES], &Device::flex())
            }
            Some(previous) => {
                let [_, _, gamma, beta] = plain::split(previous, &weights);
                plain::pool(previous, batch_norm_train(activations(previous), gamma, beta, EPSILON).output)
            }
        };
        let [of_kernel, of_bias, of_gamma, of_beta] = layer.split(&trace.gradients).map(flat);

        // Batch norm and pooling are f32 in any precision.
        let active = tracked(activations(layer));
        let normed = batch_norm_train(active.clone(), gamma.clone(), beta.clone(), EPSILON);
        let output = plain::pool(layer, normed.output);
        let all = (output.clone() * of_output(layer).autodiff()).sum().backward();
        let of_convolved = active.grad(&all).expect(TRACKED) * activations(layer).greater_elem(0.0).float();
        let (mean, variance) = trace.statistics[layer.statistics()].split_at(layer.filters);
        note("means are", F32, error(flat(mean), normed.mean));
        note("variances are", F32, error(flat(variance), normed.variance));
        note("gammas' gradient is", F32, error(of_gamma, gamma.grad(&all).expect(TRACKED)));
        note("betas' gradient is", F32, error(of_beta, beta.grad(&all).expect(TRACKED)));
        note("biases' gradient is", F32, error(of_bias, of_convolved.clone().sum_dims(&[3, 2, 0])));
        if layer.index + 1 == LAYERS.len() {
            note("features are", F32, error(flat(&trace.features), output.permute([0, 2, 3, 1])));
            note(
                "output's gradient is",
                BF16,
                error(flat(&trace.of_outputs[layer.index]), flat(&self.of_features)),
            );
        }

        let products = |operands| {
            let (input, kernel) = (tracked(input.clone()), tracked(kernel.clone().without_autodiff()));
            let convolved =
                plain::convolve(layer, input.clone(), kernel.clone(), bias.clone().detach(), operands);
            let all = (convolved.clone() * of_convolved.clone().autodiff()).sum().backward();
            let (of_kernel, of_input) = (kernel.grad(&all).expect(TRACKED), input.grad(&all).expect(TRACKED));
            (convolved.without_autodiff().clamp_min(0.0), of_kernel, of_input)
        };
        let exact = products(FloatDType::F32);
        // Where a sum nearly cancels, as over silence, a short float loses more than its own rounding. So the
        // measure is what the oracle loses in it.
        let tolerances = match operands {
            FloatDType::F32 => [F32; 3],
            _ => {
                let (rounded, exact) = (products(operands), exact.clone());
                [error(rounded.0, exact.0), error(rounded.1, exact.1), error(rounded.2, exact.2)]
                    .map(|lost| 2.0 * lost)
            }
        };
        note("activations are", tolerances[0], error(activations(layer), exact.0));
        note("kernel's gradient is", tolerances[1], error(of_kernel, exact.1));
        if let Some(previous) = layer.previous() {
            note("input's gradient is", tolerances[2], error(of_output(previous), exact.2));
        }
        comparisons
    }

    fn channels_first(&self, values: &[f32], layer: &Layer, pool: [usize; 2]) -> Tensor<4> {
        let shape = [self.clips(), layer.rows / pool[0], layer.columns / pool[1], layer.filters];
        upload(values.to_vec(), shape, &Device::flex()).permute([0, 3, 1, 2])
    }
}

const TRACKED: &str = "the sum depends on every tracked tensor";

fn tracked<const D: usize>(tensor: Tensor<D>) -> Tensor<D> {
    tensor.autodiff().require_grad()
}

fn flat(values: &[f32]) -> Tensor<1> {
    parameters::flat(values, &Device::flex())
}

/// The distance between two tensors, as a share of the second's length. NaN if either cannot be read.
pub fn error<const A: usize, const B: usize>(found: Tensor<A>, expected: Tensor<B>) -> f64 {
    read(found)
        .ok()
        .zip(read(expected).ok())
        .map_or(f64::NAN, |(found, expected)| distance(&found, &expected) / length(expected))
}

pub fn length(values: impl IntoIterator<Item = f32>) -> f64 {
    values.into_iter().map(|value| f64::from(value).powi(2)).sum::<f64>().sqrt()
}

pub fn distance(a: &[f32], b: &[f32]) -> f64 {
    assert_eq!(a.len(), b.len());
    length(a.iter().zip(b).map(|(a, b)| a - b))
}
