//! The squares that a plane's tensor cores multiply: through [`ptx`] on NVIDIA's cards, and through `cmma`
//! on other drivers. Of each struct's two fields, one stays empty.

use cubecl::cmma::{self, Matrix, MatrixIdent, MatrixLayout};
use cubecl::prelude::*;

use super::ptx::{self, Half, Operand, Pair};
use crate::gpu::tiling::Tiling;

/// Fragments of a product's left side, or of its right.
#[derive(CubeType)]
pub struct Operands<E: Float> {
    matrices: Sequence<Matrix<E>>,
    words: Sequence<Operand>,
}

#[cube]
impl<E: Float> Operands<E> {
    pub fn new() -> Operands<E> {
        Operands::<E> { matrices: Sequence::new(), words: Sequence::new() }
    }

    /// Loads one more from a tile in shared memory. Its rows or columns are `stride` vectors apart from `at`.
    pub fn load<N: Size>(
        &mut self,
        tile: &[Vector<E, N>],
        at: usize,
        #[comptime] stride: usize,
        #[comptime] ident: MatrixIdent,
        #[comptime] layout: MatrixLayout,
        #[comptime] tiling: Tiling,
    ) {
        if comptime!(tiling.is_ptx()) {
            let unit = ptx::unit();
            let (down, across) = if comptime!(layout == MatrixLayout::RowMajor) {
                (unit % 16, unit / 16)
            } else {
                (unit % 8 + unit / 16 * 8, unit / 8 % 2)
            };
            let own = at + down * stride + across * comptime!(8 / tiling.vector);
            let transposed = comptime!((ident == MatrixIdent::A) != (layout == MatrixLayout::RowMajor));
            self.words.push(ptx::load::<Vector<E, N>>(&tile[own..tile.len()], transposed));
        } else {
            self.load_matrix::<N>(
                &tile[at..tile.len()],
                comptime!(stride * tiling.vector),
                ident,
                layout,
                tiling,
            );
        }
    }

    /// Loads fragment `at` of some packed weights.
    pub fn load_weights<N: Size>(&mut self, packed: &[Vector<E, N>], at: usize, #[comptime] tiling: Tiling) {
        let side = comptime!(tiling.planes()[0]);
        if comptime!(tiling.is_ptx()) {
            let shares = packed.with_vector_size::<Const<8>>();
            self.words.push(Operand::reinterpret(shares[at * ptx::PLANE + ptx::unit()]));
        } else {
            let len = comptime!(side * side / tiling.vector);
            let weights = &packed[at * len..(at + 1) * len];
            self.load_matrix::<N>(weights, side, MatrixIdent::B, MatrixLayout::ColMajor, tiling);
        }
    }

    fn load_matrix<N: Size>(
        &mut self,
        values: &[Vector<E, N>],
        #[comptime] stride: usize,
        #[comptime] ident: MatrixIdent,
        #[comptime] layout: MatrixLayout,
        #[comptime] tiling: Tiling,
    ) {
        let side = comptime!(tiling.planes()[0]);
        let mut matrix = Matrix::<E>::from_value(ident, side, side, side, layout, E::new(0.0f32));
        cmma::load(&mut matrix, values, comptime!(stride as u32));
        self.matrices.push(matrix);
    }
}

/// A plane's fragments of a result, in f32.
#[derive(CubeType)]
pub struct Sums {
    matrices: Sequence<Matrix<f32>>,
    pub halves: Array<Half>,
}

#[cube]
impl Sums {
    /// Zeros for a result of so many values, or nothing without tensor cores.
    pub fn new(#[comptime] values: usize, #[comptime] tiling: Tiling) -> Sums {
        let count = comptime!(tiling.fragments_of(values));
        let (mut matrices, mut halves) = (Sequence::new(), Array::<Half>::new(comptime!((2 * count).max(1))));
        #[unroll]
        for n in 0..count {
            if comptime!(tiling.is_ptx()) {
                halves[2 * n] = Half::new(0.0f32);
                halves[2 * n + 1] = Half::new(0.0f32);
            } else {
                let side = comptime!(tiling.planes()[0]);
                let (ident, layout) = comptime!((MatrixIdent::Accumulator, MatrixLayout::Undefined));
                matrices.push(Matrix::<f32>::from_value(ident, side, side, side, layout, 0.0f32));
            }
        }
        Sums { matrices, halves }
    }

    /// Adds the product of each of `rows` fragments of `left` with each of `columns` of `right`, from `first` on.
    pub fn add<E: Float>(
        &mut self,
        left: &Operands<E>,
        right: &Operands<E>,
        #[comptime] first: usize,
        #[comptime] rows: usize,
        #[comptime] columns: usize,
        #[comptime] tiling: Tiling,
    ) {
        #[unroll]
        for n in 0..comptime!(rows * columns) {
            let (row, column) = comptime!((n / columns, first + n % columns));
            if comptime!(tiling.is_ptx()) {
                #[unroll]
                for half in 0..2usize {
                    let sum = self.halves[2 * n + half];
                    self.halves[2 * n + half] =
                        ptx::multiply(*left.words.index(row), *right.words.index(column), half, sum);
                }
            } else {
                let sum = self.matrices.index(n);
                cmma::execute(left.matrices.index(row), right.matrices.index(column), sum, sum);
            }
        }
    }

    /// Writes fragment `n`, with its rows `stride` vectors apart from `at`.
    pub fn store<N: Size>(
        &self,
        #[comptime] n: usize,
        into: &mut [Vector<f32, N>],
        at: usize,
        #[comptime] stride: usize,
        #[comptime] tiling: Tiling,
    ) {
        if comptime!(tiling.is_ptx()) {
            let pairs = into.with_vector_size_mut::<Const<2>>();
            #[unroll]
            for part in 0..4usize {
                pairs[place(part, at, stride, tiling)] = self.pair(n, part);
            }
        } else {
            let (end, stride) = (into.len(), comptime!((stride * tiling.vector) as u32));
            cmma::store(&mut into[at..end], self.matrices.index(n), stride, MatrixLayout::RowMajor);
        }
    }

    /// Likewise, rounded to bf16. Only [`ptx`] can.
    pub fn store_rounded<N: Size>(
        &self,
        #[comptime] n: usize,
        into: &mut [Vector<f32, N>],
        at: usize,
        #[comptime] stride: usize,
        #[comptime] tiling: Tiling,
    ) {
        let words = into.with_vector_size_mut::<Const<1>>();
        #[unroll]
        for part in 0..4usize {
            let pair = self.pair(n, part);
            let word = ptx::narrow(pair.extract(0usize), pair.extract(1usize), false);
            words[place(part, at, stride, tiling)] = Vector::new(f32::reinterpret(word));
        }
    }

    fn pair(&self, #[comptime] n: usize, #[comptime] part: usize) -> Pair {
        let half = self.halves[comptime!(2 * n + part / 2)];
        let mut pair = Pair::new(half.extract(comptime!(part % 2 * 2)));
        pair.insert(1usize, half.extract(comptime!(part % 2 * 2 + 1)));
        pair
    }
}

/// Where one of a unit's four pairs of a fragment goes, counted in pairs.
#[cube]
fn place(#[comptime] part: usize, at: usize, #[comptime] stride: usize, #[comptime] tiling: Tiling) -> usize {
    let corner = at + (ptx::row() + comptime!(part % 2 * 8)) * stride;
    corner * comptime!(tiling.vector / 2) + ptx::pair() + comptime!(part / 2 * 4)
}
