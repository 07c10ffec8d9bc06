# A control stands where a generator would.
files: {signals.npy: signals}
generated: true
