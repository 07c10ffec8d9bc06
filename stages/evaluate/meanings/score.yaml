files: {metrics.json: metrics, classifier.json: layers}
floor: {stage: floor.score, any: [seed]}
lacking: {too_few_signals: too few signals}
table:
  title: Discriminative score
  number: Ia
  file: table-1
  note: >-
    The score is |½ − accuracy| of a small CNN that tells real from generated signals, from 0 to 0.5. Chance is the mean score of
    one that only guesses. The CNN is weak: read the score beside the other metrics and the figures.
metrics:
  score: {label: Discriminative score, goal: min, decimals: 3, beside: {Chance: chance}}
  chance: {label: Chance, detail: true}
  accuracy: {label: Accuracy of the CNN, detail: true}
