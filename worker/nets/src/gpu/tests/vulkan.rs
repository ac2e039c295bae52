//! The kernels' results on a Vulkan driver, where f16 stands in for bf16.

use std::sync::Arc;

use burn::backend::DispatchDevice;
use cubecl::prelude::Client;
use tutti_core::Precision;

use crate::gpu::fused::Kernels;
use crate::gpu::paths::{Choice, Path, operands, trace};
use crate::gpu::tiling::Tiling;
use crate::layers::LAYERS;
use crate::oracle::Sample;
use crate::tests::trainer::{Tones, spec, train};
use crate::tests::{CLIPS, MEMBER, golden_clip, vulkan};
use crate::trunk::TrainingTrunk;
use crate::{Engine, Error, Predictor, Trainer};

fn client(engine: &Engine) -> Client {
    let DispatchDevice::Cube(device) = engine.device.as_dispatch() else { unreachable!() };
    device.client()
}

fn fastest(client: &Client, precision: Precision) -> Kernels {
    Kernels::new(client, Tiling::available(client.properties(), precision)[0])
}

#[test]
fn fastest_paths_pass_the_worker_s_check() {
    let Some(engine) = vulkan() else { return };
    for (precision, path) in [(Precision::F32, "fused f32"), (Precision::Bf16, "fused f16 on tensor cores")] {
        let checks = engine.checks(precision);
        println!("{checks:?}");
        assert!(matches!(checks, [only] if only.path == path && only.outcome.is_ok()), "{checks:?}");
    }
}

#[test]
fn blocks_match_the_oracle_however_the_work_is_shared_out() {
    let Some(engine) = vulkan() else { return };
    let client = client(&engine);
    // One cube for a whole layer; then more cubes than a layer has rows.
    let cases = [(Sample::new(CLIPS[..2 * tutti_core::SPECTROGRAM_LEN].to_vec()), 1), (Sample::noise(1), 64)];
    for precision in [Precision::F32, Precision::Bf16] {
        for (sample, cubes) in &cases {
            let mut kernels = fastest(&client, precision);
            kernels.planner.cubes = *cubes;
            let traced = trace(&kernels, sample).unwrap();
            for comparison in sample.compare(&traced, operands(kernels.planner.tiling)) {
                assert!(comparison.passes(), "{}, {cubes} cubes: {comparison}", kernels.planner.tiling);
            }
        }
    }
}

#[test]
fn oracle_notices_one_wrong_row() {
    let Some(engine) = vulkan() else { return };
    let (kernels, sample) = (fastest(&client(&engine), Precision::Bf16), Sample::noise(1));
    let mut traced = trace(&kernels, &sample).unwrap();
    traced.of_outputs[5][..LAYERS[5].filters].fill(0.0);
    let comparisons = sample.compare(&traced, operands(kernels.planner.tiling));
    let failed: Vec<_> =
        comparisons.iter().filter(|comparison| !comparison.passes()).map(ToString::to_string).collect();
    assert!(
        failed.iter().any(|failure| failure.starts_with("layer 7's input's gradient is off")),
        "{failed:?}"
    );
}

#[test]
fn path_that_fails_its_check_gives_way_to_the_next() {
    let Some(engine) = vulkan() else { return };
    let client = client(&engine);
    let sound = Tiling::available(client.properties(), Precision::F32)[0];
    let beyond_shared_memory = Tiling { units: 1024, positions: 256, ..sound };
    let choice =
        Choice::make("vulkan", &engine.device, &client, vec![beyond_shared_memory, sound], Precision::F32);
    let passed: Vec<_> = choice.checks.iter().map(|check| check.outcome.is_ok()).collect();
    assert_eq!(passed, [false, true], "{:?}", choice.checks);
    assert!(
        matches!(choice.path, Some(Path::Fused(kernels)) if Arc::as_ref(&kernels).planner.tiling == sound)
    );
}

