# How much weight should the derivative's critic get? To change only the ratio of the two, each
# pair sums to 1. The WGAN is trained once, and what the ablation has cached is reused.
extends: ablation.yaml
params: {title: The weight of the derivative's critic, datasets: [bbh]}
sweep:
  eta1,eta2: [[0.9, 0.1], [0.5, 0.5], [0.1, 0.9]]
stages:
  simulate: {where: {dataset: $datasets}}
  # `basis` has one critic, so η does not touch it.
  train_basis: null
  generate: {inputs: {model: train}}
  report: {inputs: {train: train}}
