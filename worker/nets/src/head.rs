//! What follows the trunk: dropout, the dense layer and the loss.

use burn::tensor::activation::log_softmax;
use burn::tensor::{Device, Tensor};
use tutti_core::Draws;

use crate::layers::FEATURES;
use crate::parameters::{HEAD_ROWS, upload};

/// Factors for `[clips, FEATURES]` that drop each feature with probability one half and double the rest.
pub fn dropout(mut draws: Draws, clips: usize, device: &Device) -> Tensor<2> {
    let words = (0..(clips * FEATURES).div_ceil(64)).map(|_| draws.bits());
    let factors = words.flat_map(|word| (0..64).map(move |bit| 2.0 * ((word >> bit) & 1) as f32));
    upload(factors.take(clips * FEATURES).collect(), [clips, FEATURES], device)
}

/// `[clips, FEATURES]` to `[clips, classes]`.
pub fn logits(features: Tensor<2>, head: Tensor<1>) -> Tensor<2> {
    let classes = head.dims()[0] / HEAD_ROWS;
    let head = head.reshape([HEAD_ROWS, classes]);
    features.matmul(head.clone().narrow(0, 0, FEATURES)) + head.narrow(0, FEATURES, 1)
}

/// The mean cross-entropy of clips whose classes are `labels`.
pub fn loss(logits: Tensor<2>, labels: &[usize]) -> Tensor<1> {
    let [clips, classes] = logits.dims();
    let one_hot = labels.iter().flat_map(|&label| (0..classes).map(move |class| f32::from(class == label)));
    let one_hot = upload(one_hot.collect(), [clips, classes], &logits.device());
    // On a GPU, `sum` adds with atomics, in an order that changes from run to run.
    (log_softmax(logits, 1) * one_hot).flatten::<1>(0, 1).sum_dim(0) / -(clips as f32)
}
