//! A product's tiles, whose sums stay in registers. Bounds are checked once, for all of them.

#![allow(unsafe_code)]

use super::group::{Arithmetic, Group};
use super::product::{Form, Operand, Product, Summing};
use super::vectors::Vectors;

pub const TILE_ROWS: usize = 6;

/// A tile's sums, as `[row][group][vector]`.
type Sums<S, const ROWS: usize> = [[[<S as Vectors>::Vector; 2]; 2]; ROWS];

/// A product of so many `TERMS`, whose output is `PLAIN` or stored.
pub struct Tiles<'a, S: Vectors, M, Finish, const TERMS: usize, const PLAIN: bool> {
    set: S,
    summing: M,
    product: Product<'a>,
    a: [*const f32; 2],
    b: [*const f32; 2],
    /// Where each of a tile's rows lies in `a`, from the first.
    row_offsets: [usize; TILE_ROWS],
    out: &'a mut [f32],
    finish: Finish,
}

/// Where a tile's outputs go, and what they need.
#[derive(Clone, Copy)]
struct Places<'a, S: Vectors, const ROWS: usize> {
    first_row: usize,
    /// Of each row's first output, among the values.
    at: [usize; ROWS],
    bias: &'a [Group<S>; 2],
}

/// A value of which the compiler then knows nothing.
#[inline(always)]
fn from_memory<T: Copy>(value: &T) -> T {
    // SAFETY: a reference is valid to read.
    unsafe { std::ptr::read_volatile(value) }
}

/// From the first of so many things to the last.
fn span(count: usize, distance: usize) -> usize {
    (count - 1).saturating_mul(distance)
}

impl Operand<'_> {
    /// Where its planes start, after checking that `count` runs of `run` pairs, `depth` deep, lie inside.
    fn planes(&self, planes: usize, count: usize, run: usize, depth: usize) -> [*const f32; 2] {
        let plane = self.words.len() / planes;
        let reach = span(count, self.across).saturating_add(span(depth, self.step)).saturating_add(run);
        assert!(self.start.saturating_add(reach) <= plane, "an operand reaches past its buffer");
        [0, planes - 1].map(|n| self.words[n * plane + self.start..].as_ptr())
    }
}

impl Product<'_> {
    /// Its terms, and the values that its output reaches over.
    fn extent(&self) -> (usize, usize) {
        let (terms, positions, after) = match self.form {
            Form::Direct => (1, self.rows, 0),
            Form::Winograd { second } => (3, self.rows, second.unwrap_or(0)),
            Form::Threes { run } => {
                assert!(run >= 3);
                (4, self.rows.div_ceil(run.div_ceil(3)).saturating_mul(run), 0)
            }
        };
        (terms, span(positions, self.stride).saturating_add(after).saturating_add(self.columns))
    }
}

