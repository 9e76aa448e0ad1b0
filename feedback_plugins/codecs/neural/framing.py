"""Between the codec's reports and a network's sequences, one for each receive antenna or layer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedback_plugins.codeword_size import scale_width
from feedback_plugins.dimensions import Setup
from feedback_plugins.views import ANGULAR_DELAY, View


@dataclass(frozen=True)
class Framing:
    """Reports are scaled to a mean `norm` or, with `by_peak`, each divided by twice its largest magnitude."""

    setup: Setup
    by_peak: bool
    norm: float
    view: View = ANGULAR_DELAY

    @property
    def parts(self) -> int:
        """The receive antennas, or the layers, which share the network."""
        return self.view.shape(self.setup)[0]

    def values(self, reports: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Complex [drop, report, rx, tx, tap] to values [sequence, report, value] and scales [sequence, report, 1]."""
        rows = self.split(reports)
        if self.by_peak:
            scales = np.maximum(2 * np.abs(rows).max(axis=-1, keepdims=True), 1e-12, dtype=np.float32)
        else:
            scales = np.full((*rows.shape[:2], 1), self.fixed_scale)
        return np.ascontiguousarray(rows, np.complex64).view(np.float32) / scales, scales

    def reports(self, values: np.ndarray, scales: np.ndarray | np.float32) -> np.ndarray:
        """The inverse of `values`."""
        rows = self.join((values * scales).view(np.complex64))
        return rows.reshape(*rows.shape[:2], *self.view.shape(self.setup))

    def compressed(self, reports: np.ndarray, encode: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The codewords [drop, report, entry] of `reports`: for each antenna what `encode` gives, and any peak."""
        values, scales = self.values(reports)
        codewords = encode(values)
        return self.join(np.concatenate([codewords, scales], axis=-1) if self.sent_scales else codewords)

    def expanded(self, codewords: np.ndarray, decode: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The inverse of `compressed`."""
        rows = self.split(codewords.astype(np.float32, copy=False))
        if self.sent_scales:
            return self.reports(decode(rows[..., :-1]), rows[..., -1:])
        return self.reports(decode(rows), self.fixed_scale)

    def bit_widths(self, widths: np.ndarray, mean_width: int) -> np.ndarray:
        """For each entry that `compressed` gives, from the `widths` of one antenna's codeword."""
        return np.tile(np.concatenate([widths, np.full(self.sent_scales, scale_width(mean_width))]), self.parts)

    def residual(self, ops: Any, decoded: Any, target: Any) -> Any:
        """What `decoded` misses of `target`, both [sequence, report, value]. `ops` is NumPy, PyTorch or `keras.ops`.

        An eigenvector's strength and phase mean nothing, so it is first given the best ones. Its NMSE is then 1 − SGCS.
        """
        if not self.view.per_layer:
            return decoded - target
        shape = -1, self.setup.tx, self.setup.subbands, 2
        found, wanted = ops.reshape(decoded, shape), ops.reshape(target, shape)
        turned = ops.stack([-found[..., 1], found[..., 0]], axis=-1)  # times j

        def inner(left: Any, right: Any) -> Any:
            return ops.sum(left * right, axis=(1, 3), keepdims=True)

        best = (inner(found, wanted) * found + inner(turned, wanted) * turned) / (inner(found, found) + 1e-12)
        return ops.reshape(best - wanted, (-1, *target.shape[1:]))

    def split(self, array: np.ndarray) -> np.ndarray:
        """[drop, report, rx·…] to [sequence, report, …], where a sequence is one antenna of one drop."""
        drops, reports = array.shape[:2]
        by_antenna = np.einsum("drav->darv", array.reshape(drops, reports, self.parts, -1))
        return by_antenna.reshape(drops * self.parts, reports, -1)

    def join(self, array: np.ndarray) -> np.ndarray:
        """The inverse of `split`."""
        by_antenna = array.reshape(-1, self.parts, *array.shape[1:])
        return np.einsum("darv->drav", by_antenna).reshape(len(by_antenna), array.shape[1], -1)

    @property
    def sent_scales(self) -> int:
        """The entries that an antenna's scale adds to its codeword. An eigenvector has no strength to restore."""
        return 1 if self.by_peak and not self.view.per_layer else 0

    @property
    def fixed_scale(self) -> np.float32:
        energy = self.setup.subbands if self.view.per_layer else self.setup.tx * self.setup.subcarriers
        return np.float32(np.sqrt(energy) / self.norm)
