description: ConvlstmCsiNet-A exactly as its paper trains it, 1,500 epochs from random weights. It needs a GPU.
drops: {train: 100000, validation: 30000, test: 20000}
channel: {model: cost2100-indoor, time_model: {alpha: 0.1, sigma: 1e-3}}
feedback: {reports: 4, taps: 32}
link: {snr_db: [10], throughput: none}
codecs:
  - perfect
  - {id: convlstm-csinet-a, ratio: 1/16, causal: false, recipe: paper}
