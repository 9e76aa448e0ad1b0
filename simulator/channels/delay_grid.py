"""Channels of hundreds of paths whose delays move, gathered on a grid of half taps.

This is the non-uniform FFT: each path is spread over a few cells by a smooth kernel, whose spectrum is divided out
afterwards. The error is about −115 dB, and the cost of every view no longer grows with the number of paths.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
import scipy.fft

from feedback_plugins import views
from feedback_plugins.dimensions import Setup
from feedback_plugins.kernels import kernel
from simulator.channels.response import Response, phasors

_CELLS_PER_TAP = 2
_WIDTH = 8  # cells that one path touches
_ORIGIN = _WIDTH // 2 - 1  # the cell of delay 0
_LENGTH_STEP = 32  # links of about the same delay spread are transformed together
_CHUNK_PATHS = 4096  # whose kernel weights stay in the cache
_CHUNK_CELLS = 2**17  # that are transformed together, for the same reason
_DIRECT_PRODUCTS = 40  # for each subcarrier of the band: what a whole transform costs


@dataclass(frozen=True)
class GridResponse(Response):
    """cells: complex64 [link, time, cell, rx, tx], up to the last cell in use."""

    setup: Setup
    cells: np.ndarray

    @property
    def extent(self) -> tuple[int, ...]:
        return self.cells.shape[:2]

    def frequency(self) -> np.ndarray:
        count, size = self.setup.subcarriers, _CELLS_PER_TAP * self.setup.subcarriers
        correction = _correction(count).astype(np.complex64)
        links, times, _, rx, tx = self.cells.shape
        result = np.empty((links, times, rx * tx, count), np.complex64)
        low, step = count // 2, max(_CHUNK_CELLS // size, 1)
        time_step = max(step // (rx * tx), 1)
        by_port = self._by_port()
        for link, time, port in product(range(links), range(0, times, time_step), range(0, rx * tx, step)):
            at, ports = slice(time, time + time_step), slice(port, port + step)
            spectrum = scipy.fft.fft(by_port[link, at, ports], size)
            np.multiply(spectrum[..., size - low :], correction[:low], out=result[link, at, ports, :low])
            np.multiply(spectrum[..., : count - low], correction[low:], out=result[link, at, ports, low:])
        return result.reshape(links, times, rx, tx, count)

    def at_subcarriers(self, subcarriers: np.ndarray) -> np.ndarray:
        count, (links, times, cells, rx, tx) = self.setup.subcarriers, self.cells.shape
        if cells * len(subcarriers) > _DIRECT_PRODUCTS * count:
            return super().at_subcarriers(subcarriers)
        ramps = phasors(np.outer(np.arange(cells), count // 2 - subcarriers) / (_CELLS_PER_TAP * count))
        weights = ramps * _correction(count)[subcarriers].astype(np.complex64)
        return (self.cells.reshape(links, times, cells, -1).swapaxes(-1, -2) @ weights).reshape(
            links, times, rx, tx, -1
        )

    def angular_delay(self) -> np.ndarray:
        if views.has_many_taps(self.setup):
            return super().angular_delay()
        links, times, cells, rx, tx = self.cells.shape
        ports = self._by_port() @ _cell_taps(self.setup)[:cells]
        return views.ports_to_angles(ports.reshape(links, times, rx, tx, -1))

    def energy(self) -> np.ndarray:
        # A quadratic form in the cells with a Toeplitz matrix, which a transform of twice their number diagonalises.
        count, result = self.setup.subcarriers, np.empty(self.cells.shape[:2])
        filled = np.any(self.cells[..., 0, 0], axis=1)  # [link, cell]
        used = filled.shape[1] - filled[:, ::-1].argmax(axis=1)
        steps = [scipy.fft.next_fast_len(math.ceil(2 * each / _LENGTH_STEP), real=True) for each in used.tolist()]
        lengths = np.minimum(_LENGTH_STEP * np.array(steps), _CELLS_PER_TAP * count)
        for length in np.unique(lengths).tolist():
            same = lengths == length
            spectrum = scipy.fft.fft(self.cells[same, :, :length], length, axis=2, overwrite_x=True)
            values = spectrum.view(np.float32).reshape(*spectrum.shape[:3], -1)
            result[same] = np.vecdot(values, values) @ _energy_weights(count, length)
        return result

    def select(self, links: slice = slice(None), times: slice = slice(None)) -> GridResponse:
        return GridResponse(self.setup, self.cells[links, times])

    def scaled(self, factor: np.ndarray) -> GridResponse:
        return GridResponse(self.setup, self.cells * factor[:, None, None, None, :].astype(np.complex64))

    def _by_port(self) -> np.ndarray:
        """[link, time, rx·tx, cell]."""
        return np.einsum("ltcp->ltpc", self.cells.reshape(*self.cells.shape[:3], -1))


def grid_plane_waves(
    setup: Setup,
    links: int,
    link: np.ndarray,
    gain: np.ndarray,
    delay_s: np.ndarray,
    steps: list[tuple[int, np.ndarray]],
) -> np.ndarray:
    """The cells of a sum of plane waves, each of one `link` [path], with `gain` and `delay_s` [path, time].

    The gain is that on the lowest subcarrier. `steps` gives, for each axis of the antennas [rx, tx] from the fastest,
    its length and the phase [path, time] from one element to the next, in turns.
    """
    size = _CELLS_PER_TAP * setup.subcarriers
    turns = delay_s * setup.spacing_hz
    turns = np.where(gain != 0, turns - np.floor(turns), 0)
    gain = gain * phasors(-turns * (setup.subcarriers // 2))  # the kernel's spectrum is centred on the band
    first, fraction = (turns * size).astype(np.int64), (turns * size % 1).astype(np.float32)
    steps = [step for step in steps if step[0] > 1] or steps[:1]
    lengths = np.array([length for length, _ in steps])
    cells = np.zeros((links, gain.shape[1], min(int(first.max()) + _WIDTH, size), lengths.prod()), np.complex64)
    chunk = max(1, _CHUNK_PATHS // gain.shape[1])
    for start in range(0, len(link), chunk):
        part = slice(start, start + chunk)
        weights = _kernel(np.arange(_WIDTH, dtype=np.float32)[:, None, None] - _ORIGIN - fraction[part])
        turned = phasors(np.stack([step[part] for _, step in steps]))
        _spread(link[part], gain[part], first[part], weights, turned, lengths, cells.view(np.float32))
    return cells.reshape(*cells.shape[:3], -1, setup.tx)


@kernel(fastmath=True)
def _spread(
    link: np.ndarray,
    gain: np.ndarray,
    first: np.ndarray,
    weights: np.ndarray,
    steps: np.ndarray,
    lengths: np.ndarray,
    cells: np.ndarray,
) -> None:
    wave = np.empty(cells.shape[3] // 2, np.complex64)
    values = wave.view(np.float32)
    for path in range(gain.shape[0]):
        for time in range(gain.shape[1]):
            if gain[path, time] == 0:
                continue
            wave[0], filled = gain[path, time], 1
            for axis in range(len(lengths)):
                step, end = steps[axis, path, time], filled * lengths[axis]
                while filled < end:  # doubling keeps the products independent of each other
                    for element in range(min(filled, end - filled)):
                        wave[np.uint64(filled + element)] = wave[element] * step
                    step, filled = step * step, min(2 * filled, end)
            for offset in range(len(weights)):
                cell = first[path, time] + offset
                while cell >= cells.shape[2]:
                    cell -= cells.shape[2]
                weight, row = weights[offset, path, time], cells[link[path], time, cell]
                for value in range(len(values)):
                    row[value] += weight * values[value]


def _kernel(cells: np.ndarray) -> np.ndarray:
    """The exponential of a semicircle, at these distances from a path."""
    return np.exp(2.3 * _WIDTH * (np.sqrt(1 - (2 / _WIDTH * cells) ** 2) - 1))


def _offsets(count: int) -> np.ndarray:
    """Each subcarrier's place in the spectrum of the cells."""
    return np.arange(count) - count // 2


