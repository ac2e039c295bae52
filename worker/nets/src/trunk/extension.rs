//! The fused trunk as a Burn backend extension, with its backward pass. A backend with kernels of its own
//! joins by implementing [`TrunkOps`].

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::flex::FlexTensor;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, AutodiffBackend, Backend, Flex, backend_extension};
use burn::tensor::TensorData;
use tutti_core::SPECTROGRAM_LEN;

use crate::cpu;
use crate::layers::{FEATURES, STATISTICS_LEN, TRUNK_LEN};

/// Where the forward pass leaves what the backward pass needs, in the backend's own type. Its memory serves
/// every step.
pub type Tape = Arc<dyn Any + Send + Sync>;
/// Members whose weights are laid out for the kernels, in the backend's own type.
pub type Packed = Arc<dyn Any + Send + Sync>;

#[backend_extension(Autodiff, Flex, Cube: cfg(feature = "gpu"))]
pub trait TrunkOps: Backend {
    /// The features and the statistics of a batch.
    fn trunk_forward(
        spectrograms: FloatTensor<Self>,
        weights: FloatTensor<Self>,
        tape: Tape,
    ) -> (FloatTensor<Self>, FloatTensor<Self>);

    /// The weights' gradient from that of the features, for the batch that is on the tape.
    fn trunk_backward(
        spectrograms: FloatTensor<Self>,
        gradient: FloatTensor<Self>,
        tape: Tape,
    ) -> FloatTensor<Self>;

    /// Every member's features of every clip.
    fn trunk_infer(spectrograms: FloatTensor<Self>, members: Packed) -> FloatTensor<Self>;
}

impl TrunkOps for Flex {
    fn trunk_forward(spectrograms: FlexTensor, weights: FlexTensor, tape: Tape) -> (FlexTensor, FlexTensor) {
        let (spectrograms, weights) = (spectrograms.to_contiguous(), weights.to_contiguous());
        // A forward pass overwrites whatever a panic left behind.
        let mut tape = own::<Mutex<cpu::Training>>(&tape).lock().unwrap_or_else(PoisonError::into_inner);
        let (features, statistics) = tape.forward(values(&spectrograms), values(&weights));
        let clips = features.len() / FEATURES;
        (tensor(features, [clips, FEATURES]), tensor(statistics, [STATISTICS_LEN]))
    }

    fn trunk_backward(spectrograms: FlexTensor, gradient: FlexTensor, tape: Tape) -> FlexTensor {
        let (spectrograms, gradient) = (spectrograms.to_contiguous(), gradient.to_contiguous());
        let mut tape = own::<Mutex<cpu::Training>>(&tape).lock().unwrap_or_else(PoisonError::into_inner);
        tensor(tape.backward(values(&spectrograms), values(&gradient)), [TRUNK_LEN])
    }

    fn trunk_infer(spectrograms: FlexTensor, members: Packed) -> FlexTensor {
        let spectrograms = spectrograms.to_contiguous();
        let clips = values(&spectrograms).len() / SPECTROGRAM_LEN;
        let members = own::<Vec<cpu::Inference>>(&members);
        tensor(cpu::infer(members, values(&spectrograms)), [members.len(), clips, FEATURES])
    }
}

#[cfg(feature = "gpu")]
impl TrunkOps for burn_cubecl::CubeBackend {
    fn trunk_forward(
        spectrograms: FloatTensor<Self>,
        weights: FloatTensor<Self>,
        tape: Tape,
    ) -> (FloatTensor<Self>, FloatTensor<Self>) {
        own::<crate::gpu::Training>(&tape).forward(spectrograms, weights)
    }

    fn trunk_backward(
        spectrograms: FloatTensor<Self>,
        gradient: FloatTensor<Self>,
        tape: Tape,
    ) -> FloatTensor<Self> {
        own::<crate::gpu::Training>(&tape).backward(spectrograms, gradient)
    }

    fn trunk_infer(spectrograms: FloatTensor<Self>, members: Packed) -> FloatTensor<Self> {
        own::<crate::gpu::Inference>(&members).forward(spectrograms)
    }
}

fn own<T: Any>(state: &Arc<dyn Any + Send + Sync>) -> &T {
    state.downcast_ref().expect("the engine that holds the tensors made this")
}

fn values(tensor: &FlexTensor) -> &[f32] {
    tensor.as_slice().expect("the trunk's tensors are f32, and were made contiguous")
}

fn tensor<const D: usize>(values: Vec<f32>, shape: [usize; D]) -> FlexTensor {
    FlexTensor::from_data(TensorData::new(values, shape))
}

impl<B: TrunkOps, C: CheckpointStrategy> TrunkOps for Autodiff<B, C> {
    fn trunk_forward(
        spectrograms: FloatTensor<Self>,
        weights: FloatTensor<Self>,
        tape: Tape,
    ) -> (FloatTensor<Self>, FloatTensor<Self>) {
        let (spectrograms, (weights, node)) = (Self::inner(spectrograms), weights.into_parts());
        let (features, statistics) = B::trunk_forward(spectrograms.clone(), weights, tape.clone());
        let features = match TrunkBackward.prepare::<C>([node]).compute_bound().stateful() {
            OpsKind::Tracked(step) => step.finish((spectrograms, tape), features),
            OpsKind::UnTracked(step) => step.finish(features),
        };
        (features, Self::from_inner(statistics))
    }

    fn trunk_backward(
        spectrograms: FloatTensor<Self>,
        gradient: FloatTensor<Self>,
        tape: Tape,
    ) -> FloatTensor<Self> {
        Self::from_inner(B::trunk_backward(Self::inner(spectrograms), Self::inner(gradient), tape))
    }

    fn trunk_infer(spectrograms: FloatTensor<Self>, members: Packed) -> FloatTensor<Self> {
        Self::from_inner(B::trunk_infer(Self::inner(spectrograms), members))
    }
}

#[derive(Debug)]
struct TrunkBackward;

impl<B: TrunkOps> Backward<B, 1> for TrunkBackward {
    type State = (FloatTensor<B>, Tape);

    fn backward(self, ops: Ops<Self::State, 1>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let (spectrograms, tape) = ops.state;
        let gradient = gradients.consume::<B>(&ops.node);
        if let [Some(weights)] = ops.parents {
            gradients.register::<B>(weights.id, B::trunk_backward(spectrograms, gradient, tape));
        }
    }
}
