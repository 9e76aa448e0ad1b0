"""NMSE and speed of the `paths` codec on a file of propagation paths.

    python benchmarks/paths.py FILE.npz [--bits 256 396] [--drops N] [--snr-db 10] [--keep-noise]

The file holds `count` (the paths of each drop) and, for all drops end to end, `azimuth_rad`, `delay_s` and `gain`. The
channels are those of the CsiNet literature: 32 antennas in a row, 1,024 subcarriers in 20 MHz, 32 taps kept. The codec
is given only G. Reports a second count encoding and decoding together, on all cores, once the kernels are compiled.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from feedback_plugins import Codec, Setup, State, create, views
from simulator.threads import thread_count, threaded_map

SETUP = Setup()
_BATCH = 10


def read_reports(file: Path, drops: int | None = None) -> np.ndarray:
    """G [drop, 1, tx, tap], from channels scaled to mean |H|² = 1."""
    with np.load(file) as stored:
        cuts = np.cumsum(stored["count"])[:-1]
        columns = [np.split(stored[name], cuts)[:drops] for name in ("azimuth_rad", "delay_s", "gain")]
    reports = []
    for azimuth_rad, delay_s, gain in zip(*columns, strict=True):
        steering = np.exp(-1j * np.pi * np.outer(np.arange(SETUP.tx), np.cos(azimuth_rad.astype(float))))
        # Subcarrier 32a + b has the phasor of 32a times that of b, which saves most of the exponentials.
        turns = np.outer(delay_s.astype(float) * SETUP.spacing_hz, np.arange(32))
        band = np.exp(-2j * np.pi * 32 * turns)[:, :, None] * np.exp(-2j * np.pi * turns)[:, None]
        channel = (steering * gain) @ band.reshape(len(gain), SETUP.subcarriers)
        reports.append(views.to_angular_delay(channel[None] / np.sqrt(np.mean(np.abs(channel) ** 2)), SETUP))
    return np.array(reports, np.complex64)


def measure(codec: Codec, reports: np.ndarray, snr_db: float = np.inf) -> dict[str, float]:
    """The codec is given `reports` plus white noise, `snr_db` below a whole channel's energy, and scored without it."""
    noise = np.random.default_rng(0).normal(size=(*reports.shape, 2)) @ [1, 1j]
    noisy = (reports + noise * np.sqrt(SETUP.subcarriers / SETUP.taps / 2 * 10 ** (-snr_db / 10))).astype(np.complex64)

    def round_trip(drops: slice) -> np.ndarray:
        batch, bits = reports[drops], codec.encode(noisy[drops], State())
        errors = np.abs(codec.decode(bits.masked(), State()) - batch) ** 2
        return np.stack([errors.sum(axis=(1, 2, 3)) / (np.abs(batch) ** 2).sum(axis=(1, 2, 3)), bits.lengths])

    round_trip(slice(1))
    start = time.perf_counter()
    batches = (slice(at, at + _BATCH) for at in range(0, len(reports), _BATCH))
    errors, lengths = np.concatenate(list(threaded_map(round_trip, batches)), axis=1)
    return {
        "reports_per_s": len(reports) / (time.perf_counter() - start),
        "nmse_db": 10 * np.log10(errors.mean()),
        "bits": lengths.mean(),
        "bits_max": lengths.max(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--bits", type=int, nargs="+", default=[128, 256, 396, 512, 1024])
    parser.add_argument("--drops", type=int)
    parser.add_argument("--snr-db", type=float, default=np.inf, help="add this much white noise to the kept taps")
    parser.add_argument("--keep-noise", action="store_true", help="set denoise: false")
    arguments = parser.parse_args()
    reports = read_reports(arguments.file, arguments.drops)
    print(f"{len(reports)} drops, {thread_count()} threads\n  cap  mean bits  largest  NMSE, dB  reports/s")
    for cap in arguments.bits:
        row = measure(create("paths", SETUP, bits=cap, denoise=not arguments.keep_noise), reports, arguments.snr_db)
        print("{:5} {bits:10.1f} {bits_max:8.0f} {nmse_db:9.2f} {reports_per_s:10.0f}".format(cap, **row), flush=True)


if __name__ == "__main__":
    main()
