# Is it the derivative that helps? Sets the DVGAN against a WGAN whose output is merely smoothed,
# and against a second critic on the raw signal; and tries the derivative's critic in the basis. Is a
# generator needed at all? `blend` only mixes neighbouring training signals. What the ablation has cached is reused.
extends: ablation.yaml
params:
  title: The DVGAN against its controls
  datasets: [bbh]
  # Gentle enough for a merger: it keeps 95% of the amplitude at 200 Hz.
  smoothing: {window: 7, order: 4}
stages:
  simulate: {where: {dataset: $datasets}}
  train:
    matrix:
      model:
        smoothed: {signal: 1} # the WGAN's settings, and so its training
        two-critics: {signal: 0.5, signal-again: 0.5}
  train_basis:
    matrix:
      model:
        basis-dv: {signal: $eta1, derivative: $eta2}
  blend:
    uses: blend
    inputs: {signals: preprocess}
    matrix: {model: [blend], seed: $seeds}
    with: {count: $sizes.generated, seed: $seed}
  generate: {exclude: [{model: smoothed}]}
  rough:
    uses: generate
    inputs: {model: train}
    where: {model: smoothed}
    with: {count: $sizes.generated, seed: $seed}
  smooth:
    uses: preprocess
    inputs: {signals: rough}
    with: {steps: [{savgol: $smoothing}]}
  score: {inputs: &both {fake: [generate, smooth, blend]}}
  distribution: {inputs: *both}
  features: {inputs: *both}
  tsne: {inputs: *both}
  match: {inputs: *both}
  report:
    inputs: *both
    with:
      baseline: dvgan
      labels:
        model: {basis-dv: Basis + derivative, blend: Blend, smoothed: Smoothed WGAN, two-critics: Two critics}
