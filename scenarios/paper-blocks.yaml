description: Do the ConvLSTM and the P3D blocks help? Equal budgets and three seeds, indoors at 1/32. It wants a GPU.
drops: {train: 50000, validation: 500, test: 2000}
channel: {model: cost2100-indoor, time_model: {alpha: 0.1, sigma: 1e-3}}
feedback: {reports: 4, taps: 32}
link: {snr_db: [10], throughput: none}
sweep:
  seed: [1, 2, 3]
baseline: convlstm-csinet
codecs:
  - {id: reccsinet, ratio: 1/32, train: &budget {epochs: 4}}
  - {id: convlstm-csinet, ratio: 1/32, causal: false, train: *budget}
  - {id: convlstm-csinet-a, ratio: 1/32, causal: false, train: *budget}
  - {id: convlstm-csinet-b, ratio: 1/32, causal: false, train: *budget}
  - {id: convlstm-csinet-c, ratio: 1/32, causal: false, train: *budget}
plots:
  - {x: seed, y: nmse_db}
