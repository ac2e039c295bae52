//! The launches that load a member, and that run it.

use std::sync::Arc;

use cubecl::prelude::*;

use super::{B, Planner};
use crate::gpu::chains::Chain;
use crate::gpu::kernels::ptx::{PLANE, SIDE};
use crate::gpu::kernels::{chain, sums};
use crate::gpu::launch::{Buffer, Kernel, Launch};
use crate::gpu::layout::{activations, affine, elements, floats, norm, norm_start, spectrograms};
use crate::gpu::packing::{self, Direction};
use crate::gpu::tiling::{BLOCK, Tiling};
use crate::layers::{LAST, LAYERS, Layer};

/// Units in a cube of a chain. Its planes share nothing, so small cubes fill a multiprocessor best.
const CHAIN_UNITS: usize = 128;
/// A chain's launch has so many planes for each cube of another, which is two or three times what a card holds.
const PLANES_FOR_A_CUBE: usize = 12;

impl Planner {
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

    /// From spectrograms to a loaded member's features. Launches take turns with two buffers.
    pub fn infer(&self, clips: usize) -> Vec<Launch> {
        let slot = |layer: &Layer| layer.index % 2;
        let chains = if self.tiling.is_ptx() { Chain::all() } else { Vec::new() };
        let chained = chains.last().map_or(0, |chain| chain.end);
        // The last chain writes where its last layer would have.
        let walks = (0..chains.len()).map(|n| self.walk(chains[n], clips, (chained + chains.len() - n) % 2));
        let convolutions = LAYERS[chained..].iter().map(|layer| self.convolve(layer, clips, slot));
        walks.chain(convolutions).chain([self.features(clips, slot(LAST))]).collect()
    }

    /// A chain that writes to `slot`, and reads the other.
    fn walk(&self, chain: Chain, clips: usize, slot: usize) -> Launch {
        let (t, last, next) = (self.tiling, chain.last(), &LAYERS[chain.end]);
        let rows = clips * last.rows;
        let strips = rows.div_ceil(SIDE);
        let span = chain.steps().div_ceil((PLANES_FOR_A_CUBE * self.cubes / strips).max(1));
        let segments = chain.steps().div_ceil(span);
        let input_of = |layer: &Layer, slot| {
            elements(t, Buffer::Activations(slot), 0..strips * SIDE * layer.columns * layer.inputs)
        };
        let input =
            if chain.first == 0 { spectrograms(clips) } else { input_of(&LAYERS[chain.first], 1 - slot) };
        let output =
            if chain.hands_over() { activations(t, last, clips, slot) } else { input_of(next, slot) };
        Launch {
            name: match chain.first + 1 {
                only if only == chain.end => format!("layer {only}: chain"),
                first => format!("layers {first} to {}: chain", chain.end),
            },
            kernel: kernel!(self, CHAIN_UNITS, chain::walk::Walk, B, B, B, B, B, (), (), (), chain),
            cubes: [(strips * segments * PLANE).div_ceil(CHAIN_UNITS), 1],
            accesses: vec![
                input,
                floats(Buffer::Parameters, 0..last.parameters().end),
                floats(Buffer::Norms, 0..norm_start(next)),
                elements(t, Buffer::Packed, 0..packing::start(next, Direction::Forward)),
                output.written(),
            ],
            scalars: vec![rows, segments, span],
        }
    }
}
