description: The published networks at their linear start, with the paper's time model and look-ahead. Nothing is trained.
drops: {train: 6000, validation: 64, test: 500}
channel: {model: cost2100-indoor, time_model: {alpha: 0.1, sigma: 1e-3}}
feedback: {reports: 4, taps: 32}
link: {snr_db: [10], throughput: none}
codecs:
  - {id: pca, ratio: &ratios [1/4, 1/8, 1/16, 1/32], causal: false}
  - {id: reccsinet, ratio: 1/16, train: &start {epochs: 0}}
  - {id: convlstm-csinet, ratio: 1/16, causal: false, train: *start}
  - {id: convlstm-csinet-a, ratio: *ratios, causal: false, train: *start}
  - {id: convlstm-csinet-b, ratio: 1/16, causal: false, train: *start}
  - {id: convlstm-csinet-c, ratio: 1/16, causal: false, train: *start}
plots:
  - {x: nmse_db, y: label}
