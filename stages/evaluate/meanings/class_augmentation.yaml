files: {metrics.json: metrics, classifier.json: layers}
lacking: {too_few_signals: too few signals}
table:
  title: A classifier of all classes, with added signals
  note: >-
    Accuracy is the mean over the classes, on held-out signals. "Alone" trains for as many steps on the real signals only. Added signals
    in noise also bring fresh noise, so the control that a generator must beat is the real signals repeated in fresh noise.
metrics:
  accuracy_added: {label: Accuracy with added signals, goal: max, decimals: 3, beside: {Alone: accuracy_alone}}
  accuracy_alone: {label: Accuracy alone, decimals: 3}
  gain: {label: Gain, test: false, decimals: 3}
