files: {metrics.json: metrics, features.csv: features}
floor: {stage: floor.features, any: [seed], measured: {count: signals}}
lacking: {too_few_signals: too few signals}
table:
  title: Features
  note: >-
    An error is the Wasserstein distance between the generated and the real signals' values, over the real mean: 0 is best, and half
    the amplitude gives 0.5. Bandwidth and duration span the middle 80% of a signal's energy. Medians are in hertz and seconds, or
    without a sample rate in cycles per sample and samples. The floor's medians are the real signals'.
metrics:
  peak_frequency_error: {label: Peak frequency error, goal: min, decimals: 4}
  bandwidth_error: {label: Bandwidth error, goal: min, decimals: 4}
  duration_error: {label: Duration error, goal: min, decimals: 4}
  amplitude_error: {label: Amplitude error, goal: min, decimals: 4}
  peak_frequency_median: {label: Median peak frequency, detail: true}
  bandwidth_median: {label: Median bandwidth, detail: true}
  duration_median: {label: Median duration, detail: true}
  amplitude_median: {label: Median amplitude, detail: true}
  signals: {label: Signals a side, detail: true}
