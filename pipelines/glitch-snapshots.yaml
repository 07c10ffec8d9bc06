# How long should a conditional model train? Each snapshot is measured on a validation set, the best
# one is picked, and only that one meets the test set.

params:
  title: The best step of one training
  steps: 60000
  every: 6000
  snapshots: [6000, 12000, 18000, 30000, 42000, 60000] # multiples of `every`
  sizes: {signals: 10000, test: 4000, validation: 4000, generated: 4000}
  classifier_steps: 1000
  smoke_test: false

profiles:
  quick:
    steps: 600
    every: 200
    snapshots: [200, 400, 600]
    sizes: {signals: 800, test: 240, validation: 240, generated: 240}
    classifier_steps: 50
    smoke_test: true

stages:
  glitches: {uses: simulate, local: true, with: {waveform: glitch, count: $sizes.signals}}
  test_split:
    uses: preprocess
    local: true
    inputs: {signals: glitches}
    with: {steps: [normalize], holdout: $sizes.test}
  validation_split:
    uses: preprocess
    local: true
    inputs: {signals: test_split}
    with: {holdout: $sizes.validation, validation: true}
  train:
    uses: train
    inputs: {signals: validation_split}
    with: {architecture: basis, condition: label, schedule: {steps: $steps}, snapshots: $every}

  candidate:
    uses: generate
    inputs: {model: train}
    matrix: {step: $snapshots}
    with: {snapshot: $step, count: $sizes.generated}
  validation:
    uses: evaluate.classes
    inputs: {real: validation_split, fake: candidate}
    with: {steps: $classifier_steps}
  best:
    inputs: {candidates: validation}
    select: {min: worst_nn_accuracy}

  # Fresh signals of the winner, so that neither side of the test had a part in the choice.
  generate:
    uses: generate
    inputs: {model: train, only: best}
    with: {snapshot: $step, count: $sizes.generated, seed: 1}
  test:
    uses: evaluate.classes
    inputs: {real: test_split, fake: generate}
    with: {steps: $classifier_steps}

  report:
    uses: report
    local: true
    gather: all
    partial: true
    inputs: {validation: validation, test: test, real: validation_split, train: train, fake: generate}
    publish: true
    with: {title: $title, smoke_test: $smoke_test}
