description: Do the ConvLSTM and the P3D blocks help? Equal budgets and three seeds, indoors at 1/32.
drops: {train: 8000, validation: 500, test: 1000}
channel: {model: cost2100-indoor, time_model: {alpha: 0.1, sigma: 1e-3}}
feedback: {reports: 4, taps: 32}
link: {snr_db: [10], throughput: none}
sweep:
  seed: [1, 2, 3]
baseline: convlstm-csinet
codecs:
  - {id: reccsinet, ratio: 1/32, train: {epochs: 1}} # no ConvLSTM, and no 3D convolution with which to look ahead
  - {id: convlstm-csinet, ratio: 1/32, causal: false, train: &budget {epochs: 1, batch: 8}}
  - {id: convlstm-csinet-a, ratio: 1/32, causal: false, train: *budget}
  - {id: convlstm-csinet-b, ratio: 1/32, causal: false, train: *budget}
  - {id: convlstm-csinet-c, ratio: 1/32, causal: false, train: *budget}
plots:
  - {x: seed, y: nmse_db}
