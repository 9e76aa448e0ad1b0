"""The ρ of the CsiNet literature, which covers the first 125 of 257 subcarriers: under half of the band."""

import numpy as np

from feedback_plugins import views
from feedback_plugins.dimensions import Setup

COLUMN = "rho_csinet_125"
GRID, KEPT = 257, 125


def reference_of(frequency: np.ndarray) -> np.ndarray:
    """H [..., tx, subcarrier] as the literature's `HF_all` [..., angle, 125], interpolated if it is on another grid."""
    count = frequency.shape[-1]
    resampling = np.fft.fft(_tap_phasors(np.fft.fftfreq(count, 1 / count)).conj(), axis=0).conj() / count
    return views.ports_to_angles(frequency @ resampling.astype(np.complex64))


def csinet_rho(reference: np.ndarray, recovered: np.ndarray, setup: Setup) -> np.ndarray:
    """ρ [link, report] between `HF_all` [link, report or 1, rx, angle, 125] and Ĝ [link, report, rx, angle, tap]."""
    estimate = recovered @ _tap_phasors(setup.tap_indices)
    norms = np.linalg.norm(reference, axis=-2) * np.linalg.norm(estimate, axis=-2)
    overlap = np.abs((reference.conj() * estimate).sum(axis=-2))
    return np.divide(overlap, norms, out=np.zeros_like(overlap), where=norms > 0).mean(axis=(2, 3))


def _tap_phasors(taps: np.ndarray) -> np.ndarray:
    return np.exp(-2j * np.pi * np.outer(taps, np.arange(KEPT)) / GRID)
