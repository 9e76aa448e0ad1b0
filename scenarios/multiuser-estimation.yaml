description: The four-user study when the UE estimates its channel from noisy pilots.
drops: {train: 3000, test: 60}
channel: {model: uma, carrier_hz: 4e9, speed_kmh: 3}
bs: {rows: 2, columns: 8, polarizations: 2}
ofdm: {subcarriers: 624, spacing_hz: 15e3, subbands: 13}
feedback: {reports: 8, warmup: 4, period_s: 0.005, taps: 16, first_tap: -2}
link: {snr_db: 20, users: 4, precoder: rzf, granularity: subband}
estimation: {method: ls, density: 1}
sweep:
  estimation.snr_db: [-5, 0, 10, 20]
baseline: nr-etype2
codecs:
  - perfect
  - {id: nr-etype2, combination: 6}
  - {id: pca, bits: 256}
  - {id: paths, bits: 256}
  - {id: mixture, history: [false, true], bits: 256}
plots:
  - {x: estimation.snr_db, y: throughput_mbps}
  - {x: estimation.snr_db, y: nmse_db}
