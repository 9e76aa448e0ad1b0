description: The other networks of the builder at 1/16 on equal budgets, with their sizes and speeds.
drops: {train: 8000, validation: 500, test: 1000}
channel: {model: cost2100-indoor, time_model: {alpha: 0.1, sigma: 1e-3}}
feedback: {reports: 4, taps: 32}
link: {snr_db: [10], throughput: none}
codecs:
  - {id: pca, ratio: 1/16}
  - {id: csinet, ratio: 1/16, train: {epochs: 1}}
  - {id: cv-csinet, ratio: 1/16, train: {epochs: 1}}
  - {id: crnet, ratio: 1/16, train: {epochs: 1}}
  - {id: transnet, ratio: 1/16, train: {epochs: 1}}
  - {id: sae, ratio: 1/16, train: {epochs: [1, 5]}} # one epoch does not get it past its start
  - {id: dbn, ratio: 1/16, train: {epochs: 1}}
  - {id: convlstm-csinet-a, ratio: 1/16, train: {epochs: 1}}
  - {id: igcv2-csinet, ratio: 1/16, train: {epochs: 1}}
  - {id: e3d-csinet, ratio: 1/16, train: {epochs: 1}}
plots:
  - {x: nmse_db, y: label}
