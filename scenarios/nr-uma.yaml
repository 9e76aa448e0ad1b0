description: The 5G codebooks against the mixture codec, as 3GPP evaluates them. UMa, 32 ports, 3 km/h, 5 ms, rank 1.
drops: {train: 20000, test: 2000}
channel: {model: uma, carrier_hz: 4e9, speed_kmh: 3}
bs: {rows: 2, columns: 8, polarizations: 2}
ue: {antennas: 4}
ofdm: {subcarriers: 624, spacing_hz: 15e3, subbands: 13}
feedback: {reports: 12, warmup: 4, period_s: 0.005}
link: {snr_db: [0, 10, 20], granularity: subband}   # from 10 dB, one user is on the highest MCS: compare SGCS
baseline: nr-etype2
codecs:
  - perfect
  - nr-type1
  - {id: nr-etype2, combination: [1, 2, 3, 4, 5, 6, 7, 8]}
  - {id: mixture, history: false, bits: [32, 56, 83, 126, 209]}
  - {id: mixture, history: true, bits: [16, 24, 37, 56, 93]}
