# The four readings of the paper's Table II, at a quarter of their channels.
extends: ablation.yaml
params:
  title: The paper's architectures, narrowed
  datasets: [bbh]
  seeds: [0, 1, 2]
  width: 0.25
  schedule: {steps: 1000}
profiles:
  quick: {width: 0.125, schedule: {steps: 20}}
sweep:
  architecture: [paper, paper-literal, paper-2.5m, paper-3.5m]
stages:
  simulate: {where: {dataset: $datasets}}
