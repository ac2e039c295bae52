//! The launches of a training step's way back.

use std::sync::Arc;

use cubecl::prelude::*;

use super::{B, Planner, Shares, shares};
use crate::gpu::kernels::{backward, ends, first, sums};
use crate::gpu::launch::{Buffer, Kernel, Launch};
use crate::gpu::layout::{
    activations, floats, kernel_sums, norm, norm_sums, of_output, packed, spectrograms,
};
use crate::gpu::packing::Direction;
use crate::gpu::shape::{Duty, Shape};
use crate::gpu::tiling::{BLOCK, Tiling};
use crate::layers::{FEATURES, LAST, LAYERS, Layer, TRUNK_LEN};

impl Planner {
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
}
