files: {metrics.json: metrics, losses.csv: curves, model.json: model}
generated: true
table:
  title: Training
  note: >-
    Spread is the standard deviation of a critic's Wasserstein estimate W in the last quarter of the steps, which includes the noise
    of single batches. Drift is that of its means over ten stretches. Lower is steadier, but not thereby better, and a falling
    learning rate steadies any training. Compare along a row only: critics of different views have different scales, and so has
    a critic in a fitted basis.
metrics:
  signal_wasserstein_spread: &spread {label: Signal critic spread, scale: architecture}
  signal_wasserstein_drift: &drift {label: Signal critic drift, scale: architecture}
  "*_wasserstein_spread": {<<: *spread, label: "* critic spread"}
  "*_wasserstein_drift": {<<: *drift, label: "* critic drift"}
  training_tflop: {label: Training cost, unit: TFLOP, test: false}
curves:
  "*_wasserstein": {label: "* critic's W", steadiness: true, settles: true, apart: schedule.steps}
  "*_loss": {label: "* critic's loss", settles: true, apart: schedule.steps}
curves_note: >-
  W is a critic's estimate of the Wasserstein distance. Each critic, and each length of training, has its own panels. The generator's loss is not drawn: it is a
  weighted mean over the critics, and so looks steadier wherever there are several. A critic in a fitted basis has its own units.
