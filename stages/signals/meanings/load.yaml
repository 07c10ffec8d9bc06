files: {signals.npy: signals}
data:
  - {when: {source: real}, source: real}
  - {when: {source: simulated}, source: simulated}
