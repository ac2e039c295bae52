//! A batch's way forward and back, a layer at a time, since batch norm needs the whole batch.
//!
//! Threads take *chunks* of strips. Each chunk keeps its own sums, which are then added in order, and the
//! chunks depend only on the batch's size. So the number of threads moves no bit.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use tutti_core::SPECTROGRAM_LEN;

use super::block::{Block, Source, strip_rows};
use super::buffer::{Buffer, Mapping};
use super::kernels::Kernels;
use super::norm::Norm;
use super::passes::{Activations, Gradient};
use super::weights::Weights;
use crate::Error;
use crate::layers::{FEATURES, LAST, LAYERS, Layer, STATISTICS_LEN, TRUNK_LEN};

/// Values that one thread adds up over the chunks at a time.
const PIECE: usize = 4096;

/// The memory of a training step, kept from one to the next.
pub struct Training {
    pub(super) kernels: Arc<dyn Kernels>,
    clips: usize,
    /// Each layer's activations, then the features' gradient. The backward pass writes the gradient of a
    /// layer's input over its activations, which are still in the cache.
    stored: Mapping,
    /// Where each of those starts, and where the last ends.
    bounds: Vec<usize>,
    weights: Vec<Weights>,
    /// One for each layer of the batch that last went forward.
    pub(super) norms: Vec<Norm>,
    chunk_sums: Buffer,
}

impl fmt::Debug for Training {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Training").field("clips", &self.clips).finish_non_exhaustive()
    }
}

impl Training {
    pub fn new(kernels: Arc<dyn Kernels>, clips: usize) -> Result<Self, Error> {
        let mut bounds = vec![0];
        for values in LAYERS.iter().map(|layer| layer.rows * layer.row_len()).chain([FEATURES]) {
            bounds.push(bounds[bounds.len() - 1] + clips * kernels.words(values));
        }
        let words = bounds[bounds.len() - 1];
        let megabytes = words * size_of::<f32>() / 1_000_000;
        let stored = Mapping::new(words).map_err(|source| Error::Memory { clips, megabytes, source })?;
        let weights = LAYERS.iter().map(|_| Weights::default()).collect();
        Ok(Self { kernels, clips, stored, bounds, weights, norms: Vec::new(), chunk_sums: Buffer::default() })
    }

    /// The batch's features and statistics.
    pub fn forward(&mut self, spectrograms: &[f32], trunk: &[f32]) -> (Vec<f32>, Vec<f32>) {
        assert_eq!((spectrograms.len(), trunk.len()), (self.clips * SPECTROGRAM_LEN, TRUNK_LEN));
        self.weights.par_iter_mut().zip(&LAYERS).with_max_len(1).for_each(|(weights, layer)| {
            weights.pack_forward(&*self.kernels, layer, trunk);
            if layer.previous().is_some() {
                weights.pack_backward(&*self.kernels, layer, trunk);
            }
        });
        self.norms.clear();
        let mut statistics = Vec::with_capacity(STATISTICS_LEN);
        for layer in &LAYERS {
            statistics.extend(self.forward_layer(layer, spectrograms));
            self.norms.push(Norm::new(layer, trunk, &statistics[layer.statistics()]));
        }
        let mut features = vec![0.0; self.clips * FEATURES];
        self.kernels.read_outputs(self.activations(LAST), &mut features);
        (features, statistics)
    }

    /// The gradient of the trunk's parameters, for the batch that has just gone forward.
    pub fn backward(&mut self, spectrograms: &[f32], of_features: &[f32]) -> Vec<f32> {
        let mut gradients = self.start_backward(of_features);
        for layer in LAYERS.iter().rev() {
            self.backward_layer(layer, spectrograms, &mut gradients);
        }
        // The activations are gone, so a second backward pass must fail.
        self.norms.clear();
        gradients
    }

    pub(super) fn activations(&self, layer: &'static Layer) -> Activations<'_> {
        Activations { layer, words: self.slot(layer.index), norm: &self.norms[layer.index] }
    }

    /// The gradient of a layer's output, once the next layer has gone back.
    pub(super) fn gradient(&self, layer: &Layer) -> Gradient<'_> {
        Gradient { words: self.slot(layer.index + 1), stride: gradient_stride(layer) }
    }

    fn slot(&self, index: usize) -> &[f32] {
        &self.stored[self.bounds[index]..self.bounds[index + 1]]
    }

    /// Computes a layer's activations, and returns their means, then their variances.
    fn forward_layer(&mut self, layer: &Layer, spectrograms: &[f32]) -> Vec<f32> {
        let block = Block { kernels: &*self.kernels, layer, weights: &self.weights[layer.index] };
        let [before, own, _] = around(&mut self.stored, &self.bounds, layer);
        let source = source(layer, spectrograms, before, &self.norms);
        let chunk_rows = chunk_rows(layer, self.clips);
        let chunks = own.par_chunks_mut(chunk_rows * block.row_words()).enumerate().with_max_len(1);
        let moments = chunks.map(|(chunk, own)| {
            let mut moments = vec![0.0; 2 * layer.filters];
            for (rows, own) in strips(&block, chunk * chunk_rows, own) {
                block.forward(source.rows(block.kernels, layer, rows.clone()), own, true);
                block.kernels.sum_moments(own, rows.len() * layer.columns, &mut moments);
            }
            moments
        });
        let moments: Vec<_> = moments.collect();
        let count = layer.positions(self.clips) as f64;
        let mean = |n: usize| moments.iter().map(|chunk| chunk[n]).sum::<f64>() / count;
        // Unlike `max`, `abs` keeps a NaN. Only rounding can take a variance below zero.
        let variances = (0..layer.filters).map(|c| (mean(layer.filters + c) - mean(c) * mean(c)).abs());
        (0..layer.filters).map(mean).chain(variances).map(|statistic| statistic as f32).collect()
    }

