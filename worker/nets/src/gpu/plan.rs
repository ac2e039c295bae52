//! The launches of each pass through the trunk. Planning needs no device, only its description.

use std::sync::Arc;

use cubecl::prelude::*;

use super::kernels::{backward, ends, first, forward, sums};
use super::launch::{Buffer, Kernel, Launch};
use super::layout::{
    activations, affine, elements, floats, kernel_sums, norm, norm_sums, of_output, packed, spectrograms,
};
use super::packing::{self, Direction};
use super::shape::{Duty, Shape};
use super::tiling::{BLOCK, Tiling};
use crate::layers::{FEATURES, LAST, LAYERS, Layer, TRUNK_LEN};

/// The most clips in a pass. With more, a buffer's length would not fit 32 bits.
pub const MOST_CLIPS: usize = 3000;
/// Units that a launch aims to give each multiprocessor. Its cubes then keep their sums for many tiles.
const UNITS_ON_A_MULTIPROCESSOR: usize = 512;
/// For a device that does not say. Few, so that on a software driver a small batch has long ranges.
const MULTIPROCESSORS: usize = 2;
const PACKING_UNITS: usize = 256;

/// Stands for a buffer among a kernel's arguments, as `()` does for a scalar.
const B: BufferCompilationArg = BufferCompilationArg { inplace: None };

macro_rules! kernel {
    ($planner:expr, $units:expr, $kernel:path, $($argument:expr),*) => {{
        let units = *CubeDim::new_1d($units as u32);
        let settings = KernelSettings::new(units, ExecutionMode::Unchecked, AddressType::U32);
        let (device, target) = ($planner.device.clone(), $planner.target.clone());
        let code = Arc::new(<$kernel>::new(settings.clone(), device, target, $($argument),*));
        Kernel { settings, code }
    }};
}

#[derive(Clone, Debug)]
pub struct Planner {
    pub tiling: Tiling,
    /// Cubes in a launch that has work enough.
    pub cubes: usize,
    device: Arc<DeviceProperties>,
    target: Arc<TargetProperties>,
}

/// How a launch shares a layer's positions among its cubes.
#[derive(Clone, Copy)]
struct Shares {
    positions: usize,
    /// Tiles in a range.
    span: usize,
    ranges: usize,
}

impl Planner {
    pub fn new(tiling: Tiling, device: Arc<DeviceProperties>, target: Arc<TargetProperties>) -> Self {
        let multiprocessors =
            device.hardware.num_streaming_multiprocessors.map_or(MULTIPROCESSORS, |n| n as usize);
        Self { tiling, cubes: multiprocessors * UNITS_ON_A_MULTIPROCESSOR / tiling.units, device, target }
    }

    /// From spectrograms and parameters to features and statistics, keeping all that `backward` needs.
    pub fn forward(&self, clips: usize) -> Vec<Launch> {
        let mut plan = vec![self.pack(2 * packing::len())];
        for layer in &LAYERS {
            let convolution = self.convolve(layer, clips, |layer| layer.index);
            let ranges = convolution.cubes[1];
            plan.extend([convolution, self.batch_norm(layer, clips, ranges)]);
        }
        plan.push(self.features(clips, LAST.index));
        plan
    }

    /// From the features' gradient to the parameters', in stages. Each but the last leaves the gradient of
    /// one more layer's output, from the last layer's to the first's.
    pub fn backward(&self, clips: usize) -> Vec<Vec<Launch>> {
        let start = self.features_backward(clips);
        let gather = self.gather(clips, Some((LAST, start.cubes[1])), None);
        let mut stages = vec![vec![start, gather]];
        for layer in LAYERS.iter().rev() {
            let mut stage: Vec<_> = match Shape::of(layer, self.tiling) {
                None => vec![self.first_backward(clips)],
                Some(shape) => {
                    let duties = shape.duties(self.tiling).into_iter();
                    duties.map(|duty| self.convolve_backward(layer, shape, duty, clips)).collect()
                }
            };
            let [norm_ranges, kernel_ranges] = [0, stage.len() - 1].map(|n| stage[n].cubes[1]);
            let before = layer.previous().map(|previous| (previous, norm_ranges));
            stage.push(self.gather(clips, before, Some((layer, kernel_ranges))));
            stages.push(stage);
        }
        stages
    }

    /// Readies a member's parameters and stored statistics for `infer`.
    pub fn load(&self) -> Vec<Launch> {
        let stored_norm = |layer: &Layer| Launch {
            name: format!("layer {}: stored norm", layer.index + 1),
            kernel: kernel!(self, Tiling::SUMS.units, sums::stored_norm::StoredNorm, B, B, B, ()),
            cubes: [layer.filters / BLOCK, 1],
            accesses: vec![
                floats(Buffer::Statistics, layer.statistics()),
                affine(layer),
                norm(layer).written(),
            ],
            scalars: vec![layer.filters / Tiling::SUMS.vector],
        };
        [self.pack(packing::len())].into_iter().chain(LAYERS.iter().map(stored_norm)).collect()
    }

