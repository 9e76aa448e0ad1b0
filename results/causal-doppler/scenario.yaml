description: What is left of ConvlstmCsiNet-A's gain over CsiNet when it is causal, and when the user really moves.
seed: 1
drops: {train: 4000, validation: 200, test: 500, until: null, keep: 0}
channel: {model: cost2100-indoor, path_loss: false, reference_loss_db: 0.0, array_errors: null, csinet_rho: false, 
    carrier_hz: 5300000000.0, layout: corner}
train_channel: null
bs: {rows: 1, columns: 32, polarizations: 1, horizontal_spacing: 0.5, vertical_spacing: 0.5}
ue: {antennas: 1, polarizations: null}
ofdm: {subcarriers: 1024, spacing_hz: 19531.25, subbands: 13, subband_grid: null}
feedback: {reports: 4, period_s: 0.005, delay_s: 0.0, taps: 32, first_tap: 0, warmup: 0}
estimation: {method: ideal, snr_db: 20.0, density: 1.0}
uplink: {loss: 0.0, bit_error_rate: 0.0, crc_bits: null, analog: null}
link:
  snr_db: [10.0]
  users: 1
  rank: 1
  max_rank: 4
  precoder: mrt
  granularity: subcarrier
  selection: all
  throughput: none
  mcs_table: 2
  bler_target: 0.1
  harq_retransmissions: 3
  harq_round_trip_slots: 4
  samples_per_block: null
  control_symbols: 2
  dmrs_symbols: 2
  stop_errors: 20
  max_blocks: 200
codecs:
- id: pca
  ratio: 1/16
  causal: [true, false]
- id: csinet
  ratio: 1/16
  train: {epochs: 1}
- id: convlstm-csinet-a
  ratio: 1/16
  causal: [true, false]
  train: {epochs: 1}
sweep:
  channel:
  - model: cost2100-indoor
    time_model: {alpha: 0.1, sigma: 0.001}
  - {model: cost2100-indoor, speed_kmh: 1}
  - {model: cost2100-indoor, speed_kmh: 3}
  - {model: cost2100-indoor, speed_kmh: 30}
plots:
- {x: nmse_db, y: rate}
# Written by csilink, sha256 4cdb3e5c832bd931c417a3dff3b5e9c0
