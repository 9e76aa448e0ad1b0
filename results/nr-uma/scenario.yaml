description: The 5G codebooks against the mixture codec, as 3GPP evaluates them. UMa, 32 ports, 3 km/h, 5 ms, rank 
  1.
seed: 1
drops: {train: 20000, test: 2000, validation: null, until: null}
channel: {model: uma, carrier_hz: 4000000000.0, speed_kmh: 3.0, path_loss: false, reference_loss_db: 0.0, time_model: 
    null, array_errors: null, csinet_rho: false, bs_pattern: '38.901', indoor_probability: null, los: null, 
    o2i_model: low}
train_channel: null
bs: {rows: 2, columns: 8, polarizations: 2, horizontal_spacing: 0.5, vertical_spacing: 0.5}
ue: {antennas: 4, polarizations: null}
ofdm: {subcarriers: 624, spacing_hz: 15000.0, subbands: 13}
feedback: {reports: 12, period_s: 0.005, warmup: 4, delay_s: 0.0, taps: 32, first_tap: 0}
estimation: {method: ideal, snr_db: 20.0, density: 1.0}
uplink: {loss: 0.0, bit_error_rate: 0.0, crc_bits: 24, analog: null}
link:
  snr_db: [0.0, 10.0, 20.0]
  granularity: subband
  users: 1
  rank: 1
  precoder: mrt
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
- nr-type1
- id: nr-etype2
  combination: [1, 2, 3, 4, 5, 6, 7, 8]
- id: mixture
  history: false
  bits: [32, 56, 83, 126, 209]
- id: mixture
  history: true
  bits: [16, 24, 37, 56, 93]
baseline: nr-etype2
