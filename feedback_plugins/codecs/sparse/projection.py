"""The random projection that the compressed-sensing codecs share."""

import numpy as np
from scipy import fft


class Projection:
    """Shuffles a report's coefficients, turns their phases, and keeps a random few of their DFT's bins.

    The rows are orthonormal and as incoherent with the coefficients as rows can be, and no matrix is stored.
    """

    def __init__(self, size: int, length: int, seed: int) -> None:
        """From `size` complex coefficients to `length` real numbers."""
        rng = np.random.default_rng(seed)
        self.size, self.length = size, length
        self._order = rng.permutation(size)
        self._inverse_order = np.argsort(self._order)
        self._turns = np.exp(2j * np.pi * rng.random(size)).astype(np.complex64)
        self._measured = (2 * rng.permutation(size)[:, None] + np.arange(2)).ravel()[:length]
        self._mask = np.zeros(2 * size, np.float32)
        self._mask[self._measured] = 1

    def measure(self, coefficients: np.ndarray) -> np.ndarray:
        """Complex64 [drop, coefficient] to float32 [drop, entry]."""
        return self._spectrum(coefficients)[:, self._measured]

    def transpose(self, codeword: np.ndarray) -> np.ndarray:
        """The coefficients of least energy that have these measurements."""
        spectrum = np.zeros((len(codeword), 2 * self.size), np.float32)
        spectrum[:, self._measured] = codeword
        return self._coefficients(spectrum)

    def visible(self, coefficients: np.ndarray) -> np.ndarray:
        """The part of `coefficients` that the measurements see: `transpose` of `measure`."""
        spectrum = self._spectrum(coefficients)
        spectrum *= self._mask
        return self._coefficients(spectrum)

    def _spectrum(self, coefficients: np.ndarray) -> np.ndarray:
        mixed = coefficients.take(self._order, axis=1) * self._turns
        return fft.fft(mixed, norm="ortho", overwrite_x=True).view(np.float32)

    def _coefficients(self, spectrum: np.ndarray) -> np.ndarray:
        mixed = fft.ifft(spectrum.view(np.complex64), norm="ortho", overwrite_x=True)
        mixed *= self._turns.conj()
        return mixed.take(self._inverse_order, axis=1)
