//! What the kernels and their plans come to on NVIDIA's cards, from the cards' descriptions alone.

use std::collections::HashSet;
use std::io::Write;
use std::process::Command;
use std::sync::Arc;

use cubecl::Compiler;
use cubecl::ir::{DeviceIdentity, DeviceProperties, FloatKind, HardwareProperties, MemoryDeviceProperties};
use cubecl::prelude::*;
use cubecl::profile::TimingMethod;
use cubecl_cpp::cuda::arch::CudaArchitecture;
use cubecl_cpp::cuda::mma::CudaCmmaCompiler;
use cubecl_cpp::shared::{CompilationOptions, CppCompiler, CppSupportedFeatures, register_wmma_features};
use cubecl_cpp::target::Cuda;
use tutti_core::Precision;

use crate::gpu::launch::Launch;
use crate::gpu::memory::largest;
use crate::gpu::packing;
use crate::gpu::plan::Planner;
use crate::gpu::tiling::Tiling;
use crate::layers::LAYERS;

/// Compute capability, multiprocessors, KiB of shared memory for a cube, and the major version of CUDA.
type Model = (u32, u32, usize, u32);

const GTX_1080_TI: Model = (61, 28, 48, 12);
const RTX_2070: Model = (75, 36, 64, 13);
const RTX_3090: Model = (86, 82, 99, 13);
const H100: Model = (90, 132, 227, 13);

/// The card as CubeCL's CUDA runtime describes it.
fn describe((version, multiprocessors, shared, _): Model) -> Arc<DeviceProperties> {
    let hardware = HardwareProperties {
        load_width: 128,
        vector_register_count: None,
        plane_size_min: 32,
        plane_size_max: 32,
        max_bindings: 1024,
        max_shared_memory_size: shared << 10,
        max_cube_count: (i32::MAX as u32, 65535, 65535),
        max_units_per_cube: 1024,
        max_cube_dim: (1024, 1024, 64),
        num_streaming_multiprocessors: Some(multiprocessors),
        num_tensor_cores: None,
        min_tensor_cores_dim: None,
        num_cpu_cores: None,
        last_level_cache_size: None,
        max_vector_size: usize::MAX,
        cube_mma_reserved_shared_memory: 0,
    };
    let identity =
        DeviceIdentity { name: format!("sm_{version}"), fingerprint: String::new(), physical: None };
    let memory = MemoryDeviceProperties::new(1 << 31, 512);
    let mut device =
        DeviceProperties::new(Default::default(), memory, hardware, TimingMethod::Device, identity);
    cubecl_cpp::register_supported_types(&mut device);
    let architecture = CudaArchitecture { version, tensor_cores: version >= 70 };
    register_wmma_features(CudaCmmaCompiler::Cpp.supported_cmma_combinations(&architecture), &mut device);
    if version >= 75 {
        device.features.matmul.ldmatrix.insert(ElemType::Float(FloatKind::BF16));
    }
    Arc::new(device)
}

fn planners(model: Model, precision: Precision) -> Vec<Planner> {
    let device = describe(model);
    let planner = |tiling| Planner::new(tiling, device.clone(), Arc::default());
    Tiling::available(&device, precision).into_iter().map(planner).collect()
}

fn step(planner: &Planner, clips: usize) -> Vec<Launch> {
    [planner.forward(clips), planner.backward(clips).concat()].concat()
}

#[test]
fn bf16_is_on_tensor_cores_from_ampere_on() {
    let paths = |model, precision| {
        planners(model, precision).iter().map(|planner| planner.tiling.to_string()).collect::<Vec<_>>()
    };
    for model in [GTX_1080_TI, RTX_2070] {
        assert!(paths(model, Precision::Bf16).is_empty());
    }
    for model in [RTX_3090, H100] {
        assert_eq!(paths(model, Precision::Bf16), ["fused bf16 on tensor cores"]);
    }
    for model in [GTX_1080_TI, RTX_2070, RTX_3090, H100] {
        assert_eq!(paths(model, Precision::F32), ["fused f32"]);
    }
}

