description: The four-user study when reports are lost and the UE is not told.
drops: {train: 3000, test: 40}
channel: {model: uma, carrier_hz: 4e9, speed_kmh: 3}
bs: {rows: 2, columns: 8, polarizations: 2}
ofdm: {subcarriers: 624, spacing_hz: 15e3, subbands: 13}
feedback: {reports: 16, warmup: 8, period_s: 0.005, taps: 16, first_tap: -2}
link: {snr_db: 20, users: 4, precoder: rzf, granularity: subband}
sweep:
  uplink.loss: [0, 0.05, 0.1, 0.2, 0.4]
baseline: nr-etype2
codecs:
  - perfect
  - {id: nr-etype2, combination: 6}
  - {id: pca, bits: 256}
  - {id: paths, bits: 256}
  - {id: mixture, history: [false, true], bits: 256}
  - {id: mixture, history: true, refresh: 4, bits: 256}
  - {id: convlstm-csinet-a, ratio: 1/16, quantizer_bits: 4, bypass: true, rota: true, train: {epochs: 1}}
plots:
  - {x: uplink.loss, y: throughput_mbps}
