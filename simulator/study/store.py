"""Finished drops, kept in the output folder under the hash of their case. Each file is written whole or not at all."""

from pathlib import Path

import numpy as np

from feedback_plugins.weights import DamagedFile, read_weights, write_weights

#: Arrays whose first axis is the drop, and under names with a slash, what belongs to the case as a whole.
Samples = dict[str, np.ndarray]


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, key: str, drops: range, samples: Samples) -> None:
        write_weights(self.folder / key / f"{drops.start}-{drops.stop}.npz", samples, {})

    def missing(self, key: str, drops: int) -> list[range]:
        """The runs of the first `drops` drops that are not stored."""
        gaps, done = [], 0
        for stored, _ in self._pieces(key):
            gaps.append(range(done, min(stored.start, drops)))
            done = max(done, stored.stop)
        return [gap for gap in [*gaps, range(done, drops)] if gap]

    def get(self, key: str, drops: int) -> Samples:
        """The samples of the first `drops` drops, which must all be stored."""
        samples: Samples = {}
        done = 0
        for stored, path in self._pieces(key):
            stop = min(stored.stop, drops)
            for name, values in read_weights(path)[0].items() if stop > done else ():
                if "/" in name:
                    samples.setdefault(name, values)
                    continue
                if name not in samples:
                    samples[name] = np.full((drops, *values.shape[1:]), np.nan)
                samples[name][done:stop] = values[done - stored.start : stop - stored.start]
            done = max(done, stop)
        return samples

    def discard_damaged(self, key: str) -> None:
        """Remove what a kill left half written or a bad copy cut short, so that it is computed again."""
        for path in (self.folder / key).glob(".partial-*"):
            path.unlink()
        for _, path in self._pieces(key):
            try:
                read_weights(path)
            except DamagedFile:
                path.unlink()

    def _pieces(self, key: str) -> list[tuple[range, Path]]:
        paths = (self.folder / key).glob("[0-9]*-*[0-9].npz")
        pieces = [(range(*map(int, path.stem.split("-"))), path) for path in paths]
        return sorted(pieces, key=lambda piece: (piece[0].start, piece[0].stop))
