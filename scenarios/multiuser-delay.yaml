description: The four-user study against feedback delay and speed. Codecs that predict, beside the same ones holding.
drops: {train: 3000, test: 60}
channel: {model: uma, carrier_hz: 4e9, speed_kmh: 3}
bs: {rows: 2, columns: 8, polarizations: 2}
ofdm: {subcarriers: 624, spacing_hz: 15e3, subbands: 13}
feedback: {reports: 8, warmup: 4, period_s: 0.005, taps: 16, first_tap: -2}
link: {snr_db: 20, users: 4, precoder: rzf, granularity: subband}
sweep:
  channel.speed_kmh: [3, 30]
  feedback.delay_s: [0, 0.005, 0.01]
baseline: nr-etype2
codecs:
  - perfect
  - {id: nr-etype2, combination: 6}
  - {id: e3d-csinet, ratio: 1/4, rota: true, predict: [false, true], train: {epochs: 1}}
  - {id: mixture, history: true, bits: 256, predict: [false, true]}
plots:
  - {x: feedback.delay_s, y: throughput_mbps}
  - {x: feedback.delay_s, y: sgcs}