#[test]
fn step_s_bytes_and_launches_are_those_in_the_manual() {
    let manual = include_str!("../../../../../docs/performance.md");
    let row = |card, model, precision, clips: usize| {
        let planner = &planners(model, precision)[0];
        let megabytes =
            |plan: &[Launch]| plan.iter().map(Launch::traffic).sum::<usize>() as f64 / 1e6 / clips as f64;
        let (step, inference) = (step(planner, clips), planner.infer(clips));
        let row = format!(
            "| {card}, {precision} | {clips} | {:.1} | {} | {:.1} | {} |",
            megabytes(&step),
            step.len(),
            megabytes(&inference),
            inference.len()
        );
        (row, megabytes(&step))
    };
    let rows = [
        row("H100", H100, Precision::Bf16, 150),
        row("RTX 3090", RTX_3090, Precision::Bf16, 150),
        row("RTX 2070", RTX_2070, Precision::F32, 150),
    ];
    assert!(rows.iter().all(|(row, _)| manual.contains(row)), "{rows:#?}");
    assert!(rows[0].1 <= 70.0);
}

#[test]
fn each_weight_is_packed_once_in_each_direction() {
    let kernels: Vec<_> = LAYERS[1..]
        .iter()
        .flat_map(|layer| (0..layer.kernel_len()).map(|n| (layer.parameters().start + n) as u32))
        .collect();
    for planner in planners(H100, Precision::Bf16) {
        for direction in packing::sources(planner.tiling).chunks_mut(packing::len()) {
            direction.sort_unstable();
            assert!(direction == kernels);
        }
    }
}

#[test]
fn the_largest_batch_that_fits_is_found() {
    assert_eq!([0, 1, 97, 149, 500].map(|room| largest(149, |clips| clips <= room)), [0, 1, 97, 149, 149]);
}

#[test]
fn every_kernel_compiles_without_spills_and_products_use_tensor_cores() {
    let Some(toolkits) = std::env::var_os("TUTTI_TEST_CUDA") else {
        return std::io::stderr()
            .write_all(b"skipped compiling for NVIDIA's cards: TUTTI_TEST_CUDA is not set\n")
            .unwrap();
    };
    let folder = tempfile::tempdir().unwrap();
    let mut kernels = Vec::new();
    for model @ (version, _, shared, cuda) in [GTX_1080_TI, RTX_2070, RTX_3090, H100] {
        let features =
            CppSupportedFeatures { grid_constants: version >= 70, fast_math: true, ..Default::default() };
        let options = CompilationOptions { supports_features: features, ..Default::default() };
        let mut seen = HashSet::new();
        for planner in
            [Precision::Bf16, Precision::F32].into_iter().flat_map(|precision| planners(model, precision))
        {
            let all = [step(&planner, 150), planner.load(), planner.infer(256)].concat();
            for launch in all.into_iter().filter(|launch| seen.insert(launch.kernel.id())) {
                let source =
                    CppCompiler::<Cuda>::default().compile(launch.kernel.define(), &options).unwrap();
                assert!(source.shared_memory_size <= shared << 10, "{}", launch.name);
                let file = folder.path().join(format!("{}.cu", kernels.len()));
                std::fs::write(&file, source.to_string()).unwrap();
                let is_product = ["::Forward", "::Backward", "::Walk"]
                    .iter()
                    .any(|end| launch.kernel.name().ends_with(end));
                kernels.push(serde_json::json!({
                    "name": format!("sm_{version}, {}, {}", planner.tiling, launch.name),
                    "file": file, "capability": version, "cuda": cuda,
                    "tensor_cores": is_product && planner.tiling.tensor_cores.is_some(),
                }));
            }
        }
    }
    assert!(kernels.iter().filter(|kernel| kernel["tensor_cores"] == true).count() >= 2 * LAYERS.len());
    let list = folder.path().join("kernels.json");
    std::fs::write(&list, serde_json::to_vec(&kernels).unwrap()).unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/nvrtc.py");
    assert!(Command::new("python3").arg(script).arg(toolkits).arg(list).status().unwrap().success());
}