    /// From spectrograms to a loaded member's features. Layers take turns with two buffers.
    pub fn infer(&self, clips: usize) -> Vec<Launch> {
        let slot = |layer: &Layer| layer.index % 2;
        let convolutions = LAYERS.iter().map(|layer| self.convolve(layer, clips, slot));
        convolutions.chain([self.features(clips, slot(LAST))]).collect()
    }

    fn pack(&self, len: usize) -> Launch {
        Launch {
            name: "pack weights".into(),
            kernel: kernel!(self, PACKING_UNITS, ends::pack::Pack, B, B, B, self.tiling.element),
            cubes: [len / PACKING_UNITS, 1],
            accesses: vec![
                floats(Buffer::Parameters, 0..TRUNK_LEN).times(len / packing::len()),
                floats(Buffer::Sources, 0..len),
                elements(self.tiling, Buffer::Packed, 0..len).written(),
            ],
            scalars: Vec::new(),
        }
    }

    fn convolve(&self, layer: &Layer, clips: usize, slot: fn(&Layer) -> usize) -> Launch {
        let (name, blocks) = (format!("layer {}: forward", layer.index + 1), layer.filters / BLOCK);
        let own = activations(self.tiling, layer, clips, slot(layer)).written();
        let [kernel, biases, ..] = layer.parts_in_trunk();
        let Some((before, shape)) = layer.previous().zip(Shape::of(layer, self.tiling)) else {
            let (t, Shares { positions, span, ranges }) = self.first_layer(clips);
            let parameters = floats(Buffer::Parameters, kernel.start..biases.end).times(ranges);
            return Launch {
                name,
                kernel: kernel!(
                    self,
                    t.units,
                    first::first_forward::FirstForward,
                    B,
                    B,
                    B,
                    B,
                    (),
                    (),
                    t,
                    t.element,
                    t.vector
                ),
                cubes: [1, ranges],
                accesses: vec![spectrograms(clips), parameters, own, norm_sums(layer, ranges).written()],
                scalars: vec![positions, span],
            };
        };
        let (t, shape) = (self.tiling, shape.forward());
        let Shares { positions, span, ranges } = shares(layer, clips, t, self.cubes / blocks);
        Launch {
            name,
            kernel: kernel!(
                self,
                t.units,
                forward::forward::Forward,
                B,
                B,
                B,
                B,
                B,
                B,
                (),
                (),
                (),
                shape,
                t,
                t.element,
                t.vector
            ),
            cubes: [blocks, ranges],
            accesses: vec![
                activations(self.tiling, before, clips, slot(before)).times(blocks * layer.kernel[0]),
                norm(before).times(blocks * ranges),
                packed(self.tiling, layer, Direction::Forward).times(ranges),
                floats(Buffer::Parameters, biases).times(ranges),
                own,
                norm_sums(layer, ranges).written(),
            ],
            scalars: vec![positions, layer.columns, span],
        }
    }

    fn batch_norm(&self, layer: &Layer, clips: usize, ranges: usize) -> Launch {
        let statistics = floats(Buffer::Statistics, layer.statistics()).written();
        Launch {
            name: format!("layer {}: statistics", layer.index + 1),
            kernel: kernel!(self, Tiling::SUMS.units, sums::batch_norm::BatchNorm, B, B, B, B, (), (), ()),
            cubes: [layer.filters / BLOCK, 1],
            accesses: vec![norm_sums(layer, ranges), affine(layer), norm(layer).written(), statistics],
            scalars: vec![ranges, layer.filters / Tiling::SUMS.vector, layer.positions(clips)],
        }
    }

    fn features(&self, clips: usize, slot: usize) -> Launch {
        let (t, blocks) = (self.tiling, LAST.filters / BLOCK);
        let Shares { positions, span, ranges } = shares(LAST, clips, t, self.cubes / blocks);
        let features = floats(Buffer::Features, 0..clips * FEATURES).written();
        Launch {
            name: "features".into(),
            kernel: kernel!(self, t.units, ends::features::Features, B, B, B, (), (), t, t.element, t.vector),
            cubes: [blocks, ranges],
            accesses: vec![activations(self.tiling, LAST, clips, slot), norm(LAST).times(ranges), features],
            scalars: vec![positions, span],
        }
    }

    fn features_backward(&self, clips: usize) -> Launch {
        let (t, blocks) = (self.tiling, LAST.filters / BLOCK);
        let Shares { positions, span, ranges } = shares(LAST, clips, t, self.cubes / blocks);
        Launch {
            name: "features: backward".into(),
            kernel: kernel!(
                self,
                t.units,
                ends::features_backward::FeaturesBackward,
                B,
                B,
                B,
                B,
                B,
                (),
                (),
                t,
                t.element,
                t.vector
            ),
            cubes: [blocks, ranges],
            accesses: vec![
                activations(self.tiling, LAST, clips, LAST.index),
                norm(LAST).times(ranges),
                floats(Buffer::OfFeatures, 0..clips * FEATURES),
                of_output(self.tiling, LAST, clips).written(),
                norm_sums(LAST, ranges).written(),
            ],
            scalars: vec![positions, span],
        }
    }

