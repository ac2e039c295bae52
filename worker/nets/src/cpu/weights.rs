//! A layer's weights, laid out for the products.

use std::sync::Arc;

use super::buffer::Buffer;
use super::integers::IntegerKernels;
use super::kernels::Kernels;
use super::product::Operand;
use super::terms::gains_in_threes;
use crate::layers::Layer;

/// Rows that are transposed together, so that the writes are runs and the reads stay in the cache.
const BAND: usize = 8;

/// The terms that mix a kernel's two columns, as the share of each.
const IN_TWOS: &[[f32; 2]] = &[[1.0, 1.0]];
const IN_THREES: &[[f32; 2]] = &[[0.5, -0.5], [0.5, 0.5]];

#[derive(Default)]
pub struct Weights {
    pub forward: Panels,
    /// For the input's gradient: the kernel turned half round, with inputs and filters swapped.
    pub backward: Panels,
    pub bias: Vec<f32>,
    /// Whether `forward` has the terms for going [in threes](super::terms).
    pub in_threes: bool,
    /// If `forward` is in [integers](super::integers): what 1 stands for, and the kernels that multiply them.
    pub rounded: Option<(f32, Arc<dyn IntegerKernels>)>,
}

/// A paired matrix as `[panel][step][column in the panel]`, so that a tile reads it in order.
#[derive(Default)]
pub struct Panels {
    words: Buffer,
    steps: usize,
    width: usize,
}

impl Weights {
    /// For inference, in the form with fewest products.
    pub fn for_inference(
        kernels: &dyn Kernels,
        integers: Option<Arc<dyn IntegerKernels>>,
        layer: &Layer,
        trunk: &[f32],
    ) -> Self {
        let mut weights = Self { in_threes: gains_in_threes(layer), ..Self::default() };
        weights.pack_forward(kernels, layer, trunk);
        // The first layer has few products, and hears the spectrogram's whole range.
        if let Some(integers) = integers.filter(|_| layer.previous().is_some()) {
            let Panels { words, steps, .. } = &mut weights.forward;
            let panels = words.first(2 * *steps * layer.filters);
            weights.rounded = Some((integers.round_filters(panels, *steps), integers));
            words.truncate(*steps * layer.filters);
        }
        weights
    }

    pub fn pack_forward(&mut self, kernels: &dyn Kernels, layer: &Layer, trunk: &[f32]) {
        let [kernel, bias, ..] = layer.split(trunk);
        let (left, right) = kernel.split_at(layer.depth() * layer.filters);
        if layer.previous().is_some() {
            let mixes = if self.in_threes { IN_THREES } else { IN_TWOS };
            self.forward.pack_terms(kernels, mixes, [left, right], layer.depth(), layer.filters);
        } else {
            // The first layer's positions share no input, so its pairs are simply the kernel's columns.
            self.forward.reshape(kernels, layer.depth(), layer.filters);
            for (step, (left, right)) in
                left.chunks(layer.filters).zip(right.chunks(layer.filters)).enumerate()
            {
                self.forward.put(kernels, step, [left, right]);
            }
        }
        bias.clone_into(&mut self.bias);
    }

    /// Not for the first layer, whose input needs no gradient.
    pub fn pack_backward(&mut self, kernels: &dyn Kernels, layer: &Layer, trunk: &[f32]) {
        let ([kernel, ..], [_, rows, inputs, filters]) = (layer.split(trunk), layer.kernel_shape());
        let mut turned = vec![0.0; kernel.len()];
        for (from, to) in kernel.chunks(inputs * filters).zip(turned.chunks_mut(inputs * filters).rev()) {
            for (band, from) in from.chunks(BAND * filters).enumerate() {
                for (filter, to) in to.chunks_mut(inputs).enumerate() {
                    to[band * BAND..][..BAND]
                        .copy_from_slice(&std::array::from_fn::<_, BAND, _>(|n| from[n * filters + filter]));
                }
            }
        }
        let (right, left) = turned.split_at(turned.len() - rows * filters * inputs);
        self.backward.pack_terms(kernels, IN_TWOS, [right, left], rows * filters, inputs);
    }
}

impl Panels {
    pub fn operand(&self) -> Operand<'_> {
        Operand { words: &self.words, start: 0, across: self.steps * self.width, step: self.width }
    }

    /// Packs `mixes` of two `[depth][columns]` matrices, then each of them, with rows paired as
    /// [`Pairing::Channels`](super::terms::Pairing) pairs channels. An empty matrix stands for zeros.
    fn pack_terms(
        &mut self,
        kernels: &dyn Kernels,
        mixes: &[[f32; 2]],
        matrices: [&[f32]; 2],
        depth: usize,
        columns: usize,
    ) {
        let (lanes, steps, zeros) = (kernels.lanes(), depth / 2, vec![0.0; columns]);
        self.reshape(kernels, (mixes.len() + 2) * steps, columns);
        let mut sums = [zeros.clone(), zeros.clone()];
        for step in 0..steps {
            let rows = [0, lanes].map(|half| step / lanes * 2 * lanes + step % lanes + half);
            let [first, second] =
                matrices.map(|matrix| rows.map(|row| matrix.chunks(columns).nth(row).unwrap_or(&zeros)));
            for (term, [p, q]) in mixes.iter().enumerate() {
                for (n, sums) in sums.iter_mut().enumerate() {
                    sums.iter_mut()
                        .zip(first[n].iter().zip(second[n]))
                        .for_each(|(sum, (a, b))| *sum = p * a + q * b);
                }
                self.put(kernels, term * steps + step, [&sums[0], &sums[1]]);
            }
            for (term, pair) in (mixes.len()..).zip([first, second]) {
                self.put(kernels, term * steps + step, pair);
            }
        }
    }

    fn reshape(&mut self, kernels: &dyn Kernels, steps: usize, columns: usize) {
        (self.steps, self.width) = (steps, kernels.panel());
        self.words.first(steps * columns * kernels.planes());
    }

    fn put(&mut self, kernels: &dyn Kernels, step: usize, pair: [&[f32]; 2]) {
        let out = self.words.first(self.steps * pair[0].len() * kernels.planes());
        kernels.pair(pair, out, step * self.width, self.steps * self.width);
    }
}
