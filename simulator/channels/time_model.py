"""The time model of the ConvlstmCsiNet paper: H(t + 1) = (1 − α²) H(t) + α² u(t), on the kept taps."""

from dataclasses import dataclass

import numpy as np

from feedback_plugins import views
from feedback_plugins.dimensions import Setup
from simulator.channels.response import Response, TapResponse
from simulator.streams import Links

_PEAK = 0.5  # σ is relative to kept taps scaled to this largest magnitude


@dataclass(frozen=True)
class DriftingResponse(Response):
    """`first`, of one time, times `decay` [time], plus the `drift` of the kept taps."""

    setup: Setup
    first: Response
    decay: np.ndarray
    drift: Response

    @property
    def extent(self) -> tuple[int, ...]:
        return self.drift.extent

    def frequency(self) -> np.ndarray:
        matrix = self.drift.frequency()
        matrix += self._decayed(self.first.frequency())
        return matrix

    def angular_delay(self) -> np.ndarray:
        return self._decayed(self.first.angular_delay()) + self.drift.angular_delay()

    def energy(self) -> np.ndarray:
        first, drift = views.to_real(self.first.angular_delay()), views.to_real(self.drift.angular_delay())
        return self.decay * (self.decay * self.first.energy() + 2 * np.vecdot(first, drift)) + self.drift.energy()

    def select(self, links: slice = slice(None), times: slice = slice(None)) -> DriftingResponse:
        return DriftingResponse(
            self.setup, self.first.select(links), self.decay[times], self.drift.select(links, times)
        )

    def scaled(self, factor: np.ndarray) -> DriftingResponse:
        return DriftingResponse(self.setup, self.first.scaled(factor), self.decay, self.drift.scaled(factor))

    def _decayed(self, matrices: np.ndarray) -> np.ndarray:
        return matrices * self.decay[:, None, None, None]


def evolve(first: Response, links: Links, steps: np.ndarray, alpha: float, sigma: float) -> DriftingResponse:
    """The channels after each of `steps` [time]. The real and imaginary parts of u each have the deviation `sigma`."""
    taps, keep = first.angular_delay()[:, 0], 1 - alpha**2
    size = np.abs(taps).max(axis=(1, 2, 3), keepdims=True) * np.float32(alpha**2 * sigma / _PEAK)
    drift, latest = np.zeros((len(links), len(steps), *taps.shape[1:]), np.complex64), np.zeros_like(taps)
    rngs = links.rngs("time model")
    for step in range(1, steps.max() + 1):
        noise = np.stack([rng.standard_normal(2 * taps[0].size, np.float32) for rng in rngs])
        latest = keep * latest + size * views.from_real(noise, taps.shape[1:])
        drift[:, steps == step] = latest[:, None]
    return DriftingResponse(first.setup, first, (keep**steps).astype(np.float32), TapResponse(first.setup, drift))
