description: CsiNet, CRNet and TransNet at 1/16 on indoor COST 2100, without a time model.
drops: {train: 50000, validation: 1000, test: 2000}
channel: {model: cost2100-indoor}
link: {snr_db: [10], throughput: none}
codecs:
  - {id: pca, ratio: 1/16}
  - {id: csinet, ratio: 1/16, train: {epochs: 6}}
  - {id: crnet, ratio: 1/16, train: {epochs: 10}}
  - {id: transnet, ratio: 1/16, train: {epochs: 8, batch: 16}}
plots:
  - {x: nmse_db, y: label}
