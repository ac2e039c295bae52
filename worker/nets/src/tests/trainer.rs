//! Training, through the public interface.

use std::collections::BTreeSet;
use std::sync::Mutex;

use burn::tensor::Device;
use tutti_core::{DeviceChoice, Digest, Draws, FRAMES, FREQUENCIES, MemberSpec, Precision, Recipe};
use tutti_store::{Checkpoint, Member, Parameters};

use super::{distance, fastest, length, on_threads, oracle, tone, vulkan};
use crate::adadelta::Adadelta;
use crate::layers::{FEATURES, LAYERS, STATISTICS_LEN};
use crate::parameters::{self, Tensors, read, upload};
use crate::trunk::TrainingTrunk;
use crate::{Engine, Error, Examples, Predictor, Trainer, head};

/// Tones in noise, each class an octave above the last. It notes which clips are asked for.
pub struct Tones {
    classes: usize,
    labels: Vec<usize>,
    clips: Vec<Vec<f32>>,
    pub asked: Mutex<Vec<usize>>,
    digest: Option<Digest>,
}

impl Tones {
    pub fn new(count: usize, classes: usize, first_stream: usize) -> Self {
        let hertz =
            |n: usize| f64::from(600 << (n % classes)) * (1.0 + 0.05 * super::uniform(first_stream, n));
        let clips = (0..count).map(|n| tone(hertz(n), first_stream + n)).collect();
        Self {
            classes,
            labels: (0..count).map(|n| n % classes).collect(),
            clips,
            asked: Mutex::default(),
            digest: None,
        }
    }

    /// So many of two classes, with a digest.
    #[cfg(feature = "vulkan")]
    pub fn named(count: usize) -> Self {
        Self { digest: Some(Digest::of(&count.to_le_bytes())), ..Self::new(count, 2, 100) }
    }
}

impl Examples for Tones {
    fn count(&self) -> usize {
        self.clips.len()
    }

    fn classes(&self) -> usize {
        self.classes
    }

    fn class(&self, index: usize) -> usize {
        self.labels[index]
    }

    fn spectrogram(&self, index: usize, out: &mut [f32]) {
        self.asked.lock().unwrap().push(index);
        out.copy_from_slice(&self.clips[index]);
    }

    fn digest(&self) -> Option<Digest> {
        self.digest
    }
}

pub fn spec(epochs: u32, batch: u32, precision: Precision) -> MemberSpec {
    let (epochs, batch) = (epochs.try_into().unwrap(), batch.try_into().unwrap());
    MemberSpec { recipe: Recipe { epochs, batch, seed: 7, precision }, index: 0 }
}

/// Trains a member, passing the trainer through `between` after every step.
pub fn train(
    engine: &Engine,
    spec: MemberSpec,
    tones: &Tones,
    between: impl Fn(Trainer) -> Trainer,
) -> Member {
    let mut trainer = Trainer::new(engine, spec, tones.classes).unwrap();
    while trainer.position() < spec.recipe.steps(tones.count() as u64) {
        trainer.step(tones).unwrap();
        trainer = between(trainer);
    }
    trainer.finish().unwrap()
}

fn start(spec: MemberSpec) -> Checkpoint {
    Trainer::new(&fastest(), spec, 2).unwrap().checkpoint().unwrap()
}

#[test]
fn short_run_learns_three_classes() {
    let (tones, unseen) = (Tones::new(60, 3, 100), Tones::new(30, 3, 200));
    for precision in [Precision::Bf16, Precision::F32] {
        let member = train(&fastest(), spec(12, 12, precision), &tones, |trainer| trainer);
        println!("{precision}: {:?}", member.losses);
        assert_eq!(member.losses.len(), 12);
        assert!(member.losses[11] < member.losses[0] / 4.0);
        let predictor = Predictor::new(&fastest(), &[member], precision).unwrap();
        let predicted = predictor.predict(30, &|clip, out| unseen.spectrogram(clip, out)).unwrap();
        let truths = (0..30).map(|clip| predicted.probabilities[3 * clip + unseen.class(clip)]);
        let right = truths.filter(|&probability| probability > 0.5).count();
        println!("{precision}: {right} of 30 unseen clips");
        assert!(right >= 27);
    }
}

#[test]
fn member_does_not_depend_on_threads_or_on_resuming() {
    // A batch of 17 gives every layer but the last more than one chunk.
    let tones = Tones::new(35, 2, 100);
    for precision in [Precision::Bf16, Precision::F32] {
        let spec = spec(1, 17, precision);
        let undisturbed = on_threads(1, || train(&fastest(), spec, &tones, |trainer| trainer));
        let resume =
            |mut trainer: Trainer| Trainer::resume(&fastest(), spec, &trainer.checkpoint().unwrap()).unwrap();
        assert!(on_threads(5, || train(&fastest(), spec, &tones, resume)) == undisturbed);
    }
}

