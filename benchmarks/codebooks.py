"""SGCS, payload and processor time of the 5G NR codebooks, at rank 1 on an (8, 2) dual-polarised array.

    python benchmarks/codebooks.py FILE.npy

The file holds unit-norm eigenvectors [drop, subband, 32 ports].
"""

import argparse
import time
from pathlib import Path

import numpy as np

from feedback_plugins import Setup, State, create
from simulator.threads import serial_blas


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    vectors = np.load(parser.parse_args().file).swapaxes(1, 2)[:, None].astype(np.complex64)
    setup = Setup(rows=2, columns=8, polarizations=2, subbands=vectors.shape[-1])
    codecs = {"nr-type1": create("nr-type1", setup)}
    codecs |= {f"nr-etype2 {n}": create("nr-etype2", setup, combination=n) for n in range(1, 9)}
    print("codec          SGCS  mean bits  largest  µs a report")
    for name, codec in codecs.items():
        with serial_blas():
            codec.encode(vectors[:1], State())
            start = time.thread_time()
            bits = codec.encode(vectors, State())
            decoded = codec.decode(bits.masked(), State())
            micros = (time.thread_time() - start) / len(vectors) * 1e6
        sgcs = np.mean(np.abs(np.sum(decoded.conj() * vectors, axis=2)) ** 2)
        print(f"{name:12} {sgcs:6.3f} {bits.lengths.mean():10.1f} {bits.lengths.max():8} {micros:12.0f}")


if __name__ == "__main__":
    main()
