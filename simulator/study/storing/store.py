"""Finished drops, kept in the output folder under the hash of their case. Each file is written whole or not at all."""

import re
from pathlib import Path

import numpy as np

from feedback_plugins.weights import DamagedFile, read_weights, write_weights
from simulator.metrics.averages import Samples

#: The arrays [epoch] among a codec's weights that are stored with its samples, for its rows of `training.csv`.
HISTORY = ("history/train_nmse_db", "history/validation_nmse_db", "history/minutes")
#: Stored likewise: what training added to the start, and its column of the results.
GAIN, TRAINING_GAIN = "history/gain_db", "training_gain_db"


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        #: By key, the runs of drops that are stored whole, each with a hash of the code and weights that made it.
        self._pieces: dict[str, dict[range, str]] = {}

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
        write_weights(self._path(key, drops), samples, {"maker": maker, "drops": [drops.start, drops.stop]})
        self.pieces(key)[drops] = maker

    def pieces(self, key: str) -> dict[range, str]:
        """A file that is damaged, or is not under the name that we gave it, is passed over."""
        if key not in self._pieces:
            self._pieces[key] = {}
            for path in (self.folder / key).glob("*.npz"):
                if not (re.fullmatch(r"[0-9]+-[0-9]+", path.stem) and path.is_file()):
                    continue
                try:
                    header = read_weights(path)[1]
                except DamagedFile:
                    continue
                if path == self._path(key, drops := range(*header.get("drops", [0]))):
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
        """The samples of the drops from `start` up to `drops`, which must all be stored."""
        samples: Samples = {}
        done = start
        for stored in self._in_order(key):
            stop = min(stored.stop, drops)
            if stop <= done:
                continue
            for name, values in read_weights(self._path(key, stored))[0].items():
                if "/" in name:
                    samples.setdefault(name, values)
                    continue
                if name not in samples:
                    samples[name] = np.full((drops - start, *values.shape[1:]), np.nan)
                samples[name][done - start : stop - start] = values[done - stored.start : stop - stored.start]
            done = stop
        return samples

    def _in_order(self, key: str) -> list[range]:
        return sorted(self.pieces(key), key=lambda drops: (drops.start, drops.stop))

    def _path(self, key: str, drops: range) -> Path:
        return self.folder / key / f"{drops.start}-{drops.stop}.npz"
