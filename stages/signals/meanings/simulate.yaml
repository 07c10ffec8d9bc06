files: {signals.npy: signals}
data:
  - when: {waveform: blip}
    source: simulated
    stand_in: Simulated blips follow the model of Bondarescu, Lundgren and Macas (2023). They are no measured glitches.
  - when: {waveform: [low-frequency-blip, tomte, koi-fish, glitch]}
    source: simulated
    stand_in: Simulated glitches follow the model of Bondarescu, Lundgren and Macas (2023). They are no measured glitches.
  - when: {waveform: [pulsar, non-pulsar]}
    source: simulated
    stand_in: Simulated pulsar candidates are no survey's.
  - source: simulated
