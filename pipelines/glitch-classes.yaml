# Does one conditional model make every glitch class, and do its signals help a classifier of glitches
# in noise? Four simulated classes, from 1,500 and from 50 training signals of each, × 3 seeds.
# real-glitch-classes.yaml takes your own set.

params:
  title: One generator for several glitch classes
  seeds: [0, 1, 2]
  # The settings of `train` for each model.
  models:
    basis: {architecture: basis, width: 1.5, critics: {signal: 1}, schedule: {steps: 66000}}
  # The hybrids that are drawn lead from each of these classes to the next.
  walk: [Blip, Tomte, Koi_Fish]
  snr: [8, 30]
  # The first two count the held-out signals too.
  sizes: {many: 10000, few: 4200, holdout: 4000, generated: 12000}
  classifier: {classifier: cnn, steps: 2000}
  smoke_test: false

profiles:
  # Makes every table and figure, from too little training to mean anything.
  quick:
    seeds: [0]
    models: {basis: {schedule: {steps: 500}}}
    sizes: {many: 600, few: 300, holdout: 240, generated: 400}
    classifier: {steps: 50}
    smoke_test: true
  # Adds a small convolutional DVGAN.
  convolutional:
    models:
      dvgan: {architecture: small, width: 1, critics: {signal: 0.5, derivative: 0.5}, schedule: {steps: 12000}}

x-classifier: &classifier {classifier: $classifier.classifier, steps: $classifier.steps, seed: $seed}

stages:
  glitches:
    uses: simulate
    local: true
    matrix:
      dataset: {many: $sizes.many, few: $sizes.few}
    with: {waveform: glitch, count: $dataset}
  preprocess:
    uses: preprocess
    local: true
    inputs: {signals: glitches}
    with: {steps: [normalize], holdout: $sizes.holdout}
  train:
    uses: train
    inputs: {signals: preprocess}
    matrix: {model: $models, seed: $seeds}
    with:
      condition: label
      architecture: $model.architecture
      width: $model.width
      critics: $model.critics
      schedule: $model.schedule
      seed: $seed

  # Is each class right, and what lies between them?
  generate:
    uses: generate
    inputs: {model: train}
    with: {count: $sizes.generated, seed: $seed}
  classes:
    uses: evaluate.classes
    inputs: {real: preprocess, fake: generate}
    with: *classifier
  walk:
    uses: generate
    inputs: {model: train}
    with: {hybrid: $walk, count: 51, seed: $seed}

  # Do they help in noise? The classifier has the real signals that the generator had, and no more.
  generated:
    uses: generate
    inputs: {model: train}
    matrix:
      added: {pure: {hybrid: null}, hybrids: {hybrid: simplex}}
    with: {hybrid: $added.hybrid, count: $sizes.generated, seed: $seed}
  # The control, which learns nothing: each copy gets fresh noise.
  repeated:
    uses: repeat
    local: true
    inputs: {signals: preprocess}
    matrix: {model: [repeated], seed: $seeds, added: [pure, hybrids]}
    with: {count: $sizes.generated}
  real_in_noise:
    uses: inject
    inputs: {signals: preprocess}
    with: {output: signals, snr: $snr, seed: 1000}
  added_in_noise:
    uses: inject
    inputs: {signals: [generated, repeated]}
    with: {output: signals, snr: $snr, seed: $seed}
  augmentation:
    uses: evaluate.class_augmentation
    inputs: {real: real_in_noise, fake: added_in_noise}
    with: *classifier

  report:
    uses: report
    local: true
    gather: all
    partial: true
    inputs: {real: preprocess, train: train, fake: generate, walk: walk, classes: classes, augmentation: augmentation}
    publish: true
    with:
      title: $title
      smoke_test: $smoke_test
      labels:
        dataset: {many: Many glitches, few: Few glitches}
        model: {repeated: "Real, in fresh noise", basis: Basis, dvgan: DVGAN}
        added: {pure: Pure classes, hybrids: Hybrids}
