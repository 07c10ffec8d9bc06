files: {metrics.json: metrics, spectra.csv: spectra}
floor: {stage: floor.distribution, any: [seed], measured: {count: signals}}
lacking: {too_few_signals: too few signals}
table:
  title: Distribution
  note: >-
    1-NN accuracy is the share of all signals whose nearest neighbour is of their own side: 0.5 if the sides cannot be told apart.
    Precision is the share of generated signals that lie among real ones, and recall the reverse; a signal that is unlike every real
    one in size, length or frequency counts for neither. The two distances are to the other side's nearest signal: 0 for an equal
    one, and about 1 for silence or noise. Copied is the share of generated signals as near to a training signal as the nearest 1% of
    new real ones; novelty is their median distance over that of new real ones, and well under 1 means memorising. The spectral error
    compares mean power spectra.
metrics:
  nn_accuracy: {label: 1-NN accuracy, goal: 0.5, decimals: 4}
  nn_accuracy_p: {label: p of 1-NN accuracy, detail: true}
  precision: {label: Precision, goal: max, decimals: 4}
  recall: {label: Recall, goal: max, decimals: 4}
  fake_to_real: {label: Generated to real, goal: min}
  real_to_fake: {label: Real to generated, goal: min}
  copied:
    label: Copied
    decimals: 4
    # New signals give about 0.01.
    alarm:
      from: 0.03
      p: copied_p
      sure: Generated signals copy the training set
      unsure: Generated signals may copy the training set
      clear: No copying is found
      why: >-
        That share of them lies as near to a training signal as the nearest 1% of new real signals do. Copies look real, so they
        flatter the other metrics.
  copied_p: {label: p of copied, detail: true}
  novelty: {label: Novelty}
  spectral_error: {label: Spectral error, unit: dB, goal: min}
  signals: {label: Signals a side, detail: true}
