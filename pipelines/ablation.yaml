# Does a second critic, on the derivative, help a WGAN? (Dooney, Bromuri and Curier 2022)
# 4 data sets × WGAN, DVGAN and a WGAN in a fitted basis × 5 seeds.

params:
  title: WGAN and DVGAN on gravitational-wave signals
  seeds: [0, 1, 2, 3, 4]
  # The settings of `train` for the WGAN and the DVGAN.
  eta1: 0.5
  eta2: 0.5
  architecture: small
  width: 1
  schedule: {steps: 12000, batch_size: 16, critic_steps: 1}
  optimizer: {method: adam, rate: 0.002, decay: 0.5, beta1: 0, beta2: 0.99, epsilon: 1e-7}
  penalty: 1
  average: 0.99
  precision: f32
  # The model `basis` has a recipe of its own.
  basis: {steps: 66000}
  sizes: {signals: 9000, holdout: 3000, generated: 6000, templates: 20000, matched: 500, embedded: 1000, compared: 2000}
  score_epochs: 20
  smoke_test: false

profiles:
  # Makes every table and figure, from too little training to mean anything.
  quick:
    seeds: [0]
    schedule: {steps: 500}
    basis: {steps: 1000}
    sizes: {signals: 1300, holdout: 300, generated: 300, templates: 1000, matched: 100, embedded: 200, compared: 100}
    score_epochs: 2
    smoke_test: true
  # Five times the training. Narrow it with --where dataset=ringdown.
  long:
    schedule: {steps: 60000}
    basis: {steps: 330000}
  # The paper's recipe, in full. It is thousands of core-hours, or hours on a GPU: see --executor and --device.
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
  train_basis:
    uses: train
    inputs: {signals: preprocess}
    matrix:
      model:
        basis: {signal: 1}
      seed: $seeds
    with: {critics: $model, architecture: basis, schedule: $basis, precision: $precision, seed: $seed}
  generate:
    uses: generate
    inputs: {model: [train, train_basis]}
    with: {count: $sizes.generated, seed: $seed}
  score:
    uses: evaluate.score
    inputs: {real: preprocess, fake: generate}
    with: {epochs: $score_epochs, seed: $seed}
  distribution:
    uses: evaluate.distribution
    inputs: {real: preprocess, fake: generate}
    with: {count: $sizes.compared, seed: $seed}
  features:
    uses: evaluate.features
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
    with: {epochs: $score_epochs}
  features_floor:
    uses: floor.features
    inputs: {real: preprocess}
    with: {count: $sizes.compared}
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
      train: [train, train_basis]
      fake: generate
      score: score
      distribution: distribution
      features: features
      tsne: tsne
      match: match
      score_floor: score_floor
      distribution_floor: distribution_floor
      features_floor: features_floor
      match_floor: match_floor
    publish: true
    with:
      title: $title
      smoke_test: $smoke_test
      metrics: [nn_accuracy] # the goal that leads the page
      labels:
        dataset: {pulse: Pulse, ringdown: Ringdown, bbh: BBH, blip: Blip, real-blip: Blip}
        model: {wgan: WGAN, dvgan: DVGAN, basis: Basis}
      reference:
        Paper:
          source: >-
            Dooney, Bromuri and Curier (2022), Table I, beside our reproduction at its size or at the default one. Its bounds are over
            five iterations, which may be evaluations of one model. Its blips were real, and it may define the shift differently.
          settings: {train: {architecture: [small, paper], width: 1, critics: [{signal: 1}, {signal: 0.5, derivative: 0.5}]}}
          values:
            - {labels: {dataset: pulse, model: wgan}, metrics: {score: [0.029, 0.018, 0.011]}}
            - {labels: {dataset: pulse, model: dvgan}, metrics: {score: [0.009, 0.008, 0.008]}}
            - {labels: {dataset: ringdown, model: wgan}, metrics: {score: [0.041, 0.029, 0.009]}}
            - {labels: {dataset: ringdown, model: dvgan}, metrics: {score: [0.017, 0.009, 0.009]}}
            - {labels: {dataset: blip, model: wgan}, metrics: &wgan-blips {score: [0.453, 0.012, 0.010]}}
            - {labels: {dataset: blip, model: dvgan}, metrics: &dvgan-blips {score: [0.129, 0.012, 0.011]}}
            # A file of glitches gets them only once its class is chosen.
            - {labels: {model: wgan}, settings: {load: &blips {label: [[Blip], [blip]]}}, metrics: *wgan-blips}
            - {labels: {model: dvgan}, settings: {load: *blips}, metrics: *dvgan-blips}
            - {labels: {model: wgan}, settings: {extract: *blips}, metrics: *wgan-blips}
            - {labels: {model: dvgan}, settings: {extract: *blips}, metrics: *dvgan-blips}
            - labels: {dataset: bbh, model: wgan}
              metrics:
                score: [0.499, 0, 0.001]
                match: 0.9918
                rmse: [0.0486, 0.0005, 0.0007]
                shift: [0.1740, 0.0019, 0.0020]
                ks_m1: [0.106, 0.007, 0.010]
                ks_m2: [0.114, 0.014, 0.008]
            - labels: {dataset: bbh, model: dvgan}
              metrics:
                score: [0.199, 0.135, 0.137]
                match: 0.9917
                rmse: [0.0428, 0.0001, 0.0002]
                shift: [0.1535, 0.0015, 0.0015]
                ks_m1: [0.102, 0.011, 0.021]
                ks_m2: [0.143, 0.009, 0.005]
