description: ConvlstmCsiNet-A and CsiNet at the paper's four ratios, outdoor COST 2100 with its time model. Short 
  training.
seed: 1
drops: {train: 8000, validation: 500, test: 1000, until: null}
channel:
  model: cost2100-outdoor
  time_model: {alpha: 0.1, sigma: 0.001}
  path_loss: false
  reference_loss_db: 0.0
  array_errors: null
  csinet_rho: false
  carrier_hz: 285000000.0
  speed_kmh: 3.0
  layout: outer
  los: true
train_channel: null
bs: {rows: 1, columns: 32, polarizations: 1, horizontal_spacing: 0.5, vertical_spacing: 0.5}
ue: {antennas: 1, polarizations: null}
ofdm: {subcarriers: 1024, spacing_hz: 19531.25, subbands: 13}
feedback: {reports: 4, taps: 32, period_s: 0.005, delay_s: 0.0, first_tap: 0, warmup: 0}
estimation: {method: ideal, snr_db: 20.0, density: 1.0}
uplink: {loss: 0.0, bit_error_rate: 0.0, crc_bits: 24, analog: null}
link:
  snr_db: [10.0]
  throughput: none
  users: 1
  rank: 1
  precoder: mrt
  granularity: subcarrier
  selection: all
  mcs_table: 2
  bler_target: 0.1
  control_symbols: 2
  dmrs_symbols: 2
  stop_errors: 20
  max_blocks: 200
codecs:
- perfect
- truncated
- id: pca
  ratio: [1/4, 1/8, 1/16, 1/32]
  causal: [true, false]
- id: csinet
  ratio: [1/4, 1/8, 1/16, 1/32]
  train: {epochs: 1}
- id: convlstm-csinet-a
  ratio: [1/4, 1/8, 1/16, 1/32]
  causal: false
  train: {epochs: 1}
plots:
- {x: ratio, y: nmse_db}
- {x: ratio, y: rho}
- {x: ratio, y: rate}
