# With only 50 signals of a class, is it better to start from a model of another class?
# Trains on many blips, and then on few tomtes: from the blips' model, and afresh.
params:
  many: 4000
  architecture: basis
  first_steps: 66000
  second_steps: [300, 1000, 3000]
  rate: 0.002
  seeds: [0, 1, 2]

profiles:
  quick:
    many: 300
    first_steps: 300
    second_steps: [50, 100]
    seeds: [0]
  convolutional:
    architecture: small
    first_steps: 12000

stages:
  blips: {uses: simulate, with: {waveform: blip, count: $many}}
  first:
    uses: train
    inputs: {signals: blips}
    with: {architecture: $architecture, schedule: {steps: $first_steps}}

  # Simulated tomtes are plenty, so the models can be judged on far more than they train on.
  all_tomtes: {uses: simulate, with: {waveform: tomte, count: 1050, seed: 1}}
  tomtes: {uses: preprocess, inputs: {signals: all_tomtes}, with: {holdout: 1000}}

  fine_tuned:
    uses: train
    inputs: {signals: tomtes, start: first}
    matrix: {model: [fine-tuned], steps: $second_steps, seed: $seeds}
    with: &second
      architecture: $architecture
      schedule: {steps: $steps}
      optimizer: {rate: $rate}
      seed: $seed
  afresh:
    uses: train
    inputs: {signals: tomtes}
    matrix: {model: [afresh], steps: $second_steps, seed: $seeds}
    with: *second

  generate: {uses: generate, inputs: {model: [fine_tuned, afresh]}, with: {count: 1000}}
  distribution: {uses: evaluate.distribution, inputs: {real: tomtes, fake: generate}}
  report:
    uses: report
    gather: all
    publish: true
    inputs: {distribution: distribution, fake: generate, real: tomtes}
    with: {title: Fine-tuning on 50 signals}
