# What a command's files and metrics mean, unless the report's settings say otherwise.
# The names of logs are in `pipe_measures::log`.
files:
  metrics.json: metrics
  signals.npy: signals
  embedding.csv: embedding
  matches.csv: masses
  model.json: model
metrics:
  p_value: {detail: true}
  pvalue: {detail: true}
  "*_p_value": {detail: true}
  "*.p_value": {detail: true}
  "*_pvalue": {detail: true}
  "*.pvalue": {detail: true}
