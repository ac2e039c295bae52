//! The one matrix product, which does the convolutions and both their gradients.

use super::group::{Arithmetic, Group};
use super::tiles::{TILE_ROWS, Tiles};
use super::vectors::Vectors;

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

impl<'a> Product<'a> {
    /// With these words for its first operand.
    pub fn of(self, words: &'a [f32]) -> Self {
        Self { a: Operand { words, ..self.a }, ..self }
    }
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

/// The kind of number that a product multiplies and sums.
pub trait Summing<S: Vectors>: Copy {
    /// Words in a pair.
    const PLANES: usize;

    /// The sums' first values.
    fn start(self, bias: Group<S>) -> Group<S>;

    /// Adds the products of one plane's words to `sums`.
    fn dot(set: S, sums: S::Vector, a: S::Vector, b: S::Vector) -> S::Vector;

    /// `a + b` and `a - b`.
    fn add_and_sub(set: S, a: S::Vector, b: S::Vector) -> [S::Vector; 2];

    /// The finished sums of a row, in f32 and with the bias.
    fn values(self, sums: Group<S>, row: usize, bias: Group<S>) -> Group<S>;
}

#[derive(Clone, Copy)]
struct InFloats;

impl<S: Vectors> Summing<S> for InFloats {
    const PLANES: usize = S::PLANES;

    #[inline(always)]
    fn start(self, bias: Group<S>) -> Group<S> {
        bias
    }

    #[inline(always)]
    fn dot(set: S, sums: S::Vector, a: S::Vector, b: S::Vector) -> S::Vector {
        set.dot(sums, a, b)
    }

    #[inline(always)]
    fn add_and_sub(set: S, a: S::Vector, b: S::Vector) -> [S::Vector; 2] {
        [set.add(a, b), set.sub(a, b)]
    }

    #[inline(always)]
    fn values(self, sums: Group<S>, _: usize, _: Group<S>) -> Group<S> {
        sums
    }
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

impl<S: Vectors> Arithmetic<S> {
    /// Columns in a panel.
    pub const PANEL: usize = S::TILE_VECTORS * S::LANES;

    pub fn multiply(self, product: &Product, output: Output) {
        match output {
            Output::Activations { words, bias } => self.in_form::<_, true, false>(
                InFloats,
                product,
                words,
                #[inline(always)]
                move |column| self.read_plain(bias, column),
                #[inline(always)]
                move |words, sums| self.write_stored(words, 0, self.zero().max(sums)),
            ),
            Output::Stored(words) => self.in_form::<_, false, false>(
                InFloats,
                product,
                words,
                #[inline(always)]
                move |_| self.zero(),
                #[inline(always)]
                move |words, sums| self.write_stored(words, 0, sums),
            ),
            Output::Sums(values) => self.in_form::<_, false, true>(
                InFloats,
                product,
                values,
                #[inline(always)]
                move |_| self.zero(),
                #[inline(always)]
                move |values, sums| self.add_plain(values, 0, sums),
            ),
        }
    }

    /// `bias` is asked for each group of columns. `finish` takes a group's values, and their words in `out`, which
    /// is `PLAIN` or stored. Only `ACTIVATIONS` go in threes, so no other output is compiled for that.
    #[inline(always)]
    pub fn in_form<M: Summing<S>, const ACTIVATIONS: bool, const PLAIN: bool>(
        self,
        summing: M,
        product: &Product,
        out: &mut [f32],
        bias: impl Fn(usize) -> Group<S>,
        finish: impl Fn(&mut [f32], Group<S>),
    ) {
        match product.form {
            Form::Direct => self.tiles::<M, 1, PLAIN>(summing, product, out, bias, finish),
            Form::Winograd { .. } => self.tiles::<M, 3, PLAIN>(summing, product, out, bias, finish),
            Form::Threes { .. } if ACTIVATIONS => {
                self.tiles::<M, 4, PLAIN>(summing, product, out, bias, finish)
            }
            Form::Threes { .. } => unreachable!("only activations go in threes"),
        }
    }

    /// A sum's order is the same in every size of tile, so a row's result does not depend on its place.
    #[inline(always)]
    fn tiles<M: Summing<S>, const TERMS: usize, const PLAIN: bool>(
        self,
        summing: M,
        product: &Product,
        out: &mut [f32],
        bias: impl Fn(usize) -> Group<S>,
        finish: impl Fn(&mut [f32], Group<S>),
    ) {
        let Product { rows, columns, ahead, .. } = *product;
        self.set.enter(
            #[inline(always)]
            move || {
                let mut tiles = Tiles::<_, _, _, TERMS, PLAIN>::new(self.set, summing, product, out, finish);
                let tile_count = columns / Self::PANEL * rows.div_ceil(TILE_ROWS);
                let mut ahead = ahead.map(|ahead| (ahead, (ahead.words / LINE).div_ceil(tile_count)));
                for column in (0..columns).step_by(Self::PANEL) {
                    let bias = [bias(column), bias(column + Self::PANEL - Self::GROUP)];
                    let mut row = 0;
                    while row < rows {
                        for (ahead, lines) in &mut ahead {
                            ahead.fetch(self.set, *lines);
                        }
                        row += match rows - row {
                            // Under three rows leave the multipliers waiting, so the end is shared.
                            4 | 5 | 7 | 8 => tiles.compute::<4>(row, column, &bias),
                            TILE_ROWS.. => tiles.compute::<TILE_ROWS>(row, column, &bias),
                            3 => tiles.compute::<3>(row, column, &bias),
                            _ => tiles.compute::<1>(row, column, &bias),
                        };
                    }
                }
            },
        )
    }
}