@lru_cache(maxsize=8)
def _correction(count: int) -> np.ndarray:
    """What takes the spectrum of the cells to H: complex [subcarrier]."""
    nodes, weights = (part * _WIDTH / 2 for part in np.polynomial.legendre.leggauss(4 * _WIDTH))
    radians = 2 * np.pi * _offsets(count) / (_CELLS_PER_TAP * count)
    return np.exp(1j * radians * _ORIGIN) / (np.cos(np.outer(radians, nodes)) @ (weights * _kernel(nodes)))


@lru_cache(maxsize=8)
def _cell_taps(setup: Setup) -> np.ndarray:
    """What each cell adds to each kept tap: complex64 [cell, tap]."""
    count = setup.subcarriers
    spectrum = np.zeros((_CELLS_PER_TAP * count, setup.taps), complex)
    spectrum[_offsets(count)] = _correction(count)[:, None] * views.tap_phasors(setup).conj().T
    return scipy.fft.fft(spectrum, axis=0).astype(np.complex64)


@lru_cache(maxsize=512)
def _energy_weights(count: int, length: int) -> np.ndarray:
    """What each bin of a transform of this `length` adds to ‖H‖², if it is whole or the cells fill half at most."""
    power = np.zeros(_CELLS_PER_TAP * count)
    power[_offsets(count)] = np.abs(_correction(count)) ** 2
    lags = (np.arange(length) + length // 2) % length - length // 2
    return scipy.fft.ifft(scipy.fft.fft(power)[lags]).real
