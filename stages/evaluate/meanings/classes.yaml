files: {metrics.json: metrics, classifier.json: layers, confusion.csv: confusion}
lacking: {too_few_signals: too few signals}
table:
  title: Classes
  note: >-
    A classifier learns the real training signals. Recognised is the share of generated signals that it gives the class that was asked
    for, as a mean over the classes, and the gap is how much more it gets right of real held-out ones. A gap well below 0 means that the
    generator avoids the hard cases, or copies what the classifier has learnt.
    1-NN accuracy compares generated with held-out signals within a class: 0.5 if they cannot be told apart.
metrics:
  worst_nn_accuracy: {label: "1-NN accuracy, worst class", goal: 0.5, decimals: 3}
  recognised: {label: Recognised, decimals: 3, beside: {Real: recognised_real}}
  recognition_gap: {label: Gap, goal: 0, decimals: 3}
  worst_copied:
    label: Copied, worst class
    decimals: 3
    # New signals give about 0.01.
    alarm:
      from: 0.03
      p: worst_copied_p
      sure: Generated signals copy the training set in some class
      unsure: Generated signals may copy the training set in some class
      clear: No copying is found
      why: >-
        That share of the class lies as near to a training signal as the nearest 1% of new real signals do. Copies look real, so they
        flatter the other metrics.
  worst_copied_p: {label: p of copied, detail: true}
  recognised_real: {label: "Recognised, real", decimals: 3}
  # The first pattern that fits a name counts.
  nn_accuracy_*: {label: "1-NN accuracy", decimals: 3, per: Class}
  recognised_real_*: {label: "Recognised, real", decimals: 3, per: Class}
  recognised_*: {label: "Recognised", decimals: 3, per: Class}
  precision_*: {label: "Precision", decimals: 3, per: Class}
  recall_*: {label: "Recall", decimals: 3, per: Class}
  copied_*: {label: "Copied", decimals: 3, per: Class}
