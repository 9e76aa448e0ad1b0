description: ConvlstmCsiNet-A and CsiNet at the paper's four ratios, indoor COST 2100 with its time model. Short training.
drops: {train: 8000, validation: 500, test: 1000}
channel: {model: cost2100-indoor, time_model: {alpha: 0.1, sigma: 1e-3}}
feedback: {reports: 4, taps: 32}
link: {snr_db: [10], throughput: none}
codecs:
  - perfect
  - truncated
  - {id: pca, ratio: [1/4, 1/8, 1/16, 1/32], causal: [true, false]}
  - {id: csinet, ratio: [1/4, 1/8, 1/16, 1/32], train: {epochs: 1}}
  - {id: convlstm-csinet-a, ratio: [1/4, 1/8, 1/16, 1/32], causal: false, train: {epochs: 1}}
plots:
  - {x: ratio, y: nmse_db}
  - {x: ratio, y: rho}
  - {x: ratio, y: rate}
