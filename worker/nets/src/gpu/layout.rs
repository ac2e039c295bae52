//! Where in its buffers each of a layer's values lies.

use std::ops::Range;

use tutti_core::SPECTROGRAM_LEN;

use super::kernels::sums::NORM_PARTS;
use super::launch::{Access, Buffer};
use super::packing::{self, Direction};
use super::tiling::Tiling;
use crate::layers::Layer;

pub fn activations(tiling: Tiling, layer: &Layer, clips: usize, slot: usize) -> Access {
    elements(tiling, Buffer::Activations(slot), 0..layer.positions(clips) * layer.filters)
}

pub fn of_output(tiling: Tiling, layer: &Layer, clips: usize) -> Access {
    let len = layer.positions(clips) * layer.filters / (layer.pool[0] * layer.pool[1]);
    elements(tiling, Buffer::OfOutput(layer.index % 2), 0..len)
}

pub fn packed(tiling: Tiling, layer: &Layer, direction: Direction) -> Access {
    let start = packing::start(layer, direction);
    elements(tiling, Buffer::Packed, start..start + layer.kernel_len())
}

pub fn elements(tiling: Tiling, buffer: Buffer, values: Range<usize>) -> Access {
    read(buffer, values, tiling.element.size())
}

pub fn spectrograms(clips: usize) -> Access {
    floats(Buffer::Spectrograms, 0..clips * SPECTROGRAM_LEN)
}

pub fn affine(layer: &Layer) -> Access {
    let [.., gammas, betas] = layer.parts_in_trunk();
    floats(Buffer::Parameters, gammas.start..betas.end)
}

pub fn norm(layer: &Layer) -> Access {
    floats(Buffer::Norms, norm_start(layer)..norm_start(layer) + NORM_PARTS * layer.filters)
}

pub fn norm_start(layer: &Layer) -> usize {
    NORM_PARTS * layer.statistics().start / 2
}

pub fn norm_sums(layer: &Layer, ranges: usize) -> Access {
    floats(Buffer::NormSums, 0..ranges * 2 * layer.filters)
}

pub fn kernel_sums(layer: &Layer, ranges: usize) -> Access {
    floats(Buffer::KernelSums, 0..ranges * (layer.kernel_len() + layer.filters))
}

pub fn floats(buffer: Buffer, values: Range<usize>) -> Access {
    read(buffer, values, size_of::<f32>())
}

fn read(buffer: Buffer, values: Range<usize>, size: usize) -> Access {
    Access { buffer, bytes: values.start * size..values.end * size, times: 1, writes: false }
}