#[test]
fn oracle_and_kernels_take_the_same_steps() {
    let (tones, spec) = (Tones::new(2, 2, 100), spec(1, 2, Precision::F32));
    let plain = train(&oracle(), spec, &tones, |trainer| trainer);
    let step = distance(&start(spec).weights.trunk, &plain.weights.trunk);
    for engine in [fastest()].into_iter().chain(vulkan()) {
        let fused = train(&engine, spec, &tones, |trainer| trainer);
        assert!((plain.losses[0] - fused.losses[0]).abs() < 1e-3, "{engine}");
        // Adadelta's first step follows each gradient's sign, so the few gradients near zero weigh heavily.
        assert!(distance(&plain.weights.trunk, &fused.weights.trunk) < 0.2 * step, "{engine}");
    }
}

#[test]
fn each_epoch_takes_full_batches_in_a_new_order() {
    let tones = Tones::new(7, 2, 100);
    on_threads(1, || train(&fastest(), spec(2, 3, Precision::Bf16), &tones, |trainer| trainer));
    let asked = tones.asked.into_inner().unwrap();
    assert_eq!(asked.len(), 3 * 6);
    assert_eq!(asked.chunks(6).collect::<BTreeSet<_>>().len(), 3);
    assert!(asked.chunks(6).all(|epoch| epoch.iter().collect::<BTreeSet<_>>().len() == 6));
}

#[test]
fn statistics_are_the_last_pass_s_average_under_the_final_weights() {
    let tones = Tones::new(4, 2, 100);
    let member = on_threads(1, || train(&fastest(), spec(1, 2, Precision::F32), &tones, |trainer| trainer));
    let weights = Tensors::new(&member.weights, &Device::flex()).trunk;
    let batch = |clips: &[usize]| {
        let values = clips.iter().flat_map(|&clip| tones.clips[clip].clone()).collect();
        let spectrograms = upload(values, [2, FRAMES, FREQUENCIES], &Device::flex());
        TrainingTrunk::Plain(Precision::F32).forward(spectrograms, weights.clone()).1
    };
    let asked = tones.asked.lock().unwrap();
    let expected = read((batch(&asked[4..6]) + batch(&asked[6..])) / 2.0).unwrap();
    assert!(distance(&member.statistics, &expected) < 1e-4 * length(expected));
}

#[test]
fn initial_weights_are_glorot_uniform_and_each_member_s_own() {
    let spec = spec(1, 2, Precision::F32);
    let weights = start(spec).weights;
    // Fans of 6 + 384, 128 + 256, 1,536 + 1,536 and 1,792 + 2.
    let kernels = [0, 7, 16].map(|index| LAYERS[index].split(&weights.trunk)[0]);
    let all = kernels.into_iter().chain([&weights.head[..2 * FEATURES]]);
    for (kernel, fans) in all.zip([390.0_f32, 384.0, 3072.0, 1794.0]) {
        let extremes = [f32::min, f32::max].map(|pick| kernel.iter().copied().fold(0.0, pick).abs());
        assert!(extremes.iter().all(|extreme| (0.97..=1.0).contains(&(extreme / (6.0 / fans).sqrt()))));
    }
    assert_eq!(LAYERS[3].split(&weights.trunk)[1..], [[0.0; 64], [1.0; 64], [0.0; 64]]);
    assert!(start(MemberSpec { index: 1, ..spec }).weights != weights);
    assert!(start(MemberSpec { recipe: Recipe { seed: 8, ..spec.recipe }, ..spec }).weights != weights);
}

#[test]
fn dropout_drops_half_and_doubles_the_rest() {
    let factors = read(head::dropout(Draws::new(0), 9, &Device::flex())).unwrap();
    assert!(factors.iter().all(|factor| [0.0, 2.0].contains(factor)));
    assert!((factors.iter().sum::<f32>() / factors.len() as f32 - 1.0).abs() < 0.03);
    assert_ne!(factors[..FEATURES], factors[FEATURES..2 * FEATURES]);
}

#[test]
fn adadelta_remembers_earlier_steps() {
    let both = |value| Tensors::new(&Parameters { trunk: vec![value], head: vec![-value] }, &Device::flex());
    let mut optimizer =
        Adadelta { weights: both(1.0), gradient_squares: both(0.0), update_squares: both(0.0) };
    let (mut weight, mut gradient_square, mut update_square) = (1.0, 0.0, 0.0);
    for gradient in [0.5, -0.01, 2.0] {
        optimizer = optimizer.step(both(gradient as f32));
        gradient_square = 0.95 * gradient_square + 0.05 * gradient * gradient;
        let update = gradient * f64::sqrt((update_square + 1e-7) / (gradient_square + 1e-7));
        update_square = 0.95 * update_square + 0.05 * update * update;
        weight -= update;
        let Parameters { trunk, head } = optimizer.weights.read().unwrap();
        assert!((f64::from(trunk[0]) - weight).abs() < 2e-7 && head[0] == -trunk[0]);
    }
}

