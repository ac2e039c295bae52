//! What a machine can do: `doctor`, `bench`, and a worker on the GPU kernels.

use std::io::Write;

use serde_json::Value;

use crate::support::{Lab, Process, eventually, rows};

#[test]
fn doctor_finds_nothing_to_mend_on_a_cpu() {
    let found = Lab::new().json("doctor");
    assert_eq!(found["healthy"], true);
    assert!(found["devices"][0]["device"].as_str().unwrap().starts_with("cpu ("), "{found}");
}

#[test]
fn doctor_says_why_a_gpu_cannot_be_had() {
    let lab = Lab::new();
    let mut doctor = lab.start("doctor --device cuda:4096");
    assert_eq!(doctor.wait(), Some(1));
    let cause = if cfg!(feature = "cuda") { "there is no device cuda:4096" } else { "--features cuda" };
    assert!(doctor.stdout().contains(cause), "{}", doctor.stdout());
}

#[test]
fn bench_gives_both_rates_and_leaves_no_store() {
    let lab = Lab::new();
    let found = lab.json("bench --batch 2 --members 3 --seconds 0");
    assert_eq!((&found["batch"], &found["members"]), (&2.into(), &3.into()));
    for rate in ["training_clips_per_second", "inference_clips_per_second"] {
        assert!(found[rate].as_f64().unwrap().is_normal(), "{found}");
    }
    assert!(!lab.path(".tutti").exists());
    assert_eq!(lab.start("bench --batch 0").wait(), Some(2));
}

#[test]
fn predictions_are_in_the_fastest_numbers_unless_a_precision_is_asked_for() {
    let lab = Lab::new();
    lab.run("train few --train train --validation held --members 2 --epochs 8 --batch 4 --precision f32");
    let [fastest, exact] = ["auto", "f32"].map(|precision| {
        lab.run(&format!("predict few new --out {precision}.csv --precision {precision}"));
        rows(&lab.read(&format!("{precision}.csv")))
    });
    assert!(fastest.iter().map(|row| &row["class"]).eq(exact.iter().map(|row| &row["class"])));
    assert_eq!(fastest == exact, lab.json("doctor")["devices"][0]["inference_numbers"] == "f32");
}

#[test]
fn gpu_worker_checks_its_kernels_first_and_infers_on_two_lanes() {
    if std::env::var_os("TUTTI_TEST_VULKAN").is_none() || !cfg!(feature = "vulkan") {
        let notice = b"skipped a GPU worker: it needs --features vulkan, and TUTTI_TEST_VULKAN set\n";
        return std::io::stderr().write_all(notice).unwrap();
    }
    let lab = Lab::new();
    lab.run("train few --train train --validation held --members 2 --epochs 1 --precision f32");
    lab.run("predict few new --out cpu.csv --precision f32");
    lab.write("again/long.wav", std::fs::read(lab.path("new/long.wav")).unwrap());
    lab.write("again/more.wav", std::fs::read(lab.path("held/sing/0.wav")).unwrap());

    let _coordinator = lab.start("coordinator --listen 127.0.0.1:0 --join-file join");
    assert!(eventually(|| lab.path("join").exists()));
    let mut command = lab.command("worker --join-file join --device vulkan");
    let driver = ["VK_DRIVER_FILES", "LD_LIBRARY_PATH", "MESA_SHADER_CACHE_DIR"];
    command.envs(driver.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    let worker = Process::start(command);
    worker.await_log("working on vulkan");
    let log = worker.stderr();
    assert!(
        log.find("the fused f32 path, which matches the oracle").unwrap() < log.find("working on").unwrap()
    );

    let mut predicting = lab.start("predict few again --out gpu.csv --join-file join");
    let is_second = |worker: &Value| worker["id"].as_str().unwrap().contains("/vulkan.2/");
    assert!(eventually(|| lab.json("status --join-file join")["workers"]
        .as_array()
        .unwrap()
        .iter()
        .any(is_second)));
    predicting.succeed();
    // The first eight clips are the same audio.
    let probabilities = |file: &str| -> Vec<f64> {
        rows(&lab.read(file)).iter().take(8).map(|row| row["probability"].parse().unwrap()).collect()
    };
    let (cpu, gpu) = (probabilities("cpu.csv"), probabilities("gpu.csv"));
    assert!(
        gpu.len() == 8 && cpu.iter().zip(&gpu).all(|(cpu, gpu)| (cpu - gpu).abs() < 1e-3),
        "{cpu:?} {gpu:?}"
    );
}

#[cfg(feature = "cuda")]
#[test]
fn nvidia_s_instructions_pass_the_check_and_give_the_cpu_s_classes() {
    let Some(emulator) = crate::support::service("TUTTI_TEST_EMULATOR") else { return };
    let lab = Lab::new();
    // After only a step or two, a network turns any rounding into another answer.
    lab.run("train few --train train --validation held --members 2 --epochs 8 --batch 4 --precision f32");
    lab.run("predict few new --out cpu.csv --precision f32");

    let mut command = lab.command("predict few new --out gpu.csv --device cuda --precision bf16 --log info");
    command.env("LD_LIBRARY_PATH", &emulator).env("CUDA_PATH", &emulator);
    command.env("PATH", std::env::var_os("PATH").unwrap());
    let mut predicting = Process::start(command);
    predicting.succeed();
    let log = predicting.stderr();
    assert!(log.contains("the fused bf16 on tensor cores path, which matches the oracle"), "{log}");
    let [cpu, gpu] = ["cpu.csv", "gpu.csv"]
        .map(|file| Vec::from_iter(rows(&lab.read(file)).into_iter().map(|row| row["class"].clone())));
    assert!(cpu == gpu && cpu.iter().any(|class| *class != cpu[0]), "{cpu:?} {gpu:?}");
}
