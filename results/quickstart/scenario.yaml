description: A ConvlstmCsiNet against the baselines on 3GPP UMa channels, with a small array. About two minutes.
seed: 1
drops: {train: 4000, test: 500, validation: null, until: null}
channel: {model: uma, carrier_hz: 4000000000.0, speed_kmh: 3.0, path_loss: false, reference_loss_db: 0.0, time_model: 
    null, array_errors: null, csinet_rho: false, bs_pattern: '38.901', indoor_probability: null, los: null, 
    o2i_model: low}
train_channel: null
bs: {columns: 16, rows: 1, polarizations: 1, horizontal_spacing: 0.5, vertical_spacing: 0.5}
ue: {antennas: 1, polarizations: null}
ofdm: {subcarriers: 240, spacing_hz: 30000.0, subbands: 10}
feedback: {reports: 4, period_s: 0.005, taps: 16, first_tap: -2, delay_s: 0.0, warmup: 0}
estimation: {method: ideal, snr_db: 20.0, density: 1.0}
uplink: {loss: 0.0, bit_error_rate: 0.0, crc_bits: 24, analog: null}
link:
  snr_db: [0.0, 10.0, 20.0]
  users: 1
  rank: 1
  precoder: mrt
  granularity: subcarrier
  selection: all
  throughput: abstraction
  mcs_table: 2
  bler_target: 0.1
  control_symbols: 2
  dmrs_symbols: 2
  stop_errors: 20
  max_blocks: 200
codecs:
- perfect
- truncated
- none
- id: pca
  ratio: [1/4, 1/8, 1/16]
  quantizer_bits: 5
- id: omp
  ratio: [1/4, 1/8, 1/16]
  quantizer_bits: 5
- id: convlstm-csinet-a
  ratio: [1/4, 1/8, 1/16]
  quantizer_bits: 5
  train: {epochs: 4}
