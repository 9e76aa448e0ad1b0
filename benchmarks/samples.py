"""The bytes that a folder stores for each sample, and the peak memory of writing and reading samples as drops grow.

python benchmarks/samples.py
"""

import json
import os
import tempfile
from pathlib import Path

from everything import command_time

import simulator

SMALL = {"channel": {"model": "cost2100-indoor"}, "bs": {"columns": 8}, "ofdm": {"subcarriers": 48, "subbands": 4}}
SMALL |= {"codecs": [{"id": "top-k", "bits": 128}], "plots": [{"x": "bits", "y": "sgcs"}]}
STUDIES = {
    "1 user, 1 report, 1 SNR, no throughput": {"link": {"snr_db": 10, "throughput": "none"}},
    "1 user, 1 report, 3 SNRs": {"link": {"snr_db": [0, 10, 20]}},
    "4 users, 8 reports, 3 SNRs": {"link": {"snr_db": [0, 10, 20], "users": 4}, "feedback": {"reports": 8}},
}
LONG = {"link": {"snr_db": [0, 10, 20], "throughput": "none"}, "feedback": {"reports": 16, "taps": 8}}


def sizes(folder: Path) -> None:
    print("| Study | Bytes a row |\n|---|--:|")
    for number, (name, sections) in enumerate(STUDIES.items()):
        simulator.run(SMALL | sections | {"drops": {"test": 256}}, out := folder / str(number))
        stored = sum(path.stat().st_size for path in out.glob(".store/*/*.npz"))
        print(f"| {name} | {stored / len(simulator.read_samples(out)):.0f} |", flush=True)


def memory(folder: Path) -> None:
    print("\n| Rows | `run` GB | `table --samples` GB | `plot --cdf` GB |\n|--:|--:|--:|--:|")
    for drops in (2048, 16_384):
        scenario, out = folder / "study.yaml", folder / f"drops-{drops}"
        scenario.write_text(json.dumps(SMALL | LONG | {"drops": {"test": drops, "keep": drops // 8}}))
        commands = [("run", scenario, "--out", out), ("table", out, "--samples"), ("plot", out, "--cdf", "sgcs")]
        peaks_gb = [f"{command_time(*command)[1]:.2f}" for command in commands]
        print(f"| {drops * 16 * 3:,} | {' | '.join(peaks_gb)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CSILINK_CACHE"] = scratch
        sizes(Path(scratch))
        memory(Path(scratch))
