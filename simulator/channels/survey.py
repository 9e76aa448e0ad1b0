"""What a sample of a channel says of the taps to keep and of its path loss.

The sample has a seed of its own and is no part of the test drops, unless a file has no others.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import InputError
from simulator.channels.arrays import Arrays, BsArray, UeArray
from simulator.channels.options import ChannelOptions, GeneratedOptions
from simulator.channels.source import ChannelSource
from simulator.streams import Links, Split

#: The share of the energy that truncation may cost: −20 dB.
MOST_CUT = 0.01
_USUAL_TAPS = 32  # the literature's, which published models expect
_TAP_STEP = 8
_FEW_DROPS = 20
_LINKS, _FEW_LINKS = 1024, 64
_BATCH_ENTRIES = 2**21


@dataclass(frozen=True)
class Survey:
    """All that a sample depends on, so that the points of a sweep can share one."""

    options: ChannelOptions
    setup: Setup
    arrays: Arrays

    @classmethod
    def of(cls, options: ChannelOptions, setup: Setup, arrays: Arrays) -> Survey:
        plain = {"time_model": None, "array_errors": None, "reference_loss_db": 0.0}
        if not isinstance(options, GeneratedOptions):
            return cls(options.model_copy(update=plain), setup, arrays)
        # Delays and path loss hardly depend on the arrays or the speed.
        small = Setup(columns=4, subcarriers=setup.subcarriers, spacing_hz=setup.spacing_hz, subbands=1, taps=1)
        return cls(options.model_copy(update=plain | {"speed_kmh": 0.0}), small, Arrays(BsArray(columns=4), UeArray()))

    def tap_shares(self) -> np.ndarray:
        """The share of each link's energy in each tap: [link, tap], over all taps."""
        source, profiles = self._source(), []
        every = np.arange(self.setup.subcarriers)  # `frequency` would load numba
        with threadpool_limits(1, "blas"):  # `serial_blas` would load SciPy, which `validate` does without
            for links in self._batches(source):
                taps = np.fft.ifft(source.model.sketch(links).at_subcarriers(every))
                profiles.append(np.sum(taps.real**2 + taps.imag**2, axis=(1, 2, 3)))
        energies = np.concatenate(profiles)
        return energies / energies.sum(axis=1, keepdims=True)

    def median_loss_db(self) -> float:
        source = self._source()
        gains = np.concatenate([source.draw(links).gain for links in self._batches(source)])
        return float(np.round(-10 * np.log10(np.median(gains))))

    def _source(self) -> ChannelSource:
        try:
            source = ChannelSource(self.options, self.setup, self.arrays, trains=True)
            source.available("train")
        except InputError:  # a file with too few drops to set any aside
            return ChannelSource(self.options, self.setup, self.arrays, trains=False)
        return source

    def _batches(self, source: ChannelSource) -> Iterator[Links]:
        """Spread over a file, which may be sorted by position."""
        split: Split = "test" if source.available("train") == 0 else "train"
        entries = self.setup.real_size("frequency") // 2
        wanted = min(_FEW_LINKS if self.options.slow else _LINKS, max(32 * _BATCH_ENTRIES // entries, 8))
        total, batch = source.available(split) or wanted, min(max(_BATCH_ENTRIES // entries, 1), 64)
        links = Links(0, split, 0, total)
        for start in range(0, total, max(batch, batch * total // wanted)):
            yield links[start : start + batch]


def cut_shares(shares: np.ndarray, taps: int, first_tap: int) -> np.ndarray:
    """The share [link] of the energy that lies outside these taps, from `Survey.tap_shares`."""
    kept = shares.take(np.arange(first_tap, first_tap + taps), axis=1, mode="wrap")
    return np.maximum(1 - kept.sum(axis=1, dtype=np.float64), 0)


def choose_taps(channels: list[np.ndarray], taps: int | None, first_tap: int | None) -> tuple[int, int]:
    """Fill in what is None: the fewest taps, from 32 up, that cut less than `MOST_CUT`, and from 0 if that will do.

    channels: `Survey.tap_shares` of each that the taps must hold.
    """
    count = channels[0].shape[1]
    profile = np.mean([shares.mean(axis=0, dtype=np.float64) for shares in channels], axis=0)
    running = np.concatenate([[0], np.cumsum(np.tile(profile, 2))])

    def enough(width: int, first: int) -> bool:
        # A few long channels make most of the loss, so the mean of a small study may lie well above the true one.
        cuts = (cut_shares(shares, width, first) for shares in channels)
        return all(cut.mean() + 2 * cut.std() / np.sqrt(_FEW_DROPS) <= MOST_CUT for cut in cuts)

    def placed(width: int) -> int:
        if first_tap is not None or enough(width, 0):
            return first_tap or 0
        best = int(np.argmax(running[width : width + count] - running[:count]))
        return best - count if best > count // 2 else best

    width = taps or min(_USUAL_TAPS, count)
    while taps is None and width < count and not enough(width, placed(width)):
        width = min(width + _TAP_STEP * max(width // 128, 1), count)
    return width, placed(width)
