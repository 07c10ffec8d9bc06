files: {signals.npy: signals}
data: [{source: real}]