    /// Room for all the gradients, with the last layer's sums for its norm in place.
    pub(super) fn start_backward(&mut self, of_features: &[f32]) -> Vec<f32> {
        assert_eq!(of_features.len(), self.clips * FEATURES);
        let [_, _, after] = around(&mut self.stored, &self.bounds, LAST);
        self.kernels.store(of_features, after);
        let mut gradients = vec![0.0; TRUNK_LEN];
        let sums = &mut gradients[for_norm(LAST)];
        self.kernels.sum_for_norm(self.activations(LAST), self.gradient(LAST), self.clips * LAST.rows, sums);
        gradients
    }

    /// Finishes a layer's gradients, and leaves the previous layer's sums in the place of its gamma and beta.
    pub(super) fn backward_layer(&mut self, layer: &Layer, spectrograms: &[f32], gradients: &mut [f32]) {
        let (kernels, norm) = (&*self.kernels, &self.norms[layer.index]);
        let block = Block { kernels, layer, weights: &self.weights[layer.index] };
        let feedback = norm.backward(&mut gradients[for_norm(layer)], layer.positions(self.clips));
        let [before, own, after] = around(&mut self.stored, &self.bounds, layer);
        let source = source(layer, spectrograms, before, &self.norms);
        let stride = gradient_stride(layer);
        let gradient_row = kernels.words(layer.columns / layer.pool[1] * stride);

        let own_sums = layer.parameters().start..for_norm(layer).start;
        let previous_sums = layer.previous().map_or(0..0, for_norm);
        let (sums_len, chunk_rows) = (own_sums.len() + previous_sums.len(), chunk_rows(layer, self.clips));
        let chunks = own.par_chunks_mut(chunk_rows * block.row_words());
        let chunk_sums = self.chunk_sums.first(chunks.len() * sums_len);
        let chunks = chunks.zip(chunk_sums.par_chunks_mut(sums_len)).enumerate().with_max_len(1);
        chunks.for_each(|(chunk, (own, sums))| {
            sums.fill(0.0);
            for (rows, own) in strips(&block, chunk * chunk_rows, own) {
                let [start, end] = [rows.start, rows.end].map(|row| row / layer.pool[0] * gradient_row);
                let gradient = Gradient { words: &after[start..end], stride };
                block.backward(source.rows(kernels, layer, rows), own, (norm, &feedback), gradient, sums);
            }
        });

        for (offset, range) in [(own_sums.len(), previous_sums), (0, own_sums)] {
            gradients[range].par_chunks_mut(PIECE).enumerate().for_each(|(piece, totals)| {
                for sums in chunk_sums.chunks_exact(sums_len) {
                    totals
                        .iter_mut()
                        .zip(&sums[offset + piece * PIECE..])
                        .for_each(|(total, sum)| *total += sum);
                }
            });
        }
    }
}

/// The stored words of the previous layer (none, for the first), of this one, and of the next.
fn around<'a>(stored: &'a mut [f32], bounds: &[usize], layer: &Layer) -> [&'a mut [f32]; 3] {
    let (before, rest) = stored[..bounds[layer.index + 2]].split_at_mut(bounds[layer.index]);
    let (own, after) = rest.split_at_mut(bounds[layer.index + 1] - bounds[layer.index]);
    [&mut before[bounds[layer.index.saturating_sub(1)]..], own, after]
}

fn source<'a>(layer: &Layer, spectrograms: &'a [f32], before: &'a [f32], norms: &'a [Norm]) -> Source<'a> {
    layer.previous().map_or(Source::Spectrograms(spectrograms), |layer| {
        Source::Layer(Activations { layer, words: before, norm: &norms[layer.index] })
    })
}

/// The gradient of a layer's output lies where the next layer's activations did, with their spacing.
fn gradient_stride(layer: &Layer) -> usize {
    LAYERS.get(layer.index + 1).unwrap_or(layer).filters
}

/// Where a layer's gamma and beta lie among the trunk's parameters.
fn for_norm(layer: &Layer) -> Range<usize> {
    let [.., gamma, beta] = layer.parts_in_trunk();
    gamma.start..beta.end
}

/// Rows in a chunk: whole strips. More chunks keep more threads busy, but each costs a copy of the kernel's
/// gradient, which in the last layers is large against the positions that share it.
fn chunk_rows(layer: &Layer, clips: usize) -> usize {
    let (rows, positions) = (clips * layer.rows, layer.positions(clips));
    let chunks = (positions / 2048).clamp((positions / 320).clamp(1, 16), 128);
    rows.div_ceil(chunks).next_multiple_of(strip_rows(layer))
}

/// The strips of a chunk that starts at row `first`: their rows, and their words.
fn strips<'a>(
    block: &Block,
    first: usize,
    words: &'a mut [f32],
) -> impl Iterator<Item = (Range<usize>, &'a mut [f32])> {
    let (rows, row_words) = (strip_rows(block.layer), block.row_words());
    let starts = (first..).step_by(rows);
    starts
        .zip(words.chunks_mut(rows * row_words))
        .map(move |(start, words)| (start..start + words.len() / row_words, words))
}
