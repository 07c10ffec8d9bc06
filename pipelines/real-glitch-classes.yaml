# glitch-classes.yaml on your own glitches: their signals, and a table with each one's class.
#   pipe run pipelines/real-glitch-classes.yaml --set glitches.path=data/glitches.npy --set glitches.labels=data/index.csv
extends: glitch-classes.yaml

params:
  title: One generator for real glitch classes
  # The settings of `load`. Add `label` to keep only some classes.
  glitches: {path: data/glitches.npy, labels: data/labels.csv, sample_rate: 4096}
  # Two or more of your classes.
  walk: [Blip, Tomte]
  held_out: 0.33
  # The steps of `preprocess`, in two parts. By default your signals are only rescaled.
  denoising: []
  cleaning: [normalize]

profiles:
  # For whitened signals that are still in their noise.
  noisy:
    denoising: [denoise]
  # Keeps 938 samples, which train faster. They hold a blip, but not a longer glitch.
  short:
    cleaning: [{crop: {length: 938}}, normalize]

stages:
  glitches:
    uses: load
    matrix: !replace {dataset: [glitches]}
    with: !replace $glitches
  preprocess:
    with: {steps: [$denoising, $cleaning], holdout: $held_out, shuffle: true}
