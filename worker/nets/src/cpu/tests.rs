//! Each fused block against the oracle, forward and backward.
//!
//! The whole network's gradient is ill-conditioned: one rounding can flip a ReLU or a pooling window. So
//! the oracle starts every block from what the kernels stored, which lets the tolerances be tight.

use burn::tensor::module::batch_norm_train;
use burn::tensor::{Device, Tensor};
use tutti_core::{FRAMES, FREQUENCIES, Precision, SPECTROGRAM_LEN};

use super::kernels::Kernels;
use super::norm::Norm;
use super::passes::Activations;
use super::{InstructionSet, Training};
use crate::layers::{EPSILON, FEATURES, LAYERS, Layer, TRUNK_LEN};
use crate::parameters::{read, upload};
use crate::tests::{CLIPS, MEMBER, distance, length, uniform};
use crate::trunk::plain;

/// What f32 may lose over a layer's sums.
const F32: f64 = 1e-4;
/// What one rounding to bf16 may lose.
const BF16: f64 = 1.0 / 256.0;

/// The first `filters` of every `stride` stored values, as `[clip][filter][row][column]`.
fn load(kernels: &dyn Kernels, words: &[f32], [rows, columns, stride, filters]: [usize; 4]) -> Tensor<4> {
    let layer = LAYERS.iter().find(|layer| layer.filters == stride && layer.pool == [1, 1]).unwrap();
    let mut norm = Norm::new(layer, &MEMBER.weights.trunk, &MEMBER.statistics[layer.statistics()]);
    (norm.scale, norm.shift) = (vec![1.0; stride], vec![0.0; stride]);
    let clips = words.len() / kernels.words(rows * columns * stride);
    let mut values = vec![0.0; clips * rows * columns * stride];
    kernels.read_outputs(Activations { layer, words, norm: &norm }, &mut values);
    upload(values, [clips, rows, columns, stride], &Device::flex())
        .narrow(3, 0, filters)
        .permute([0, 3, 1, 2])
}

fn activations(training: &Training, layer: &'static Layer) -> Tensor<4> {
    let shape = [layer.rows, layer.columns, layer.filters, layer.filters];
    load(&*training.kernels, training.activations(layer).words, shape)
}

fn gradient(training: &Training, layer: &Layer) -> Tensor<4> {
    let gradient = training.gradient(layer);
    let shape = [layer.rows / layer.pool[0], layer.columns / layer.pool[1], gradient.stride, layer.filters];
    load(&*training.kernels, gradient.words, shape)
}

/// The distance between two tensors, as a share of the second's length.
fn error<const A: usize, const B: usize>(found: Tensor<A>, expected: Tensor<B>) -> f64 {
    let expected = read(expected).unwrap();
    distance(&read(found).unwrap(), &expected) / length(expected)
}

fn tracked<const D: usize>(tensor: Tensor<D>) -> Tensor<D> {
    tensor.autodiff().require_grad()
}

fn check_blocks(set: InstructionSet, precision: Precision, spectrograms: &[f32]) {
    let (clips, device) = (spectrograms.len() / SPECTROGRAM_LEN, Device::flex());
    // Every fifth gamma is already negative. Under a zero gamma, every pooling window is a tie.
    let mut trunk = MEMBER.weights.trunk.clone();
    for layer in &LAYERS {
        trunk[layer.parameters()][layer.parts()[2].clone()]
            .iter_mut()
            .step_by(13)
            .for_each(|gamma| *gamma = 0.0);
    }
    let weights = upload(trunk.clone(), [TRUNK_LEN], &device);
    let flat = |values: &[f32]| upload(values.to_vec(), [values.len()], &device);

    let mut training = Training::new(set.kernels(precision), clips).unwrap();
    let (features, statistics) = training.forward(spectrograms, &trunk);
    let of_features: Vec<_> = (0..clips * FEATURES).map(|n| uniform(1, n) as f32).collect();
    let mut gradients = training.start_backward(&of_features);

    for layer in LAYERS.iter().rev() {
        let check = |what, tolerance: f64, error: f64| {
            assert!(error < tolerance, "{set}, {precision}, layer {}, {what}: {error:.1e}", layer.index + 1);
        };
        let [kernel, bias, gamma, beta] = plain::split(layer, &weights).map(tracked);
        let input = match layer.previous() {
            None => upload(spectrograms.to_vec(), [clips, 1, FRAMES, FREQUENCIES], &device),
            Some(previous) => {
                let [_, _, gamma, beta] = plain::split(previous, &weights);
                let normed = batch_norm_train(activations(&training, previous), gamma, beta, EPSILON);
                plain::pool(previous, normed.output)
            }
        };
        let (active, of_output) = (activations(&training, layer), gradient(&training, layer));
        training.backward_layer(layer, spectrograms, &mut gradients);
        let [of_kernel, of_bias, of_gamma, of_beta] = layer.split(&gradients).map(flat);

        // Batch norm and pooling are f32 in either precision.
        let tracked_active = tracked(active.clone());
        let normed = batch_norm_train(tracked_active.clone(), gamma.clone(), beta.clone(), EPSILON);
        let output = plain::pool(layer, normed.output);
        let all = (output.clone() * of_output.clone().autodiff()).sum().backward();
        let of_convolved = tracked_active.grad(&all).unwrap() * active.clone().greater_elem(0.0).float();
        let (mean, variance) = statistics[layer.statistics()].split_at(layer.filters);
        check("means", F32, error(flat(mean), normed.mean));
        check("variances", F32, error(flat(variance), normed.variance));
        check("gamma's gradient", F32, error(of_gamma, gamma.grad(&all).unwrap()));
        check("beta's gradient", F32, error(of_beta, beta.grad(&all).unwrap()));
        check("bias's gradient", F32, error(of_bias, of_convolved.clone().sum_dims(&[3, 2, 0])));
        if layer.index + 1 == LAYERS.len() {
            check("features", F32, error(flat(&features), output.permute([0, 2, 3, 1])));
            check("their gradient", BF16, error(of_output.permute([0, 2, 3, 1]), flat(&of_features)));
        }

        let products = |precision| {
            let (input, kernel) = (tracked(input.clone()), tracked(kernel.clone().without_autodiff()));
            let convolved =
                plain::convolve(layer, input.clone(), kernel.clone(), bias.clone().detach(), precision);
            let all = (convolved.clone() * of_convolved.clone().autodiff()).sum().backward();
            (
                convolved.without_autodiff().clamp_min(0.0),
                kernel.grad(&all).unwrap(),
                input.grad(&all).unwrap(),
            )
        };
        let exact = products(Precision::F32);
        // Where a sum nearly cancels, as over silence, bf16 loses more than its own rounding. So the measure
        // is what the oracle loses in bf16.
        let tolerances = match precision {
            Precision::F32 => [F32; 3],
            Precision::Bf16 => {
                let (rounded, exact) = (products(precision), exact.clone());
                [error(rounded.0, exact.0), error(rounded.1, exact.1), error(rounded.2, exact.2)]
                    .map(|lost| 2.0 * lost)
            }
        };
        check("activations", tolerances[0], error(active, exact.0));
        check("kernel's gradient", tolerances[1], error(of_kernel, exact.1));
        if let Some(previous) = layer.previous() {
            check("input's gradient", tolerances[2], error(gradient(&training, previous), exact.2));
        }
    }
}

