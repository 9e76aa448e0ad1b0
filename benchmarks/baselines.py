"""NMSE of the classical baselines, in dB, on a file of propagation paths (see paths.py).

python -m benchmarks.baselines FILE.npz [--drops N]
"""

import argparse
from pathlib import Path
from typing import Any

from benchmarks.paths import SETUP, measure, read_reports
from feedback_plugins import create

_RATIOS = "ratio", ["1/4", "1/16", "1/32", "1/64"]
_ROWS: list[tuple[str, dict[str, Any], tuple[str, list[Any]]]] = [
    ("lasso", {}, _RATIOS),
    ("lasso", {"debias": True}, _RATIOS),
    ("omp", {}, _RATIOS),
    ("tv", {}, _RATIOS),
    ("top-k", {}, ("bits", [128, 256, 512, 1024])),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--drops", type=int)
    arguments = parser.parse_args()
    reports = read_reports(arguments.file, arguments.drops)
    for codec_id, params, (name, values) in _ROWS:
        rows = [measure(create(codec_id, SETUP, **params, **{name: value}), reports) for value in values]
        cells = [f"{value}: {row['nmse_db']:.2f}" for value, row in zip(values, rows, strict=True)]
        print(codec_id, *params, f"by {name}", *cells, sep="   ", flush=True)


if __name__ == "__main__":
    main()
