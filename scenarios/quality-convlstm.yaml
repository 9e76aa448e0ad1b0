description: ConvlstmCsiNet-A at 1/16 with the paper's time model, causal and not, before and after a short training.
drops: {train: 30000, validation: 500, test: 2000}
channel: {model: cost2100-indoor, time_model: {alpha: 0.1, sigma: 1e-3}}
feedback: {reports: 4, taps: 32}
link: {snr_db: [10], throughput: none}
codecs:
  - {id: pca, ratio: 1/16, causal: [true, false]}
  - {id: convlstm-csinet-a, ratio: 1/16, causal: [true, false], train: {epochs: [0, 1]}}
plots:
  - {x: nmse_db, y: label}
