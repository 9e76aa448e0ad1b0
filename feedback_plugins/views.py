"""The three views of a channel that a codec may take, and the transforms behind them. Leading axes are free."""

import math
from abc import ABC, abstractmethod
from functools import lru_cache
from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np

if TYPE_CHECKING:
    from feedback_plugins.contract import Codec
    from feedback_plugins.dimensions import Setup

ViewName = Literal["angular_delay", "eigenvectors", "frequency"]

_MOST_PHASORS = 2**18


class Channels(Protocol):
    """Channels that know their own cheapest way to each view, as the simulator's responses do."""

    @property
    def setup(self) -> Setup: ...

    def frequency(self) -> np.ndarray: ...

    def angular_delay(self) -> np.ndarray: ...

    def eigenpairs(self, setup: Setup) -> tuple[np.ndarray, np.ndarray]: ...


class View(ABC):
    """The form in which a codec gets the channel, and gives it back."""

    name: ViewName
    #: Of one report.
    axes: tuple[str, str, str]
    #: The fields of a `Setup` that shape a report, beside the base station's array.
    sizes: tuple[str, ...]
    #: True if a report is a direction for each layer and subband, whose phase and strength mean nothing.
    #: Such a codec is made for each rank. Otherwise a report is the channel matrix itself, whatever the rank.
    per_layer = False
    #: True if a report holds only the kept taps.
    cuts_taps = False

    @abstractmethod
    def shape(self, setup: Setup) -> tuple[int, int, int]:
        """Of one report."""

    @abstractmethod
    def transform(self, frequency: np.ndarray, setup: Setup) -> np.ndarray:
        """H [..., rx, tx, subcarrier] to reports [..., *shape]."""

    @abstractmethod
    def inverse(self, reports: np.ndarray, setup: Setup) -> np.ndarray:
        """Reports [..., *shape] to the channel rows that they stand for: [..., rx or layer, tx, subcarrier]."""

    @abstractmethod
    def of(self, channels: Channels) -> np.ndarray:
        """As `transform`, without making H where the channels have a shorter way."""

    def real_size(self, setup: Setup) -> int:
        """The real numbers in one report."""
        return 2 * math.prod(self.shape(setup))

    def metrics(self, setup: Setup) -> frozenset[str]:
        """The measures of accuracy that decoded reports can give."""
        return frozenset({"nmse", "nmse_full", "rho", "sgcs"})

    def distortion(self, decoded: np.ndarray, reports: np.ndarray) -> np.ndarray:
        """What a codec of this view aims to lower, here the NMSE: float64 [drop], from two [drop, report, *shape]."""
        error, wanted = _energy(decoded - reports, axis=(2, 3, 4)), _energy(reports, axis=(2, 3, 4))
        return np.divide(error, wanted, out=np.zeros_like(wanted), where=wanted > 0).mean(axis=1)


class _Frequency(View):
    """H itself: [rx, tx, subcarrier]."""

    name = "frequency"
    axes = "rx", "tx", "subcarrier"
    sizes = "rx", "subcarriers"

    def shape(self, setup: Setup) -> tuple[int, int, int]:
        return setup.rx, setup.tx, setup.subcarriers

    def transform(self, frequency: np.ndarray, setup: Setup) -> np.ndarray:
        return frequency

    def inverse(self, reports: np.ndarray, setup: Setup) -> np.ndarray:
        return reports

    def of(self, channels: Channels) -> np.ndarray:
        return channels.frequency()


class _AngularDelay(View):
    """G, the unitary inverse 2D-DFT of H, with the angle centred and cut to the kept taps: [rx, tx, tap]."""

    name = "angular_delay"
    axes = "rx", "tx", "tap"
    sizes = "rx", "taps", "first_tap"
    cuts_taps = True

    def shape(self, setup: Setup) -> tuple[int, int, int]:
        return setup.rx, setup.tx, setup.taps

    def transform(self, frequency: np.ndarray, setup: Setup) -> np.ndarray:
        return to_angular_delay(frequency, setup)

    def inverse(self, reports: np.ndarray, setup: Setup) -> np.ndarray:
        return from_angular_delay(reports, setup)

    def of(self, channels: Channels) -> np.ndarray:
        return channels.angular_delay()


class _Eigenvectors(View):
    """The leading unit eigenvectors of each subband's HᴴH: [layer, tx, subband]."""

    name = "eigenvectors"
    axes = "layer", "tx", "subband"
    sizes = "rank", "subbands", "subband_grid"
    per_layer = True

    def shape(self, setup: Setup) -> tuple[int, int, int]:
        return setup.rank, setup.tx, setup.subbands

    def transform(self, frequency: np.ndarray, setup: Setup) -> np.ndarray:
        return to_eigenvectors(frequency, setup)[0]

    def inverse(self, reports: np.ndarray, setup: Setup) -> np.ndarray:
        return from_eigenvectors(reports, setup)

    def of(self, channels: Channels) -> np.ndarray:
        return channels.eigenpairs(channels.setup)[0]

    def metrics(self, setup: Setup) -> frozenset[str]:
        """No NMSE, for want of strength and phase. ρ needs a single UE antenna, whose row is then the eigenvector."""
        return frozenset({"rho", "sgcs"} if setup.rx == 1 else {"sgcs"})

    def distortion(self, decoded: np.ndarray, reports: np.ndarray) -> np.ndarray:
        """1 − SGCS."""
        overlap = np.abs(np.sum(decoded.conj() * reports, axis=-2, dtype=complex)) ** 2
        errors = 1 - overlap / np.maximum(_energy(decoded, axis=-2) * _energy(reports, axis=-2), 1e-30)
        return errors.reshape(len(errors), -1).mean(axis=1)


