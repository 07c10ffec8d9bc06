# Does a second critic, on the derivative, help a WGAN? (Dooney, Bromuri and Curier 2022)
# 4 data sets × WGAN and DVGAN × 5 seeds.

params:
  title: WGAN and DVGAN on gravitational-wave signals
  seeds: [0, 1, 2, 3, 4]
  eta1: 0.5
  eta2: 0.5
  architecture: small
  width: 1
  schedule: {steps: 12000, batch_size: 16, critic_steps: 1}
  optimizer: {method: adam, rate: 0.002, decay: 0.5, beta1: 0, beta2: 0.99, epsilon: 1e-7}
  penalty: 1
  average: 0.99
  precision: f32
  sizes: {signals: 9000, holdout: 3000, generated: 6000, templates: 20000, matched: 500, embedded: 1000, compared: 2000}
  smoke_test: false

profiles:
  # Makes every table and figure, from too little training to mean anything.
  quick:
    seeds: [0]
    schedule: {steps: 500}
    sizes: {signals: 1300, holdout: 300, generated: 300, templates: 1000, matched: 100, embedded: 200, compared: 100}
    smoke_test: true
  # Five times the training. Narrow it with --where dataset=ringdown.
  long:
    schedule: {steps: 60000}
  # The paper's recipe, in full. It is thousands of core-hours: see --executor and --device.
  paper:
    seeds: [0, 1, 2, 3, 4]
    eta1: 0.5
    eta2: 0.5
    architecture: paper
    width: 1
    schedule: !replace {epochs: 500, batch_size: 512, critic_steps: 5}
    optimizer: !replace {method: rmsprop, rate: 0.0001, decay: 0, beta1: 0, beta2: 0.9, epsilon: 1e-7}
    penalty: 10
    average: 0
    precision: f32
    sizes: {signals: 9000, holdout: 3000, generated: 6000, templates: 20000, matched: 500, embedded: 1000, compared: 2000}

x-plain: &plain {steps: [normalize], holdout: $sizes.holdout}

stages:
  simulate:
    uses: simulate
    local: true
    matrix:
      dataset:
        pulse: {waveform: pulse, preprocess: *plain}
        ringdown: {waveform: ringdown, preprocess: *plain}
        bbh: {waveform: bbh, preprocess: *plain}
        blip:
          waveform: blip
          preprocess:
            <<: *plain
            steps: [{savgol: {window: 21, order: 3}}, {savgol: {window: 11, order: 3}}, normalize]
    with: {waveform: $dataset.waveform, count: $sizes.signals}
  preprocess:
    uses: preprocess
    local: true
    inputs: {signals: simulate}
    with: $dataset.preprocess
  train:
    uses: train
    inputs: {signals: preprocess}
    matrix:
      model:
        wgan: {signal: 1}
        dvgan: {signal: $eta1, derivative: $eta2}
      seed: $seeds
    with:
      critics: $model
      architecture: $architecture
      width: $width
      schedule: $schedule
      optimizer: $optimizer
      penalty: $penalty
      average: $average
      precision: $precision
      seed: $seed
  generate:
    uses: generate
    inputs: {model: train}
    with: {count: $sizes.generated, seed: $seed}
  score:
    uses: evaluate.score
    inputs: {real: preprocess, fake: generate}
    with: {seed: $seed}
  distribution:
    uses: evaluate.distribution
    inputs: {real: preprocess, fake: generate}
    with: {count: $sizes.compared, seed: $seed}
  tsne:
    uses: evaluate.tsne
    inputs: {real: preprocess, fake: generate}
    with: {count: $sizes.embedded, seed: $seed}
  bank:
    uses: simulate
    local: true
    with: {waveform: bbh, count: $sizes.templates, m1: [20, 80], m2: [20, 80], mass_index: 0, seed: 1}
  match:
    uses: evaluate.match
    where: {dataset: bbh}
    inputs: {real: preprocess, fake: generate, templates: bank}
    with: {count: $sizes.matched, seed: $seed}
  # What real signals get in place of generated ones: a job for each data set.
  score_floor:
    uses: floor.score
    inputs: {real: preprocess}
  distribution_floor:
    uses: floor.distribution
    inputs: {real: preprocess}
    with: {count: $sizes.compared}
  match_floor:
    uses: floor.match
    where: {dataset: bbh}
    inputs: {real: preprocess, templates: bank}
    with: {count: $sizes.matched}
  report:
    uses: report
    local: true
    gather: all
    partial: true
    inputs:
      real: preprocess
      train: train
      fake: generate
      score: score
      distribution: distribution
      tsne: tsne
      match: match
      score_floor: score_floor
      distribution_floor: distribution_floor
      match_floor: match_floor
    with: {title: $title, smoke_test: $smoke_test}
    publish: true
