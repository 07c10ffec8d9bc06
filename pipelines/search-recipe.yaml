# Which recipe makes the best ringdowns? Successive halving: 16 random recipes train briefly, the best
# 4 train four times as long, and the winner trains in full on five fresh seeds. The search has
# signals of its own, so that choosing the winner does not flatter its last scores.

params:
  title: The best recipe for ringdowns
  waveform: ringdown
  trials: 16
  finalists: 4
  steps: {first: 750, second: 3000, final: 12000}
  seeds: [1, 2, 3, 4, 5] # the search trains on seed 0
  sizes: {signals: 9000, holdout: 3000, generated: 2000}
  smoke_test: false

profiles:
  quick:
    trials: 4
    finalists: 2
    steps: {first: 20, second: 40, final: 80}
    seeds: [1, 2]
    sizes: {signals: 500, holdout: 200, generated: 200}
    smoke_test: true

search:
  trials: $trials
  space:
    eta2: !log [0.1, 10] # η1 is 1, as only their ratio matters
    rate: !log [3e-4, 6e-3]
    architecture: [small, basis]
    width: [0.5, 1]

x-recipe: &recipe
  critics: {signal: 1, derivative: $eta2}
  optimizer: {rate: $rate}
  architecture: $architecture
  width: $width
x-generate: &generate {uses: generate, with: {count: $sizes.generated}}
x-compare: &compare {uses: evaluate.distribution, with: {count: $sizes.generated}}
x-preprocess: &preprocess {uses: preprocess, local: true, with: {steps: [normalize], holdout: $sizes.holdout}}

stages:
  simulate_search: {uses: simulate, local: true, with: {waveform: $waveform, count: $sizes.signals, seed: 1}}
  search_signals: {<<: *preprocess, inputs: {signals: simulate_search}}

  first_train:
    uses: train
    inputs: {signals: search_signals}
    with: {<<: *recipe, schedule: {steps: $steps.first}}
  first_generate: {<<: *generate, inputs: {model: first_train}}
  first_round: {<<: *compare, inputs: {real: search_signals, fake: first_generate}}
  finalist:
    inputs: {trials: first_round}
    select: {min: nn_accuracy, top: $finalists}

  second_train:
    uses: train
    inputs: {signals: search_signals, only: finalist}
    with: {<<: *recipe, schedule: {steps: $steps.second}}
  second_generate: {<<: *generate, inputs: {model: second_train}}
  second_round: {<<: *compare, inputs: {real: search_signals, fake: second_generate}}
  winner:
    inputs: {trials: second_round}
    select: {min: nn_accuracy}

  simulate: {uses: simulate, local: true, with: {waveform: $waveform, count: $sizes.signals}}
  preprocess: {<<: *preprocess, inputs: {signals: simulate}}
  train:
    uses: train
    inputs: {signals: preprocess, only: winner}
    matrix: {seed: $seeds}
    with: {<<: *recipe, schedule: {steps: $steps.final}, seed: $seed}
  generate: {<<: *generate, inputs: {model: train}}
  final: {<<: *compare, inputs: {real: preprocess, fake: generate}}
  floor: {uses: floor.distribution, inputs: {real: preprocess}, with: {count: $sizes.generated}}

  report:
    uses: report
    local: true
    gather: all
    partial: true
    inputs:
      final: final
      second_round: second_round
      first_round: first_round
      floor: floor
      real: preprocess
      fake: generate
    publish: true
    with: {title: $title, smoke_test: $smoke_test, metrics: [nn_accuracy]}
