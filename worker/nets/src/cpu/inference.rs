//! Inference. With the statistics known, one thread takes a few clips through all of one member's layers.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use tutti_core::SPECTROGRAM_LEN;

use super::block::{Block, Source, pair_row, strip_rows};
use super::buffer::Buffer;
use super::integers::IntegerKernels;
use super::kernels::Kernels;
use super::norm::Norm;
use super::passes::Activations;
use super::product::Ahead;
use super::weights::Weights;
use crate::layers::{FEATURES, LAST, LAYERS, Layer};

/// The first layers have long rows and few weights, so each row goes through all of them while it is in the
/// cache. The next take a whole clip at once.
const BY_ROW: usize = 7;
/// The layers after these have few positions and more weights than the cache holds, so clips go through them
/// [`TOGETHER`].
const BY_CLIP: usize = 13;
const TOGETHER: usize = 4;

thread_local! {
    /// Two each for a row, a clip and the clips together: a layer reads one and writes the other.
    static STORED: RefCell<[[Buffer; 2]; 3]> = RefCell::default();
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
    features.par_chunks_mut(clips.max(1) * FEATURES).zip(members).for_each(|(features, member)| {
        let together = features.par_chunks_mut(TOGETHER * FEATURES).zip(paired.par_chunks(TOGETHER * rows));
        together.with_max_len(1).for_each(|(features, paired)| member.run(paired, features));
    });
    features
}

impl Inference {
    /// With `integers`, those multiply, and `kernels` are in f32.
    pub fn new(
        kernels: Arc<dyn Kernels>,
        integers: Option<Arc<dyn IntegerKernels>>,
        trunk: &[f32],
        statistics: &[f32],
    ) -> Self {
        let layer = |layer: &Layer| {
            let weights = Weights::for_inference(&*kernels, integers.clone(), layer, trunk);
            (weights, Norm::new(layer, trunk, &statistics[layer.statistics()]))
        };
        Self { layers: LAYERS.iter().map(layer).collect(), kernels }
    }

    /// `paired` has the frames under each row of the first layer, clip after clip.
    fn run(&self, paired: &[Buffer], features: &mut [f32]) {
        let (clips, [by_row, by_clip]) =
            (features.len() / FEATURES, [BY_ROW, BY_CLIP].map(|end| &LAYERS[end - 1]));
        STORED.with_borrow_mut(|[row, clip, together]| {
            let outs = together[0].first(self.words(by_clip, clips * by_clip.rows));
            for (paired, out) in
                paired.chunks(LAYERS[0].rows).zip(outs.chunks_mut(self.words(by_clip, by_clip.rows)))
            {
                let outs = clip[0].first(self.words(by_row, by_row.rows));
                for (frames, out) in paired.iter().zip(outs.chunks_mut(self.words(by_row, 1))) {
                    let first = row[0].first(self.words(&LAYERS[0], 1));
                    self.block(&LAYERS[0]).forward_paired(frames, first, [Ahead::NOTHING; 2]);
                    self.layer(by_row, self.through(1..BY_ROW - 1, |_| 1, row), out);
                }
                self.layer(by_clip, self.through(BY_ROW..BY_CLIP - 1, |layer| layer.rows, clip), out);
            }
            let last = self.through(BY_CLIP..LAYERS.len(), |layer| clips * layer.rows, together);
            self.kernels.read_outputs(self.activations(LAST, last), features);
        });
    }

    /// Takes the activations in the first buffer through `layers`, each of which has `rows`.
    fn through<'a>(
        &self,
        layers: Range<usize>,
        rows: impl Fn(&Layer) -> usize,
        [from, to]: &'a mut [Buffer; 2],
    ) -> &'a [f32] {
        let (mut from, mut to) = (from, to);
        for layer in &LAYERS[layers] {
            self.layer(layer, from, to.first(self.words(layer, rows(layer))));
            (from, to) = (to, from);
        }
        from
    }

    fn words(&self, layer: &Layer, rows: usize) -> usize {
        self.kernels.words(rows * layer.row_len())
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
