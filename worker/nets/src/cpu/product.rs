//! The one matrix product, which does the convolutions and both their gradients.

#![allow(unsafe_code)]

use std::hint::black_box;

use super::group::{Arithmetic, Group};
use super::vectors::Vectors;

const TILE_ROWS: usize = 6;
/// Words in a cache line.
const LINE: usize = 16;

/// For each row and column, sums of a pair from `a` times a pair from `b`.
#[derive(Clone, Copy)]
pub struct Product<'a> {
    /// `across` leads from one row to the next.
    pub a: Operand<'a>,
    /// `across` leads from one panel, a tile's width of consecutive columns, to the next.
    pub b: Operand<'a>,
    pub rows: usize,
    /// A whole number of panels.
    pub columns: usize,
    /// Steps in a term.
    pub depth: usize,
    pub form: Form,
    /// Values from one row's output to the next's.
    pub stride: usize,
    /// Memory to bring into the cache meanwhile.
    pub ahead: [Ahead; 2],
}

/// What a product's sums are made of.
#[derive(Clone, Copy)]
pub enum Form {
    /// One term.
    Direct,
    /// Three [terms](super::terms), one after another. The first output is terms 0 and 1. The second, if it
    /// is wanted, is terms 0 and 2, and goes so many values after the first.
    Winograd { second: Option<usize> },
    /// Four [terms](super::terms), from which each row gives activations at three positions, `stride` apart.
    /// Positions come in runs of `run`, and the last three of a run may overlap the three before.
    Threes { run: usize },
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

/// What becomes of a product.
pub enum Output<'a> {
    /// Stored, after the bias and ReLU.
    Activations { words: &'a mut [f32], bias: &'a [f32] },
    /// Stored as it is.
    Stored(&'a mut [f32]),
    /// Added to plain values.
    Sums(&'a mut [f32]),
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
            Output::Activations { words, bias } => self.in_form::<true>(
                product,
                #[inline(always)]
                move |column| self.read_plain(bias, column),
                #[inline(always)]
                move |at, sums| self.write_stored(words, at, self.zero().max(sums)),
            ),
            Output::Stored(words) => self.in_form::<false>(
                product,
                #[inline(always)]
                move |_| self.zero(),
                #[inline(always)]
                move |at, sums| self.write_stored(words, at, sums),
            ),
            Output::Sums(values) => self.in_form::<false>(
                product,
                #[inline(always)]
                move |_| self.zero(),
                #[inline(always)]
                move |at, sums| self.add_plain(values, at, sums),
            ),
        }
    }

    /// `start` gives the sums' first values at a column, and `finish` takes their last at a place. Only
    /// `ACTIVATIONS` go in threes, so no other output is compiled for that.
    #[inline(always)]
    fn in_form<const ACTIVATIONS: bool>(
        self,
        product: &Product,
        start: impl Fn(usize) -> Group<S>,
        finish: impl FnMut(usize, Group<S>),
    ) {
        match product.form {
            Form::Direct => self.tiles::<1>(product, start, finish),
            Form::Winograd { .. } => self.tiles::<3>(product, start, finish),
            Form::Threes { .. } if ACTIVATIONS => self.tiles::<4>(product, start, finish),
            Form::Threes { .. } => unreachable!("only activations go in threes"),
        }
    }

    /// A sum's order is the same in every size of tile, so a row's result does not depend on its place.
    #[inline(always)]
    fn tiles<const TERMS: usize>(
        self,
        product: &Product,
        start: impl Fn(usize) -> Group<S>,
        finish: impl FnMut(usize, Group<S>),
    ) {
        let Product { rows, columns, depth, ahead, .. } = *product;
        assert!(rows > 0 && depth > 0 && columns > 0 && columns.is_multiple_of(Self::PANEL));
        let panels = columns / Self::PANEL;
        let a = product.a.planes::<S>(rows, 1, depth.saturating_mul(TERMS));
        let b = product.b.planes::<S>(panels, Self::PANEL, depth.saturating_mul(TERMS));
        // Were it to see their pattern, the compiler would reach each row from the last, in a chain.
        let row_offsets = black_box(std::array::from_fn(|row| row * product.a.across));
        let tile_count = panels * rows.div_ceil(TILE_ROWS);
        let mut ahead = ahead.map(|ahead| (ahead, (ahead.words / LINE).div_ceil(tile_count)));
        self.set.enter(
            #[inline(always)]
            move || {
                let mut tiles = Tiles { set: self.set, product: *product, a, b, row_offsets, start, finish };
                for panel in 0..panels {
                    let mut row = 0;
                    while row < rows {
                        for (ahead, lines) in &mut ahead {
                            ahead.fetch(self.set, *lines);
                        }
                        // SAFETY: the tile's rows, panel and terms are the product's, which `planes` checked.
                        row += unsafe {
                            match rows - row {
                                // Under three rows leave the multipliers waiting, so the end is shared.
                                4 | 5 | 7 | 8 => tiles.compute::<4, TERMS>(row, panel),
                                TILE_ROWS.. => tiles.compute::<TILE_ROWS, TERMS>(row, panel),
                                3 => tiles.compute::<3, TERMS>(row, panel),
                                _ => tiles.compute::<1, TERMS>(row, panel),
                            }
                        };
                    }
                }
            },
        )
    }
}

/// A tile's sums, as `[row][group][vector]`.
type Sums<S, const ROWS: usize> = [[[<S as Vectors>::Vector; 2]; 2]; ROWS];

