# Only `output: signals` writes signals. They are real, simulated or generated as the input's are.
files: {signals.npy: signals}
