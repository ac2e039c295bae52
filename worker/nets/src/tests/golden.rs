//! Whole networks against `scnn18_golden.json`, which PyTorch computed in float64.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use burn::tensor::Tensor;
use realfft::RealFftPlanner;
use serde_json::Value;
use tutti_core::{FRAMES, FREQUENCIES, Precision};

use super::{CLIPS, MEMBER, distance, engines, length, samples, uniform};
use crate::adadelta::Adadelta;
use crate::layers::{FEATURES, LAYERS};
use crate::parameters::{self, Tensors, read, upload};
use crate::trainer::Pass;
use crate::trunk::{InferenceTrunks, TrainingTrunk};
use crate::{Engine, head};

static GOLDEN: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../tests/scnn18_golden.json")).unwrap());

fn golden(key: &str) -> Vec<f64> {
    fn flatten(value: &Value) -> Vec<f64> {
        value
            .as_array()
            .map_or_else(|| vec![value.as_f64().unwrap()], |all| all.iter().flat_map(flatten).collect())
    }
    flatten(&GOLDEN[key])
}

fn batch(spectrograms: &[f32], engine: &Engine) -> Tensor<3> {
    upload(spectrograms.to_vec(), [4, FRAMES, FREQUENCIES], &engine.device)
}

/// The golden clips through a float64 transform. The gradient is so ill-conditioned that the rounding of
/// an f32 transform alone moves its norms by 3%, even in float64 PyTorch.
fn exact_clips() -> Vec<f32> {
    let transform = RealFftPlanner::<f64>::new().plan_fft_forward(2048);
    let (mut bins, mut spectrograms) = (transform.make_output_vec(), Vec::new());
    for clip in 0..4 {
        let padded = [vec![0.0; 896], samples(220.0 * (clip + 1) as f64, clip), vec![0.0; 896]].concat();
        for frame in padded.windows(2048).step_by(512) {
            let windowed = (0..2048).map(|n| frame[n] * (0.54 - 0.46 * (TAU * n as f64 / 2047.0).cos()));
            transform.process(&mut windowed.collect::<Vec<_>>(), &mut bins).unwrap();
            spectrograms.extend(bins[..FREQUENCIES].iter().map(|bin| bin.norm() as f32));
        }
    }
    spectrograms
}

/// The largest distance from the golden logits.
fn logit_error(engine: &Engine, features: Tensor<2>, key: &str) -> f64 {
    let logits = read(head::logits(features, Tensors::new(&MEMBER.weights, &engine.device).head)).unwrap();
    let errors = logits.iter().zip(golden(key)).map(|(&logit, golden)| (f64::from(logit) - golden).abs());
    errors.max_by(f64::total_cmp).unwrap()
}

fn inference_error(engine: &Engine, precision: impl Into<Option<Precision>>) -> f64 {
    let precision = precision.into();
    let (trunks, _) = InferenceTrunks::new(engine, std::slice::from_ref(&MEMBER), precision).unwrap();
    let features = trunks.forward(batch(&CLIPS, engine));
    let error = logit_error(engine, features.reshape([4, FEATURES]), "inference_logits");
    println!("{engine}, {}: {error:.1e}", engine.inference_numbers(precision));
    error
}

#[test]
fn inputs_and_network_are_the_golden_ones() {
    assert_eq!([0, 1, 2].map(|n| uniform(10, n)).to_vec(), golden("uniform_stream_10_first"));
    assert_eq!(MEMBER.weights.trunk.len() + MEMBER.weights.head.len(), 1_027_266);
    parameters::check_member(&MEMBER, 2).unwrap();
}

#[test]
fn f32_inference_gives_the_golden_logits() {
    for engine in engines() {
        assert!(inference_error(&engine, Precision::F32) < 3e-5);
    }
}

#[test]
fn bf16_inference_is_near_the_golden_logits() {
    for engine in engines() {
        // PyTorch's bf16 is 0.024 away. Anything very near has not rounded at all.
        assert!((1e-3..0.05).contains(&inference_error(&engine, Precision::Bf16)));
    }
}

#[test]
fn the_fastest_inference_is_as_near_as_the_numbers_that_it_names() {
    for engine in engines() {
        let errors = match &*engine.inference_numbers(None) {
            "f32" => 0.0..3e-5,
            // Half of what PyTorch loses in bf16.
            "16-bit integers" => 3e-5..0.012,
            _ => 1e-3..0.05,
        };
        assert!(errors.contains(&inference_error(&engine, None)));
    }
}

#[test]
fn f32_training_gives_the_golden_loss_gradients_and_step() {
    let labels: Vec<_> = golden("labels").iter().map(|&label| label as usize).collect();
    let clips = exact_clips();
    for engine in engines() {
        let trunk = TrainingTrunk::new(&engine, Precision::F32, 4).unwrap();
        let weights = Tensors::new(&MEMBER.weights, &engine.device);
        let (features, _) = trunk.forward(batch(&clips, &engine), weights.trunk.clone());
        let error = logit_error(&engine, features, "training_logits");
        println!("{engine}: logits {error:.1e}");
        assert!(error < 3e-4);

        let no_dropout = Tensor::ones([4, FEATURES], &engine.device);
        let pass = Pass::new(&trunk, &weights, batch(&clips, &engine), no_dropout, &labels);
        assert!((f64::from(read(pass.loss).unwrap()[0]) - golden("training_loss")[0]).abs() < 1e-4);

        let gradients = pass.gradients.read().unwrap();
        let (dense, bias) = gradients.head.split_at(2 * FEATURES);
        let mut named = vec![("dense.weight".to_owned(), dense), ("dense.bias".to_owned(), bias)];
        for layer in &LAYERS {
            let names = ["conv.weight", "conv.bias", "norm.weight", "norm.bias"];
            let names = names.map(|name| format!("blocks.{}.{name}", layer.index));
            named.extend(names.into_iter().zip(layer.split(&gradients.trunk)));
        }
        assert_eq!(named.len(), GOLDEN["gradient_norms"].as_object().unwrap().len());
        let errors = named.iter().map(|(name, gradient)| {
            let golden = GOLDEN["gradient_norms"][name].as_f64().unwrap();
            ((length(gradient.iter().copied()) / golden - 1.0).abs(), name)
        });
        let (error, name) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        println!("{engine}: {name} {error:.1e}");
        assert!(error < 0.01);

        let zeros = Tensors::new(&parameters::zeros(2), &engine.device);
        let optimizer = Adadelta { weights, gradient_squares: zeros.clone(), update_squares: zeros };
        let (before, after) = (&MEMBER.weights, optimizer.step(pass.gradients).weights.read().unwrap());
        let step = distance(&before.trunk, &after.trunk).hypot(distance(&before.head, &after.head));
        assert!((step / golden("adadelta_step_norm")[0] - 1.0).abs() < 1e-4, "{engine}: {step}");
    }
}
