//! Each fused block against the oracle, forward and backward.

mod packed;

use std::sync::Arc;

use tutti_core::{Precision, SPECTROGRAM_LEN};

use super::group::Arithmetic;
use super::kernels::Kernels;
use super::norm::Norm;
use super::passes::Activations;
use super::product::{Ahead, Form, Operand, Output, Product};
use super::{Inference, InstructionSet, Training, infer};
use crate::layers::{LAYERS, Layer};
use crate::oracle::{F32, Sample, Trace};
use crate::tests::{CLIPS, MEMBER, distance, length, uniform};
use crate::trunk::plain;

/// The first `filters` of every `stride` values, of so many positions.
fn load(kernels: &dyn Kernels, words: &[f32], [positions, stride, filters]: [usize; 3]) -> Vec<f32> {
    let layer = LAYERS.iter().find(|layer| layer.filters == stride && layer.pool == [1, 1]).unwrap();
    let mut norm = Norm::new(layer, &MEMBER.weights.trunk, &MEMBER.statistics[layer.statistics()]);
    (norm.scale, norm.shift) = (vec![1.0; stride], vec![0.0; stride]);
    let mut values = vec![0.0; positions * stride];
    kernels.read_outputs(Activations { layer, words, norm: &norm }, &mut values);
    values.chunks(stride).flat_map(|position| &position[..filters]).copied().collect()
}

fn check_blocks(set: InstructionSet, precision: Precision, spectrograms: &[f32]) {
    check_kernels(&set.to_string(), set.kernels(precision), precision, spectrograms);
}

fn check_kernels(set: &str, kernels: Arc<dyn Kernels>, precision: Precision, spectrograms: &[f32]) {
    let sample = Sample::new(spectrograms.to_vec());
    let mut training = Training::new(kernels, sample.clips()).unwrap();
    let (features, statistics) = training.forward(spectrograms, &sample.trunk);
    let gradients = training.start_backward(&sample.of_features);
    let mut trace = Trace { features, statistics, gradients, ..Trace::default() };
    let positions = |layer: &Layer| layer.positions(sample.clips());
    for layer in LAYERS.iter().rev() {
        let (kernels, gradient) = (&*training.kernels, training.gradient(layer));
        let shape = [positions(layer), layer.filters, layer.filters];
        trace.activations.insert(0, load(kernels, training.activations(layer).words, shape));
        let shape = [positions(layer) / (layer.pool[0] * layer.pool[1]), gradient.stride, layer.filters];
        trace.of_outputs.insert(0, load(kernels, gradient.words, shape));
        training.backward_layer(layer, spectrograms, &mut trace.gradients);
    }
    for comparison in sample.compare(&trace, plain::operands(precision)) {
        assert!(comparison.passes(), "{set}, {precision}: {comparison}");
    }
}

/// Two tones and silence, in which every pooling window is a tie. Three clips leave a short last strip.
fn three_clips() -> Vec<f32> {
    [&CLIPS[..SPECTROGRAM_LEN], &[0.0; SPECTROGRAM_LEN], &CLIPS[3 * SPECTROGRAM_LEN..]].concat()
}

#[test]
fn f32_blocks_match_the_oracle() {
    for set in InstructionSet::available() {
        check_blocks(set, Precision::F32, &three_clips());
    }
}

#[test]
fn bf16_blocks_match_the_oracle() {
    for set in InstructionSet::available() {
        check_blocks(set, Precision::Bf16, &three_clips());
    }
}

#[test]
fn the_layouts_of_native_bf16_hold_on_any_processor() {
    let (packed, clip) =
        (Arc::new(Arithmetic::new(packed::Packed, Precision::Bf16)), &CLIPS[..SPECTROGRAM_LEN]);
    check_kernels("packed", packed.clone(), Precision::Bf16, clip);
    let portable = |precision| InstructionSet::Portable.kernels(precision);
    let [found, emulated, exact] =
        [packed, portable(Precision::Bf16), portable(Precision::F32)].map(|kernels| {
            infer(&[Inference::new(kernels, None, &MEMBER.weights.trunk, &MEMBER.statistics)], clip)
        });
    let [found, emulated] =
        [found, emulated].map(|features| distance(&features, &exact) / length(exact.clone()));
    println!("{found:.1e} from f32, and {emulated:.1e} with a value to a word");
    assert!(found < 1.5 * emulated);
}

