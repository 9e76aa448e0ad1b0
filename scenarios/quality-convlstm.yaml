description: ConvlstmCsiNet-A in its paper's setting, at its start and after 40,000 sequences.
drops: {train: 40000, validation: 500, test: 2000}
channel: {model: cost2100-indoor, time_model: {alpha: 0.1, sigma: 1e-3}}
feedback: {reports: 4, taps: 32}
link: {snr_db: [10], throughput: none}
codecs:
  - {id: pca, ratio: [1/32, 1/16], causal: false}
  - {id: convlstm-csinet-a, ratio: 1/32, causal: false, train: {epochs: [0, 1], batch: 8}}
  - {id: convlstm-csinet-a, ratio: 1/16, causal: false, train: {epochs: [0, 1]}}
plots:
  - {x: nmse_db, y: label}