/// Two tones and silence, in which every pooling window is a tie. Three clips leave a short last strip.
fn three_clips() -> Vec<f32> {
    [&CLIPS[..SPECTROGRAM_LEN], &[0.0; SPECTROGRAM_LEN], &CLIPS[3 * SPECTROGRAM_LEN..]].concat()
}

#[test]
fn f32_blocks_match_the_oracle() {
    for set in InstructionSet::available() {
        check_blocks(set, Precision::F32, &three_clips());
    }
}

#[test]
fn bf16_blocks_match_the_oracle() {
    for set in InstructionSet::available() {
        check_blocks(set, Precision::Bf16, &three_clips());
    }
}

#[test]
fn blocks_match_the_oracle_on_one_clip_and_on_many() {
    let set = InstructionSet::available()[0];
    check_blocks(set, Precision::Bf16, &CLIPS[..SPECTROGRAM_LEN]);
    // Enough for several strips in a chunk of the early layers, and for several chunks in the late ones.
    let many: Vec<_> = CLIPS
        .iter()
        .cycle()
        .zip(0..17 * SPECTROGRAM_LEN)
        .map(|(v, n)| v + uniform(2, n).abs() as f32)
        .collect();
    check_blocks(set, Precision::Bf16, &many);
}

#[test]
fn bf16_rounds_to_the_nearest_on_every_set() {
    let values: Vec<_> =
        (0..4096).map(|n| (uniform(3, n) * 10f64.powf(20.0 * uniform(4, n))) as f32).collect();
    let nearest: Vec<_> = values.iter().map(|&value| burn::tensor::bf16::from_f32(value).to_f32()).collect();
    for set in InstructionSet::available() {
        let kernels = set.kernels(Precision::Bf16);
        let mut words = vec![0.0; kernels.words(values.len())];
        kernels.store(&values, &mut words);
        let stored = load(&*kernels, &words, [1, 64, 64, 64]).permute([0, 2, 3, 1]);
        assert!(read(stored).unwrap() == nearest, "{set}");
    }
}

#[test]
fn variance_survives_a_mean_far_above_the_spread() {
    let values: Vec<_> = (0..512 * 64).map(|n| if n / 64 % 2 == 0 { 1000.125 } else { 1000.375 }).collect();
    for set in InstructionSet::available() {
        let (kernels, mut words, mut moments) = (set.kernels(Precision::F32), values.clone(), [0.0; 128]);
        kernels.store(&values, &mut words);
        kernels.sum_moments(&words, 512, &mut moments);
        let variance = moments[64] / 512.0 - (moments[0] / 512.0).powi(2);
        assert!((variance / (0.125 * 0.125) - 1.0).abs() < F32, "{set}: {variance}");
    }
}

#[test]
fn a_limit_leaves_the_fastest_set_that_is_not_beyond_it() {
    let best = |limit: &str| InstructionSet::best_up_to(limit).map(|set| set.to_string());
    for set in InstructionSet::available().iter().map(ToString::to_string) {
        assert_eq!(best(&set.replace(['-', ' '], "")).unwrap(), set);
    }
    for no_limit in ["", "avx512bf16"] {
        assert_eq!(best(no_limit).unwrap(), InstructionSet::available()[0].to_string());
    }
    assert!(best("avx3").unwrap_err().to_string().starts_with("\"avx3\" is not avx512bf16, "));
}
