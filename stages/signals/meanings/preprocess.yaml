files: {signals.npy: signals}
