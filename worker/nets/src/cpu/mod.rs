//! The trunk's fused CPU kernels. docs/model.md explains their layouts.
//!
//! From the bottom: [`vectors`] is all that an instruction set must give; [`tiles`], [`product`] and [`passes`] are
//! the loops, written once over it; [`kernels`] hides its type; [`block`] takes a strip of rows through one
//! layer; [`training`] and [`inference`] share the work among threads. [`terms`] has the algebra, and [`integers`]
//! another kind of number for the same product.

mod block;
mod buffer;
mod group;
mod inference;
mod integers;
mod kernels;
#[cfg(target_arch = "aarch64")]
mod neon;
mod norm;
mod passes;
mod portable;
mod product;
mod terms;
#[cfg(test)]
mod tests;
mod tiles;
mod training;
mod vectors;
mod weights;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::fmt;
use std::sync::Arc;

use tutti_core::{ParseError, Precision};

use self::group::Arithmetic;
pub use self::inference::{Inference, infer};
pub use self::integers::IntegerKernels;
use self::kernels::Kernels;
pub use self::training::Training;
use crate::Error;

/// The sets of every processor, fastest first, as they are displayed but for case and punctuation.
const NAMES: [&str; 5] = ["avx512bf16", "avx512", "avx2", "neon", "portable"];

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub enum InstructionSet {
    #[cfg(target_arch = "x86_64")]
    Avx512Bf16(x86::Avx512<true>),
    #[cfg(target_arch = "x86_64")]
    Avx512(x86::Avx512<false>),
    #[cfg(target_arch = "x86_64")]
    Avx2(x86::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
    Portable,
}

impl InstructionSet {
    /// Fastest first, and never empty.
    pub fn available() -> Vec<Self> {
        let sets = [
            #[cfg(target_arch = "x86_64")]
            x86::Avx512::detect().map(Self::Avx512Bf16),
            #[cfg(target_arch = "x86_64")]
            x86::Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            x86::Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Self::Neon),
            Some(Self::Portable),
        ];
        sets.into_iter().flatten().collect()
    }

    /// The fastest, but none beyond the one that `TUTTI_MAX_ISA` names.
    pub fn best() -> Result<Self, Error> {
        let limit = std::env::var_os("TUTTI_MAX_ISA").unwrap_or_default();
        Self::best_up_to(&limit.to_string_lossy()).map_err(Error::MaxIsa)
    }

    fn best_up_to(limit: &str) -> Result<Self, ParseError> {
        let rank = |name: &str| NAMES.iter().position(|known| known.eq_ignore_ascii_case(name));
        let limit = match limit {
            "" => 0,
            name => rank(name)
                .ok_or_else(|| ParseError::new(name, "avx512bf16, avx512, avx2, neon or portable"))?,
        };
        let allowed = |set: &Self| rank(&set.to_string().replace(['-', ' '], "")) >= Some(limit);
        Ok(Self::available().into_iter().find(allowed).unwrap_or(Self::Portable))
    }

    pub fn multiplies_bf16(self) -> bool {
        self.kernels(Precision::Bf16).planes() == 1
    }

    /// Its products in integers, if they are its fastest.
    pub fn integers(self) -> Option<Arc<dyn IntegerKernels>> {
        #[cfg(target_arch = "x86_64")]
        if let Self::Avx2(set) = self
            && set.is_faster_in_integers()
        {
            return Some(Arc::new(Arithmetic::new(set, Precision::F32)));
        }
        None
    }

    pub fn kernels(self, precision: Precision) -> Arc<dyn Kernels> {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Bf16(set) => match precision {
                Precision::Bf16 => Arc::new(Arithmetic::new(set, precision)),
                Precision::F32 => Self::Avx512(set.without_bf16()).kernels(precision),
            },
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(set) => Arc::new(Arithmetic::new(set, precision)),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(set) => Arc::new(Arithmetic::new(set, precision)),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(set) => Arc::new(Arithmetic::new(set, precision)),
            Self::Portable => Arc::new(Arithmetic::new(portable::Portable, precision)),
        }
    }
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Bf16(_) => "AVX-512 bf16",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "AVX-512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "NEON",
            Self::Portable => "portable",
        })
    }
}