#[expect(clippy::needless_range_loop, reason = "constant bounds unroll, which keeps the sums in registers")]
impl<'a, S, M, Finish, const TERMS: usize, const PLAIN: bool> Tiles<'a, S, M, Finish, TERMS, PLAIN>
where
    S: Vectors,
    M: Summing<S>,
    Finish: Fn(&mut [f32], Group<S>),
{
    const PANEL: usize = Arithmetic::<S>::PANEL;
    const GROUP: usize = Arithmetic::<S>::GROUP;
    const VALUES_IN_WORD: usize = if PLAIN { 1 } else { 2 / S::PLANES };

    /// `finish` takes a group's values, and their words in `out`.
    #[inline(always)]
    pub fn new(set: S, summing: M, product: &Product<'a>, out: &'a mut [f32], finish: Finish) -> Self {
        let Product { rows, columns, depth, .. } = *product;
        assert!(rows > 0 && depth > 0 && columns > 0 && columns.is_multiple_of(Self::PANEL));
        let (terms, values) = product.extent();
        assert!(
            terms == TERMS && values / Self::VALUES_IN_WORD <= out.len(),
            "an output reaches past its buffer"
        );
        let a = product.a.planes(M::PLANES, rows, 1, depth.saturating_mul(TERMS));
        let b = product.b.planes(M::PLANES, columns / Self::PANEL, Self::PANEL, depth.saturating_mul(TERMS));
        let row_offsets = std::array::from_fn(|row| row * product.a.across);
        Self { set, summing, product: *product, a, b, row_offsets, out, finish }
    }

    /// Computes `ROWS` rows of the panel at `column`, whose groups have `bias`, and returns `ROWS`.
    #[inline(always)]
    pub fn compute<const ROWS: usize>(&mut self, row: usize, column: usize, bias: &[Group<S>; 2]) -> usize {
        let (Product { rows, columns, form, stride, .. }, panel) = (self.product, column / Self::PANEL);
        assert!(row < rows && ROWS <= rows - row && column <= columns - Self::PANEL);
        let zeros = [[[self.set.splat(0.0); 2]; 2]; ROWS];
        let sums = [[self.summing.start(bias[0]).vectors, self.summing.start(bias[1]).vectors]; ROWS];
        let mut places =
            Places { first_row: row, at: std::array::from_fn(|n| (row + n) * stride + column), bias };
        // SAFETY: the rows and the panel are the product's, every term is below `TERMS`, and the places are
        // those that `extent` counted.
        unsafe {
            if TERMS == 1 {
                self.finish(self.add_term(sums, row, panel, 0), places, 0);
            } else if let (4, Form::Threes { run }) = (TERMS, form) {
                let threes = run.div_ceil(3);
                let (mut first, mut position) = (row / threes * run, row % threes * 3);
                for at in &mut places.at {
                    *at = (first + position.min(run - 3)) * stride + column;
                    (first, position) =
                        if position + 3 < run { (first, position + 3) } else { (first + run, 0) };
                }
                let mut aside = zeros;
                Self::set_aside(&mut aside, self.add_term(zeros, row, panel, 0));
                let mut shared = self.add_term(sums, row, panel, 1);
                for row in 0..ROWS {
                    let [mut middle] = Self::take_back(std::array::from_ref(&aside[row]), [zeros[0]]);
                    for n in 0..S::TILE_VECTORS {
                        let (m0, m1) = (&mut middle[n / 2][n % 2], &mut shared[row][n / 2][n % 2]);
                        [*m1, *m0] = M::add_and_sub(self.set, *m1, *m0);
                    }
                    Self::set_aside(std::array::from_mut(&mut aside[row]), [shared[row]]);
                    let place = Places { first_row: places.first_row + row, at: [places.at[row]], bias };
                    self.finish([middle], place, stride);
                }
                self.finish(self.add_term(shared, row, panel, 2), places, 0);
                self.finish(self.add_term(Self::take_back(&aside, zeros), row, panel, 3), places, 2 * stride);
            } else {
                let (shared, mut aside) = (self.add_term(sums, row, panel, 0), zeros);
                Self::set_aside(&mut aside, shared);
                self.finish(self.add_term(shared, row, panel, 1), places, 0);
                if let Form::Winograd { second: Some(offset) } = form {
                    self.finish(self.add_term(Self::take_back(&aside, zeros), row, panel, 2), places, offset);
                }
            }
        }
        ROWS
    }

    /// Left to choose, the compiler would keep some of these in registers, and spill the next term's sums.
    #[inline(always)]
    fn set_aside<const ROWS: usize>(aside: &mut Sums<S, ROWS>, sums: Sums<S, ROWS>) {
        for row in 0..ROWS {
            for n in 0..S::TILE_VECTORS {
                // SAFETY: a reference is valid to write to.
                unsafe { std::ptr::write_volatile(&mut aside[row][n / 2][n % 2], sums[row][n / 2][n % 2]) };
            }
        }
    }

    #[inline(always)]
    fn take_back<const ROWS: usize>(aside: &Sums<S, ROWS>, mut sums: Sums<S, ROWS>) -> Sums<S, ROWS> {
        for row in 0..ROWS {
            for n in 0..S::TILE_VECTORS {
                sums[row][n / 2][n % 2] = from_memory(&aside[row][n / 2][n % 2]);
            }
        }
        sums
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
        for plane in 0..M::PLANES {
            let a_at = self.a[plane].wrapping_add(first_row * a.across + term * depth * a.step);
            let b_at = self.b[plane].wrapping_add(panel * b.across + term * depth * b.step);
            // Were it to see their pattern, the compiler would keep a pointer to each row, or reach each from the last.
            let (mut a_at, mut b_at) = (from_memory(&a_at), from_memory(&b_at));
            let row_offsets: [usize; ROWS] = std::array::from_fn(|row| from_memory(&self.row_offsets[row]));
            for _ in 0..depth {
                let mut columns = [set.splat(0.0); 4];
                for n in 0..S::TILE_VECTORS {
                    // SAFETY: within the panel's run of pairs at this step.
                    columns[n] = unsafe { b_at.cast::<S::Vector>().add(n).read_unaligned() };
                }
                for row in 0..ROWS {
                    // SAFETY: this row's pair at this step.
                    let word = set.splat(unsafe { a_at.add(row_offsets[row]).read() });
                    for n in 0..S::TILE_VECTORS {
                        sums[row][n / 2][n % 2] = M::dot(set, sums[row][n / 2][n % 2], word, columns[n]);
                    }
                }
                (a_at, b_at) = (a_at.wrapping_add(a.step), b_at.wrapping_add(b.step));
            }
        }
        sums
    }

    /// # Safety
    ///
    /// A panel's values, `offset` after each place, lie within what `out` was checked for.
    #[inline(always)]
    unsafe fn finish<const ROWS: usize>(
        &mut self,
        sums: Sums<S, ROWS>,
        places: Places<S, ROWS>,
        offset: usize,
    ) {
        for row in 0..ROWS {
            for group in 0..S::TILE_VECTORS / 2 {
                let sums = Group { set: self.set, vectors: sums[row][group] };
                let values = self.summing.values(sums, places.first_row + row, places.bias[group]);
                let at = (places.at[row] + offset + group * Self::GROUP) / Self::VALUES_IN_WORD;
                // SAFETY: as the caller promised.
                let words =
                    unsafe { self.out.get_unchecked_mut(at..at + Self::GROUP / Self::VALUES_IN_WORD) };
                (self.finish)(words, values);
            }
        }
    }
}
