description: The paper's six models at 1/16 on equal budgets, and -A at 1/4 and 1/8, indoors with its time model.
drops: {train: 8000, validation: 500, test: 1000}
channel: {model: cost2100-indoor, time_model: {alpha: 0.1, sigma: 1e-3}}
feedback: {reports: 4, taps: 32}
link: {snr_db: [10], throughput: none}
codecs:
  - {id: pca, ratio: 1/16, causal: [true, false]}
  - {id: csinet, ratio: 1/16, train: {epochs: 1}}
  - {id: reccsinet, ratio: 1/16, train: {epochs: 1}} # it has no 3D convolutions, so the paper's is causal too
  - {id: convlstm-csinet, ratio: 1/16, causal: false, train: {epochs: 1}}
  - {id: convlstm-csinet-a, ratio: [1/4, 1/8, 1/16], causal: false, train: {epochs: 1}}
  - {id: convlstm-csinet-b, ratio: 1/16, causal: false, train: {epochs: 1}}
  - {id: convlstm-csinet-c, ratio: 1/16, causal: false, train: {epochs: 1}}
plots:
  - {x: nmse_db, y: label}
