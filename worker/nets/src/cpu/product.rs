//! The one matrix product, which does the convolutions and both their gradients.

#![allow(unsafe_code)]

use super::group::{Arithmetic, Group};
use super::vectors::Vectors;

const TILE_ROWS: usize = 6;
/// Words in a cache line.
const LINE: usize = 16;

/// `out[row][column]` is the sum, over `depth` steps, of a pair from `a` times a pair from `b`.
#[derive(Clone, Copy)]
pub struct Product<'a> {
    /// `across` leads from one row to the next.
    pub a: Operand<'a>,
    /// `across` leads from one panel, a tile's width of consecutive columns, to the next.
    pub b: Operand<'a>,
    pub rows: usize,
    /// A whole number of panels.
    pub columns: usize,
    pub depth: usize,
    /// Memory to bring into the cache meanwhile.
    pub ahead: [Ahead; 2],
}

/// A matrix in a paired buffer. Distances count pairs.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub words: &'a [f32],
    pub start: usize,
    pub across: usize,
    /// From one step of the sum to the next.
    pub step: usize,
}

/// What becomes of a product. Its rows start `stride` values apart.
pub enum Output<'a> {
    /// Stored, after the bias and ReLU.
    Activations { words: &'a mut [f32], stride: usize, bias: &'a [f32] },
    /// Stored as it is.
    Stored { words: &'a mut [f32], stride: usize },
    /// Added to plain values.
    Sums { values: &'a mut [f32], stride: usize },
}

/// Memory that the next strip will need. A product fetches it bit by bit, so that main memory and the
/// multipliers work at the same time.
#[derive(Clone, Copy)]
pub struct Ahead {
    start: *const f32,
    words: usize,
}

impl Ahead {
    pub const NOTHING: Self = Self { start: std::ptr::null(), words: 0 };

    /// As many words again, right after these.
    pub fn after(words: &[f32]) -> Self {
        Self { start: words.as_ptr_range().end, words: words.len() }
    }

    #[inline(always)]
    fn fetch(&mut self, set: impl Vectors, lines: usize) {
        for _ in 0..lines.min(self.words / LINE) {
            set.prefetch(self.start);
            *self = Self { start: self.start.wrapping_add(LINE), words: self.words - LINE };
        }
    }
}

impl Operand<'_> {
    /// Where its planes start, after checking that `count` runs of `run` pairs, `depth` deep, lie inside.
    fn planes<S: Vectors>(&self, count: usize, run: usize, depth: usize) -> [*const f32; 2] {
        let plane = self.words.len() / S::PLANES;
        let span = |count: usize, distance| (count - 1).saturating_mul(distance);
        let reach = span(count, self.across).saturating_add(span(depth, self.step)).saturating_add(run);
        assert!(self.start.saturating_add(reach) <= plane, "an operand reaches past its buffer");
        [0, S::PLANES - 1].map(|n| self.words[n * plane + self.start..].as_ptr())
    }
}

impl<S: Vectors> Arithmetic<S> {
    /// Columns in a panel.
    pub const PANEL: usize = S::TILE_VECTORS * S::LANES;

    pub fn multiply(self, product: &Product, output: Output) {
        match output {
            Output::Activations { words, stride, bias } => self.tiles(
                product,
                #[inline(always)]
                move |column| self.read_plain(bias, column),
                #[inline(always)]
                move |row, column, sums| {
                    self.write_stored(words, row * stride + column, self.zero().max(sums))
                },
            ),
            Output::Stored { words, stride } => self.tiles(
                product,
                #[inline(always)]
                move |_| self.zero(),
                #[inline(always)]
                move |row, column, sums| self.write_stored(words, row * stride + column, sums),
            ),
            Output::Sums { values, stride } => self.tiles(
                product,
                #[inline(always)]
                move |_| self.zero(),
                #[inline(always)]
                move |row, column, sums| self.add_plain(values, row * stride + column, sums),
            ),
        }
    }

