"""Finished drops, kept in the output folder under the hash of their case. Each file is written whole or not at all."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from feedback_plugins.weights import DamagedFile, read_weights, write_weights
from simulator.metrics.averages import Samples
from simulator.metrics.by_report import PREFIX

#: The arrays [epoch] among a codec's weights that are stored with its samples, for its rows of `training.csv`.
HISTORY = ("history/train_nmse_db", "history/validation_nmse_db", "history/minutes")
#: Stored likewise: what training added to the start, and its column of the results.
GAIN, TRAINING_GAIN = "history/gain_db", "training_gain_db"


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        #: By key, the runs of drops that are stored whole, each with a hash of the code and weights that made it.
        self._pieces: dict[str, dict[range, str]] = {}

    @cached_property
    def kept(self) -> Store:
        """The first drops' bits and channels, under the same keys."""
        return Store(self.folder / "kept")

    def latest(self, key: str) -> str:
        """A case that has come to give other numbers goes on as `KEY-2`, `KEY-3` and so on."""
        while (self.folder / self.following(key)).is_dir():
            key = self.following(key)
        return key

    @staticmethod
    def following(key: str) -> str:
        case, _, number = key.partition("-")
        return f"{case}-{int(number or 1) + 1}"

    def put(self, key: str, drops: range, samples: Samples, maker: str) -> None:
        arrays, layout = _compacted(samples)
        header = {"maker": maker, "drops": [drops.start, drops.stop], "layout": layout}
        write_weights(self._path(key, drops), arrays, header)
        self.pieces(key)[drops] = maker

    def pieces(self, key: str) -> dict[range, str]:
        """A file that is damaged, holds no single reports, or is not under the name that we gave it, is passed over."""
        if key not in self._pieces:
            self._pieces[key] = {}
            for path in (self.folder / key).glob("*.npz"):
                if not (re.fullmatch(r"[0-9]+-[0-9]+", path.stem) and path.is_file()):
                    continue
                try:
                    header = read_weights(path)[1]
                except DamagedFile:
                    continue
                if "layout" in header and path == self._path(key, drops := range(*header.get("drops", [0]))):
                    self._pieces[key][drops] = header["maker"]
        return self._pieces[key]

    def missing(self, key: str, drops: int) -> list[range]:
        """The runs of the first `drops` drops that are not stored."""
        gaps, done = [], 0
        for stored in self._in_order(key):
            gaps.append(range(done, min(stored.start, drops)))
            done = max(done, stored.stop)
        return [gap for gap in [*gaps, range(done, drops)] if gap]

    def get(self, key: str, drops: int, start: int = 0) -> Samples:
        """The samples of the drops from `start` up to `drops`, which must all be stored, but none of single reports."""
        samples: Samples = {}
        for run, found in self.runs(key, drops, start):
            for name, values in found.items():
                if "/" in name:
                    samples.setdefault(name, values)
                elif not name.startswith(PREFIX):
                    if name not in samples:
                        samples[name] = np.full((drops - start, *values.shape[1:]), np.nan)
                    samples[name][run.start - start : run.stop - start] = values
        return samples

    def runs(self, key: str, drops: int, start: int = 0) -> Iterator[tuple[range, Samples]]:
        """All that is stored of those drops, as read-only arrays, a file at a time."""
        done = start
        for stored in self._in_order(key):
            stop = min(stored.stop, drops)
            if stop <= done:
                continue
            arrays, header = read_weights(self._path(key, stored))
            part = slice(done - stored.start, stop - stored.start)
            whole = {name: np.broadcast_to(arrays[home], shape) for name, (home, shape) in header["layout"].items()}
            yield range(done, stop), {name: values if "/" in name else values[part] for name, values in whole.items()}
            done = stop

    def _in_order(self, key: str) -> list[range]:
        return sorted(self.pieces(key), key=lambda drops: (drops.start, drops.stop))

    def _path(self, key: str, drops: range) -> Path:
        return self.folder / key / f"{drops.start}-{drops.stop}.npz"


def _compacted(samples: Samples) -> tuple[Samples, dict[str, tuple[str, tuple[int, ...]]]]:
    """The arrays to store, and for each sample the one that broadcasts to it, with its shape.

    Most samples are the same at every SNR, many in every drop, and some equal others.
    """
    arrays: Samples = {}
    layout = {}
    for name, values in samples.items():
        shape = values.shape
        for axis in range(values.ndim) if values.size else ():
            first = values.take([0], axis)
            if np.array_equal(values, np.broadcast_to(first, values.shape), equal_nan=True):
                values = first
        twins = (other for other, each in arrays.items() if each.dtype == values.dtype and np.array_equal(each, values))
        home = next(twins, name)
        arrays.setdefault(home, values)
        layout[name] = home, shape
    return arrays, layout
