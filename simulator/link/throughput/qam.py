"""The Gray-coded square QAM of TS 38.211 clause 5.1, handled as two independent amplitudes."""

from functools import cache

import numpy as np

ORDERS = (2, 4, 6, 8)


@cache
def _amplitudes(order: int) -> tuple[np.ndarray, np.ndarray]:
    """The levels [level] of one axis at unit symbol energy, and their bits [level, bit], first bit highest."""
    width = order // 2
    bits = np.arange(2**width)[:, None] >> np.arange(width)[::-1] & 1
    levels = np.zeros(2**width)
    for place in range(width):
        levels = (1 - 2 * bits[:, width - 1 - place]) * (2**place - levels)
    return (levels / np.sqrt(2 * np.mean(levels**2))).astype(np.float32), bits.astype(np.float32)


def modulate(bits: np.ndarray) -> np.ndarray:
    """Bits [..., order] to complex64 symbols [...]. Even bits set the real part and odd bits the imaginary part."""
    order = bits.shape[-1]
    levels, weights = _amplitudes(order)[0], 2 ** np.arange(order // 2)[::-1]
    return levels[bits[..., 0::2] @ weights] + np.complex64(1j) * levels[bits[..., 1::2] @ weights]


def demodulate(symbols: np.ndarray, sinr: np.ndarray, order: int) -> np.ndarray:
    """Float32 log p(1)/p(0) [..., order] of unbiased `symbols` [...] in Gaussian noise at `sinr` [...]."""
    axes = np.stack([symbols.real, symbols.imag], axis=-1).astype(np.float32)
    logits = _axis_logits(axes, np.asarray(sinr, np.float32)[..., None], order)
    return np.moveaxis(logits, 0, -2).reshape(*symbols.shape, order)


def information(snr: np.ndarray, order: int) -> np.ndarray:
    """The mutual information between a bit and its logit, averaged over a symbol's bits, at each linear `snr` [snr]."""
    levels, bits = (part[: len(part) // 2] for part in _amplitudes(order))  # the negative levels mirror these
    noise, weights = np.polynomial.hermite_e.hermegauss(48)
    snr = snr[:, None, None]
    logits = _axis_logits(levels[:, None] + noise / np.sqrt(2 * snr), snr, order)
    doubt = np.logaddexp(0, logits * (1 - 2 * bits.T)[:, None, :, None]) @ weights / weights.sum()
    return 1 - doubt.mean(axis=(0, 2)) / np.log(2)


def _axis_logits(values: np.ndarray, sinr: np.ndarray, order: int) -> np.ndarray:
    """Logits [bit, ...] of the amplitudes `values` [...]."""
    levels, bits = _amplitudes(order)
    exponents = -sinr * np.subtract.outer(levels, values) ** 2
    likelihoods = np.exp(np.maximum(exponents - exponents.max(axis=0), -60))
    return np.log(np.tensordot(bits.T, likelihoods, 1)) - np.log(np.tensordot(1 - bits.T, likelihoods, 1))
