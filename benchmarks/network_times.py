"""Each network's encoding and decoding time for one report (32 × 32, T = 4, 1/16), in batches of 64 drops.

    python benchmarks/network_times.py

Time does not depend on the weights, so the networks stay at their start. Tracing is left out.
"""

from functools import partial
from timeit import repeat

import numpy as np

from feedback_plugins import Setup, TrainingData, create
from feedback_plugins.checks import toy_reports
from feedback_plugins.codecs.neural.network import Network
from feedback_plugins.codecs.neural.start import fit_start, with_start
from feedback_plugins.linalg.klt import fit_klt

NETWORKS = ["csinet", "cv-csinet", "crnet", "transnet", "sae", "dbn", "convlstm-csinet-a", "igcv2-csinet", "e3d-csinet"]


def main() -> None:
    setup = Setup(subcarriers=64, reports=4)
    reports = toy_reports(setup, "angular_delay", 64)
    klt = fit_klt(TrainingData(reports, reports), 1024, 1024)
    data = TrainingData(reports, reports, shared=lambda key, compute: klt)
    received = np.ones(reports.shape[:2], bool)
    for codec_id in NETWORKS:
        codec = create(codec_id, setup, ratio=1 / 16)
        tables, basis = fit_start(data, codec.blueprint, rota=False)
        codec.load(tables | Network(with_start(codec.blueprint, tables), basis=basis).export())
        encode = partial(codec.encode_sequence, reports)
        decode = partial(codec.decode_sequence, encode().data, received)
        encode_ms, decode_ms = (
            1e3 * min(repeat(call, number=1, repeat=3)) / received.size for call in (encode, decode)
        )
        print(f"{codec_id:18s} encoder {encode_ms:.3f} ms  decoder {decode_ms:.3f} ms", flush=True)


if __name__ == "__main__":
    main()
