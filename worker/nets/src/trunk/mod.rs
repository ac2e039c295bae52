//! Layers 1 to 18 as one operation on a flat parameter tensor, by whichever implementation the engine has.

mod extension;
pub mod plain;

use std::sync::{Arc, Mutex};

use burn::backend::Dispatch;
use burn::tensor::Tensor;
use rayon::prelude::*;
use tutti_core::Precision;
use tutti_store::Member;

use self::extension::{Packed, Tape, TrunkOps};
use crate::engine::Implementation;
use crate::parameters::{read, upload};
use crate::{Engine, Error, cpu};

/// The trunk with batch statistics, for batches of one size.
#[derive(Clone)]
pub enum TrainingTrunk {
    Plain(Precision),
    Fused(Tape),
}

impl TrainingTrunk {
    pub fn new(engine: &Engine, precision: Precision, clips: usize) -> Result<Self, Error> {
        Ok(match engine.implementation {
            Implementation::Plain(_) => Self::Plain(precision),
            Implementation::Cpu(set) => {
                Self::Fused(Arc::new(Mutex::new(cpu::Training::new(set.kernels(precision), clips)?)))
            }
        })
    }

    /// `[clips, FRAMES, FREQUENCIES]` to `[clips, FEATURES]`, and the batch's statistics.
    ///
    /// Only the weights get a gradient, and only the latest call can be differentiated.
    pub fn forward(&self, spectrograms: Tensor<3>, weights: Tensor<1>) -> (Tensor<2>, Tensor<1>) {
        match self {
            Self::Plain(precision) => plain::train(spectrograms, weights, *precision),
            Self::Fused(tape) => {
                let (features, statistics) = Dispatch::trunk_forward(
                    spectrograms.into_dispatch(),
                    weights.into_dispatch(),
                    tape.clone(),
                );
                (Tensor::from_dispatch(features), Tensor::from_dispatch(statistics))
            }
        }
    }

    /// A finished batch's memory, if it is the host's: new memory costs a page fault every 4 KiB.
    pub fn reclaim(&self, spectrograms: Tensor<3>) -> Vec<f32> {
        match self {
            Self::Plain(_) => Vec::new(),
            Self::Fused(_) => read(spectrograms).unwrap_or_default(),
        }
    }
}

/// The trunks of an ensemble's members, with their stored statistics.
pub enum InferenceTrunks {
    /// Each member's weights and statistics.
    Plain(Vec<[Tensor<1>; 2]>, Precision),
    Fused(Packed),
}

impl InferenceTrunks {
    pub fn new(engine: &Engine, members: &[Member], precision: Precision) -> Self {
        match engine.implementation {
            Implementation::Plain(_) => {
                let flat = |values: &Vec<f32>| upload(values.clone(), [values.len()], &engine.device);
                let load = |member: &Member| [&member.weights.trunk, &member.statistics].map(flat);
                Self::Plain(members.iter().map(load).collect(), precision)
            }
            Implementation::Cpu(set) => {
                let pack = |member: &Member| {
                    cpu::Inference::new(set.kernels(precision), &member.weights.trunk, &member.statistics)
                };
                Self::Fused(Arc::new(members.par_iter().map(pack).collect()))
            }
        }
    }

    /// `[clips, FRAMES, FREQUENCIES]` to `[members, clips, FEATURES]`.
    pub fn forward(&self, spectrograms: Tensor<3>) -> Tensor<3> {
        match self {
            Self::Plain(members, precision) => {
                let infer = |[weights, statistics]: &[Tensor<1>; 2]| {
                    plain::infer(spectrograms.clone(), weights, statistics, *precision)
                };
                Tensor::stack(members.iter().map(infer).collect(), 0)
            }
            Self::Fused(members) => {
                Tensor::from_dispatch(Dispatch::trunk_infer(spectrograms.into_dispatch(), members.clone()))
            }
        }
    }
}