/// One row by 64 filters, in three terms of which the last is zeros.
fn one_row(filters: &[f32], depth: usize, panel: usize) -> Product<'_> {
    Product {
        a: Operand { words: &[], start: 0, across: 3 * depth, step: 1 },
        b: Operand { words: filters, start: 0, across: 3 * depth * panel, step: panel },
        rows: 1,
        columns: 64,
        depth,
        form: Form::Winograd { second: None },
        stride: 64,
        ahead: [Ahead::NOTHING; 2],
    }
}

#[test]
fn integers_hold_the_largest_value_and_the_largest_sum() {
    let depth = LAYERS.iter().map(Layer::depth).max().unwrap() / 2;
    for set in InstructionSet::available() {
        let (Some(integers), panel) = (set.integers(), set.kernels(Precision::F32).panel()) else { continue };
        // Terms and filters that point the same way, along one step and then along all that are summed.
        for steps in [1, 2 * depth] {
            let value = |step| if step % (3 * depth) < steps { -3.0 } else { 0.0 };
            let mut terms = Vec::from_iter((0..3 * depth).map(value).chain(vec![0.0; 3 * depth]));
            let low = (0..3 * depth * 64).map(|at| value(at / panel));
            let mut filters = Vec::from_iter(low.chain(vec![0.0; 3 * depth * 64]));
            let (unit, mut out) = (integers.round_filters(&mut filters, 3 * depth), [0.0; 64]);
            integers.activate(&mut terms, &one_row(&filters, depth, panel), unit, &[1.0; 64], &mut out);
            let exact = 9.0 * steps as f32 + 1.0;
            assert!(out.iter().all(|sum| (sum / exact - 1.0).abs() < 1e-3), "{out:?}, not {exact}");
        }
    }
}

#[test]
#[should_panic = "an output reaches past its buffer"]
fn a_product_refuses_a_short_output() {
    let kernels = InstructionSet::available()[0].kernels(Precision::F32);
    let (terms, filters) = ([0.0; 6], [0.0; 6 * 64]);
    kernels.multiply(&one_row(&filters, 1, kernels.panel()).of(&terms), Output::Sums(&mut [0.0; 63]));
}

#[test]
fn blocks_match_the_oracle_on_one_clip_and_on_many() {
    let set = InstructionSet::available()[0];
    check_blocks(set, Precision::Bf16, &CLIPS[..SPECTROGRAM_LEN]);
    // Enough for several strips in a chunk of the early layers, and for several chunks in the late ones.
    let many: Vec<_> = CLIPS
        .iter()
        .cycle()
        .zip(0..17 * SPECTROGRAM_LEN)
        .map(|(v, n)| v + uniform(2, n).abs() as f32)
        .collect();
    check_blocks(set, Precision::Bf16, &many);
}

#[test]
fn bf16_rounds_to_the_nearest_on_every_set() {
    let values: Vec<_> =
        (0..4096).map(|n| (uniform(3, n) * 10f64.powf(20.0 * uniform(4, n))) as f32).collect();
    let nearest: Vec<_> = values.iter().map(|&value| burn::tensor::bf16::from_f32(value).to_f32()).collect();
    for set in InstructionSet::available() {
        let kernels = set.kernels(Precision::Bf16);
        let mut words = vec![0.0; kernels.words(values.len())];
        kernels.store(&values, &mut words);
        assert!(load(&*kernels, &words, [64, 64, 64]) == nearest, "{set}");
    }
}

#[test]
fn variance_survives_a_mean_far_above_the_spread() {
    let values: Vec<_> = (0..512 * 64).map(|n| if n / 64 % 2 == 0 { 1000.125 } else { 1000.375 }).collect();
    for set in InstructionSet::available() {
        let (kernels, mut words, mut moments) = (set.kernels(Precision::F32), values.clone(), [0.0; 128]);
        kernels.store(&values, &mut words);
        kernels.sum_moments(&words, 512, &mut moments);
        let variance = moments[64] / 512.0 - (moments[0] / 512.0).powi(2);
        assert!((variance / (0.125 * 0.125) - 1.0).abs() < F32, "{set}: {variance}");
    }
}

#[test]
fn a_limit_leaves_the_fastest_set_that_is_not_beyond_it() {
    let best = |limit: &str| InstructionSet::best_up_to(limit).map(|set| set.to_string());
    for set in InstructionSet::available().iter().map(ToString::to_string) {
        assert_eq!(best(&set.replace(['-', ' '], "")).unwrap(), set);
    }
    for no_limit in ["", "avx512bf16"] {
        assert_eq!(best(no_limit).unwrap(), InstructionSet::available()[0].to_string());
    }
    assert!(best("avx3").unwrap_err().to_string().starts_with("\"avx3\" is not avx512bf16, "));
}
