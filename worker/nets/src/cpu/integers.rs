//! Inference's products in 16-bit integers, for a set that multiplies those faster than f32 and has no bf16.
//!
//! Each row of terms is scaled to one Euclidean length and rounded, and so is a layer's longest filter, with the
//! others in proportion. That length fits 16 bits, so every value does, and by the Cauchy-Schwarz inequality every
//! sum fits 32. So no audio is too loud, and a quiet position loses nothing to a loud one.

use std::cell::RefCell;

use super::buffer::Buffer;
use super::group::{Arithmetic, Group};
use super::product::{Product, Summing};
use super::vectors::Integers;

/// The length. Rounding adds at most half the root of the number of values, which is 24.
const LENGTH: f32 = 32_700.0;
/// Rows that are measured before any is rounded, so that their roots and divisions overlap.
const ROWS_AT_ONCE: usize = 8;

thread_local! {
    /// What 1 stands for in the sums of each of a strip's rows.
    static UNITS: RefCell<Buffer> = RefCell::default();
}

/// The loops of such a set, behind one type. They take operands of paired f32, and round them in place, into the
/// first plane.
pub trait IntegerKernels: Send + Sync {
    /// Rounds a layer's panels, of so many steps, and gives what 1 now stands for.
    fn round_filters(&self, panels: &mut [f32], steps: usize) -> f32;

    /// Stores the activations of a product, whose first operand is `terms`, row after row, and whose second is
    /// rounded to `unit`.
    fn activate(&self, terms: &mut [f32], product: &Product, unit: f32, bias: &[f32], out: &mut [f32]);
}

#[derive(Clone, Copy)]
struct InIntegers<'a> {
    units: &'a [f32],
}

impl<S: Integers> Summing<S> for InIntegers<'_> {
    const PLANES: usize = 1;

    #[inline(always)]
    fn start(self, Group { set, .. }: Group<S>) -> Group<S> {
        Group { set, vectors: [set.splat(0.0); 2] }
    }

    #[inline(always)]
    fn dot(set: S, sums: S::Vector, a: S::Vector, b: S::Vector) -> S::Vector {
        set.add_integers(sums, set.dot_integers(a, b))
    }

    #[inline(always)]
    fn add_and_sub(set: S, a: S::Vector, b: S::Vector) -> [S::Vector; 2] {
        [set.add_integers(a, b), set.sub_integers(a, b)]
    }

    #[inline(always)]
    fn values(self, Group { set, vectors: [low, high] }: Group<S>, row: usize, bias: Group<S>) -> Group<S> {
        let unit = Group { set, vectors: [set.splat(self.units[row]); 2] };
        Group { set, vectors: [set.to_f32(low), set.to_f32(high)] }.mul_add(unit, bias)
    }
}

/// What 1 stands for among values with this sum of squares. It is not finite if they are not.
#[inline(always)]
fn unit(squares: f32) -> f32 {
    (squares + f32::MIN_POSITIVE).sqrt() / LENGTH
}

impl<S: Integers> Arithmetic<S> {
    /// Rounds rows of so many pairs, and gives the units of their products with filters.
    #[inline(always)]
    fn round_rows(self, [low, high]: [&mut [f32]; 2], pairs: usize, of_filters: f32, units: &mut [f32]) {
        for first in (0..units.len()).step_by(ROWS_AT_ONCE) {
            let rows = first..units.len().min(first + ROWS_AT_ONCE);
            for row in rows.clone() {
                units[row] = unit(self.squares(&low[row * pairs..][..pairs], &high[row * pairs..][..pairs]));
            }
            for row in rows {
                self.round_to(units[row], &mut low[row * pairs..][..pairs], &high[row * pairs..][..pairs]);
                units[row] *= of_filters;
            }
        }
    }

    #[inline(always)]
    fn squares(self, low: &[f32], high: &[f32]) -> f32 {
        let mut squares = [self.zero(); 2];
        for (low, high) in low.chunks_exact(Self::GROUP).zip(high.chunks_exact(Self::GROUP)) {
            let (low, high) = (self.read_plain(low, 0), self.read_plain(high, 0));
            squares = [low.mul_add(low, squares[0]), high.mul_add(high, squares[1])];
        }
        let [first, second] = (squares[0] + squares[1]).vectors;
        self.set.total(self.set.add(first, second))
    }

    #[inline(always)]
    fn round_to(self, unit: f32, low: &mut [f32], high: &[f32]) {
        let (set, scale) = (self.set, self.set.splat(unit.recip()));
        for (low, high) in low.chunks_exact_mut(Self::GROUP).zip(high.chunks_exact(Self::GROUP)) {
            let ([a, b], [c, d]) = (self.read_plain(low, 0).vectors, self.read_plain(high, 0).vectors);
            let vectors = [set.to_integers([a, c], scale), set.to_integers([b, d], scale)];
            self.write_plain(low, 0, Group { set, vectors });
        }
    }
}

impl<S: Integers> IntegerKernels for Arithmetic<S> {
    fn round_filters(&self, panels: &mut [f32], steps: usize) -> f32 {
        let (this, (low, high)) = (*self, panels.split_at_mut(panels.len() / 2));
        let mut squares = vec![0.0; low.len() / steps];
        for (at, (low, high)) in low.iter().zip(&*high).enumerate() {
            squares[at / (steps * Self::PANEL) * Self::PANEL + at % Self::PANEL] += low * low + high * high;
        }
        let unit = unit(squares.into_iter().fold(0.0, f32::max));
        this.set.enter(
            #[inline(always)]
            move || this.round_to(unit, low, high),
        );
        unit
    }

    fn activate(&self, terms: &mut [f32], product: &Product, of_filters: f32, bias: &[f32], out: &mut [f32]) {
        let (this, pairs, (low, high)) = (*self, product.a.across, terms.split_at_mut(terms.len() / 2));
        UNITS.with_borrow_mut(|units| {
            let units = units.first(product.rows);
            this.set.enter(
                #[inline(always)]
                || this.round_rows([low, high], pairs, of_filters, units),
            );
            this.in_form::<_, true, true>(
                InIntegers { units },
                &product.of(low),
                out,
                #[inline(always)]
                move |column| this.read_plain(bias, column),
                #[inline(always)]
                move |values, sums| this.write_plain(values, 0, this.zero().max(sums)),
            );
        });
    }
}
