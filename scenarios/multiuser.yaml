description: Four single-antenna UMa users under RZF. Coded throughput against feedback bits and against compression.
drops: {train: 6000, test: 100}
channel: {model: uma, carrier_hz: 4e9, speed_kmh: 3}
bs: {rows: 2, columns: 8, polarizations: 2}
ofdm: {subcarriers: 624, spacing_hz: 15e3, subbands: 13}
feedback: {reports: 8, warmup: 4, period_s: 0.005, taps: 16, first_tap: -2}
link: {snr_db: [10, 20], users: 4, precoder: rzf, granularity: subband}
baseline: nr-etype2
codecs:
  - perfect
  - none
  - nr-type1
  - {id: nr-etype2, combination: [1, 3, 4, 6, 8]}
  - {id: pca, bits: [64, 128, 256, 512, 1024]}
  - {id: csinet, ratio: &ratios [1/32, 1/16, 1/8, 1/4], quantizer_bits: 4, bypass: true, train: {epochs: 2}}
  - {id: convlstm-csinet-a, ratio: *ratios, quantizer_bits: 4, bypass: true, rota: true, train: {epochs: 2}}
  - {id: paths, bits: [64, 128, 256, 512]}
  - {id: mixture, history: [false, true], bits: [32, 64, 128, 256]}
plots:
  - {x: bits, y: throughput_mbps}
  - {x: bit_ratio, y: throughput_mbps}
  - {x: bits, y: user_rate_p5}
