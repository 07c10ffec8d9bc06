//! `pipe export`, and `generate` from a folder.

use crate::project::Project;

const PIPELINE: &str = "
x-conv: &conv {channels: 4, kernel: 3}
x-own: &own
  latent: 5
  generator:
    - dense: {units: 100, activation: gelu, batch_norm: true}
    - reshape: [25, 4]
    - residual: {layers: [{conv: {<<: *conv, activation: silu}}, {conv: *conv}], activation: tanh}
    - concat: {layers: [{conv: {channels: 3, kernel: 2, activation: sigmoid}}]}
    - residual: {layers: [{conv: {channels: 6, kernel: 1, stride: 3, batch_norm: true}}]}
    - transposed_conv: {channels: 9, kernel: 2, stride: 5, activation: {leaky: 0.2}}
    - residual: {layers: [average, {dense: {units: 300}}]}
stages:
  data:
    uses: simulate
    matrix:
      case:
        small: {waveform: pulse, length: 300, architecture: small, condition: null, hybrid: null}
        paper: {waveform: pulse, length: 938, architecture: paper, condition: null, hybrid: null}
        own: {waveform: pulse, length: 300, architecture: *own, condition: null, hybrid: null}
        images: {waveform: pulsar, length: 45, architecture: small, condition: null, hybrid: null}
        pulsar: {waveform: pulsar, length: 48, architecture: pulsar, condition: null, hybrid: null}
        free-shift: {waveform: pulse, length: 300, architecture: basis, condition: null, hybrid: null}
        ringdowns: {waveform: ringdown, length: 601, architecture: basis, condition: null, hybrid: null}
        bursts: {waveform: noise-burst, length: 1024, architecture: basis, condition: null, hybrid: null}
        noisy-images: {waveform: pulsar, length: 20, architecture: basis, condition: null, hybrid: null}
        classes: {waveform: glitch, length: 938, architecture: small, condition: label, hybrid: simplex}
        basis-classes: {waveform: glitch, length: 938, architecture: basis, condition: label, hybrid: simplex}
    with: {waveform: $case.waveform, length: $case.length, count: 240}
  train:
    uses: train
    inputs: {signals: data}
    with: {architecture: $case.architecture, condition: $case.condition, width: 0.25, schedule: {steps: 20}}
  generate: {uses: generate, inputs: {model: train}, with: {count: 100, hybrid: $case.hybrid}}
";

#[test]
#[ignore = "needs python3 with onnx and onnxruntime"]
fn onnxruntime_gives_the_signals_of_every_kind_of_generator() {
    let project = Project::new(PIPELINE);
    project.write("exported.py", include_str!("exported.py"));
    let run = project.sh("pipe run p.yaml --json").exits(0);
    let models = Vec::from_iter(run.ran().into_iter().filter(|job| job.starts_with("train[")));
    assert_eq!(models.len(), 11);
    for job in models {
        let (case, signals) =
            (&job[6..job.len() - 1], run.path(&job.replace("train", "generate"), ""));
        project.sh(&format!("pipe export p.yaml train --where {case} -o g.onnx")).exits(0);
        let compared = project.sh(&format!("python3 exported.py g.onnx '{}'", signals.display()));
        println!("{case}: {}", compared.stdout.trim());
        compared.exits(0);
    }
}

#[test]
fn a_folder_gives_the_same_file_and_signals_as_its_job_and_mistakes_are_named() {
    let project = Project::new(PIPELINE);
    let export = |options: &str| project.sh(&format!("pipe export {options} -o g.onnx"));
    export("p.yaml train --where case=small").exits(1).says("has no result");
    let run = project.sh("pipe run p.yaml --where case=small --json").exits(0);
    export("p.yaml train").exits(2).says("there are 11 jobs, such as train[case=");
    export("p.yaml").exits(2).says("name the stage");
    export("p.yaml data --where case=small").exits(2).says("only `train` makes a model");
    export("p.yaml train --where case=small --snapshot 5").exits(2).says("has no snapshots");
    export("p.yaml train --where case=small").exits(0);
    project
        .sh("mv g.onnx first.onnx && cp -r \"$(pipe path p.yaml train --where case=small)\" sent")
        .exits(0);
    export("sent").exits(0);
    project.sh("cmp g.onnx first.onnx").exits(0);

    project.write("q.yaml", "stages: {fake: {uses: generate, with: {path: sent, count: 100}}}");
    let theirs = project.sh("pipe run q.yaml --json").exits(0).path("fake", "signals.npy");
    let ours = run.path("generate[case=small]", "signals.npy");
    assert!(std::fs::read(theirs).unwrap() == std::fs::read(ours).unwrap());
    project.write("q.yaml", "stages: {fake: {uses: generate}}");
    project.sh("pipe plan q.yaml").exits(2).says("needs the input `model`, or the `path`");
}