    fn convolve_backward(&self, layer: &Layer, shape: Shape, duty: Duty, clips: usize) -> Launch {
        let (t, before, blocks) = (self.tiling, &LAYERS[layer.index - 1], shape.before.blocks());
        let sharers = shape.backward_chunks() / duty.chunks;
        let Shares { positions, span, ranges } = shares(layer, clips, t, self.cubes / (blocks * sharers));
        let (of_input, of_kernel) = (usize::from(duty.of_input), usize::from(duty.of_kernel));
        let part = ["", "input's gradient", "kernel's gradient", "backward"][of_input + 2 * of_kernel];
        Launch {
            name: format!("layer {}: {part}", layer.index + 1),
            kernel: kernel!(
                self,
                t.units,
                backward::backward::Backward,
                B,
                B,
                B,
                B,
                B,
                B,
                B,
                B,
                B,
                (),
                (),
                (),
                duty,
                shape,
                t,
                t.element,
                t.vector
            ),
            cubes: [blocks * sharers, ranges],
            accesses: vec![
                activations(self.tiling, before, clips, before.index).times(sharers),
                norm(before).times(sharers * ranges),
                activations(self.tiling, layer, clips, layer.index)
                    .times(blocks * layer.kernel[0] * layer.pool[0]),
                norm(layer).times(blocks * layer.kernel[0] * ranges),
                of_output(self.tiling, layer, clips).times(blocks * layer.kernel[0] * layer.pool[0]),
                packed(self.tiling, layer, Direction::Backward).times(ranges * of_input),
                of_output(self.tiling, before, clips).written().times(of_input),
                norm_sums(before, ranges).written().times(of_input),
                kernel_sums(layer, if duty.of_kernel { ranges } else { 1 }).written().times(of_kernel),
            ],
            scalars: vec![positions, layer.columns, span],
        }
    }

    fn first_backward(&self, clips: usize) -> Launch {
        let (layer, (t, Shares { positions, span, ranges })) = (&LAYERS[0], self.first_layer(clips));
        Launch {
            name: "layer 1: backward".into(),
            kernel: kernel!(
                self,
                t.units,
                first::first_backward::FirstBackward,
                B,
                B,
                B,
                B,
                B,
                (),
                (),
                t,
                t.element,
                t.vector
            ),
            cubes: [1, ranges],
            accesses: vec![
                spectrograms(clips),
                activations(self.tiling, layer, clips, layer.index),
                norm(layer).times(ranges),
                of_output(self.tiling, layer, clips),
                kernel_sums(layer, ranges).written(),
            ],
            scalars: vec![positions, span],
        }
    }

    /// Adds up so many ranges' sums for the batch norm of `before`, and for the kernel of the layer `after` it.
    fn gather(
        &self,
        clips: usize,
        before: Option<(&Layer, usize)>,
        after: Option<(&Layer, usize)>,
    ) -> Launch {
        let ((normed, norm_ranges), (convolved, kernel_ranges)) =
            (before.unwrap_or((&LAYERS[0], 1)), after.unwrap_or((LAST, 1)));
        let start = before.map_or(0, |(layer, _)| layer.parts_in_trunk()[2].start);
        let end = after.map_or(TRUNK_LEN, |(layer, _)| layer.parts_in_trunk()[1].end);
        let (channels, vector) = (before.map_or(0, |(layer, _)| layer.filters), Tiling::SUMS.vector);
        let kernel_len = end - start - 2 * channels;
        Launch {
            name: after
                .map_or("features: sums".into(), |(layer, _)| format!("layer {}: sums", layer.index + 1)),
            kernel: kernel!(self, Tiling::SUMS.units, sums::gather::Gather, B, B, B, B, (), (), (), (), ()),
            cubes: [(channels + kernel_len) / BLOCK, 1],
            accesses: vec![
                norm_sums(normed, norm_ranges).times(before.iter().len()),
                kernel_sums(convolved, kernel_ranges).times(after.iter().len()),
                norm(normed).written().times(before.iter().len()),
                floats(Buffer::Gradients, start..end).written(),
            ],
            scalars: vec![
                norm_ranges,
                channels / vector,
                normed.positions(clips),
                kernel_ranges,
                kernel_len / vector,
            ],
        }
    }

    /// Layer 1 has no tile in shared memory and few sums in registers, so it takes more of everything.
    fn first_layer(&self, clips: usize) -> (Tiling, Shares) {
        let tiling = Tiling { positions: 4 * self.tiling.groups(), tensor_cores: None, ..self.tiling };
        (tiling, shares(&LAYERS[0], clips, tiling, 2 * self.cubes))
    }
}

/// At most `wanted` ranges of whole rows and whole tiles, as even as they can be.
fn shares(layer: &Layer, clips: usize, tiling: Tiling, wanted: usize) -> Shares {
    let positions = layer.positions(clips);
    let (tiles, in_a_row) = (positions.div_ceil(tiling.positions), layer.columns.div_ceil(tiling.positions));
    let span = tiles.div_ceil(wanted.max(1)).next_multiple_of(in_a_row);
    Shares { positions, span, ranges: tiles.div_ceil(span) }
}
