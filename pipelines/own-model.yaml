# A Python script as a further model in Table I. It needs python3 with NumPy.
extends: ablation.yaml
params: {title: The GANs against a Gaussian}
stages:
  gaussian:
    inputs: {real: preprocess}
    matrix: {model: [gaussian], seed: $seeds}
    with: {count: $sizes.generated}
    files: [pipelines/scripts/gaussian.py]
    tools: [python3 -c 'import numpy; print(numpy.__version__)']
    run: python3 pipelines/scripts/gaussian.py "$real" "$out" "$count" "$seed"
  score: {inputs: {fake: [generate, gaussian]}}
  distribution: {inputs: {fake: [generate, gaussian]}}
  features: {inputs: {fake: [generate, gaussian]}}
  tsne: {inputs: {fake: [generate, gaussian]}}
  match: {inputs: {fake: [generate, gaussian]}}
  report: {inputs: {fake: [generate, gaussian]}}
