files: {metrics.json: metrics, matches.csv: masses}
floor: {stage: floor.match, any: [seed]}
lacking: {too_few_signals: too few signals}
table:
  title: Match analysis
  number: Ib
  file: table-1
  note: Each generated signal against its best template. KS compares those templates' masses with the training set's.
metrics:
  match: {label: Match, goal: max, decimals: 4}
  rmse: {label: RMSE, goal: min, decimals: 4}
  shift: {label: Shift, unit: samples, goal: min, decimals: 4}
  ks_m1: {label: KS of m₁, goal: min, decimals: 3}
  ks_m2: {label: KS of m₂, goal: min, decimals: 3}
  ks_m1_p: {label: p of the KS of m₁, detail: true}
  ks_m2_p: {label: p of the KS of m₂, detail: true}
