//! NVIDIA's own instructions for bf16, from Ampere on. Through `cmma`, NVRTC would load fragments a word at
//! a time and round values one by one.
//!
//! A plane's units form eight *quads*. Of a 16 by 8 half of a fragment, quad `q` holds rows `q` and `q + 8`,
//! and each of its units two neighbouring columns.

use cubecl::prelude::*;
use cubecl_cpp::cuda::ptx::generic_to_shared;

/// Units in a plane.
pub const PLANE: usize = 32;
/// The side of a fragment.
pub const SIDE: usize = 16;

/// A unit's share of a fragment of bf16: a word for each of its two rows, in one half and then in the other.
pub type Operand = Vector<u32, Const<4>>;
/// A unit's share of half a fragment of sums: its two columns in one row, and then in the other.
pub type Half = Vector<f32, Const<4>>;
/// Values for a unit's two columns.
pub type Pair = Vector<f32, Const<2>>;

#[cube]
pub fn unit() -> usize {
    UNIT_POS as usize % PLANE
}

/// The first of its two rows.
#[cube]
pub fn row() -> usize {
    unit() / 4
}

/// Which pair of a half's columns it has.
#[cube]
pub fn pair() -> usize {
    unit() % 4
}

/// The same two values for both rows.
#[cube]
pub fn in_both_rows(pair: Pair) -> Half {
    let mut half = Half::new(pair.extract(0usize));
    half.insert(1usize, pair.extract(1usize));
    half.insert(3usize, pair.extract(1usize));
    half
}

/// `sum` plus `left` times one half of `right`.
#[cube]
pub fn multiply(left: Operand, right: Operand, #[comptime] half: usize, sum: Half) -> Half {
    let (first, second) = (right.extract(comptime!(2 * half)), right.extract(comptime!(2 * half + 1)));
    let out: Half;
    gpu_asm!(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {out}, {left}, {{{first}, {second}}}, {sum};",
        out = out(_) out, left = in(_) left, first = in(_) first, second = in(_) second, sum = in(_) sum,
        options(nomem),
    );
    out
}

/// Four squares of 8 by 8 from shared memory. Each unit gives a row of one, in order.
#[cube]
pub fn load<T: CubePrimitive>(row: &[T], #[comptime] transposed: bool) -> Operand {
    let (address, how) =
        (generic_to_shared::<T>(row.as_ptr()), comptime!(if transposed { ".trans" } else { "" }));
    let out: Operand;
    gpu_asm!(
        "ldmatrix.sync.aligned.m8n8.x4{how}.shared.b16 {out}, [{address}];",
        out = out(_) out, address = mem_in(_) address, options(explicit_mem),
    );
    out
}

/// Two values as bf16, after ReLU if asked, which keeps a NaN.
#[cube]
pub fn narrow(low: f32, high: f32, #[comptime] relu: bool) -> u32 {
    let how = comptime!(if relu { ".relu" } else { "" });
    let out: u32;
    gpu_asm!(
        "cvt.rn{how}.bf16x2.f32 {out}, {high}, {low};",
        out = out(_) out, high = in(_) high, low = in(_) low, options(pure, nomem),
    );
    out
}

/// One of a word's two values.
#[cube]
pub fn widen(word: u32, #[comptime] which: usize) -> f32 {
    f32::reinterpret(if comptime!(which == 0) { word << 16u32 } else { word & 0xffff_0000u32 })
}

/// The greater of two words, value by value. It keeps a NaN.
#[cube]
pub fn greater(a: u32, b: u32) -> u32 {
    let out: u32;
    gpu_asm!("max.NaN.bf16x2 {out}, {a}, {b};", out = out(_) out, a = in(_) a, b = in(_) b, options(pure, nomem));
    out
}
