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
use crate::parameters::flat;
use crate::{Engine, Error, cpu};

/// Clips whose spectrograms and features are in memory at once, in inference on a CPU.
const CLIPS_AT_ONCE: usize = 64;

/// The trunk with batch statistics, for batches of one size.
pub enum TrainingTrunk {
    Plain(Precision),
    Fused(Tape),
}

impl TrainingTrunk {
    pub fn new(engine: &Engine, precision: Precision, clips: usize) -> Result<Self, Error> {
        Ok(match &engine.implementation {
            Implementation::Plain => Self::Plain(precision),
            Implementation::Cpu(set) => {
                Self::Fused(Arc::new(Mutex::new(cpu::Training::new(set.kernels(precision), clips)?)))
            }
            #[cfg(feature = "gpu")]
            Implementation::Gpu(card) => {
                card.training(precision, clips)?.map_or(Self::Plain(precision), |fused| Self::Fused(fused))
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
}

/// The trunks of an ensemble's members, with their stored statistics.
pub enum InferenceTrunks {
    /// Each member's weights and statistics.
    Plain(Vec<[Tensor<1>; 2]>, Precision),
    Fused(Packed),
}

impl InferenceTrunks {
    /// The trunks, and the most clips that they take at once. With no precision `asked`, they are the engine's fastest.
    pub fn new(
        engine: &Engine,
        members: &[Member],
        asked: impl Into<Option<Precision>>,
    ) -> Result<(Self, usize), Error> {
        let asked = asked.into();
        let precision = engine.precision(asked);
        let plain = || {
            let load = |member: &Member| {
                [&member.weights.trunk, &member.statistics].map(|values| flat(values, &engine.device))
            };
            Self::Plain(members.iter().map(load).collect(), precision)
        };
        Ok(match &engine.implementation {
            Implementation::Plain => (plain(), CLIPS_AT_ONCE),
            Implementation::Cpu(set) => {
                let pack = |member: &Member| {
                    cpu::Inference::new(
                        set.kernels(precision),
                        engine.integers(asked),
                        &member.weights.trunk,
                        &member.statistics,
                    )
                };
                (Self::Fused(Arc::new(members.par_iter().map(pack).collect::<Vec<_>>())), CLIPS_AT_ONCE)
            }
            #[cfg(feature = "gpu")]
            Implementation::Gpu(card) => {
                let (fused, clips) = card.inference(precision, members)?;
                (fused.map_or_else(plain, |fused| Self::Fused(Arc::new(fused))), clips)
            }
        })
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
