//! Inference. With the statistics known, one thread takes one clip through all of one member's layers.

use std::cell::RefCell;
use std::sync::Arc;

use rayon::prelude::*;
use tutti_core::SPECTROGRAM_LEN;

use super::block::{Block, Source, strip_rows};
use super::buffer::Buffer;
use super::kernels::Kernels;
use super::norm::Norm;
use super::passes::Activations;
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
    let clips = spectrograms.len() / SPECTROGRAM_LEN;
    let mut features = vec![0.0; members.len() * clips * FEATURES];
    features.par_chunks_mut(FEATURES).enumerate().with_max_len(1).for_each(|(n, features)| {
        members[n / clips].run(&spectrograms[n % clips * SPECTROGRAM_LEN..][..SPECTROGRAM_LEN], features);
    });
    features
}

impl Inference {
    pub fn new(kernels: Arc<dyn Kernels>, trunk: &[f32], statistics: &[f32]) -> Self {
        let layer = |layer: &Layer| {
            let mut weights = Weights::default();
            weights.pack_forward(&*kernels, layer, trunk);
            (weights, Norm::new(layer, trunk, &statistics[layer.statistics()]))
        };
        Self { layers: LAYERS.iter().map(layer).collect(), kernels }
    }

    fn run(&self, spectrogram: &[f32], features: &mut [f32]) {
        let words = |layer: &Layer, rows| self.kernels.words(rows * layer.row_len());
        STORED.with_borrow_mut(|[row_buffers, clip_buffers]| {
            let [(mut from, mut to), (mut row_from, mut row_to)] =
                [clip_buffers, row_buffers].map(|[a, b]| (a, b));
            let (last, by_row) = LAYERS[..BY_ROW].split_last().expect("some layers go by row");
            for (row, out) in from.first(words(last, last.rows)).chunks_mut(words(last, 1)).enumerate() {
                let frames = Source::Spectrograms(spectrogram).rows(&*self.kernels, &LAYERS[0], row..row + 1);
                for layer in by_row {
                    self.layer(
                        layer,
                        self.source(layer, row_from).unwrap_or(frames),
                        row_to.first(words(layer, 1)),
                    );
                    (row_from, row_to) = (row_to, row_from);
                }
                self.layer(last, self.source(last, row_from).unwrap_or(frames), out);
            }
            for layer in &LAYERS[BY_ROW..] {
                let source = self.source(layer, from).expect("the first layer goes by row");
                self.layer(layer, source, to.first(words(layer, layer.rows)));
                (from, to) = (to, from);
            }
            self.kernels.read_outputs(self.activations(LAST, from), features);
        });
    }

    fn layer(&self, layer: &Layer, source: Source, out: &mut [f32]) {
        let block = Block { kernels: &*self.kernels, layer, weights: &self.layers[layer.index].0 };
        let rows = strip_rows(layer);
        for (strip, out) in out.chunks_mut(rows * block.row_words()).enumerate() {
            let rows = strip * rows..strip * rows + out.len() / block.row_words();
            block.forward(source.rows(block.kernels, layer, rows), out, false);
        }
    }

    fn source<'a>(&'a self, layer: &Layer, words: &'a [f32]) -> Option<Source<'a>> {
        layer.previous().map(|previous| Source::Layer(self.activations(previous, words)))
    }

    fn activations<'a>(&'a self, layer: &'a Layer, words: &'a [f32]) -> Activations<'a> {
        Activations { layer, words, norm: &self.layers[layer.index].1 }
    }
}
