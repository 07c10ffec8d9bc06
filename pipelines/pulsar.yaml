# Do generated pulsars help a classifier of pulsar candidates? (Bao et al. 2022)
# 2 plots × WGAN, DVGAN and a WGAN in a fitted basis × 3 seeds, on simulated candidates, against
# the real pulsars at random phases. Each set trains a CNN and a ResNet. pulsar-htru.yaml takes real candidates.

params:
  title: Generated pulsars for a candidate classifier
  plots: [sub-integrations, sub-bands]
  seeds: [0, 1, 2]
  models:
    wgan: {signal: 1}
    dvgan: {signal: 0.5, derivative: 0.5}
  # The settings of `train` for those.
  architecture: small
  schedule: {steps: 6000, batch_size: 16, critic_steps: 1}
  optimizer: {method: adam, rate: 0.001, decay: 0.5, beta1: 0, beta2: 0.99}
  penalty: 0.5
  clip: null
  initialization: glorot
  average: 0.99
  # The model `basis` has a recipe of its own.
  basis: {steps: 10000}
  sizes: {pulsars: 1196, others: 10500, tested: 500, trained: 10000}
  classifiers: [cnn, resnet]
  epochs: 4
  smoke_test: false

profiles:
  # Makes every table and figure, from too little training to mean anything.
  quick:
    seeds: [0]
    schedule: {steps: 200}
    basis: {steps: 500}
    sizes: {pulsars: 300, others: 1100, tested: 100, trained: 1000}
    smoke_test: true
  # The paper's networks, under the default recipe at a lower rate. They do learn.
  paper-networks:
    models: {dvgan: null}
    architecture: pulsar
    schedule: {steps: 3000}
    optimizer: {rate: 0.0003}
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
  train_basis:
    uses: train
    inputs: {signals: positives}
    matrix: {model: [basis], seed: $seeds}
    with: {architecture: basis, schedule: $basis, seed: $seed}
  generate:
    uses: generate
    inputs: {model: [train, train_basis]}
    with: {count: $sizes.trained, seed: $seed}
  # The control, which learns nothing.
  rolled:
    uses: roll
    inputs: {signals: positives}
    matrix: {model: [rolled], seed: $seeds}
    with: {count: $sizes.trained, seed: $seed}
  augmentation:
    uses: evaluate.augmentation
    inputs: {real: positives, negatives: negatives, fake: [generate, rolled]}
    matrix: {classifier: $classifiers}
    with: {classifier: $classifier, count: $sizes.trained, epochs: $epochs, seed: $seed}
  report:
    uses: report
    local: true
    gather: all
    partial: true
    inputs: {real: positives, negatives: negatives, train: [train, train_basis], fake: [generate, rolled], augmentation: augmentation}
    publish: true
    with:
      title: $title
      smoke_test: $smoke_test
      per: [dataset, classifier]
      labels:
        classifier: {cnn: CNN, resnet: ResNet}
        dataset: {sub-integrations: Sub-integrations, sub-bands: Sub-bands}
        model: {wgan: WGAN, dvgan: DVGAN, basis: Basis, rolled: "Real, at random phases"}
      reference:
        Paper:
          source: Bao et al. (2022), on real HTRU candidates and with its own CNN and ResNet. Compare the gains, and not the levels.
          values:
            - {labels: {dataset: sub-integrations, classifier: cnn}, metrics: {f1_imbalanced: 0.956}}
            - {labels: {dataset: sub-bands, classifier: cnn}, metrics: {f1_imbalanced: 0.958}}
            - {labels: {dataset: sub-integrations, classifier: cnn}, settings: &wgan {train: {architecture: [small, pulsar], critics: {signal: 1}}}, metrics: {f1_generated: 0.969}}
            - {labels: {dataset: sub-bands, classifier: cnn}, settings: *wgan, metrics: {f1_generated: 0.973}}
            - {labels: {dataset: sub-integrations, classifier: resnet}, metrics: {f1_imbalanced: 0.973}}
            - {labels: {dataset: sub-bands, classifier: resnet}, metrics: {f1_imbalanced: 0.975}}
            - {labels: {dataset: sub-integrations, classifier: resnet}, settings: *wgan, metrics: {f1_generated: 0.982}}
            - {labels: {dataset: sub-bands, classifier: resnet}, settings: *wgan, metrics: {f1_generated: 0.983}}
