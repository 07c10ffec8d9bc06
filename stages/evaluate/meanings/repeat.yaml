files: {signals.npy: signals}
generated: true
