//! The table of SCNN-18's layers, which drives every implementation of its trunk.

use std::ops::Range;

use tutti_core::{EMBEDDING_LEN, FRAMES, FREQUENCIES};

/// Filters, kernel and pooling: Table 1 of You, Liu and Liu (2022). Sizes are (time, frequency).
const TABLE: [(usize, [usize; 2], [usize; 2]); 18] = [
    (64, [3, 2], [1, 1]),
    (64, [1, 2], [1, 1]),
    (64, [1, 2], [1, 1]),
    (64, [1, 2], [1, 2]),
    (64, [1, 2], [1, 2]),
    (64, [1, 2], [1, 1]),
    (64, [1, 2], [1, 2]),
    (128, [1, 2], [1, 1]),
    (128, [1, 2], [1, 1]),
    (128, [1, 2], [1, 2]),
    (128, [1, 2], [1, 2]),
    (128, [1, 2], [1, 1]),
    (128, [1, 2], [1, 2]),
    (256, [1, 2], [1, 2]),
    (256, [1, 2], [1, 2]),
    (256, [1, 2], [1, 1]),
    (256, [3, 2], [3, 2]),
    (256, [1, 1], [1, 1]),
];

/// Added to a variance before batch norm takes its root.
pub const EPSILON: f64 = 1e-3;

pub const LAYERS: [Layer; TABLE.len()] = lay_out();
pub const LAST: &Layer = &LAYERS[LAYERS.len() - 1];
/// Values in the trunk's flat parameter tensor.
pub const TRUNK_LEN: usize = LAST.parameters().end;
/// Values in the trunk's flat tensor of batch-norm statistics.
pub const STATISTICS_LEN: usize = LAST.statistics().end;
/// Values that the trunk gives for a clip, as `[time][filter]`.
pub const FEATURES: usize = LAST.rows * LAST.row_len();

const _: () = assert!(LAST.row_len() == EMBEDDING_LEN);

/// One block: convolution with bias, ReLU, batch norm, max-pooling.
///
/// The first steps by its kernel's size and has no padding. The others step by one, with zeros for the
/// column to the right of their input and the rows above and below it.
#[derive(Clone, Copy, Debug)]
pub struct Layer {
    /// Its place in [`LAYERS`].
    pub index: usize,
    /// Channels in.
    pub inputs: usize,
    /// Channels out.
    pub filters: usize,
    /// The kernel's rows (time) and columns (frequency).
    pub kernel: [usize; 2],
    /// The pooling window's rows and columns.
    pub pool: [usize; 2],
    /// Rows that the convolution gives for a clip.
    pub rows: usize,
    /// Columns that the convolution gives.
    pub columns: usize,
    first_parameter: usize,
    first_statistic: usize,
}

impl Layer {
    /// Values in a row of the convolution's output.
    pub const fn row_len(&self) -> usize {
        self.columns * self.filters
    }

    /// Positions in the convolution's output for so many clips.
    pub const fn positions(&self, clips: usize) -> usize {
        clips * self.rows * self.columns
    }

    /// How many rows above and below its own a row of output depends on.
    pub const fn reach(&self) -> usize {
        if self.index == 0 { 0 } else { self.kernel[0] / 2 }
    }

    /// Input values under one column of the kernel.
    pub const fn depth(&self) -> usize {
        self.kernel[0] * self.inputs
    }

    /// The kernel's shape in the flat tensor: `[column][row][input][filter]`.
    pub const fn kernel_shape(&self) -> [usize; 4] {
        [self.kernel[1], self.kernel[0], self.inputs, self.filters]
    }

    pub const fn kernel_len(&self) -> usize {
        self.kernel[1] * self.depth() * self.filters
    }

    /// Where its parameters lie in the trunk's flat tensor.
    pub const fn parameters(&self) -> Range<usize> {
        self.first_parameter..self.first_parameter + self.kernel_len() + 3 * self.filters
    }

    /// Where kernel, bias, gamma and beta lie among its own parameters.
    pub fn parts(&self) -> [Range<usize>; 4] {
        let vector = |n| self.kernel_len() + n * self.filters..self.kernel_len() + (n + 1) * self.filters;
        [0..self.kernel_len(), vector(0), vector(1), vector(2)]
    }

    /// Where they lie among the trunk's.
    pub fn parts_in_trunk(&self) -> [Range<usize>; 4] {
        self.parts().map(|part| self.first_parameter + part.start..self.first_parameter + part.end)
    }

    /// Its kernel, bias, gamma and beta, out of the trunk's parameters.
    pub fn split<'a>(&self, trunk: &'a [f32]) -> [&'a [f32]; 4] {
        self.parts_in_trunk().map(|part| &trunk[part])
    }

    /// Where its means, then its variances, lie in the flat tensor of statistics.
    pub const fn statistics(&self) -> Range<usize> {
        self.first_statistic..self.first_statistic + 2 * self.filters
    }

    /// The layer that feeds this one, unless the spectrogram does.
    pub fn previous(&self) -> Option<&'static Layer> {
        self.index.checked_sub(1).map(|index| &LAYERS[index])
    }
}

const fn lay_out() -> [Layer; TABLE.len()] {
    let (filters, kernel, pool) = TABLE[0];
    let (rows, columns) = (FRAMES / kernel[0], FREQUENCIES / kernel[1]);
    let first = Layer {
        index: 0,
        inputs: 1,
        filters,
        kernel,
        pool,
        rows,
        columns,
        first_parameter: 0,
        first_statistic: 0,
    };
    let mut layers = [first; TABLE.len()];
    let mut index = 1;
    while index < TABLE.len() {
        let ((filters, kernel, pool), previous) = (TABLE[index], layers[index - 1]);
        layers[index] = Layer {
            index,
            inputs: previous.filters,
            filters,
            kernel,
            pool,
            rows: previous.rows / previous.pool[0],
            columns: previous.columns / previous.pool[1],
            first_parameter: previous.parameters().end,
            first_statistic: previous.statistics().end,
        };
        index += 1;
    }
    layers
}
