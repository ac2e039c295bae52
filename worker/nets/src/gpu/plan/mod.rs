//! The launches of each pass through the trunk: here, forward. Planning needs no device, only its description.

use std::sync::Arc;

use cubecl::prelude::*;

use super::kernels::{ends, first, forward, sums};
use super::launch::{Buffer, Kernel, Launch};
use super::layout::{activations, affine, elements, floats, norm, norm_sums, packed, spectrograms};
use super::packing::{self, Direction};
use super::shape::Shape;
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

mod backward;
mod inference;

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
