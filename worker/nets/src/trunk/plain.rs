//! The trunk in Burn's own operations: the oracle for the fused kernels, and the path for any other backend.
//!
//! Tensors are `[clip][channel][time][frequency]`.

use burn::tensor::activation::relu;
use burn::tensor::module::{batch_norm, batch_norm_train, conv2d, max_pool2d};
use burn::tensor::ops::{ConvOptions, MaxPoolOptions};
use burn::tensor::{FloatDType, Tensor};
use tutti_core::{FRAMES, FREQUENCIES, Precision};

use crate::layers::{EPSILON, LAYERS, Layer};

/// Inference always takes this many clips, filled up with silence. A backend picks its kernels by shape,
/// and a clip's result must not depend on how many came with it.
const CLIPS_AT_ONCE: usize = 16;

/// The features of a batch, and its statistics.
pub fn train(spectrograms: Tensor<3>, weights: Tensor<1>, precision: Precision) -> (Tensor<2>, Tensor<1>) {
    let mut x = spectrograms.unsqueeze_dim(1);
    let mut statistics = Vec::new();
    for layer in &LAYERS {
        let [kernel, bias, gamma, beta] = split(layer, &weights);
        let normed = batch_norm_train(
            relu(convolve(layer, x, kernel, bias, operands(precision))),
            gamma,
            beta,
            EPSILON,
        );
        statistics.extend([normed.mean, normed.variance]);
        x = pool(layer, normed.output);
    }
    (flatten(x), Tensor::cat(statistics, 0))
}

/// The features of some clips under stored statistics.
pub fn infer(
    spectrograms: Tensor<3>,
    weights: &Tensor<1>,
    statistics: &Tensor<1>,
    precision: Precision,
) -> Tensor<2> {
    let infer = |some: Tensor<3>| {
        let clips = some.dims()[0];
        let silence = Tensor::zeros([CLIPS_AT_ONCE, FRAMES, FREQUENCIES], &some.device());
        let mut x = silence.slice_assign([0..clips, 0..FRAMES, 0..FREQUENCIES], some).unsqueeze_dim(1);
        for layer in &LAYERS {
            let [kernel, bias, gamma, beta] = split(layer, weights);
            let [mean, variance] = [0, layer.filters]
                .map(|offset| statistics.clone().narrow(0, layer.statistics().start + offset, layer.filters));
            let active = relu(convolve(layer, x, kernel, bias, operands(precision)));
            x = pool(layer, batch_norm(active, gamma, beta, mean, variance, EPSILON));
        }
        flatten(x).narrow(0, 0, clips)
    };
    Tensor::cat(spectrograms.split(CLIPS_AT_ONCE, 0).into_iter().map(infer).collect(), 0)
}

/// A layer's kernel, bias, gamma and beta.
pub fn split(layer: &Layer, weights: &Tensor<1>) -> [Tensor<1>; 4] {
    // Each slice's gradient is as large as what it was cut from, so the large tensor is cut only once.
    let own = weights.clone().slice(layer.parameters());
    layer.parts().map(|part| own.clone().slice(part))
}

/// A flat kernel as `[filter][input][row][column]`, which is how Burn and PyTorch hold it.
pub fn filter_major(layer: &Layer, kernel: Tensor<1>) -> Tensor<4> {
    kernel.reshape(layer.kernel_shape()).permute([3, 2, 1, 0])
}

/// The convolution and its bias: the only part that is not always in f32.
pub fn convolve(
    layer: &Layer,
    x: Tensor<4>,
    kernel: Tensor<1>,
    bias: Tensor<1>,
    operands: FloatDType,
) -> Tensor<4> {
    let [rows, columns] = layer.kernel;
    let (stride, padding) = match layer.previous() {
        None => (layer.kernel, [(0, 0); 2]),
        Some(_) => ([1, 1], [(rows / 2, rows / 2), (0, columns - 1)]),
    };
    let options = ConvOptions::new_with_padding(stride, padding, [1, 1], 1);
    let kernel = filter_major(layer, kernel);
    conv2d(x.cast(operands), kernel.cast(operands), Some(bias.cast(operands)), options).cast(FloatDType::F32)
}

pub fn operands(precision: Precision) -> FloatDType {
    match precision {
        Precision::F32 => FloatDType::F32,
        Precision::Bf16 => FloatDType::BF16,
    }
}

pub fn pool(layer: &Layer, x: Tensor<4>) -> Tensor<4> {
    if layer.pool == [1, 1] { x } else { max_pool2d(x, MaxPoolOptions::new(layer.pool)) }
}

fn flatten(x: Tensor<4>) -> Tensor<2> {
    x.permute([0, 2, 3, 1]).flatten(1, 3)
}
