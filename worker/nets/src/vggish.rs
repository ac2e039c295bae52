//! VGGish (Hershey et al., 2017), with the weights that torchvggish publishes.

use std::path::Path;

use burn::tensor::activation::relu;
use burn::tensor::module::{conv2d, max_pool2d};
use burn::tensor::ops::{ConvOptions, MaxPoolOptions};
use burn::tensor::{Device, Tensor};
use pytorch_reader::{DType, PytorchReader};
use rayon::prelude::*;
use tutti_store::{VggishLayer, VggishWeights};

use crate::parameters::{read, upload};
use crate::{Engine, Error};

/// Each one's name, and whether pooling follows it.
const CONVOLUTIONS: [(&str, bool); 6] = [
    ("features.0", true),
    ("features.3", true),
    ("features.6", false),
    ("features.8", true),
    ("features.11", false),
    ("features.13", true),
];
const DENSE: [&str; 3] = ["embeddings.0", "embeddings.2", "embeddings.4"];
const BANDS: usize = 64;
/// Of a patch, after four poolings.
const PLACES: usize = (Vggish::FRAMES / 16) * (BANDS / 16);
/// Patches in a call that keep a CPU busy, and a GPU. The dense layers' 270 MB are read once for them all.
const PATCHES_IN_A_CALL: [usize; 2] = [64, 256];

/// The network, ready to run.
pub struct Vggish {
    device: Device,
    is_gpu: bool,
    convolutions: Vec<(Tensor<4>, Tensor<1>)>,
    /// The weights are `[input][output]`.
    dense: Vec<(Tensor<2>, Tensor<2>)>,
}

impl Vggish {
    /// Log-mel frames in a patch, which gives one embedding: 0.96 s.
    pub const FRAMES: usize = 96;

    /// Reads a `state_dict` that PyTorch saved, without running its pickle. The layers may have any widths.
    pub fn read_weights(path: &Path) -> Result<VggishWeights, Error> {
        let refused = |why: String| Error::NotVggish { path: path.into(), why };
        let file = PytorchReader::new(path).map_err(|cause| refused(cause.to_string()))?;
        let tensor = |name: String, inner: &[usize]| {
            let tensor = file.get(&name).ok_or_else(|| refused(format!("it has no tensor {name}")))?;
            let (dtype, shape) = (tensor.dtype(), tensor.shape());
            if dtype != DType::F32 || shape.get(1..) != Some(inner) || shape[0] == 0 {
                return Err(refused(format!("{name} is {dtype:?} of the shape {shape:?}")));
            }
            let bytes = tensor.read().map_err(|cause| refused(cause.to_string()))?;
            let values: Vec<f32> = bytemuck::pod_collect_to_vec(&bytes);
            Error::unless_finite("", &values).map_err(|_| refused(format!("{name} is not finite")))?;
            Ok((shape[0], values))
        };
        let (mut layers, mut inputs) = (Vec::new(), 1);
        for (index, name) in CONVOLUTIONS.iter().map(|(name, _)| name).chain(&DENSE).enumerate() {
            let inner = match index.checked_sub(CONVOLUTIONS.len()) {
                None => vec![inputs, 3, 3],
                Some(0) => vec![PLACES * inputs],
                Some(_) => vec![inputs],
            };
            let (outputs, weights) = tensor(format!("{name}.weight"), &inner)?;
            let (_, biases) = tensor(format!("{name}.bias"), &[])?;
            if biases.len() != outputs {
                return Err(refused(format!("{name} has {} biases for {outputs} outputs", biases.len())));
            }
            layers.push(VggishLayer { weights, biases });
            inputs = outputs;
        }
        Ok(VggishWeights(layers))
    }

    /// Puts what [`Self::read_weights`] gave on the engine's device.
    pub fn new(engine: &Engine, VggishWeights(layers): VggishWeights) -> Result<Self, Error> {
        Error::unless_equal("layers", CONVOLUTIONS.len() + DENSE.len(), layers.len())?;
        let (device, mut convolutions, mut dense) = (engine.device.clone(), Vec::new(), Vec::new());
        for VggishLayer { weights, biases } in layers {
            let (outputs, inputs) = (biases.len(), weights.len() / biases.len());
            let biases = upload(biases, [outputs], &device);
            match convolutions.len() < CONVOLUTIONS.len() {
                true => convolutions.push((upload(weights, [outputs, inputs / 9, 3, 3], &device), biases)),
                false => {
                    dense.push((upload(weights, [outputs, inputs], &device).transpose(), biases.unsqueeze()))
                }
            }
        }
        Ok(Self { device, is_gpu: engine.is_gpu(), convolutions, dense })
    }

    /// How many patches to give [`embed`](Self::embed), so that it is efficient and soon returns.
    pub fn patches_in_a_call(&self) -> usize {
        PATCHES_IN_A_CALL[usize::from(self.is_gpu)]
    }

    /// From `[patch][FRAMES][64]`, each patch's embedding, without the whitening and rounding of AudioSet's.
    pub fn embed(&self, patches: &[f32]) -> Result<Vec<f32>, Error> {
        // Burn's operations on the CPU take one thread each.
        let convolved = match self.is_gpu {
            true => vec![self.convolve(patches)],
            false => patches.par_chunks(Self::FRAMES * BANDS).map(|patch| self.convolve(patch)).collect(),
        };
        let layer = |x: Tensor<2>, (weights, biases): &(Tensor<2>, Tensor<2>)| {
            relu(x.matmul(weights.clone()) + biases.clone())
        };
        let embeddings = read(self.dense.iter().fold(Tensor::cat(convolved, 0), layer))?;
        Error::unless_finite("VGGish's output is", &embeddings).map(|()| embeddings)
    }

    fn convolve(&self, patches: &[f32]) -> Tensor<2> {
        let shape = [patches.len() / (Self::FRAMES * BANDS), 1, Self::FRAMES, BANDS];
        let mut x = upload(patches.to_vec(), shape, &self.device);
        for ((kernel, biases), (_, pools)) in self.convolutions.iter().zip(CONVOLUTIONS) {
            let options = ConvOptions::new([1, 1], [1, 1], [1, 1], 1);
            x = relu(conv2d(x, kernel.clone(), Some(biases.clone()), options));
            if pools {
                x = max_pool2d(x, MaxPoolOptions::new([2, 2]));
            }
        }
        // The dense layers were trained in TensorFlow, where the channel varies fastest.
        x.permute([0, 2, 3, 1]).flatten(1, 3)
    }
}
