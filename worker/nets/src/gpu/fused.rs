//! The trunk on a GPU's kernels, in training and in inference.

use std::collections::HashMap;
use std::sync::Arc;

use burn::backend::TensorMetadata;
use burn::tensor::DType;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;
use cubecl::server::{Handle, ServerError};
use tutti_store::Member;

use super::launch::{Buffer, Launch};
use super::memory::Memory;
use super::packing;
use super::plan::Planner;
use super::tiling::Tiling;
use crate::layers::{FEATURES, STATISTICS_LEN, TRUNK_LEN};
use crate::oracle::Sample;

/// One tiling's kernels on one device.
#[derive(Clone)]
pub struct Kernels {
    pub client: Client,
    pub planner: Planner,
    sources: Handle,
}

impl Kernels {
    pub fn new(client: &Client, tiling: Tiling) -> Self {
        Self {
            client: client.clone(),
            planner: Planner::new(tiling, client.properties_shared(), client.target_properties_shared()),
            sources: client.create_from_slice(bytemuck::cast_slice(&packing::sources(tiling))),
        }
    }

    fn memory(&self) -> Memory {
        Memory::new(&self.client).with([(Buffer::Sources, self.sources.clone())])
    }

    /// A sample's values on the device, and room for its results.
    pub fn lend(&self, sample: &Sample) -> HashMap<Buffer, Handle> {
        let room = |values: usize| self.client.empty(values * size_of::<f32>());
        HashMap::from([
            (Buffer::Spectrograms, self.upload(&sample.spectrograms)),
            (Buffer::Parameters, self.upload(&sample.trunk)),
            (Buffer::OfFeatures, self.upload(&sample.of_features)),
            (Buffer::Features, room(sample.of_features.len())),
            (Buffer::Statistics, room(STATISTICS_LEN)),
            (Buffer::Gradients, room(TRUNK_LEN)),
        ])
    }

    fn upload(&self, values: &[f32]) -> Handle {
        self.client.create_from_slice(bytemuck::cast_slice(values))
    }
}

/// The plan and the memory for training steps on batches of one size.
pub struct Training {
    pub forward: Vec<Launch>,
    pub backward: Vec<Vec<Launch>>,
    pub memory: Memory,
    clips: usize,
}

impl Training {
    pub fn new(kernels: &Kernels, clips: usize) -> Result<Self, ServerError> {
        let (forward, backward) = (kernels.planner.forward(clips), kernels.planner.backward(clips));
        let mut memory = kernels.memory();
        memory.reserve(forward.iter().chain(backward.iter().flatten()))?;
        Ok(Self { forward, backward, memory, clips })
    }

    /// The features and the statistics of a batch.
    pub fn forward(&self, spectrograms: CubeTensor, weights: CubeTensor) -> (CubeTensor, CubeTensor) {
        let (features, statistics) =
            (empty(&weights, [self.clips, FEATURES]), empty(&weights, [STATISTICS_LEN]));
        let lent = [
            (Buffer::Spectrograms, dense(spectrograms)),
            (Buffer::Parameters, dense(weights)),
            (Buffer::Features, features.handle.clone()),
            (Buffer::Statistics, statistics.handle.clone()),
        ];
        self.memory.with(lent).run(&self.forward);
        (features, statistics)
    }

    /// The weights' gradient, for the batch that last went forward.
    pub fn backward(&self, spectrograms: CubeTensor, of_features: CubeTensor) -> CubeTensor {
        let gradients = empty(&of_features, [TRUNK_LEN]);
        let lent = [
            (Buffer::Spectrograms, dense(spectrograms)),
            (Buffer::OfFeatures, dense(of_features)),
            (Buffer::Gradients, gradients.handle.clone()),
        ];
        self.memory.with(lent).run(self.backward.iter().flatten());
        gradients
    }
}

/// Members on a device, with memory for so many clips to pass through one of them.
pub struct Inference {
    kernels: Arc<Kernels>,
    pub members: Vec<Memory>,
}

impl Inference {
    pub fn new(kernels: &Arc<Kernels>, members: &[Member], clips: usize) -> Result<Self, ServerError> {
        let mut shared = kernels.memory();
        // Fewer clips can be shared out into more ranges.
        let plans: Vec<_> = (1..=clips).flat_map(|clips| kernels.planner.infer(clips)).collect();
        shared.reserve(&plans)?;
        let plan = kernels.planner.load();
        let load = |member: &Member| {
            let lent =
                [(Buffer::Parameters, &member.weights.trunk), (Buffer::Statistics, &member.statistics)];
            let mut memory = shared.with(lent.map(|(buffer, values)| (buffer, kernels.upload(values))));
            memory.reserve(&plan)?;
            memory.run(&plan);
            Ok(memory)
        };
        Ok(Self {
            kernels: kernels.clone(),
            members: members.iter().map(load).collect::<Result<_, ServerError>>()?,
        })
    }

    /// Every member's features of every clip.
    pub fn forward(&self, spectrograms: CubeTensor) -> CubeTensor {
        let clips = spectrograms.shape()[0];
        let features = empty(&spectrograms, [self.members.len(), clips, FEATURES]);
        self.run(clips, dense(spectrograms), &features.handle);
        features
    }

    pub fn run(&self, clips: usize, spectrograms: Handle, features: &Handle) {
        let plan = self.kernels.planner.infer(clips);
        for (index, member) in self.members.iter().enumerate() {
            let own = features.clone().offset_start((index * clips * FEATURES * size_of::<f32>()) as u64);
            member.with([(Buffer::Spectrograms, spectrograms.clone()), (Buffer::Features, own)]).run(&plan);
        }
    }
}

/// A tensor of f32 on the device of `beside`, with no gaps between its rows.
fn empty<const D: usize>(beside: &CubeTensor, shape: [usize; D]) -> CubeTensor {
    let handle = beside.client.empty(shape.iter().product::<usize>() * size_of::<f32>());
    CubeTensor::new_contiguous(beside.client.clone(), beside.device.clone(), shape.into(), handle, DType::F32)
}

fn dense(tensor: CubeTensor) -> Handle {
    into_contiguous(tensor).handle
}