FREQUENCY: View = _Frequency()
ANGULAR_DELAY: View = _AngularDelay()
EIGENVECTORS: View = _Eigenvectors()
VIEWS: dict[str, View] = {view.name: view for view in (ANGULAR_DELAY, EIGENVECTORS, FREQUENCY)}


def view_of(codec: Codec | type[Codec]) -> View:
    """The view that a codec names."""
    return VIEWS[codec.view]


def _energy(values: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    return np.square(np.abs(values), dtype=float).sum(axis=axis)


def has_many_taps(setup: Setup) -> bool:
    """Whether a whole FFT serves better than a matrix of taps × subcarriers, which can take gigabytes."""
    return setup.taps * setup.subcarriers > _MOST_PHASORS


@lru_cache(maxsize=16)
def tap_phasors(setup: Setup) -> np.ndarray:
    """The rows of the unitary DFT for the kept taps: complex64 [tap, subcarrier]."""
    turns = np.outer(setup.tap_indices, np.arange(setup.subcarriers)) / setup.subcarriers
    return (np.exp(-2j * np.pi * turns) / np.sqrt(setup.subcarriers)).astype(np.complex64)


@lru_cache(maxsize=16)
def _tap_ramps(setup: Setup) -> tuple[np.ndarray, np.ndarray]:
    """`tap_phasors` as `sum_ramps` takes them: at the middle of the band [tap], and from there up [tap, column]."""
    count = setup.subcarriers
    middle = np.exp(-1j * np.pi * setup.tap_indices * (count - 1) / count)
    return middle.astype(np.complex64), (tap_phasors(setup)[:, count // 2 :] / middle[:, None]).astype(np.complex64)


@lru_cache(maxsize=16)
def _angle_matrix(tx: int) -> np.ndarray:
    turns = np.outer(np.arange(tx) - tx // 2, np.arange(tx)) / tx
    return (np.exp(2j * np.pi * turns) / np.sqrt(tx)).astype(np.complex64)


def ports_to_angles(matrix: np.ndarray) -> np.ndarray:
    """The centred, unitary inverse DFT along the tx axis of [..., tx, column]."""
    return _angle_matrix(matrix.shape[-2]) @ matrix


def angles_to_ports(matrix: np.ndarray) -> np.ndarray:
    """The inverse of `ports_to_angles`."""
    return _angle_matrix(matrix.shape[-2]).conj().T @ matrix


def _times(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right` as one large matrix product, where NumPy would make many small ones."""
    return (left.reshape(-1, left.shape[-1]) @ right).reshape(*left.shape[:-1], -1)


def to_angular_delay(frequency: np.ndarray, setup: Setup) -> np.ndarray:
    """H [..., tx, subcarrier] to G [..., tx, tap]."""
    if has_many_taps(setup):
        from scipy.fft import ifft

        return ports_to_angles(ifft(frequency, norm="ortho").take(setup.tap_indices, axis=-1, mode="wrap"))
    return ports_to_angles(_times(frequency, tap_phasors(setup).conj().T))


def from_angular_delay(angular_delay: np.ndarray, setup: Setup) -> np.ndarray:
    """G [..., tx, tap] to H [..., tx, subcarrier], with the other taps zero."""
    if has_many_taps(setup):
        from scipy.fft import fft

        ports = angles_to_ports(angular_delay)
        taps = np.zeros((*ports.shape[:-1], setup.subcarriers), ports.dtype)
        taps[..., setup.tap_indices % setup.subcarriers] = ports
        return fft(taps, norm="ortho", overwrite_x=True)
    from feedback_plugins.linalg.ramps import sum_ramps

    middle, upper = _tap_ramps(setup)
    gains = (angles_to_ports(angular_delay) * middle).reshape(1, -1, setup.taps)
    return sum_ramps(gains, upper[None], setup.subcarriers).reshape(*angular_delay.shape[:-1], setup.subcarriers)


def to_eigenvectors(frequency: np.ndarray, setup: Setup) -> tuple[np.ndarray, np.ndarray]:
    """The `setup.rank` leading eigenpairs of each subband's mean HᴴH, from H [..., rx, tx, subcarrier].

    Returns unit vectors [..., layer, tx, subband], each with its largest entry real and positive, and their
    eigenvalues [..., layer, subband]. A vector whose eigenvalue is zero is zero.
    """
    from feedback_plugins.linalg.eigen import subband_eigenpairs

    return subband_eigenpairs(frequency, setup.subband_edges, setup.rank)


def from_eigenvectors(eigenvectors: np.ndarray, setup: Setup) -> np.ndarray:
    """Vectors [..., layer, tx, subband] to the channel rows that have them: [..., layer, tx, subcarrier]."""
    return np.repeat(eigenvectors.conj(), np.diff(setup.subband_edges), axis=-1)


def to_real(report: np.ndarray) -> np.ndarray:
    """Complex [..., rx, tx, column] to float32 [..., value], real and imaginary parts interleaved."""
    return np.ascontiguousarray(report, np.complex64).view(np.float32).reshape(*report.shape[:-3], -1)


def from_real(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The inverse of `to_real`, for reports of this `shape`."""
    return np.ascontiguousarray(values, np.float32).view(np.complex64).reshape(*values.shape[:-1], *shape)