#[test]
fn overflow_fails_the_step_and_leaves_the_trainer_as_it_was() {
    let tones = Tones::new(2, 2, 100);
    let huge_kernel =
        |checkpoint: &mut Checkpoint| checkpoint.weights.trunk[LAYERS[4].parameters()][..8192].fill(3e37);
    let huge_head = |checkpoint: &mut Checkpoint| checkpoint.weights.head.fill(3e38);
    let huge_gradient = |checkpoint: &mut Checkpoint| {
        checkpoint.weights.head.iter_mut().step_by(2).for_each(|weight| *weight = 1e22);
    };
    let cases = [
        (huge_kernel as fn(&mut Checkpoint), 0, "step 0: a batch-norm statistic is not finite"),
        (huge_kernel, 1, "step 1: a batch-norm statistic is not finite"),
        (huge_head, 0, "step 0: the loss is not finite"),
        (huge_gradient, 0, "step 0: a gradient is not finite"),
    ];
    for (spoil, step, message) in cases {
        for precision in [Precision::Bf16, Precision::F32] {
            let spec = spec(1, 2, precision);
            let mut checkpoint = Checkpoint { step, examples: 2, ..start(spec) };
            spoil(&mut checkpoint);
            let mut trainer = Trainer::resume(&fastest(), spec, &checkpoint).unwrap();
            let error = trainer.step(&tones).unwrap_err();
            assert!(error.is_divergence() && error.to_string().ends_with(message), "{precision}: {error}");
            assert!(trainer.checkpoint().unwrap() == checkpoint);
        }
    }
}

#[test]
fn nan_in_a_clip_or_a_checkpoint_is_refused() {
    let (mut tones, spec) = (Tones::new(2, 2, 100), spec(1, 2, Precision::F32));
    tones.clips[1][777] = f32::NAN;
    assert!(Trainer::new(&fastest(), spec, 2).unwrap().step(&tones).unwrap_err().is_divergence());
    let mut checkpoint = start(spec);
    checkpoint.weights.trunk[5000] = f32::NAN;
    assert!(Trainer::resume(&fastest(), spec, &checkpoint).is_err_and(|error| error.is_divergence()));
}

#[test]
fn things_that_do_not_belong_together_are_refused() {
    let (engine, spec) = (fastest(), spec(1, 2, Precision::Bf16));
    let message = |result: Result<(), Error>| result.unwrap_err().to_string();
    assert_eq!(message(Trainer::new(&engine, spec, 0).map(drop)), "there are no classes");
    let mut trainer = Trainer::new(&engine, spec, 2).unwrap();
    assert_eq!(message(trainer.step(&Tones::new(0, 2, 100))), "there are no examples");
    assert_eq!(message(trainer.step(&Tones::new(2, 3, 100))), "expected 2 classes, found 3");
    let stray = Tones { labels: vec![0, 2], ..Tones::new(2, 2, 100) };
    assert_eq!(message(trainer.step(&stray)), "example 1 has class 2, but there are only 2 classes");
    trainer.step(&Tones::new(2, 2, 100)).unwrap();
    assert_eq!(message(trainer.step(&Tones::new(3, 2, 100))), "expected 2 examples, found 3");

    let checkpoint = trainer.checkpoint().unwrap();
    let resume = |checkpoint| Trainer::resume(&engine, spec, &checkpoint);
    assert_eq!(
        message(resume(checkpoint.clone()).unwrap().finish().map(drop)),
        "expected 2 finished steps, found 1"
    );
    let short = Checkpoint { statistics: vec![0.0; STATISTICS_LEN - 1], ..checkpoint.clone() };
    assert!(matches!(resume(short), Err(Error::Mismatch { .. })));
    let mixed = Checkpoint { update_squares: parameters::zeros(3), ..checkpoint };
    assert!(matches!(resume(mixed), Err(Error::Mismatch { .. })));

    trainer.step(&Tones::new(2, 2, 100)).unwrap();
    assert!(matches!(trainer.step(&Tones::new(2, 2, 100)), Err(Error::Finished)));
}

#[test]
fn batch_beyond_all_memory_is_the_user_s_mistake() {
    let error = TrainingTrunk::new(&fastest(), Precision::F32, u32::MAX as usize).err().unwrap();
    assert!(error.is_mistake() && error.to_string().ends_with("lower --batch"), "{error}");
}

#[test]
fn missing_gpu_is_the_user_s_mistake() {
    assert!(Engine::open(DeviceChoice::Cuda(Some(4096))).unwrap_err().is_mistake());
    let cpu = on_threads(3, || Engine::open(DeviceChoice::Cpu).unwrap().to_string());
    assert!(cpu.starts_with("cpu (3 threads, "), "{cpu}");
}
