description: Do the ConvLSTM and the P3D blocks help? Equal budgets and three seeds, indoors at 1/32.
drops: {train: 8000, validation: 500, test: 1000, until: null}
channel:
  model: cost2100-indoor
  path_loss: false
  reference_loss_db: 0.0
  time_model: {alpha: 0.1, sigma: 0.001}
  array_errors: null
  csinet_rho: false
  carrier_hz: 5300000000.0
  speed_kmh: 3.0
  layout: corner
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
- id: reccsinet
  ratio: 1/32
  train: {epochs: 1}
- id: convlstm-csinet
  ratio: 1/32
  causal: false
  train: {epochs: 1, batch: 8}
- id: convlstm-csinet-a
  ratio: 1/32
  causal: false
  train: {epochs: 1, batch: 8}
- id: convlstm-csinet-b
  ratio: 1/32
  causal: false
  train: {epochs: 1, batch: 8}
- id: convlstm-csinet-c
  ratio: 1/32
  causal: false
  train: {epochs: 1, batch: 8}
sweep:
  seed: [1, 2, 3]
baseline: convlstm-csinet
plots:
- {x: seed, y: nmse_db}
# Written by csilink, sha256 cbdbe20783f9a586d9021d059a1dd787
