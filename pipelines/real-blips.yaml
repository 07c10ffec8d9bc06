# The ablation with a fifth data set, your own. pipe's docs/data.md says where to get blips.
#   pipe run pipelines/real-blips.yaml --set blips.path=data/blips.npy --where dataset=real-blip
extends: ablation.yaml

params:
  title: WGAN and DVGAN on real blips
  # The settings of `load`. Add `labels` and `label` to select a class.
  blips: {path: data/blips.npy, sample_rate: 4096}
  held_out: 0.33
  # The steps of `preprocess`, in two parts. By default your signals are only rescaled.
  denoising: []
  cleaning: [normalize]

profiles:
  # For whitened signals that are still in their noise. It goes with either profile below.
  noisy:
    denoising: [denoise]
  # Keeps the paper's 938 samples, which train faster. They hold a blip, but not a longer glitch.
  short:
    cleaning: [{crop: {length: 938}}, normalize]
  # The paper's crop and filters, which take about half of a real blip's energy.
  paper:
    cleaning:
      - crop: {length: 938}
      - savgol: {window: 21, order: 3}
      - savgol: {window: 11, order: 3}
      - normalize

stages:
  blips:
    uses: load
    local: true
    matrix:
      dataset:
        real-blip: {preprocess: {steps: [$denoising, $cleaning], holdout: $held_out, shuffle: true}}
    with: $blips
  preprocess:
    inputs: {signals: [simulate, blips]}
