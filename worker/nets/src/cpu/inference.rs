//! Inference. With the statistics known, one thread takes one clip through all of one member's layers.

use std::cell::RefCell;
use std::sync::Arc;

use rayon::prelude::*;
use tutti_core::SPECTROGRAM_LEN;

use super::block::{Block, Source, pair_row, strip_rows};
use super::buffer::Buffer;
use super::kernels::Kernels;
use super::norm::Norm;
use super::passes::Activations;
use super::product::Ahead;
use super::weights::Weights;
use crate::layers::{FEATURES, LAST, LAYERS, Layer};

/// The first layers have long rows and few weights, so each row goes through all of them while it is in the
/// cache. The others take the whole clip at once.
const BY_ROW: usize = 7;

thread_local! {
    /// Two for a row, and two for the clip: a layer reads one and writes the other.
    static STORED: RefCell<[[Buffer; 2]; 2]> = RefCell::default();
}

/// A member's trunk, laid out for the kernels.
pub struct Inference {
    kernels: Arc<dyn Kernels>,
    layers: Vec<(Weights, Norm)>,
}

/// The features of every clip by every member, as `[member][clip][feature]`.
pub fn infer(members: &[Inference], spectrograms: &[f32]) -> Vec<f32> {
    let (clips, rows) = (spectrograms.len() / SPECTROGRAM_LEN, LAYERS[0].rows);
    let Some(Inference { kernels, .. }) = members.first() else { return Vec::new() };
    // The members have one precision and one instruction set, so they share the first layer's operand.
    let pair = |frames| {
        let mut paired = Buffer::default();
        pair_row(&**kernels, frames, &mut paired);
        paired
    };
    let paired: Vec<_> = spectrograms.par_chunks(SPECTROGRAM_LEN / rows).map(pair).collect();
    let mut features = vec![0.0; members.len() * clips * FEATURES];
    features.par_chunks_mut(FEATURES).enumerate().with_max_len(1).for_each(|(n, features)| {
        members[n / clips].run(&paired[n % clips * rows..][..rows], features);
    });
    features
}

impl Inference {
    pub fn new(kernels: Arc<dyn Kernels>, trunk: &[f32], statistics: &[f32]) -> Self {
        let layer = |layer: &Layer| {
            let weights = Weights::for_inference(&*kernels, layer, trunk);
            (weights, Norm::new(layer, trunk, &statistics[layer.statistics()]))
        };
        Self { layers: LAYERS.iter().map(layer).collect(), kernels }
    }

    /// `paired` has the frames under each row of the first layer.
    fn run(&self, paired: &[Buffer], features: &mut [f32]) {
        let words = |layer: &Layer, rows| self.kernels.words(rows * layer.row_len());
        STORED.with_borrow_mut(|[row_buffers, clip_buffers]| {
            let [(mut from, mut to), (mut row_from, mut row_to)] =
                [clip_buffers, row_buffers].map(|[a, b]| (a, b));
            let [first, by_row @ .., last] = &LAYERS[..BY_ROW] else {
                unreachable!("several layers go by row")
            };
            for (frames, out) in
                paired.iter().zip(from.first(words(last, last.rows)).chunks_mut(words(last, 1)))
            {
                self.block(first).forward_paired(
                    frames,
                    row_from.first(words(first, 1)),
                    [Ahead::NOTHING; 2],
                );
                for layer in by_row {
                    self.layer(layer, row_from, row_to.first(words(layer, 1)));
                    (row_from, row_to) = (row_to, row_from);
                }
                self.layer(last, row_from, out);
            }
            for layer in &LAYERS[BY_ROW..] {
                self.layer(layer, from, to.first(words(layer, layer.rows)));
                (from, to) = (to, from);
            }
            self.kernels.read_outputs(self.activations(LAST, from), features);
        });
    }

    /// Any layer but the first. `words` are the activations of the one before.
    fn layer(&self, layer: &Layer, words: &[f32], out: &mut [f32]) {
        let source = Source::Layer(self.activations(&LAYERS[layer.index - 1], words));
        let (block, rows) = (self.block(layer), strip_rows(layer));
        for (strip, out) in out.chunks_mut(rows * block.row_words()).enumerate() {
            let rows = strip * rows..strip * rows + out.len() / block.row_words();
            block.forward(source.rows(block.kernels, layer, rows), out, false);
        }
    }

    fn block<'a>(&'a self, layer: &'a Layer) -> Block<'a> {
        Block { kernels: &*self.kernels, layer, weights: &self.layers[layer.index].0 }
    }

    fn activations<'a>(&'a self, layer: &'a Layer, words: &'a [f32]) -> Activations<'a> {
        Activations { layer, words, norm: &self.layers[layer.index].1 }
    }
}