    /// A sum's order is the same in every size of tile, so a row's result does not depend on its place.
    #[inline(always)]
    fn tiles(
        self,
        product: &Product,
        start: impl Fn(usize) -> Group<S>,
        finish: impl FnMut(usize, usize, Group<S>),
    ) {
        let Product { rows, columns, depth, ahead, .. } = *product;
        assert!(rows > 0 && depth > 0 && columns > 0 && columns.is_multiple_of(Self::PANEL));
        let panels = columns / Self::PANEL;
        let a = product.a.planes::<S>(rows, 1, depth);
        let b = product.b.planes::<S>(panels, Self::PANEL, depth);
        let tile_count = panels * rows.div_ceil(TILE_ROWS);
        let mut ahead = ahead.map(|ahead| (ahead, (ahead.words / LINE).div_ceil(tile_count)));
        self.set.enter(
            #[inline(always)]
            move || {
                let mut tiles = Tiles { arithmetic: self, product: *product, a, b, start, finish };
                for panel in 0..panels {
                    let mut row = 0;
                    while row < rows {
                        for (ahead, lines) in &mut ahead {
                            ahead.fetch(self.set, *lines);
                        }
                        // SAFETY: the tile's rows and panel are the product's, and `planes` checked those.
                        row += unsafe {
                            match rows - row {
                                TILE_ROWS.. => tiles.compute::<TILE_ROWS>(row, panel),
                                4.. => tiles.compute::<4>(row, panel),
                                2.. => tiles.compute::<2>(row, panel),
                                _ => tiles.compute::<1>(row, panel),
                            }
                        };
                    }
                }
            },
        )
    }
}

struct Tiles<'a, S, Start, Finish> {
    arithmetic: Arithmetic<S>,
    product: Product<'a>,
    a: [*const f32; 2],
    b: [*const f32; 2],
    start: Start,
    finish: Finish,
}

impl<S: Vectors, Start: Fn(usize) -> Group<S>, Finish: FnMut(usize, usize, Group<S>)>
    Tiles<'_, S, Start, Finish>
{
    /// The micro-kernel: `ROWS` rows of one panel, summed in registers. Returns `ROWS`.
    ///
    /// # Safety
    ///
    /// The rows and the panel lie within the product, and `a` and `b` are its checked planes.
    #[inline(always)]
    #[expect(
        clippy::needless_range_loop,
        reason = "constant bounds unroll, which keeps the sums in registers"
    )]
    unsafe fn compute<const ROWS: usize>(&mut self, first_row: usize, panel: usize) -> usize {
        let (set, Product { a, b, depth, .. }) = (self.arithmetic.set, self.product);
        let (groups, first_column) = (S::TILE_VECTORS / 2, panel * Arithmetic::<S>::PANEL);
        let mut sums = [[[set.splat(0.0); 2]; 2]; ROWS];
        for group in 0..groups {
            let start = (self.start)(first_column + group * Arithmetic::<S>::GROUP);
            for row in 0..ROWS {
                sums[row][group] = start.vectors;
            }
        }
        for plane in 0..S::PLANES {
            let mut a_at = self.a[plane].wrapping_add(first_row * a.across);
            let mut b_at = self.b[plane].wrapping_add(panel * b.across);
            for _ in 0..depth {
                let mut columns = [set.splat(0.0); 4];
                for n in 0..S::TILE_VECTORS {
                    // SAFETY: within the panel's run of pairs at this step.
                    columns[n] = unsafe { b_at.cast::<S::Vector>().add(n).read_unaligned() };
                }
                for row in 0..ROWS {
                    // SAFETY: this row's pair at this step.
                    let word = set.splat(unsafe { a_at.add(row * a.across).read() });
                    for n in 0..S::TILE_VECTORS {
                        sums[row][n / 2][n % 2] = set.dot(sums[row][n / 2][n % 2], word, columns[n]);
                    }
                }
                (a_at, b_at) = (a_at.wrapping_add(a.step), b_at.wrapping_add(b.step));
            }
        }
        for row in 0..ROWS {
            for group in 0..groups {
                let column = first_column + group * Arithmetic::<S>::GROUP;
                (self.finish)(first_row + row, column, Group { set, vectors: sums[row][group] });
            }
        }
        ROWS
    }
}
