//! `--device`. `tests/gpu/run` runs the ignored tests, some of them only on its stand-in.

use crate::project::{NOTHING, Output, Project, tree};

const PIPELINE: &str = "
params: {batch: 8, length: 64}
stages:
  data: {uses: simulate, with: {waveform: pulse, count: 120, length: $length}}
  split: {uses: preprocess, inputs: {signals: data}, with: {holdout: 60}}
  train:
    uses: train
    inputs: {signals: split}
    matrix: {seed: [0, 1]}
    with: {seed: $seed, schedule: {steps: 5, batch_size: $batch}}
  fake: {uses: generate, inputs: {model: train}, with: {count: 60}}
  score: {uses: evaluate.score, inputs: {real: split, fake: fake}, with: {epochs: 1}, publish: true}
";

fn run(project: &Project, variables: &str, options: &str) -> Output {
    let visible = std::env::var("CUDA_VISIBLE_DEVICES").unwrap_or("0".into());
    project
        .sh(&format!("CUDA_VISIBLE_DEVICES={visible} {variables} pipe run p.yaml --json {options}"))
}

fn on_gpus(project: &Project) -> usize {
    project.sh("cat cache/v1/keys/*/*").stdout.matches("\"device\":\"gpu ").count()
}

#[test]
fn without_a_gpu_cuda_is_refused_and_auto_is_silent() {
    let project = Project::new(PIPELINE);
    let has_driver = pipe_nn::cuda::Card::count() != Ok(None);
    let why = if has_driver { "shows no GPU" } else { "no NVIDIA driver was found" };
    run(&project, "CUDA_VISIBLE_DEVICES=", "--device cuda").exits(2).says(why);
    let output = run(&project, "CUDA_VISIBLE_DEVICES=", "train").exits(0);
    assert!(!output.stderr.contains("warning") && on_gpus(&project) == 0);
}

#[test]
#[cfg(target_os = "linux")]
fn the_real_driver_is_taken_though_the_toolkits_stub_is_beside_it() {
    let project = Project::new(PIPELINE);
    // These codes are `CUDA_ERROR_STUB_LIBRARY` and `CUDA_ERROR_NO_DEVICE`.
    for (name, code) in [("libcuda.so", 34), ("libcuda.so.1", 100)] {
        let source = format!("#[no_mangle] pub extern \"C\" fn cuInit(_: u32) -> i32 {{ {code} }}");
        crate::clusters::libraries::build(&project, name, "libcuda.so.1", &source);
    }
    run(&project, "LD_LIBRARY_PATH=$PWD", "--device cuda").exits(2).says("driver shows no GPU");
}

#[test]
#[ignore = "needs a GPU"]
fn a_run_uses_the_gpu_repeats_its_bytes_and_shares_its_keys_with_the_cpu() {
    let project = Project::new(PIPELINE);
    let first = run(&project, "", "--device cuda -j 2").exits(0);
    assert_eq!(on_gpus(&project), 6);
    assert_eq!(run(&project, "", "--device cpu").exits(0).ran(), NOTHING);
    let second = run(&project, "", "--device cuda --cache other -j 1").exits(0);
    for job in first.jobs().keys() {
        assert!(tree(&first.path(job, "")) == tree(&second.path(job, "")), "{job}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn auto_gives_a_card_only_the_jobs_that_gain_from_it() {
    let project = Project::new(PIPELINE);
    run(&project, "", "").exits(0);
    assert_eq!(on_gpus(&project), 0);
    // Its first step diverges, which spares the test the rest.
    project.edit("schedule: {steps: 5,", "optimizer: {rate: 1e30}, schedule: {steps: 10000000,");
    project.edit("batch: 8, length: 64", "batch: 16, length: 128");
    run(&project, "", "train --where seed=0").exits(1);
    let log = project.sh("pipe log p.yaml train --where seed=0").stdout;
    assert!(log.contains("on gpu 0") && log.contains("diverged at step 1:"), "{log}");
}

#[test]
#[ignore = "needs the stand-in"]
fn stand_in_a_steady_step_is_three_calls_and_no_wait() {
    let project = Project::new(PIPELINE);
    project.edit("steps: 5", "steps: 200");
    run(&project, "STAND_IN_CALLS=calls", "train --where seed=0 --device cuda").exits(0);
    let calls = project.read("calls");
    let steps = Vec::from_iter(calls.split("cuGraphLaunch\n").skip(1));
    let is_steady = |calls: &&&str| **calls == "cuCtxSetCurrent\ncuMemcpyHtoDAsync_v2\n";
    // The first few steps make the graph, and every tenth reads its losses for the log.
    assert!(steps.len() >= 196, "{} steps were graphs", steps.len());
    assert_eq!(steps.len() - steps.iter().filter(is_steady).count(), 20);
}

#[test]
#[ignore = "needs the stand-in"]
fn stand_in_a_faulty_card_stops_cuda_and_sends_auto_to_the_cpu() {
    let (project, fault) = (Project::new(PIPELINE), "GPU 0 cannot be used: in the self-check");
    run(&project, "STAND_IN_FAULTY=1", "--device cuda").exits(2).says(fault);
    project.edit("    uses: train\n", "    uses: train\n    gpus: 1\n");
    run(&project, "STAND_IN_FAULTY=1", "").exits(0).says(fault).says("; using the CPU");
    assert_eq!(on_gpus(&project), 0);
}

#[test]
#[ignore = "needs the stand-in"]
fn stand_in_jobs_are_spread_over_two_cards_of_an_older_kind() {
    let project = Project::new(PIPELINE);
    project.edit("steps: 5", "steps: 60");
    run(&project, "STAND_IN_GPUS=2 STAND_IN_SM=75", "train -j 2 --device cuda").exits(0);
    let logs = project.sh("pipe log p.yaml train").stdout;
    assert!(logs.contains("on gpu 0 (stand-in)") && logs.contains("on gpu 1 (stand-in)"), "{logs}");
}

#[test]
#[ignore = "needs the stand-in"]
fn stand_in_a_lack_of_memory_fails_the_job_and_names_the_batch() {
    let project = Project::new(PIPELINE);
    let output =
        run(&project, "STAND_IN_MIB=80", "train -k --device cuda --set length=4096 --set batch=60");
    assert_eq!(
        output.exits(1).reason("train[seed=1]"),
        "the GPU ran out of memory at a batch of 60; lower `schedule.batch_size`"
    );
    run(&project, "STAND_IN_MIB=80", "train --device cuda --set length=4096 --set batch=2")
        .exits(0);
}
