# Which networks learn chirps best, and at what cost? Each variant changes one thing in the default
# DVGAN. `basis` comes with the ablation, and what that has cached is reused.
extends: ablation.yaml

x-layers:
  - &relu {kernel: 12, stride: 4, activation: relu}
  - &leaky {kernel: 12, stride: 4, activation: {leaky: 0.1}}
  - &top {dense: {units: 64, activation: {leaky: 0.1}}}

params:
  title: Depth, width and kernel
  datasets: [bbh]
  seeds: [0, 1, 2]
  critics: {signal: $eta1, derivative: $eta2}
  variants:
    dvgan: {architecture: small, width: 1}
    narrow: {architecture: small, width: 0.5}
    wide: {architecture: small, width: 2}
    shallow:
      width: 1
      architecture:
        generator:
          - dense: {units: 2048, activation: relu}
          - reshape: [64, 32]
          - transposed_conv: {<<: *relu, channels: 16}
          - transposed_conv: {channels: 1, kernel: 12, stride: 4}
        critic:
          - conv: {<<: *leaky, channels: 16}
          - conv: {<<: *leaky, channels: 32}
          - *top
          - dense: {units: 1}
    short-kernel:
      width: 1
      architecture:
        generator:
          - dense: {units: 1024, activation: relu}
          - reshape: [16, 64]
          - transposed_conv: {<<: *relu, channels: 32, kernel: 4}
          - transposed_conv: {<<: *relu, channels: 16, kernel: 4}
          - transposed_conv: {channels: 1, kernel: 4, stride: 4}
        critic:
          - conv: {<<: *leaky, channels: 16, kernel: 4}
          - conv: {<<: *leaky, channels: 32, kernel: 4}
          - conv: {<<: *leaky, channels: 64, kernel: 4}
          - *top
          - dense: {units: 1}

profiles:
  # The four readings of the paper's Table II, at a quarter of their channels. All end far from trained.
  table-2:
    title: The paper's architectures, narrowed
    schedule: {steps: 1000}
    variants: !replace
      paper: {architecture: paper, width: 0.25}
      paper-literal: {architecture: paper-literal, width: 0.25}
      paper-2.5m: {architecture: paper-2.5m, width: 0.25}
      paper-3.5m: {architecture: paper-3.5m, width: 0.25}

stages:
  simulate: {where: {dataset: $datasets}}
  train:
    matrix: !replace {model: $variants, seed: $seeds}
    with: {critics: $critics, architecture: $model.architecture, width: $model.width}
  report:
    with:
      labels:
        model: {narrow: Narrow, wide: Wide, shallow: Shallow, short-kernel: Short kernel}
