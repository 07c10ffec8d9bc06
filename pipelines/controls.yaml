# Is it the derivative that helps? Sets the DVGAN against a WGAN whose output is merely smoothed,
# and against a second critic on the raw signal. What the ablation has cached is reused.
extends: ablation.yaml
params:
  title: The DVGAN against two controls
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
  score: {inputs: &both {fake: [generate, smooth]}}
  distribution: {inputs: *both}
  tsne: {inputs: *both}
  match: {inputs: *both}
  report: {inputs: *both, with: {baseline: dvgan}}
