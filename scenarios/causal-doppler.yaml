description: What is left of ConvlstmCsiNet-A's gain over CsiNet when it is causal, and when the user really moves.
drops: {train: 4000, validation: 200, test: 500}
channel: {model: cost2100-indoor}
feedback: {reports: 4, period_s: 0.005, taps: 32}
link: {snr_db: [10], throughput: none}
sweep:
  channel:
    - {model: cost2100-indoor, time_model: {alpha: 0.1, sigma: 1e-3}}
    - {model: cost2100-indoor, speed_kmh: 1}
    - {model: cost2100-indoor, speed_kmh: 3}
    - {model: cost2100-indoor, speed_kmh: 30}
codecs:
  - {id: pca, ratio: 1/16, causal: [true, false]}
  - {id: csinet, ratio: 1/16, train: {epochs: 1}}
  - {id: convlstm-csinet-a, ratio: 1/16, causal: [true, false], train: {epochs: 1}}
plots:
  - {x: nmse_db, y: rate}
