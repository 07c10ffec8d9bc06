# As real-blips.yaml, but it cuts the blips from GWOSC strain at Gravity Spy's triggers.
#   pipe run pipelines/strain-blips.yaml --where dataset=real-blip
extends: real-blips.yaml

params:
  # The settings of `extract`.
  blips: !replace {strain: data/strain, triggers: data/triggers, label: Blip, confidence: 0.9}
  denoising: [denoise]

stages:
  blips: {uses: extract}
