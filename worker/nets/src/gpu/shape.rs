//! What a kernel knows of its layer when it is compiled. Most that differ only in width share a kernel.

use super::tiling::{BLOCK, Tiling};
use crate::layers::Layer;

/// A layer's stored activations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stored {
    pub channels: usize,
    /// Rows and columns of a pooling window.
    pub pool: [usize; 2],
}

impl Stored {
    pub fn of(layer: &Layer) -> Self {
        Self { channels: layer.filters, pool: layer.pool }
    }

    pub fn blocks(self) -> usize {
        self.channels / BLOCK
    }

    /// Positions in a pooling window.
    pub fn window(self) -> usize {
        self.pool[0] * self.pool[1]
    }
}

/// A convolution between two layers' activations.
///
/// Its products go by *chunks*: one row of the kernel, with all its columns, on one block of channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub before: Stored,
    pub own: Stored,
    /// The kernel's rows and columns.
    pub kernel: [usize; 2],
    /// Rows in a clip.
    pub rows: usize,
    /// Whether a row is longer than a tile.
    pub long_rows: bool,
}

impl Shape {
    /// None for the first layer, which has kernels of its own.
    pub fn of(layer: &Layer, tiling: Tiling) -> Option<Self> {
        let (before, long_rows) = (Stored::of(layer.previous()?), layer.columns > tiling.positions);
        Some(Self { before, own: Stored::of(layer), kernel: layer.kernel, rows: layer.rows, long_rows })
    }

    /// The shape that the forward kernel is compiled for: the layer's own pooling is the next one's to do.
    pub fn forward(self) -> Self {
        Self { own: Stored { pool: [1, 1], ..self.own }, ..self }
    }

    /// Terms in each sum of a chunk's product.
    pub fn depth(self) -> usize {
        self.kernel[1] * BLOCK
    }

    pub fn forward_chunks(self) -> usize {
        self.kernel[0] * self.before.blocks()
    }

    pub fn backward_chunks(self) -> usize {
        self.kernel[0] * self.own.blocks()
    }

    pub fn kernel_len(self) -> usize {
        self.kernel[0] * self.kernel[1] * self.before.channels * self.own.channels
    }

    /// One launch gives both gradients if a cube can hold its block's share of the kernel's, or else two do.
    pub fn duties(self, tiling: Tiling) -> Vec<Duty> {
        let chunks = self.backward_chunks();
        if chunks <= tiling.held_chunks {
            return vec![Duty { of_input: true, of_kernel: true, chunks }];
        }
        // Windows of several rows take the registers that a second chunk would.
        let held = if self.own.pool[0] > 1 { 1 } else { tiling.held_chunks };
        vec![
            Duty { of_input: true, of_kernel: false, chunks },
            Duty { of_input: false, of_kernel: true, chunks: held },
        ]
    }
}

/// Which gradients a launch of the backward kernel gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Duty {
    pub of_input: bool,
    pub of_kernel: bool,
    /// How many chunks each cube visits.
    pub chunks: usize,
}

/// How many of a cube's chunks its loop spells out, so that each has registers of its own. Layers with
/// more than two have rows no longer than a tile, so nothing passes from tile to tile there.
pub fn unrolled(chunks: usize) -> usize {
    if chunks <= 2 { chunks } else { 1 }
}
