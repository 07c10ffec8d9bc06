# Estimates π from random points. Try:
#   pipe run pipeline.yaml
#   pipe plan pipeline.yaml --set points=50000
#   pipe run pipeline.yaml --sweep points=100,10000

params:
  seeds: [1, 2, 3]
  points: 10000

stages:
  estimate:
    # One job for each seed. A command writes its results to $out.
    matrix: {seed: $seeds}
    # It sees only the scripts and data that it lists, as in `files: [train.py]`.
    run: |
      RANDOM=$seed inside=0
      for _ in $(seq "$points"); do
        inside=$((inside + (RANDOM ** 2 + RANDOM ** 2 < 32768 ** 2)))
      done
      echo "{\"pi\": $((4000000 * inside / points))e-6}" > "$out/metrics.json"
  report:
    # Tabulates each metrics.json, with the spread over seeds.
    uses: report
    inputs: {estimate: estimate}
    gather: all
    with: {title: An estimate of π}
    publish: true
