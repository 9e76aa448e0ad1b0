description: A ConvlstmCsiNet against the baselines on 3GPP UMa channels, with a small array. About two minutes.
drops: {train: 4000, test: 500}
channel: {model: uma, carrier_hz: 4e9, speed_kmh: 3}
bs: {columns: 16}
ofdm: {subcarriers: 240, spacing_hz: 30e3, subbands: 10}
feedback: {reports: 4, period_s: 0.005, taps: 16, first_tap: -2}
link: {snr_db: [0, 10, 20]}
codecs:
  - perfect
  - truncated
  - none
  - {id: pca, ratio: [1/4, 1/8, 1/16], quantizer_bits: 5}
  - {id: omp, ratio: [1/4, 1/8, 1/16], quantizer_bits: 5}
  - {id: convlstm-csinet-a, ratio: [1/4, 1/8, 1/16], quantizer_bits: 5, bypass: true, rota: true, train: {epochs: 4}}