struct Tiles<'a, S, Start, Finish> {
    set: S,
    product: Product<'a>,
    a: [*const f32; 2],
    b: [*const f32; 2],
    /// Where each of a tile's rows lies in `a`, from the first.
    row_offsets: [usize; TILE_ROWS],
    start: Start,
    finish: Finish,
}

#[expect(clippy::needless_range_loop, reason = "constant bounds unroll, which keeps the sums in registers")]
impl<S: Vectors, Start: Fn(usize) -> Group<S>, Finish: FnMut(usize, Group<S>)> Tiles<'_, S, Start, Finish> {
    /// Computes `ROWS` rows of one panel, and returns `ROWS`.
    ///
    /// # Safety
    ///
    /// The rows and the panel lie within the product, and `a` and `b` were checked for `TERMS` terms.
    #[inline(always)]
    unsafe fn compute<const ROWS: usize, const TERMS: usize>(&mut self, row: usize, panel: usize) -> usize {
        let column = panel * Arithmetic::<S>::PANEL;
        let zeros = [[[self.set.splat(0.0); 2]; 2]; ROWS];
        let mut sums = zeros;
        for group in 0..S::TILE_VECTORS / 2 {
            let start = (self.start)(column + group * Arithmetic::<S>::GROUP);
            for row in 0..ROWS {
                sums[row][group] = start.vectors;
            }
        }
        let Product { form, stride, .. } = self.product;
        let mut places: [usize; ROWS] = std::array::from_fn(|n| (row + n) * stride + column);
        // SAFETY: as the caller promised, and every term is below `TERMS`.
        unsafe {
            if TERMS == 1 {
                self.finish(self.add_term(sums, row, panel, 0), places, 0);
            } else if let (4, Form::Threes { run }) = (TERMS, form) {
                let threes = run.div_ceil(3);
                let (mut first, mut position) = (row / threes * run, row % threes * 3);
                for place in &mut places {
                    *place = (first + position.min(run - 3)) * stride + column;
                    (first, position) =
                        if position + 3 < run { (first, position + 3) } else { (first + run, 0) };
                }
                let mut in_memory = self.add_term(zeros, row, panel, 0);
                let in_memory = black_box(&mut in_memory);
                let mut shared = self.add_term(sums, row, panel, 1);
                for row in 0..ROWS {
                    let mut middle = shared[row];
                    for n in 0..S::TILE_VECTORS {
                        let (m0, m1) = (&mut in_memory[row][n / 2][n % 2], &mut shared[row][n / 2][n % 2]);
                        (middle[n / 2][n % 2], *m1) = (self.set.sub(*m1, *m0), self.set.add(*m1, *m0));
                        *m0 = *m1;
                    }
                    self.finish([middle], [places[row]], stride);
                }
                self.finish(self.add_term(shared, row, panel, 2), places, 0);
                self.finish(self.add_term(*in_memory, row, panel, 3), places, 2 * stride);
            } else {
                let shared = self.add_term(sums, row, panel, 0);
                // Left to choose, the compiler keeps some of these in registers, and spills sums in the loop.
                let mut in_memory = shared;
                black_box(&mut in_memory);
                self.finish(self.add_term(shared, row, panel, 1), places, 0);
                if let Form::Winograd { second: Some(offset) } = form {
                    self.finish(self.add_term(in_memory, row, panel, 2), places, offset);
                }
            }
        }
        ROWS
    }

    /// The micro-kernel.
    ///
    /// # Safety
    ///
    /// The rows, the panel and the term lie within what `a` and `b` were checked for.
    #[inline(always)]
    unsafe fn add_term<const ROWS: usize>(
        &self,
        mut sums: Sums<S, ROWS>,
        first_row: usize,
        panel: usize,
        term: usize,
    ) -> Sums<S, ROWS> {
        let (set, Product { a, b, depth, .. }) = (self.set, self.product);
        for plane in 0..S::PLANES {
            let mut a_at = self.a[plane].wrapping_add(first_row * a.across + term * depth * a.step);
            let mut b_at = self.b[plane].wrapping_add(panel * b.across + term * depth * b.step);
            for _ in 0..depth {
                let mut columns = [set.splat(0.0); 4];
                for n in 0..S::TILE_VECTORS {
                    // SAFETY: within the panel's run of pairs at this step.
                    columns[n] = unsafe { b_at.cast::<S::Vector>().add(n).read_unaligned() };
                }
                for row in 0..ROWS {
                    // SAFETY: this row's pair at this step.
                    let word = set.splat(unsafe { a_at.add(self.row_offsets[row]).read() });
                    for n in 0..S::TILE_VECTORS {
                        sums[row][n / 2][n % 2] = set.dot(sums[row][n / 2][n % 2], word, columns[n]);
                    }
                }
                (a_at, b_at) = (a_at.wrapping_add(a.step), b_at.wrapping_add(b.step));
            }
        }
        sums
    }

    #[inline(always)]
    fn finish<const ROWS: usize>(&mut self, sums: Sums<S, ROWS>, places: [usize; ROWS], offset: usize) {
        for row in 0..ROWS {
            for group in 0..S::TILE_VECTORS / 2 {
                let at = places[row] + offset + group * Arithmetic::<S>::GROUP;
                (self.finish)(at, Group { set: self.set, vectors: sums[row][group] });
            }
        }
    }
}
