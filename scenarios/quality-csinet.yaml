description: A strong CsiNet at 1/16 on indoor COST 2100, in under two minutes on two cores.
drops: {train: 50000, validation: 1000, test: 2000}
channel: {model: cost2100-indoor}
link: {snr_db: [10], throughput: none}
codecs:
  - {id: pca, ratio: 1/16}
  - {id: csinet, ratio: 1/16, train: {epochs: 5}}
plots:
  - {x: nmse_db, y: label}
