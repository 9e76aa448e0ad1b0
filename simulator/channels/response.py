"""A batch of channels, kept in whichever form is cheapest until a view of it is asked for."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from feedback_plugins import views
from feedback_plugins.dimensions import Setup
from simulator.channels import quadrature

_RUN_ENTRIES = 2**23  # of H: a larger drop's eigenvectors are found for a few times at once


class Response(ABC):
    """Channels over [link, time]. The UE receives H·x."""

    setup: Setup

    @property
    @abstractmethod
    def extent(self) -> tuple[int, ...]:
        """The numbers of links and of times."""

    @abstractmethod
    def frequency(self) -> np.ndarray:
        """H: complex64 [link, time, rx, tx, subcarrier]."""

    @abstractmethod
    def select(self, links: slice = slice(None), times: slice = slice(None)) -> Response:
        """Some of the links and times."""

    @abstractmethod
    def scaled(self, factor: np.ndarray) -> Response:
        """H times `factor` [link, tx or 1]."""

    def at_subcarriers(self, subcarriers: np.ndarray) -> np.ndarray:
        """H on some `subcarriers` [column]: complex64 [link, time, rx, tx, column]."""
        return self.frequency().take(subcarriers, axis=-1)

    def angular_delay(self) -> np.ndarray:
        """G: complex64 [link, time, rx, tx, tap]."""
        return views.to_angular_delay(self.frequency(), self.setup)

    def eigenpairs(self, setup: Setup) -> tuple[np.ndarray, np.ndarray]:
        """Vectors [link, time, layer, tx, subband] and values [link, time, layer, subband], up to `setup.rank`."""
        links, times = self.extent
        run = max(1, _RUN_ENTRIES // (links * setup.rx * setup.tx * setup.subcarriers))
        if run >= times:
            return self._eigenpairs(setup)
        parts = [self.select(times=slice(at, at + run))._eigenpairs(setup) for at in range(0, times, run)]
        vectors, values = (np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
        return vectors, values

    def _eigenpairs(self, setup: Setup) -> tuple[np.ndarray, np.ndarray]:
        return views.to_eigenvectors(self.frequency(), setup)

    def energy(self) -> np.ndarray:
        """‖H‖² over antennas and all subcarriers: float [link, time]."""
        return energy(self.frequency())


@dataclass(frozen=True)
class DenseResponse(Response):
    """matrix: complex64 [link, time, rx, tx, subcarrier]."""

    setup: Setup
    matrix: np.ndarray

    @property
    def extent(self) -> tuple[int, ...]:
        return self.matrix.shape[:2]

    def frequency(self) -> np.ndarray:
        return self.matrix

    def select(self, links: slice = slice(None), times: slice = slice(None)) -> DenseResponse:
        return DenseResponse(self.setup, self.matrix[links, times])

    def scaled(self, factor: np.ndarray) -> DenseResponse:
        return DenseResponse(self.setup, self.matrix * factor[:, None, None, :, None].astype(np.complex64))


@dataclass(frozen=True)
class TapResponse(Response):
    """A channel with nothing beyond the kept taps. taps: G, complex64 [link, time, rx, tx, tap]."""

    setup: Setup
    taps: np.ndarray

    @property
    def extent(self) -> tuple[int, ...]:
        return self.taps.shape[:2]

    def frequency(self) -> np.ndarray:
        return views.from_angular_delay(self.taps, self.setup)

    def at_subcarriers(self, subcarriers: np.ndarray) -> np.ndarray:
        if views.has_many_taps(self.setup):
            return super().at_subcarriers(subcarriers)
        ramps = phasors(np.outer(self.setup.tap_indices, -subcarriers / self.setup.subcarriers))
        return np.tensordot(views.angles_to_ports(self.taps), ramps / np.float32(self.setup.subcarriers**0.5), 1)

    def angular_delay(self) -> np.ndarray:
        return self.taps

    def _eigenpairs(self, setup: Setup) -> tuple[np.ndarray, np.ndarray]:
        count = int(quadrature.node_count(setup, setup.taps / setup.subcarriers))
        if not count or views.has_many_taps(setup):
            return super()._eigenpairs(setup)
        places, amplitudes = quadrature.nodes(setup, count)
        ramps = phasors(np.outer(setup.tap_indices, -places / setup.subcarriers))
        weights = ramps * (amplitudes / np.float32(setup.subcarriers**0.5))
        return quadrature.eigenpairs(np.tensordot(views.angles_to_ports(self.taps), weights, 1), setup)

    def energy(self) -> np.ndarray:
        values = views.to_real(self.taps)
        return np.vecdot(values, values)

    def select(self, links: slice = slice(None), times: slice = slice(None)) -> TapResponse:
        return TapResponse(self.setup, self.taps[links, times])

    def scaled(self, factor: np.ndarray) -> TapResponse:
        ports = views.angles_to_ports(self.taps) * factor[:, None, None, :, None].astype(np.complex64)
        return TapResponse(self.setup, views.ports_to_angles(ports))


@dataclass(frozen=True)
class PathResponse(Response):
    """H[..., i] = Σ gain · exp(−j2π i Δf delay) on subcarrier i, counted from the lowest.

    gains: complex64 [link, time, rx, tx, path]. delays_s: float64 [link, path].
    """

    setup: Setup
    gains: np.ndarray
    delays_s: np.ndarray

    @property
    def extent(self) -> tuple[int, ...]:
        return self.gains.shape[:2]

    def frequency(self) -> np.ndarray:
        from feedback_plugins.linalg.ramps import sum_ramps

        count, turns = self.setup.subcarriers, -self._turns[..., None, None]
        middle, half, step = (count - 1) / 2, (count + 1) // 2, 2 ** (count.bit_length() // 2)
        # A coarse and a fine phase ramp multiply to the whole one, with 2√N sines in place of N.
        coarse = phasors(turns * (np.arange(count // 2, count, step)[:, None] - middle))
        upper = (coarse * phasors(turns * np.arange(step))).reshape(*self.delays_s.shape, -1)[..., :half]
        links, *_, paths = self.gains.shape
        gains = self.gains.reshape(links, -1, paths) * phasors(-self._turns * middle)[:, None]
        return sum_ramps(gains, upper, count).reshape(*self.gains.shape[:-1], count)

    def at_subcarriers(self, subcarriers: np.ndarray) -> np.ndarray:
        return self._sum_paths(phasors(self._turns[..., None] * -subcarriers))

    def angular_delay(self) -> np.ndarray:
        count = self.setup.subcarriers
        kernel = dirichlet(self.setup.tap_indices / count - self._turns[..., None], count) / np.float32(count**0.5)
        return views.ports_to_angles(self._sum_paths(kernel))

    def _eigenpairs(self, setup: Setup) -> tuple[np.ndarray, np.ndarray]:
        counts = quadrature.node_count(setup, np.ptp(self._turns, axis=1))
        vectors = np.empty((*self.gains.shape[:2], *views.EIGENVECTORS.shape(setup)), np.complex64)
        values = np.empty((*self.gains.shape[:2], setup.rank, setup.subbands), np.float32)
        for count in np.unique(counts).tolist():
            links = counts == count
            alike = PathResponse(self.setup, self.gains[links], self.delays_s[links])
            if count:
                places, amplitudes = quadrature.nodes(setup, count)
                samples = alike._sum_paths(phasors(alike._turns[..., None] * -places) * amplitudes)
                vectors[links], values[links] = quadrature.eigenpairs(samples, setup)
            else:
                vectors[links], values[links] = Response._eigenpairs(alike, setup)
        return vectors, values

    def energy(self) -> np.ndarray:
        overlap = dirichlet(self._turns[:, None, :] - self._turns[:, :, None], self.setup.subcarriers)
        return np.vecdot(views.to_real(self._sum_paths(overlap)), views.to_real(self.gains))

    def select(self, links: slice = slice(None), times: slice = slice(None)) -> PathResponse:
        return PathResponse(self.setup, self.gains[links, times], self.delays_s[links])

    def scaled(self, factor: np.ndarray) -> PathResponse:
        return PathResponse(self.setup, self.gains * factor[:, None, None, :, None].astype(np.complex64), self.delays_s)

    @property
    def _turns(self) -> np.ndarray:
        """The phase that each path loses from one subcarrier to the next, in turns."""
        return self.delays_s * self.setup.spacing_hz

    def _sum_paths(self, weights: np.ndarray) -> np.ndarray:
        """Σ gain · weight, for `weights` [link, path, column]."""
        links, *_, paths = self.gains.shape
        return (self.gains.reshape(links, -1, paths) @ weights).reshape(*self.gains.shape[:-1], -1)


def energy(matrix: np.ndarray) -> np.ndarray:
    """The squared norm of complex [..., rx, tx, column]: float64 [...]."""
    rows = views.to_real(matrix[..., None, None, :])
    return np.vecdot(rows, rows).sum(axis=(-1, -2), dtype=np.float64)


def phasors(turns: np.ndarray) -> np.ndarray:
    """exp(j2π turns) as complex64. Whole turns go first, at the input's precision; then the fast float32 sine does."""
    radians = (turns - np.rint(turns)).astype(np.float32) * np.float32(2 * np.pi)
    result = np.empty(radians.shape, np.complex64)
    result.real, result.imag = np.cos(radians), np.sin(radians)
    return result


def dirichlet(turns: np.ndarray, count: int) -> np.ndarray:
    """Σ exp(j2π i turns) over i = 0 … count − 1, in closed form."""
    turns = turns - np.rint(turns)
    turns = np.where(np.abs(turns) < 1e-12, 1e-12, turns)
    fast, slow = phasors(turns * count / 2), phasors(turns / 2)
    return fast * slow.conj() * (fast.imag / slow.imag)
