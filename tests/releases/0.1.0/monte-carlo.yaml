# No GAN here: how fast does a Monte Carlo estimate of π improve? It needs only awk.
params:
  points: 1000
  seeds: [1, 2, 3, 4, 5]
sweep:
  points: [100, 1000, 10000, 100000]
stages:
  estimate:
    matrix: {seed: $seeds}
    run: |
      awk -v n="$points" -v seed="$seed" 'BEGIN {
        srand(seed)
        for (i = 0; i < n; i++) inside += rand()^2 + rand()^2 < 1
        pi = 4 * inside / n
        printf "{\"pi\": %f, \"error\": %f}\n", pi, sqrt((pi - atan2(0, -1))^2)
      }' > "$out/metrics.json"
  report:
    uses: report
    gather: all
    inputs: {estimate: estimate}
    with: {title: Estimating π}
    publish: true