#[test]
fn short_run_s_loss_falls() {
    let Some(engine) = vulkan() else { return };
    let tones = Tones::named(4);
    for precision in [Precision::F32, Precision::Bf16] {
        let losses = train(&engine, spec(18, 4, precision), &tones, |trainer| trainer).losses;
        println!("{precision}: {losses:?}");
        assert!(
            losses[15..].iter().sum::<f32>() < losses[..3].iter().sum::<f32>() / 10.0,
            "{precision}: {losses:?}"
        );
    }
    // Both members found the spectrograms on the device.
    assert_eq!(tones.asked.into_inner().unwrap().len(), 4);
}

#[test]
fn member_is_the_same_streamed_or_resident_resumed_or_not() {
    let Some(_) = vulkan() else { return };
    // An engine of its own, because an engine keeps one training set.
    let engine = Engine::open(tutti_core::DeviceChoice::Vulkan).unwrap();
    let (streamed, spec) = (Tones::new(5, 2, 100), spec(1, 2, Precision::Bf16));
    let resident = Tones::named(5);
    let resume =
        |mut trainer: Trainer| Trainer::resume(&engine, spec, &trainer.checkpoint().unwrap()).unwrap();
    assert!(train(&engine, spec, &streamed, |trainer| trainer) == train(&engine, spec, &resident, resume));
}

#[test]
fn step_that_overflows_while_queued_reaches_no_checkpoint() {
    let Some(engine) = vulkan() else { return };
    let (tones, spec) = (Tones::new(1, 2, 100), spec(3, 1, Precision::F32));
    let mut start = Trainer::new(&engine, spec, 2).unwrap().checkpoint().unwrap();
    start.weights.trunk[LAYERS[4].parameters()][..8192].fill(3e37);
    let mut trainer = Trainer::resume(&engine, spec, &start).unwrap();
    (0..2).for_each(|_| trainer.step(&tones).unwrap());
    assert!(trainer.checkpoint().unwrap_err().is_divergence());
    assert_eq!(trainer.position(), 0);
    assert!(trainer.checkpoint().unwrap().weights == start.weights);
}

#[test]
fn clip_s_result_does_not_depend_on_its_neighbours() {
    let Some(engine) = vulkan() else { return };
    let mut other = MEMBER.clone();
    other.weights.trunk[..64].reverse();
    let predict = |members: &[_], clips: std::ops::Range<usize>| {
        let predictor = Predictor::new(&engine, members, Precision::Bf16).unwrap();
        predictor
            .predict(clips.len(), &|clip, out| golden_clip(clips.start + clip, out))
            .unwrap()
            .probabilities
    };
    assert_eq!(predict(&[MEMBER.clone(), other.clone()], 0..3)[10..], predict(&[other], 2..3));
}

#[test]
fn batch_beyond_the_device_s_memory_names_one_that_fits() {
    let Some(engine) = vulkan() else { return };
    let error = TrainingTrunk::new(&engine, Precision::F32, 100_000).err().unwrap();
    let Error::DeviceMemory { fits, .. } = error else { panic!("{error}") };
    assert!(
        error.is_mistake() && error.to_string().ends_with(&format!("--batch {fits} would fit")),
        "{error}"
    );
    assert!(TrainingTrunk::new(&engine, Precision::F32, fits).is_ok());
}

#[test]
fn both_passes_are_timed_launch_by_launch() {
    let Some(engine) = vulkan() else { return };
    let times = engine.time_kernels(Precision::F32, 1).unwrap();
    let planner = fastest(&client(&engine), Precision::F32).planner;
    let launches = [planner.forward(1).len() + planner.backward(1).concat().len(), planner.infer(1).len()];
    assert_eq!(
        ["training", "inference"].map(|pass| times.iter().filter(|time| time.pass == pass).count()),
        launches
    );
    assert!(times.iter().all(|time| time.took.as_secs() < 60), "{times:?}");
}
