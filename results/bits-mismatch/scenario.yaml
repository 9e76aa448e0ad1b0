description: Codecs trained on one channel and tested on another, beside two that need no training.
seed: 1
drops: {train: 4000, test: 100, validation: null, until: null}
channel: {model: cost2100-indoor, path_loss: false, reference_loss_db: 0.0, time_model: null, array_errors: null, 
    csinet_rho: false, speed_kmh: 3.0}
train_channel: {path_loss: false, reference_loss_db: 0.0, time_model: null, array_errors: null, csinet_rho: false, 
    speed_kmh: 3.0}
bs: {columns: 16, polarizations: 2, rows: 1, horizontal_spacing: 0.5, vertical_spacing: 0.5}
ue: {antennas: 1, polarizations: null}
ofdm: {subcarriers: 256, spacing_hz: 78125.0, subbands: 13}
feedback: {reports: 4, period_s: 0.005, warmup: 2, delay_s: 0.0, taps: 32, first_tap: 0}
estimation: {method: ideal, snr_db: 20.0, density: 1.0}
uplink: {loss: 0.0, bit_error_rate: 0.0, crc_bits: 24, analog: null}
link:
  snr_db: [10.0]
  granularity: subband
  throughput: none
  users: 1
  rank: 1
  precoder: mrt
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
- id: nr-etype2
  combination: [3, 4, 6]
- id: top-k
  bits: [128, 256, 512]
- id: pca
  bits: [128, 256, 512]
- id: paths
  bits: [128, 256, 512]
- id: mixture
  view: angular_delay
  bits: [128, 256, 512]
  history: [false, true]
sweep:
  channel.model: [cost2100-indoor, cost2100-outdoor, uma]
  train_channel.model: [cost2100-indoor, cost2100-outdoor, uma]
baseline: pca
plots:
- {x: bits, y: nmse_db}
- {x: bits, y: sgcs}
- {x: bits, y: rate}
