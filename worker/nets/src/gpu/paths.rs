//! The ways that a GPU can run the trunk, and which of them give the oracle's results there.

use std::sync::Arc;

use burn::tensor::{DType, Device, FloatDType};
use cubecl::ir::{ElemType, FloatKind};
use cubecl::prelude::Client;
use cubecl::server::{Handle, ServerError};
use tracing::{info, warn};
use tutti_core::{FRAMES, FREQUENCIES, Precision};
use tutti_store::Member;

use super::fused::{Inference, Kernels, Training};
use super::launch::Buffer;
use super::layout;
use super::tiling::Tiling;
use crate::Check;
use crate::error::{first_lines, unwound};
use crate::layers::{LAYERS, STATISTICS_LEN, TRUNK_LEN};
use crate::oracle::{self, Comparison, Sample, Trace};
use crate::parameters::upload;
use crate::trunk::plain;

/// An odd number, so that the late layers' last tiles are cut short.
const CLIPS: usize = 3;
/// Few, so that each cube has a long range of that small batch. The kernels are the same for any number.
const CUBES: usize = 8;
/// How far Burn's own operations may stray on a GPU, where they multiply in TF32 or bf16.
const PLAIN_TOLERANCE: f64 = 0.02;

#[derive(Clone)]
pub enum Path {
    Fused(Arc<Kernels>),
    /// Burn's own operations.
    Plain,
}

/// The fastest path that passed, if any did, and every check on the way to it.
#[derive(Clone)]
pub struct Choice {
    pub path: Option<Path>,
    pub checks: Vec<Check>,
}

impl Choice {
    pub fn make(
        name: &str,
        device: &Device,
        client: &Client,
        tilings: Vec<Tiling>,
        precision: Precision,
    ) -> Self {
        let fused = tilings
            .into_iter()
            .map(|tiling| (tiling.to_string(), Path::Fused(Arc::new(Kernels::new(client, tiling)))));
        let mut checks = Vec::new();
        for (words, path) in fused.chain([(format!("plain {precision}"), Path::Plain)]) {
            let outcome = unwound(|| match &path {
                Path::Fused(kernels) => check_fused(kernels),
                Path::Plain => check_plain(device, precision),
            });
            let outcome = outcome.flatten();
            checks.push(Check { path: words.clone(), outcome: outcome.clone() });
            match outcome {
                Ok(_) => {
                    info!(device = name, "computing with the {words} path, which matches the oracle");
                    return Self { path: Some(path), checks };
                }
                Err(error) => warn!(device = name, error, "the {words} path failed its check"),
            }
        }
        Self { path: None, checks }
    }
}

/// The greatest share of its tolerance that any result took.
pub fn check_fused(kernels: &Kernels) -> Result<f64, String> {
    let mut kernels = kernels.clone();
    kernels.planner.cubes = CUBES;
    let (kernels, sample) = (Arc::new(kernels), Sample::noise(CLIPS));
    let trace = trace(&kernels, &sample).map_err(first_lines)?;
    let comparisons = sample.compare(&trace, operands(kernels.planner.tiling));
    if let Some(failed) = comparisons.iter().find(|comparison| !comparison.passes()) {
        return Err(failed.to_string());
    }
    // Under the batch's own statistics, inference is the forward pass over again.
    let inferred = infer(&kernels, sample.member(trace.statistics), &sample).map_err(first_lines)?;
    if inferred != trace.features {
        return Err("inference and training give different features".into());
    }
    Ok(comparisons.iter().map(Comparison::share).fold(0.0, f64::max))
}

fn check_plain(device: &Device, precision: Precision) -> Result<f64, String> {
    if precision == Precision::Bf16 && !device.supports_dtype(DType::BF16) {
        return Err("the device has no bf16".into());
    }
    let sample = Sample::noise(CLIPS);
    let statistics = |device, precision| {
        let spectrograms = upload(sample.spectrograms.clone(), [CLIPS, FRAMES, FREQUENCIES], device);
        plain::train(spectrograms, upload(sample.trunk.clone(), [TRUNK_LEN], device), precision).1
    };
    let found = crate::parameters::read(statistics(device, precision)).map_err(first_lines)?;
    let found = upload(found, [STATISTICS_LEN], &Device::flex());
    match oracle::error(found, statistics(&Device::flex(), Precision::F32)) {
        error if error < PLAIN_TOLERANCE => Ok(error / PLAIN_TOLERANCE),
        error => Err(format!("the statistics are off by {error:.1e}, with {PLAIN_TOLERANCE:.1e} allowed")),
    }
}

/// Runs a training step's launches, and reads all that they store before it is overwritten.
pub fn trace(kernels: &Kernels, sample: &Sample) -> Result<Trace, ServerError> {
    let (clips, planner) = (sample.clips(), &kernels.planner);
    let training = Training::new(kernels, clips)?;
    let lent = kernels.lend(sample);
    let memory = training.memory.with(lent.clone());
    let stored = |access| read(kernels, memory.part(&access), operands(planner.tiling));
    let result = |buffer| read(kernels, lent[&buffer].clone(), FloatDType::F32);

    memory.run(&training.forward);
    let activations =
        LAYERS.iter().map(|layer| stored(layout::activations(planner.tiling, layer, clips, layer.index)));
    let activations = activations.collect::<Result<_, _>>()?;
    let (mut of_outputs, mut layers) = (Vec::new(), LAYERS.iter().rev());
    for stage in &training.backward {
        memory.run(stage);
        if let Some(layer) = layers.next() {
            of_outputs.insert(0, stored(layout::of_output(planner.tiling, layer, clips))?);
        }
    }
    Ok(Trace {
        features: result(Buffer::Features)?,
        statistics: result(Buffer::Statistics)?,
        gradients: result(Buffer::Gradients)?,
        activations,
        of_outputs,
    })
}

fn infer(kernels: &Arc<Kernels>, member: Member, sample: &Sample) -> Result<Vec<f32>, ServerError> {
    let lent = kernels.lend(sample);
    let (spectrograms, features) = (&lent[&Buffer::Spectrograms], &lent[&Buffer::Features]);
    Inference::new(kernels, &[member], sample.clips())?.run(sample.clips(), spectrograms.clone(), features);
    read(kernels, features.clone(), FloatDType::F32)
}

pub fn operands(tiling: Tiling) -> FloatDType {
    match tiling.element {
        ElemType::Float(FloatKind::BF16) => FloatDType::BF16,
        ElemType::Float(FloatKind::F16) => FloatDType::F16,
        _ => FloatDType::F32,
    }
}

fn read(kernels: &Kernels, handle: Handle, kind: FloatDType) -> Result<Vec<f32>, ServerError> {
    let bytes = kernels.client.read_one(handle)?;
    let len = bytes.len() / DType::from(kind).size();
    Ok(burn::tensor::TensorData::from_bytes(bytes, [len], kind.into()).iter::<f32>().collect())
}
