# Do generated pulsars help a classifier of pulsar candidates? (Bao et al. 2022)
# 2 plots × WGAN and DVGAN × 3 seeds, on simulated candidates. pulsar-htru.yaml takes real ones.

params:
  title: Generated pulsars for a candidate classifier
  plots: [sub-integrations, sub-bands]
  seeds: [0, 1, 2]
  models:
    wgan: {signal: 1}
    dvgan: {signal: 0.5, derivative: 0.5}
  # The settings of `train`.
  architecture: small
  schedule: {steps: 6000, batch_size: 16, critic_steps: 1}
  optimizer: {method: adam, rate: 0.001, decay: 0.5, beta1: 0, beta2: 0.99}
  penalty: 0.5
  clip: null
  initialization: glorot
  average: 0.99
  sizes: {pulsars: 1196, others: 10500, tested: 500, trained: 10000}
  epochs: 4
  smoke_test: false

profiles:
  # Makes every table and figure, from too little training to mean anything.
  quick:
    seeds: [0]
    schedule: {steps: 200}
    sizes: {pulsars: 300, others: 1100, tested: 100, trained: 1000}
    smoke_test: true
  # The paper's networks and recipe. They do not learn the simulated pulsars: look at the images.
  paper:
    models: {dvgan: null}
    architecture: pulsar
    schedule: !replace {epochs: 200, batch_size: 128, critic_steps: 5}
    optimizer: !replace {method: adam, rate: 0.001, decay: 0, beta1: 0.9, beta2: 0.999, epsilon: 1e-8, l2: 0.0005}
    penalty: 0
    clip: 0.005
    initialization: kaiming
    average: 0

stages:
  pulsars:
    uses: simulate
    local: true
    matrix: {dataset: $plots}
    with: {waveform: pulsar, plot: $dataset, count: $sizes.pulsars}
  others:
    uses: simulate
    local: true
    matrix: {dataset: $plots}
    with: {waveform: non-pulsar, plot: $dataset, count: $sizes.others, seed: 1}
  positives:
    uses: preprocess
    local: true
    inputs: {signals: pulsars}
    with: {holdout: $sizes.tested, shuffle: true}
  negatives:
    uses: preprocess
    local: true
    inputs: {signals: others}
    with: {holdout: $sizes.tested, shuffle: true}
  train:
    uses: train
    inputs: {signals: positives}
    matrix: {model: $models, seed: $seeds}
    with:
      critics: $model
      architecture: $architecture
      schedule: $schedule
      optimizer: $optimizer
      penalty: $penalty
      clip: $clip
      initialization: $initialization
      average: $average
      seed: $seed
  generate:
    uses: generate
    inputs: {model: train}
    with: {count: $sizes.trained, seed: $seed}
  augmentation:
    uses: evaluate.augmentation
    inputs: {real: positives, negatives: negatives, fake: generate}
    with: {count: $sizes.trained, epochs: $epochs, seed: $seed}
  report:
    uses: report
    local: true
    gather: all
    partial: true
    inputs: {real: positives, negatives: negatives, train: train, fake: generate, augmentation: augmentation}
    with: {title: $title, smoke_test: $smoke_test}
    publish: true
