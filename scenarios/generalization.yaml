description: Trained on UMa, UMi, CDL-C or their mix, and tested on each. Every training serves all three tests.
drops: {train: 3000, test: 200}
channel: {model: uma}
bs: {rows: 2, columns: 4, polarizations: 2}
ofdm: {subcarriers: 624, subbands: 13}
link: {snr_db: 10, throughput: none}
sweep:
  train_channel:
    - {model: uma}
    - {model: umi}
    - {model: cdl-c}
    - [{model: uma}, {model: umi}, {model: cdl-c}]   # a list within the sweep's list is a mix
  channel.model: [uma, umi, cdl-c]
codecs:
  - {id: pca, bits: [256, 512, 1024]}
plots:
  - {x: bits, y: nmse_db}
