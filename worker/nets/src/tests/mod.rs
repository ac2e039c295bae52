//! Tests of whole networks, and what they share with the tests of single blocks.

mod export;
mod golden;
mod predictor;
pub mod trainer;
mod vggish;

use std::f64::consts::TAU;
use std::io::Write;
use std::sync::LazyLock;

use tutti_audio::Spectrogram;
use tutti_core::{CLIP_SAMPLES, DeviceChoice, Draws, SAMPLE_RATE, SPECTROGRAM_LEN};
use tutti_store::{Member, Parameters};

use crate::Engine;
use crate::cpu::InstructionSet;
use crate::layers::{FEATURES, LAYERS};
pub use crate::oracle::{distance, length};

/// The golden file's member: two classes, every fifth gamma negative, and streams `10 n` to `10 n + 5` for
/// layer `n`.
pub static MEMBER: LazyLock<Member> = LazyLock::new(|| {
    let (mut trunk, mut statistics) = (Vec::new(), Vec::new());
    for layer in &LAYERS {
        let (stream, [columns, rows, inputs, filters]) = (10 * (layer.index + 1), layer.kernel_shape());
        let limit = (6.0 / (columns * rows * inputs) as f64).sqrt();
        // The file's kernels are `[row][column][input][filter]`.
        for (column, row) in (0..columns).flat_map(|column| (0..rows).map(move |row| (column, row))) {
            let first = (row * columns + column) * inputs * filters;
            trunk.extend((first..first + inputs * filters).map(|n| (uniform(stream, n) * limit) as f32));
        }
        let vector =
            |k, mean, spread| (0..filters).map(move |n| (mean + spread * uniform(stream + k, n)) as f32);
        trunk.extend(vector(1, 0.0, 0.1));
        trunk.extend(
            vector(2, 1.0, 0.2).enumerate().map(|(n, gamma)| if n % 5 == 4 { -gamma } else { gamma }),
        );
        trunk.extend(vector(3, 0.0, 0.1));
        statistics.extend(vector(4, 0.5, 0.1).chain(vector(5, 1.0, 0.2)));
    }
    let dense = (0..2 * FEATURES).map(|n| 0.02 * uniform(190, n));
    let head = dense.chain((0..2).map(|n| 0.1 * uniform(191, n))).map(|weight| weight as f32).collect();
    Member { weights: Parameters { trunk, head }, statistics, losses: Vec::new() }
});

/// The spectrograms of the golden file's four clips.
pub static CLIPS: LazyLock<Vec<f32>> =
    LazyLock::new(|| (0..4).flat_map(|clip| tone(220.0 * (clip + 1) as f64, clip)).collect());

/// The `n`th value of a stream, in `[-1, 1)`.
pub fn uniform(stream: usize, n: usize) -> f64 {
    (Draws::new(((stream as u64) << 32) + n as u64).bits() >> 40) as f64 / f64::from(1 << 23) - 1.0
}

/// A tone in a stream's noise.
pub fn samples(hertz: f64, stream: usize) -> Vec<f64> {
    let sample =
        |n| 0.3 * (TAU * hertz * n as f64 / f64::from(SAMPLE_RATE)).sin() + 0.05 * uniform(stream, n);
    (0..CLIP_SAMPLES).map(sample).collect()
}

/// The spectrogram of those [`samples`].
pub fn tone(hertz: f64, stream: usize) -> Vec<f32> {
    let samples: Vec<_> = samples(hertz, stream).into_iter().map(|sample| sample as f32).collect();
    let mut spectrogram = vec![0.0; SPECTROGRAM_LEN];
    Spectrogram::new().compute(&samples, &mut spectrogram);
    spectrogram
}

pub fn golden_clip(clip: usize, out: &mut [f32]) {
    out.copy_from_slice(&CLIPS[clip % 4 * SPECTROGRAM_LEN..][..SPECTROGRAM_LEN]);
}

pub fn fastest() -> Engine {
    Engine::cpu(InstructionSet::available()[0])
}

pub fn oracle() -> Engine {
    Engine::open_plain(DeviceChoice::Cpu).unwrap()
}

/// The kernels of every instruction set that this machine has, then the oracle, and those of any GPU.
pub fn engines() -> Vec<Engine> {
    InstructionSet::available().into_iter().map(Engine::cpu).chain([oracle()]).chain(vulkan()).collect()
}

/// The GPU kernels on a Vulkan driver, if this build and this machine have one. All tests share it.
pub fn vulkan() -> Option<Engine> {
    static VULKAN: LazyLock<Option<Engine>> = LazyLock::new(|| {
        if std::env::var_os("TUTTI_TEST_VULKAN").is_none() || !cfg!(feature = "vulkan") {
            let notice = b"skipped the GPU kernels: they need --features vulkan, and TUTTI_TEST_VULKAN set\n";
            std::io::stderr().write_all(notice).unwrap();
            return None;
        }
        Some(Engine::open(DeviceChoice::Vulkan).unwrap())
    });
    VULKAN.clone()
}

pub fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}
